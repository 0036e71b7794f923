//! What `#[agent]` expands to.
//!
//! The author's implementation of `Agent` is kept as it is. Beside it goes a type that implements
//! the SDK's `ExportedAgent` trait, and that is exported when the crate is built for the sandbox.

use heck::ToKebabCase;
use proc_macro2::TokenStream;
use quote::quote;
use syn::ItemImpl;

use crate::options::Options;
use crate::{description, private_module};

pub(crate) fn expand(options: &Options, implementation: &ItemImpl) -> syn::Result<TokenStream> {
    if let Some(describe) = &options.describe {
        return Err(syn::Error::new_spanned(describe, "an agent checks its configuration in `start`"));
    }
    let sdk = private_module();
    let agent_type = &implementation.self_ty;
    let default_name = quote!(#agent_type).to_string().to_kebab_case();
    let begin_description = description::begin(options, &default_name, &implementation.attrs);
    Ok(quote! {
        #implementation

        #[doc(hidden)]
        struct __SluicegateAgent;

        #[allow(unused_mut, reason = "an agent may have no needs")]
        impl #sdk::ExportedAgent for __SluicegateAgent {
            type Agent = #agent_type;

            fn describe() -> ::sluicegate_sdk::Description {
                #begin_description
                description
            }
        }

        #[cfg(target_family = "wasm")]
        #sdk::export_agent!(__SluicegateAgent);
        #[cfg(not(target_family = "wasm"))]
        const _: fn() = #sdk::mark_as_used::<__SluicegateAgent>;
    })
}

#[cfg(test)]
mod tests {
    use syn::parse_quote;

    use super::*;

    #[test]
    fn an_agent_is_named_after_its_type_unless_it_is_given_a_name() {
        let implementation = parse_quote! { impl Agent for SearchIndexer {} };
        let code = |options: Options| expand(&options, &implementation).unwrap().to_string();
        assert!(code(Options::default()).contains(r#""search-indexer""#));
        assert!(code(parse_quote!(name = "mine")).contains(r#""mine""#));
    }
}
