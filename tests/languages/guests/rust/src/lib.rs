//! The conformance guest. `how` chooses what it does; each language has the same one.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use sluicegate_sdk::serde_json::Value as JsonValue;
use sluicegate_sdk::{
    Error, Input, Json, Output, Rejects, Result, Value, activity, config, context, in_step, select,
};

#[config]
struct Config {
    how: String,
}

fn show(value: Value<'_, str>) -> Result<String> {
    match value {
        Value::Block(text) => Ok(text.to_owned()),
        Value::List(list) => Ok(format!("{}({})", list.label().unwrap_or_default(), list.blocks().len())),
    }
}

/// Conforms.
#[activity(needs(secrets = ["TOKEN"]))]
#[expect(clippy::too_many_arguments, reason = "it has a port of every kind")]
fn conform(
    config: Config,
    mut texts: Vec<Input<str>>,
    values: Option<Input<Json<JsonValue>>>,
    raw: Option<Input<[u8]>>,
    mut output: Output<str>,
    mut side: Option<Output<str>>,
    json: Option<Output<Json>>,
    bytes: Option<Output<[u8]>>,
    mut rejects: Rejects,
) -> Result {
    match config.how.as_str() {
        "copy" => {
            while let Some(line) = texts[0].read()? {
                if line == "bad" {
                    rejects.add("bad", "it is bad", texts[0].place())?;
                    continue;
                }
                output.write(line)?;
                side.iter_mut().try_for_each(|side| side.write(line))?;
            }
        }
        "convert" => {
            let ((mut values, mut json), (mut raw, mut bytes)) =
                (values.zip(json).unwrap(), raw.zip(bytes).unwrap());
            while let Some(value) = values.read()? {
                json.write(&[value])?;
            }
            std::io::copy(&mut raw, &mut bytes)?;
        }
        "zip" => {
            while let Some(values) = in_step(&mut texts)? {
                output.write(&values.into_iter().map(show).collect::<Result<Vec<_>>>()?.join("+"))?;
            }
        }
        "select" => {
            while let Some(index) = select(&mut texts)? {
                output.write(texts[index].read()?.unwrap_or_default())?;
            }
        }
        "endless" => loop {
            output.begin_list(Some("label"))?;
            output.write("more")?;
            output.end_list()?;
        },
        "context" => {
            context::warn("logged");
            write!(
                output,
                "{} {} {}",
                context::secret("TOKEN")?.len(),
                context::attempt(),
                include_str!("../data/word.txt")
            )?;
            write!(output, "{}", RandomState::new().hash_one(0))?;
        }
        "user" => return Err(Error::user("bad-row", "row 7")),
        "temporary" => return Err(Error::temporary("busy", "later").retry_after(Duration::from_millis(1500))),
        _ => panic!("boom"),
    }
    Ok(())
}
