//! The options in an attribute's brackets, and the code that builds a description from them.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, Expr, ExprLit, Lit, LitStr, Meta, Path};

#[derive(Default)]
pub(crate) struct Options {
    name: Option<LitStr>,
    pub(crate) describe: Option<Path>,
    /// Statements that fill in `description.needs`.
    needs: Vec<TokenStream>,
}

impl Parse for Options {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let mut options = Self::default();
        let parser = syn::meta::parser(|option| {
            if option.path.is_ident("name") {
                options.name = Some(option.value()?.parse()?);
            } else if option.path.is_ident("describe") {
                options.describe = Some(option.value()?.parse()?);
            } else if option.path.is_ident("needs") {
                option.parse_nested_meta(|need| {
                    let (key, value) = (&need.path, need.value()?.parse::<Expr>()?);
                    options.needs.push(if key.is_ident("memory") {
                        quote!(description.needs.memory = Some(String::from(#value));)
                    } else {
                        quote!(description.needs.#key.extend(#value.map(String::from));)
                    });
                    Ok(())
                })?;
            } else {
                return Err(option.error("the options are `name`, `needs` and `describe`"));
            }
            Ok(())
        });
        parser.parse2(input.parse()?)?;
        Ok(options)
    }
}

impl Options {
    /// Statements that leave a `description` with all but ports and configuration.
    pub(crate) fn description(&self, default_name: &str, attributes: &[Attribute]) -> TokenStream {
        let name = self.name.as_ref().map_or_else(|| default_name.to_owned(), LitStr::value);
        let (summary, needs) = (summary(attributes), &self.needs);
        let declare =
            (self.describe.is_some() || !needs.is_empty()).then(|| quote!(description.declare_needs();));
        quote! {
            let mut description = ::sluicegate_sdk::Description::new(#name, env!("CARGO_PKG_VERSION"), #summary);
            #declare
            #(#needs)*
        }
    }
}

/// The first paragraph of a doc comment, on one line.
pub(crate) fn summary(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value().trim().to_owned()),
            _ => None,
        },
        _ => None,
    });
    lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}
