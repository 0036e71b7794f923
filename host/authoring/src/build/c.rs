//! Building a C project.
//!
//! The author needs only clang and a C library for WASI. The other tools on the way to a component
//! are libraries, which are called from here:
//!
//! 1. wit-bindgen generates C bindings for the world, in `.sluicegate/bindings`.
//! 2. clang compiles those, the SDK and the author's files into a core module for WASI 0.1.
//! 3. wit-component adds the world's type to that module, and wraps it as a component with the
//!    adapter from WASI 0.1 to 0.2.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::Command;

use sluicegate_runtime::{Code, Failure};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_bindgen_core::Files;
use wit_bindgen_core::wit_parser::{Resolve, WorldId};
use wit_component::{ComponentEncoder, StringEncoding};

use super::tools::{command, missing_tool, run, succeeds};
use crate::files::{read, write};
use crate::{Project, sdk};

const FLAGS: [&str; 9] = [
    "-O3",
    "-flto",
    "-msimd128",
    "-mbulk-memory",
    "-std=gnu23",
    "-Wall",
    "-I.sluicegate/guest-sdk/c",
    "-I.sluicegate/bindings",
    // With the stack first in memory, an overflow traps and does not overwrite data.
    "-Wl,--stack-first,-z,stack-size=1048576,--strip-debug",
];
/// The generated bindings call this, only so that the linker pulls in an object file with the world's type.
const FORCE_LINK_FUNCTION: &str = "__component_type_object_force_link_bindings";
const HOW_TO_INSTALL: &str = "on Debian, run `sudo apt-get install clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32`; \
                              elsewhere, install wasi-sdk and set WASI_SDK_PATH";

pub(super) fn build(project: &Project) -> Result<PathBuf, Failure> {
    let world = World::of(project)?;
    for (name, text) in world.bindings()?.iter() {
        write(&project.work_path("bindings").join(name), text)?;
    }

    let module = project.work_path("module.wasm");
    let mut clang = find_compiler(project)?.command(project);
    clang.args(FLAGS).args(sources(project)).arg("-o").arg(&module);
    run(&mut clang, HOW_TO_INSTALL)?;

    let built = project.work_path("built.wasm");
    write(&built, world.make_component(read(&module)?)?)?;
    Ok(built)
}

/// The contract, and the world in it that a project implements.
struct World {
    contract: Resolve,
    id: WorldId,
}

impl World {
    fn of(project: &Project) -> Result<Self, Failure> {
        let mut contract = Resolve::default();
        let (package, _files) = contract.push_dir(project.work_path("wit")).map_err(component_failure)?;
        let id = contract.select_world(&[package], Some(project.kind())).map_err(component_failure)?;
        Ok(Self { contract, id })
    }

    fn bindings(&self) -> Result<Files, Failure> {
        let options = wit_bindgen_c::Opts {
            no_object_file: true,
            // The SDK's shared files then include one name, whichever the world is.
            rename_world: Some("bindings".to_owned()),
            ..Default::default()
        };
        let mut files = Files::default();
        options
            .build()
            .generate(&mut self.contract.clone(), self.id, &mut files)
            .map_err(component_failure)?;
        define_force_link_function(&mut files)?;
        Ok(files)
    }

    fn make_component(&self, mut module: Vec<u8>) -> Result<Vec<u8>, Failure> {
        wit_component::embed_component_metadata(&mut module, &self.contract, self.id, StringEncoding::UTF8)
            .map_err(component_failure)?;
        ComponentEncoder::default()
            .validate(true)
            .module(&module)
            .map_err(component_failure)?
            .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)
            .map_err(component_failure)?
            .encode()
            .map_err(component_failure)
    }
}

/// Adds a file with an empty [`FORCE_LINK_FUNCTION`]. There is no object file for it to pull in,
/// because the world's type is added after linking.
fn define_force_link_function(bindings: &mut Files) -> Result<(), Failure> {
    let call = format!("{FORCE_LINK_FUNCTION}()");
    if !bindings.iter().any(|(_, text)| String::from_utf8_lossy(text).contains(&call)) {
        let problem =
            format!("the generated bindings never call `{FORCE_LINK_FUNCTION}`, so they cannot be patched");
        return Err(component_failure(problem).hint("this is a fault in Sluicegate, and not in the project"));
    }
    bindings.push("world.c", format!("void {FORCE_LINK_FUNCTION}(void) {{}}\n").as_bytes());
    Ok(())
}

fn component_failure(error: impl Display) -> Failure {
    Failure::of(Code::BuildFailed, format!("cannot make a component of it: {error:#}"))
}

/// The `.c` files of the author, the bindings and the SDK. They are in a fixed order and relative to
/// the project, so that the component does not depend on where it was built.
fn sources(project: &Project) -> Vec<PathBuf> {
    let mut files = sdk::laid_out_files(project, "c");
    files.extend(sdk::laid_out_files(project, &format!("c/{}", project.kind())));
    for folder in [project.folder.clone(), project.folder.join("src"), project.work_path("bindings")] {
        // A project need not have a `src`.
        if let Ok(entries) = folder.read_dir() {
            files.extend(entries.flatten().map(|entry| entry.path()));
        }
    }
    files.retain(|file| file.extension().is_some_and(|extension| extension == "c"));
    files.sort();
    files.iter().map(|file| file.strip_prefix(&project.folder).unwrap_or(file).to_owned()).collect()
}

struct Compiler {
    program: PathBuf,
    /// wasi-sdk and Debian keep the same C library under different names.
    target: &'static str,
}

impl Compiler {
    fn command(&self, project: &Project) -> Command {
        let mut clang = command(project, &self.program);
        // A reactor is a module with exports and no `main`.
        clang.arg(format!("--target={}", self.target)).arg("-mexec-model=reactor");
        clang
    }

    /// Links an empty file, which shows that clang is new enough and has its linker and libraries.
    fn works(&self, project: &Project) -> bool {
        let mut clang = self.command(project);
        clang.args(["-std=gnu23", "-include", "stdio.h", "-x", "c", "-"]);
        succeeds(clang.arg("-o").arg(project.work_path("module.wasm")))
    }
}

fn find_compiler(project: &Project) -> Result<Compiler, Failure> {
    let mut candidates = Vec::new();
    if let Some(wasi_sdk) = std::env::var_os("WASI_SDK_PATH") {
        candidates
            .push(Compiler { program: Path::new(&wasi_sdk).join("bin/clang"), target: "wasm32-wasip1" });
    }
    for program in ["clang-19", "clang"] {
        candidates.push(Compiler { program: program.into(), target: "wasm32-wasi" });
    }
    let working = candidates.into_iter().find(|compiler| compiler.works(project));
    working.ok_or_else(|| missing_tool("clang 19 or later, with a C library for WASI", HOW_TO_INSTALL))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Language;

    #[test]
    fn the_bindings_of_both_worlds_take_the_patch() {
        let (_folder, mut project) = Project::temporary(Language::C);
        for agent in [false, true] {
            project.agent = agent;
            let bindings = World::of(&project).unwrap().bindings().unwrap();
            let names: Vec<_> = bindings.iter().map(|(name, _)| name).collect();
            assert_eq!(names, ["bindings.c", "bindings.h", "world.c"]);
        }
    }

    #[test]
    fn bindings_that_the_patch_does_not_fit_fail_the_build() {
        let mut bindings = Files::default();
        bindings.push("bindings.c", b"void use(void) { __component_type_object_force_link_bindings_v2(); }");
        let failure = define_force_link_function(&mut bindings).unwrap_err();
        assert!(
            failure.message.contains(&format!("never call `{FORCE_LINK_FUNCTION}`")),
            "{}",
            failure.message
        );
    }

    #[test]
    fn the_sources_are_the_author_s_and_the_sdk_s_for_this_kind() {
        let (_folder, project) = Project::temporary(Language::C);
        let is_compiled = |file: &str| sources(&project).contains(&PathBuf::from(file));
        for file in ["src/more.c", "src/more.h", "vendor/other.c", ".sluicegate/guest-sdk/c/left_over.c"] {
            write(&project.folder.join(file), "").unwrap();
            assert_eq!(is_compiled(file), file == "src/more.c", "{file}");
        }
        assert!(is_compiled("main.c"));
        assert!(is_compiled(".sluicegate/guest-sdk/c/activity/stage.c"));
        assert!(!is_compiled(".sluicegate/guest-sdk/c/agent/consumer.c"));
    }
}
