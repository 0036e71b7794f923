//! Builds each crate in `example-activities/standard` for the sandbox, and lists the results.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

const TARGET: &str = "wasm32-wasip2";

/// The standard activities are built again when any of these changes.
const SOURCES: [&str; 5] =
    ["example-activities/standard", "example-activities/support", "guest-sdk/rust", "wit", "Cargo.lock"];

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    if !is_target_installed()? {
        println!(
            "cargo::error=the standard activities need Rust's {TARGET} target: run `rustup target add {TARGET}`"
        );
        return Ok(());
    }

    let names = activity_names(&root)?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // This is beside the profiles' folders, so that debug, release and clippy builds share the work.
    let target_dir = out.ancestors().nth(4).unwrap_or(&out).join("guests");
    build_activities(&root, &names, &target_dir)?;
    write_list(&names, &target_dir.join(TARGET).join("guest"), &out)
}

fn is_target_installed() -> Result<bool, Box<dyn Error>> {
    let output =
        Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    Ok(Path::new(String::from_utf8(output.stdout)?.trim()).is_dir())
}

/// Each folder is one activity, and has its name.
fn activity_names(root: &Path) -> Result<Vec<String>, Box<dyn Error>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(root.join("example-activities/standard"))? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.sort();
    Ok(names)
}

fn build_activities(root: &Path, names: &[String], target_dir: &Path) -> Result<(), Box<dyn Error>> {
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo
        .current_dir(root)
        .args(["build", "--profile", "guest", "--target", TARGET, "--target-dir"])
        .arg(target_dir)
        .args(names.iter().map(|name| format!("--package=activity-{name}")));
    // These describe the host's build. Without them, `.cargo/config.toml` applies.
    for variable in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET"]
    {
        cargo.env_remove(variable);
    }
    if !cargo.status()?.success() {
        return Err("the standard activities did not build".into());
    }
    Ok(())
}

/// Copies the components from `built` to `out`, with the `list.rs` that embeds them in the library.
fn write_list(names: &[String], built: &Path, out: &Path) -> Result<(), Box<dyn Error>> {
    let mut list = String::from("&[\n");
    for name in names {
        let file = format!("activity_{}.wasm", name.replace('-', "_"));
        let wasm = fs::read(built.join(&file))?;
        let digest: [u8; 32] = Sha256::digest(&wasm).into();
        let copy = out.join(file);
        fs::write(&copy, wasm)?;
        writeln!(list, "Standard {{ name: {name:?}, sha256: {digest:?}, wasm: include_bytes!({copy:?}) }},")?;
    }
    list.push(']');
    Ok(fs::write(out.join("list.rs"), list)?)
}
