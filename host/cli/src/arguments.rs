//! Arguments that several commands share. Those that say where a run is are in [`crate::backend`].

use sluicegate_runtime::{Grants, Variables};
use sluicegate_workflow::Destination;

/// The value of a flag such as `--var K=V`.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub key: String,
    pub value: String,
}

impl Assignment {
    /// Splits at the first `=`, so the value may hold more of them.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
        Ok(Self { key: key.to_owned(), value: value.to_owned() })
    }
}

#[derive(clap::Args)]
pub struct VariableArgs {
    /// Set a variable of the workflow.
    #[arg(long = "var", value_name = "K=V", value_parser = Assignment::parse)]
    assignments: Vec<Assignment>,
}

impl VariableArgs {
    /// Every value is a string here. Only the workflow knows what type each should have.
    pub fn values(&self) -> Variables {
        self.assignments
            .iter()
            .map(|Assignment { key, value }| (key.clone(), value.as_str().into()))
            .collect()
    }
}

#[derive(clap::Args, Default, PartialEq)]
pub struct GrantArgs {
    /// Grant a folder to read.
    #[arg(long, value_name = "FOLDER")]
    allow_read: Vec<String>,
    /// Grant a folder to read and write.
    #[arg(long, value_name = "FOLDER")]
    allow_write: Vec<String>,
    /// Grant an origin, such as https://api.example.com.
    #[arg(long, value_name = "ORIGIN")]
    allow_net: Vec<Destination>,
    /// Grant a secret, which is read from the environment variable of that name.
    #[arg(long, value_name = "NAME", visible_alias = "allow-secret")]
    allow_secrets: Vec<String>,
}

impl GrantArgs {
    pub fn grants(&self) -> Grants {
        Grants {
            read: self.allow_read.clone(),
            write: self.allow_write.clone(),
            net: self.allow_net.clone(),
            secrets: self.allow_secrets.clone(),
        }
    }
}

/// Parses one group of arguments from words that are separated by spaces.
#[cfg(test)]
pub fn parse<T: clap::Args>(words: &str) -> Result<T, clap::Error> {
    let command = T::augment_args(clap::Command::new("test").no_binary_name(true));
    T::from_arg_matches(&command.try_get_matches_from(words.split_whitespace())?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn variables_stay_text_and_the_last_value_wins() {
        let args: VariableArgs = parse("--var n=1 --var query=a=b --var empty= --var n=007").unwrap();
        assert_eq!(json!(args.values()), json!({ "n": "007", "query": "a=b", "empty": "" }));

        let error = parse::<VariableArgs>("--var n").err().unwrap();
        assert!(error.to_string().contains("write it as KEY=VALUE"), "{error}");
    }
}
