//! C: clang makes a core module, and the rest of the way to a component is done here.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sluicegate_runtime::Failure;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_bindgen_core::wit_parser::Resolve;
use wit_component::{ComponentEncoder, StringEncoding};

use super::{missing, read, run};
use crate::Project;
use crate::sdk::{self, write};

const INSTALL: &str = "on Debian, run `sudo apt-get install clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32`; \
                       elsewhere, install wasi-sdk and set WASI_SDK_PATH";
const FLAGS: &str = "-O3 -flto -msimd128 -mbulk-memory -std=gnu23 -Wall -I.sluicegate/guest-sdk/c -I.sluicegate/bindings \
                     -Wl,--stack-first,-z,stack-size=1048576,--strip-debug";

pub(super) fn build(project: &Project) -> Result<PathBuf, Failure> {
    let failed = |error| Failure::user("build-failed", format!("cannot make a component of it: {error:#}"));
    let (kind, mut contract) = (if project.agent { "agent" } else { "activity" }, Resolve::default());
    let world = contract
        .push_dir(project.own("wit"))
        .and_then(|(package, _)| contract.select_world(&[package], Some(kind)))
        .map_err(failed)?;
    let options = wit_bindgen_c::Opts {
        no_object_file: true,
        rename_world: Some("bindings".to_owned()),
        ..Default::default()
    };
    let mut generated = wit_bindgen_core::Files::default();
    options.build().generate(&mut contract.clone(), world, &mut generated).map_err(failed)?;
    generated.iter().try_for_each(|(name, text)| write(&project.own("bindings").join(name), text))?;
    // The bindings call this in order to pull in the object file that holds the world, which is added below instead.
    write(&project.own("bindings/world.c"), "void __component_type_object_force_link_bindings(void) {}\n")?;

    let module = project.own("module.wasm");
    let of_kind = format!("c/{kind}");
    let of_sdk = sdk::files("c").chain(sdk::files(&of_kind)).map(|file| project.own("guest-sdk").join(file));
    let own_folders = [project.folder.clone(), project.folder.join("src"), project.own("bindings")];
    let found =
        own_folders.iter().flat_map(|folder| folder.read_dir()).flatten().flatten().map(|entry| entry.path());
    let mut sources: Vec<PathBuf> =
        found.chain(of_sdk).filter(|file| file.extension().is_some_and(|ending| ending == "c")).collect();
    sources.sort();
    let sources = sources.iter().map(|file| file.strip_prefix(&project.folder).unwrap_or(file));
    run(compiler(project)?.args(FLAGS.split_whitespace()).args(sources).arg("-o").arg(&module), INSTALL)?;

    let (mut module, built) = (read(&module)?, project.own("built.wasm"));
    wit_component::embed_component_metadata(&mut module, &contract, world, StringEncoding::UTF8)
        .map_err(failed)?;
    let mut encoder = ComponentEncoder::default();
    let encoder = encoder.validate(true).module(&module).map_err(failed)?;
    let component = encoder
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)
        .and_then(ComponentEncoder::encode);
    write(&built, component.map_err(failed)?)?;
    Ok(built)
}

/// A clang that can link for the sandbox.
fn compiler(project: &Project) -> Result<Command, Failure> {
    let in_sdk = std::env::var_os("WASI_SDK_PATH")
        .map(|folder| (Path::new(&folder).join("bin/clang"), "wasm32-wasip1"));
    let candidates = in_sdk.into_iter().chain(["clang-19", "clang"].map(|name| (name.into(), "wasm32-wasi")));
    let command = |(program, target): &(PathBuf, &str)| {
        let mut command = project.tool(program);
        command.args([&format!("--target={target}"), "-mexec-model=reactor"]);
        command
    };
    let works = |candidate: &_| {
        let mut probe = command(candidate);
        probe
            .args(["-std=gnu23", "-include", "stdio.h", "-x", "c", "-", "-o"])
            .arg(project.own("module.wasm"))
            .stderr(Stdio::null());
        probe.status().is_ok_and(|status| status.success())
    };
    candidates
        .into_iter()
        .find(works)
        .as_ref()
        .map(command)
        .ok_or_else(|| missing("clang 19 or later, with a C library for WASI", INSTALL))
}
