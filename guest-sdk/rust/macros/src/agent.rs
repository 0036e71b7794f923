//! What `#[agent]` expands to.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ItemImpl;

use crate::options::Options;

pub(crate) fn expand(options: &Options, implementation: &ItemImpl) -> syn::Result<TokenStream> {
    if let Some(describe) = &options.describe {
        return Err(syn::Error::new_spanned(describe, "an agent checks its configuration in `start`"));
    }
    let (sdk, kind) = (quote!(::sluicegate_sdk::__private), &implementation.self_ty);
    let name = heck::ToKebabCase::to_kebab_case(quote!(#kind).to_string().as_str());
    let description = options.description(&name, &implementation.attrs);
    Ok(quote! {
        #implementation

        #[doc(hidden)]
        struct __SluicegateAgent;

        #[allow(unused_mut, reason = "an agent may have no needs")]
        impl #sdk::ExportedAgent for __SluicegateAgent {
            type Agent = #kind;

            fn describe() -> ::sluicegate_sdk::Description {
                #description
                description
            }
        }

        #[cfg(target_family = "wasm")]
        #sdk::export_agent!(__SluicegateAgent);
        #[cfg(not(target_family = "wasm"))]
        const _: fn() = #sdk::keep::<__SluicegateAgent>;
    })
}
