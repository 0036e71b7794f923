//! Saying what a file is when it is not an activity, and which of its imports are unmet.

use sluicegate_workflow::{Code, Failure};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker};

use super::Wasm;
use crate::sandbox::Guest;

const MOST_LISTED: usize = 64;

fn not_an_activity(wasm: &Wasm, what: &str) -> Failure {
    Failure::of(Code::NotAnActivity, format!("`{}` is {what}", wasm.label()))
}

/// Refuses, from its first bytes, a file that is no component.
pub(super) fn check_header(wasm: &Wasm) -> Result<(), Failure> {
    // After the magic number come a version, and a layer that is 1 for a component.
    match &wasm.bytes()[..] {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(()),
        [0, b'a', b's', b'm', ..] => Err(not_an_activity(wasm, "a core WebAssembly module, not a component")
            .hint("build it against Sluicegate's WIT, for the target wasm32-wasip2")),
        _ => Err(not_an_activity(wasm, "not a WebAssembly file")),
    }
}

/// Why a component that compiled cannot be used. `error` is what wasmtime said of it.
pub(super) fn explain(
    wasm: &Wasm,
    component: &Component,
    linker: &Linker<Guest>,
    error: &wasmtime::Error,
) -> Failure {
    let kind = component.component_type();
    let exports: Vec<&str> = kind.exports(component.engine()).map(|(name, _)| name).collect();
    let version_of =
        |interface: &str| exports.iter().find_map(|name| name.strip_prefix(interface)?.strip_prefix('@'));
    let contract =
        version_of("sluicegate:activity/stage").or_else(|| version_of("sluicegate:activity/consumer"));
    let unmet = unmet_imports(component, linker);
    let mut failure = match contract {
        Some(version) if !version.starts_with("1.") => not_an_activity(
            wasm,
            &format!("built for version {version} of the contract, and this is version 1"),
        ),
        Some(_) if !unmet.is_empty() => Failure::of(
            Code::UnmetImport,
            format!("`{}` imports what Sluicegate does not provide", wasm.label()),
        ),
        Some(_) => not_an_activity(wasm, "not a match for the contract's types").because(error.root_cause()),
        None if version_of("wasi:cli/run").is_some() => {
            not_an_activity(wasm, "a WASI command, not an activity")
                .hint("build it as a library that exports `sluicegate:activity/stage`")
        }
        None => not_an_activity(wasm, "a component that does not export `sluicegate:activity/stage`"),
    };
    if !unmet.is_empty() {
        let more = if unmet.len() > MOST_LISTED { ", …" } else { "" };
        failure.message +=
            &format!("; unmet imports: {}{more}", unmet[..unmet.len().min(MOST_LISTED)].join(", "));
        failure.details = Some(serde_json::json!({ "unmet_imports": unmet }));
    }
    failure
}

/// Each interface that the linker lacks, and each function that it lacks of one that it has.
fn unmet_imports(component: &Component, linker: &Linker<Guest>) -> Vec<String> {
    let mut unmet = Vec::new();
    for (name, import) in component.component_type().imports(component.engine()) {
        match import.ty {
            ComponentItem::ComponentInstance(interface) => {
                let functions: Vec<&str> = interface
                    .exports(component.engine())
                    .filter(|(_, export)| matches!(export.ty, ComponentItem::ComponentFunc(_)))
                    .map(|(function, _)| function)
                    .collect();
                let lacking = lacking_functions(linker, name, &functions);
                if !functions.is_empty() && lacking.len() == functions.len() {
                    unmet.push(name.to_owned());
                } else {
                    unmet.extend(lacking.iter().map(|function| format!("{name}#{function}")));
                }
            }
            ComponentItem::Type(_) => {}
            _ => unmet.push(name.to_owned()),
        }
    }
    unmet
}

fn lacking_functions<'a>(linker: &Linker<Guest>, interface: &str, functions: &[&'a str]) -> Vec<&'a str> {
    // A linker cannot be asked what it has, but it refuses to define a name twice.
    let mut copy = linker.clone();
    let Ok(mut probe) = copy.instance(&linked_name(interface)) else { return Vec::new() };
    let mut lacking = Vec::new();
    for &function in functions {
        if probe.func_wrap(function, |_, (): ()| Ok(())).is_ok() {
            lacking.push(function);
        }
    }
    lacking
}

/// The name under which the linker has an interface, for any version that is compatible with its own.
fn linked_name(interface: &str) -> String {
    match interface.split_once('@') {
        Some((bare, version)) if bare.starts_with("wasi:") && version.starts_with("0.2.") => {
            format!("{bare}@0.2.12")
        }
        Some((bare, version)) if version.starts_with("1.") => format!("{bare}@1.0.0"),
        _ => interface.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_tells_a_component_from_a_core_module_and_from_other_files() {
        let check = |bytes: &'static [u8]| check_header(&Wasm::new("a.wasm", bytes).unwrap());
        assert!(check(b"\0asm\x0d\0\x01\0").is_ok());
        assert!(check(b"\0asm\x01\0\0\0").unwrap_err().message.contains("a core WebAssembly module"));
        assert!(check(b"").unwrap_err().message.contains("not a WebAssembly file"));
    }
}
