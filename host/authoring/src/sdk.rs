//! The embedded SDKs and contract, and laying them out in a project.
//!
//! `.sluicegate` gets `wit/` and `guest-sdk/LANGUAGE/` as they are in Sluicegate's own tree, so the
//! relative paths between them hold there too. Files are overwritten and never deleted.
//!
//! The Rust SDK's manifests inherit their versions from a workspace. So for Rust, `.sluicegate`
//! also gets a `Cargo.toml` that is cut from Sluicegate's own.

use std::path::PathBuf;

use include_dir::{Dir, include_dir};
use sluicegate_runtime::{Code, Failure};

use crate::files::{embedded_files, write};
use crate::{Language, Project};

static SDKS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk");
static WIT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../wit");
const WORKSPACE_MANIFEST: &str = include_str!("../../../Cargo.toml");
const WORKSPACE_LOCK: &str = include_str!("../../../Cargo.lock");

/// Writes the contract and the SDK of the project's language in its `.sluicegate` folder.
pub(crate) fn lay_out(project: &Project) -> Result<(), Failure> {
    for file in embedded_files(&SDKS, project.language.sdk_folder()) {
        // `node --test` in the author's project would find the SDK's own tests, and run them.
        if !file.path().to_string_lossy().ends_with(".test.mjs") {
            write(&project.work_path("guest-sdk").join(file.path()), file.contents())?;
        }
    }
    for file in WIT.files() {
        write(&project.work_path("wit").join(file.path()), file.contents())?;
    }
    if project.language == Language::Rust {
        write(&project.work_path("Cargo.toml"), sdk_workspace(WORKSPACE_MANIFEST)?)?;
        // A project starts with the versions that the SDK was tested with. Cargo drops the rest.
        let lock = project.folder.join("Cargo.lock");
        if !lock.exists() {
            write(&lock, WORKSPACE_LOCK)?;
        }
    }
    Ok(())
}

/// Where the files that lie directly in one folder of `guest-sdk/` have been laid out. Files that
/// another version of Sluicegate left there are not among them.
pub(crate) fn laid_out_files(project: &Project, folder: &str) -> Vec<PathBuf> {
    let Some(folder) = SDKS.get_dir(folder) else { return Vec::new() };
    folder.files().map(|file| project.work_path("guest-sdk").join(file.path())).collect()
}

/// A workspace of the Rust SDK alone, with the tables of `manifest` that the SDK inherits from.
fn sdk_workspace(manifest: &str) -> Result<String, Failure> {
    let find = |heading: &str, from: usize| match manifest[from..].find(heading) {
        Some(offset) => Ok(from + offset),
        None => Err(Failure::of(
            Code::BuildFailed,
            format!("cannot make the SDK's workspace: Sluicegate's own Cargo.toml lacks `{heading}`"),
        )
        .hint("this is a fault in Sluicegate, and not in the project")),
    };
    let start = find("[workspace.package]", 0)?;
    let end = find("[profile", start)?;
    let inherited = &manifest[start..end];
    Ok(format!("[workspace]\nresolver = \"3\"\nmembers = [\"guest-sdk/rust\"]\n\n{inherited}"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use wit_bindgen_core::wit_parser::{Resolve, Type, TypeDefKind};

    use super::*;

    fn contract(project: &Project) -> Resolve {
        let mut contract = Resolve::default();
        contract.push_dir(project.work_path("wit")).unwrap();
        contract
    }

    /// A type as WIT writes it, for the types that `spelled-pipes` uses.
    fn spell(contract: &Resolve, ty: &Type) -> String {
        use wit_bindgen_core::wit_parser::Handle;

        let Type::Id(id) = ty else { return format!("{ty:?}").to_lowercase() };
        let definition = &contract.types[*id];
        match &definition.kind {
            TypeDefKind::List(item) => format!("list<{}>", spell(contract, item)),
            TypeDefKind::Handle(Handle::Borrow(id)) => format!("borrow<{}>", spell(contract, &Type::Id(*id))),
            TypeDefKind::Result(result) if result.ok.is_none() => {
                format!("result<_, {}>", spell(contract, &result.err.unwrap()))
            }
            _ => definition.name.clone().unwrap(),
        }
    }

    #[test]
    fn spelled_pipes_has_the_name_and_type_that_built_guests_import() {
        let (_folder, project) = Project::temporary(Language::Python);
        let contract = contract(&project);
        let name = "sluicegate:activity/spelled-pipes@1.0.0";
        let (_, interface) =
            contract.interfaces.iter().find(|(id, _)| contract.id_of(*id).unwrap() == name).unwrap();

        let write = &interface.functions["write"];
        let parameters: Vec<_> = write
            .params
            .iter()
            .map(|parameter| format!("{}: {}", parameter.name, spell(&contract, &parameter.ty)))
            .collect();
        assert_eq!(
            parameters,
            ["pipe: borrow<writer>", "data: string", "ends: list<u32>", "marks: list<mark>"]
        );
        assert_eq!(spell(&contract, &write.result.unwrap()), "result<_, pipe-error>");
    }

    #[test]
    fn only_python_s_worlds_import_spelled_pipes() {
        let (_folder, project) = Project::temporary(Language::Python);
        let contract = contract(&project);
        let mut importers = Vec::new();
        for (_, world) in &contract.worlds {
            if world.imports.keys().any(|import| contract.name_world_key(import).contains("spelled-pipes")) {
                importers.push(world.name.as_str());
            }
        }
        importers.sort_unstable();
        assert_eq!(importers, ["python-activity", "python-agent"]);
    }

    #[test]
    fn the_worlds_that_an_older_build_left_are_replaced_and_not_defined_twice() {
        let (_folder, project) = Project::temporary(Language::Python);
        let older = "package sluicegate:activity@1.0.0; interface spelled-pipes {} world python-activity {}";
        write(&project.work_path("wit/worlds.wit"), older).unwrap();
        lay_out(&project).unwrap();
        assert_eq!(contract(&project).worlds.len(), 5);
    }

    #[test]
    fn the_rust_sdk_s_workspace_has_all_that_it_inherits_and_no_profile() {
        let workspace = sdk_workspace(WORKSPACE_MANIFEST).unwrap();
        for table in ["[workspace.package]", "[workspace.dependencies]", "[workspace.lints.rust]"] {
            assert!(workspace.contains(table), "{table} is missing");
        }
        assert!(!workspace.contains("[profile"));
    }

    #[test]
    fn a_manifest_that_cannot_be_cut_is_an_error() {
        let message = |manifest| sdk_workspace(manifest).unwrap_err().message.clone();
        assert!(message("[profile.dev]").contains("lacks `[workspace.package]`"));
        assert!(message("[profile.dev]\n[workspace.package]").contains("lacks `[profile`"));
    }

    #[test]
    fn an_author_s_lock_file_is_kept() {
        let (_folder, project) = Project::temporary(Language::Rust);
        let lock = project.folder.join("Cargo.lock");
        write(&lock, "the author's").unwrap();
        lay_out(&project).unwrap();
        assert_eq!(fs::read_to_string(lock).unwrap(), "the author's");
    }
}
