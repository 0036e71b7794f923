//! What `#[activity]` expands to.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{FnArg, ItemFn, Pat};

use crate::options::{Options, summary};

pub(crate) fn expand(options: &Options, mut function: ItemFn) -> syn::Result<TokenStream> {
    let sdk = quote!(::sluicegate_sdk::__private);
    let (mut declarations, mut arguments, mut config) = (Vec::new(), Vec::new(), None);
    for parameter in &mut function.sig.inputs {
        let FnArg::Typed(parameter) = parameter else {
            return Err(syn::Error::new_spanned(parameter, "an activity is a free function"));
        };
        let Pat::Ident(pattern) = &*parameter.pat else {
            return Err(syn::Error::new_spanned(&parameter.pat, "a port needs a plain name"));
        };
        let name = pattern.ident.unraw().to_string();
        let (name, kind, summary) =
            (name.trim_start_matches('_'), parameter.ty.clone(), summary(&parameter.attrs));
        // Rust itself allows no doc comment on a parameter.
        parameter.attrs.retain(|attribute| !attribute.path().is_ident("doc"));
        if name == "config" {
            declarations.push(quote!(description.configured_by::<#kind>();));
            arguments.push(quote!(#sdk::parse_config(config)?));
            config = Some(kind);
        } else {
            declarations.push(quote!(<#kind as #sdk::Port>::declare(#name, #summary, &mut description);));
            arguments.push(quote!(<#kind as #sdk::Port>::take(#name, ports)?));
        }
    }

    let fit = match (&config, &options.describe) {
        (Some(kind), Some(describe)) => {
            quote!(#describe(&#sdk::parse_config::<#kind>(config)?, &mut description)?;)
        }
        (Some(kind), None) => quote!(#sdk::parse_config::<#kind>(config)?;),
        (None, None) => quote!(#sdk::no_config(config)?;),
        (None, Some(describe)) => {
            return Err(syn::Error::new_spanned(describe, "`describe` needs a `config` parameter"));
        }
    };
    let ident = &function.sig.ident;
    let description = options.description(&ident.unraw().to_string().replace('_', "-"), &function.attrs);
    Ok(quote! {
        #function

        #[doc(hidden)]
        pub struct __SluicegateActivity;

        #[allow(unused_mut, unused_variables, reason = "an activity may have no ports or no configuration")]
        impl #sdk::Activity for __SluicegateActivity {
            fn describe(config: Option<&str>) -> ::sluicegate_sdk::Result<::sluicegate_sdk::Description> {
                #description
                #(#declarations)*
                if let Some(config) = config {
                    #fit
                }
                Ok(description)
            }

            fn run(config: &str, ports: &mut #sdk::Ports) -> ::sluicegate_sdk::Result {
                #ident(#(#arguments),*)
            }
        }

        #[cfg(target_family = "wasm")]
        #sdk::export_activity!(__SluicegateActivity);
    })
}
