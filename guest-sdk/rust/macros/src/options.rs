//! The options in an attribute's brackets.

use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Expr, LitStr, Path};

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) name: Option<String>,
    /// The author's function that fits the description to a configuration.
    pub(crate) describe: Option<Path>,
    pub(crate) needs: Vec<Need>,
}

/// One `key = value` in `needs(…)`.
pub(crate) struct Need {
    pub(crate) key: Path,
    pub(crate) value: Expr,
}

impl Parse for Options {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let mut options = Self::default();
        syn::meta::parser(|option| options.parse_option(&option)).parse2(input.parse()?)?;
        Ok(options)
    }
}

impl Options {
    fn parse_option(&mut self, option: &ParseNestedMeta<'_>) -> syn::Result<()> {
        if option.path.is_ident("name") {
            let name: LitStr = option.value()?.parse()?;
            self.name = Some(name.value());
        } else if option.path.is_ident("describe") {
            self.describe = Some(option.value()?.parse()?);
        } else if option.path.is_ident("needs") {
            option.parse_nested_meta(|need| {
                let value = need.value()?.parse()?;
                self.needs.push(Need { key: need.path, value });
                Ok(())
            })?;
        } else {
            return Err(option.error("the options are `name`, `needs` and `describe`"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_options_can_be_given_together() {
        let text = r#"name = "sort", needs(net = ["https://example.com"], memory = "1GiB"), describe = fit"#;
        let options: Options = syn::parse_str(text).unwrap();
        assert_eq!(options.name.unwrap(), "sort");
        assert!(options.describe.unwrap().is_ident("fit"));
        let keys: Vec<_> =
            options.needs.iter().map(|need| need.key.get_ident().unwrap().to_string()).collect();
        assert_eq!(keys, ["net", "memory"]);
    }

    #[test]
    fn an_unknown_option_is_answered_with_the_known_ones() {
        let error = syn::parse_str::<Options>(r#"title = "sort""#).err().unwrap();
        assert_eq!(error.to_string(), "the options are `name`, `needs` and `describe`");
    }
}
