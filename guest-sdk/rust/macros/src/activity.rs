//! What `#[activity]` expands to.
//!
//! The author's function is kept as it is. Beside it goes a type that implements the SDK's
//! `Activity` trait, and that is exported when the crate is built for the sandbox. Each parameter
//! adds one statement to that trait's `describe`, and one argument to the call in its `run`.
//!
//! Only the name `config` means anything here. What a port's type says is worked out by the SDK's
//! `Port` trait, so a wrong type is reported by the compiler, at the parameter.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{FnArg, ItemFn, Pat, Type};

use crate::description::{self, summary};
use crate::options::Options;
use crate::private_module;

pub(crate) fn expand(options: &Options, mut function: ItemFn) -> syn::Result<TokenStream> {
    let parameters = function.sig.inputs.iter().map(Parameter::parse).collect::<syn::Result<Vec<_>>>()?;
    remove_parameter_docs(&mut function);

    let sdk = private_module();
    let function_name = &function.sig.ident;
    let default_name = function_name.unraw().to_string().replace('_', "-");
    let begin_description = description::begin(options, &default_name, &function.attrs);
    let declarations = parameters.iter().map(Parameter::declaration);
    let check_config = check_config(options, &parameters)?;
    let arguments = parameters.iter().map(Parameter::argument);
    Ok(quote! {
        #function

        #[doc(hidden)]
        pub struct __SluicegateActivity;

        #[allow(unused_mut, unused_variables, reason = "an activity may have no ports or no configuration")]
        impl #sdk::Activity for __SluicegateActivity {
            fn describe(config: Option<&str>) -> ::sluicegate_sdk::Result<::sluicegate_sdk::Description> {
                #begin_description
                #(#declarations)*
                if let Some(config) = config {
                    #check_config
                }
                Ok(description)
            }

            fn run(config: &str, ports: &mut #sdk::Ports) -> ::sluicegate_sdk::Result {
                #function_name(#(#arguments),*)
            }
        }

        #[cfg(target_family = "wasm")]
        #sdk::export_activity!(__SluicegateActivity);
    })
}

/// A port, or the configuration.
struct Parameter {
    /// The name without `r#`, and without the underscores that mark it as unused.
    name: String,
    summary: String,
    ty: Type,
}

impl Parameter {
    fn parse(parameter: &FnArg) -> syn::Result<Self> {
        let FnArg::Typed(parameter) = parameter else {
            return Err(syn::Error::new_spanned(parameter, "an activity is a free function"));
        };
        let Pat::Ident(pattern) = &*parameter.pat else {
            return Err(syn::Error::new_spanned(&parameter.pat, "a port needs a plain name"));
        };
        Ok(Self {
            name: pattern.ident.unraw().to_string().trim_start_matches('_').to_owned(),
            summary: summary(&parameter.attrs),
            ty: (*parameter.ty).clone(),
        })
    }

    fn is_config(&self) -> bool {
        self.name == "config"
    }

    /// The statement that adds it to `description`.
    fn declaration(&self) -> TokenStream {
        let sdk = private_module();
        let Self { name, summary, ty } = self;
        if self.is_config() {
            quote!(description.configured_by::<#ty>();)
        } else {
            quote!(<#ty as #sdk::Port>::declare(#name, #summary, &mut description);)
        }
    }

    /// The expression that gives its value, from `config` or `ports`.
    fn argument(&self) -> TokenStream {
        let sdk = private_module();
        let Self { name, ty, .. } = self;
        if self.is_config() {
            quote!(#sdk::parse_config(config)?)
        } else {
            quote!(<#ty as #sdk::Port>::take(#name, ports)?)
        }
    }
}

/// Rust itself allows no doc comment on a parameter, so they go once they have been read.
fn remove_parameter_docs(function: &mut ItemFn) {
    for parameter in &mut function.sig.inputs {
        if let FnArg::Typed(parameter) = parameter {
            parameter.attrs.retain(|attribute| !attribute.path().is_ident("doc"));
        }
    }
}

/// The statement that refuses a wrong `config`, and lets the author's `describe` function see a right one.
fn check_config(options: &Options, parameters: &[Parameter]) -> syn::Result<TokenStream> {
    let sdk = private_module();
    let config_type = parameters.iter().rfind(|parameter| parameter.is_config()).map(|config| &config.ty);
    match (config_type, &options.describe) {
        (Some(ty), Some(describe)) => {
            Ok(quote!(#describe(&#sdk::parse_config::<#ty>(config)?, &mut description)?;))
        }
        (Some(ty), None) => Ok(quote!(#sdk::parse_config::<#ty>(config)?;)),
        (None, None) => Ok(quote!(#sdk::expect_no_config(config)?;)),
        (None, Some(describe)) => {
            Err(syn::Error::new_spanned(describe, "`describe` needs a `config` parameter"))
        }
    }
}

#[cfg(test)]
mod tests {
    use syn::parse_quote;

    use super::*;

    #[test]
    fn a_port_is_named_without_its_raw_prefix_or_leading_underscores() {
        let name = |parameter: FnArg| Parameter::parse(&parameter).unwrap().name;
        assert_eq!(name(parse_quote!(mut r#in: Input<str>)), "in");
        assert_eq!(name(parse_quote!(_side_output: Output<str>)), "side_output");
    }

    #[test]
    fn a_parameter_s_doc_comment_becomes_its_summary_and_leaves_the_function() {
        let function = parse_quote! {
            fn count_lines(#[doc = " What to count."] input: Input<str>) -> Result {}
        };
        let code = expand(&Options::default(), function).unwrap().to_string();
        assert!(code.contains(&quote!(fn count_lines(input: Input<str>)).to_string()), "{code}");
        assert!(code.contains(r#""input" , "What to count.""#), "{code}");
        assert!(code.contains(r#""count-lines""#), "{code}");
    }

    #[test]
    fn what_cannot_be_an_activity_is_refused_with_the_reason() {
        let refusal =
            |options: Options, function: ItemFn| expand(&options, function).unwrap_err().to_string();
        let method = parse_quote! { fn run(&self) {} };
        assert_eq!(refusal(Options::default(), method), "an activity is a free function");
        let with_pattern = parse_quote! { fn run((a, b): Pair) {} };
        assert_eq!(refusal(Options::default(), with_pattern), "a port needs a plain name");
        let without_config = parse_quote! { fn run() {} };
        assert_eq!(
            refusal(parse_quote!(describe = fit), without_config),
            "`describe` needs a `config` parameter"
        );
    }
}
