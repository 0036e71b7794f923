//! The attributes of `sluicegate-sdk`. Use them from there.

mod activity;
mod agent;
mod description;
mod options;

use proc_macro::TokenStream;
use quote::quote;

/// Makes a function the activity of this component.
///
/// Its doc comment is the summary, and its parameters are the ports, which may have doc comments
/// too. A parameter named `config` is the configuration.
///
/// | Option | Meaning |
/// |---|---|
/// | `name = "…"` | Its name. Defaults to the function's, with `-` for `_` |
/// | `needs(net = ["https://…"], secrets = ["…"], read = ["…"], write = ["…"], memory = "512MiB")` | What it asks to be granted |
/// | `describe = f` | `fn f(&Config, &mut Description) -> Result` refuses a configuration, or fits ports and needs to it |
#[proc_macro_attribute]
pub fn activity(options: TokenStream, function: TokenStream) -> TokenStream {
    let options = syn::parse_macro_input!(options as options::Options);
    let function = syn::parse_macro_input!(function as syn::ItemFn);
    activity::expand(&options, function).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes an implementation of `Agent` the agent of this component.
///
/// Its doc comment is the summary. It takes the options `name` and `needs` of [`macro@activity`].
#[proc_macro_attribute]
pub fn agent(options: TokenStream, implementation: TokenStream) -> TokenStream {
    let options = syn::parse_macro_input!(options as options::Options);
    let implementation = syn::parse_macro_input!(implementation as syn::ItemImpl);
    agent::expand(&options, &implementation).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes a type a configuration, or a part of one.
///
/// It derives `Deserialize` and `JsonSchema`, and refuses unknown keys. Doc comments become the
/// schema's descriptions, and `#[serde(…)]` attributes work as usual.
#[proc_macro_attribute]
pub fn config(_: TokenStream, item: TokenStream) -> TokenStream {
    let item = proc_macro2::TokenStream::from(item);
    quote! {
        #[derive(::sluicegate_sdk::serde::Deserialize, ::sluicegate_sdk::schemars::JsonSchema)]
        #[serde(crate = "::sluicegate_sdk::serde", deny_unknown_fields)]
        #[schemars(crate = "::sluicegate_sdk::schemars")]
        #item
    }
    .into()
}

/// The path of the SDK's module that generated code calls into.
fn private_module() -> proc_macro2::TokenStream {
    quote!(::sluicegate_sdk::__private)
}
