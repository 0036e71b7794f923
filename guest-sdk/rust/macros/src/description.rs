//! The code that begins a description, which is the same for an activity and an agent.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Expr, ExprLit, Lit, Meta};

use crate::options::{Need, Options};

/// Statements that make a variable `description`, with all but the ports and the configuration.
pub(crate) fn begin(options: &Options, default_name: &str, attributes: &[Attribute]) -> TokenStream {
    let name = options.name.as_deref().unwrap_or(default_name);
    let summary = summary(attributes);
    let mut statements = quote! {
        let mut description = ::sluicegate_sdk::Description::new(#name, env!("CARGO_PKG_VERSION"), #summary);
    };
    // A `describe` function may add needs of its own.
    if options.describe.is_some() || !options.needs.is_empty() {
        statements.extend(quote!(description.declare_needs();));
    }
    for Need { key, value } in &options.needs {
        // An unknown key is left to the compiler, which lists the fields that `Needs` has.
        statements.extend(if key.is_ident("memory") {
            quote!(description.needs.memory = Some(String::from(#value));)
        } else {
            quote!(description.needs.#key.extend(#value.map(String::from));)
        });
    }
    statements
}

/// The first paragraph of a doc comment, on one line.
pub(crate) fn summary(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(doc_line);
    let first_paragraph: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    first_paragraph.join(" ")
}

/// The compiler hands each line of a doc comment to a macro as `#[doc = "…"]`.
fn doc_line(attribute: &Attribute) -> Option<String> {
    if let Meta::NameValue(pair) = &attribute.meta
        && pair.path.is_ident("doc")
        && let Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) = &pair.value
    {
        return Some(line.value().trim().to_owned());
    }
    None
}

#[cfg(test)]
mod tests {
    use syn::{ItemFn, parse_quote};

    use super::*;

    #[test]
    fn the_summary_is_the_first_paragraph_on_one_line() {
        let function: ItemFn = parse_quote! {
            /// Sorts orders
            #[inline]
            /// by their amount.
            ///
            /// This is for the reader of the code.
            fn sort() {}
        };
        assert_eq!(summary(&function.attrs), "Sorts orders by their amount.");
    }

    #[test]
    fn needs_are_declared_only_where_there_can_be_some() {
        let declares_needs =
            |options: Options| begin(&options, "name", &[]).to_string().contains("declare_needs");
        assert!(!declares_needs(parse_quote!(name = "plain")));
        assert!(declares_needs(parse_quote!(needs(memory = "64MiB"))));
        assert!(declares_needs(parse_quote!(describe = fit)));
    }
}
