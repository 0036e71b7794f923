//! Builds each crate in `example-activities/standard` for the sandbox, and lists the results.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

const TARGET: &str = "wasm32-wasip2";

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for source in
        ["example-activities/standard", "example-activities/support", "guest-sdk/rust", "wit", "Cargo.lock"]
    {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    let libraries =
        Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    if !Path::new(String::from_utf8(libraries.stdout)?.trim()).is_dir() {
        println!(
            "cargo::error=the standard activities need Rust's {TARGET} target: run `rustup target add {TARGET}`"
        );
        return Ok(());
    }

    let mut names = Vec::new();
    for entry in fs::read_dir(root.join("example-activities/standard"))? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.sort();

    // Beside the profiles' folders, so that debug, release and clippy builds share the work.
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let target_dir = out.ancestors().nth(4).unwrap_or(&out).join("guests");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo
        .current_dir(&root)
        .args(["build", "--profile", "guest", "--target", TARGET, "--target-dir"])
        .arg(&target_dir);
    cargo.args(names.iter().map(|name| format!("--package=activity-{name}")));
    // These describe the host's build. Without them, `.cargo/config.toml` applies.
    for variable in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET"]
    {
        cargo.env_remove(variable);
    }
    if !cargo.status()?.success() {
        return Err("the standard activities did not build".into());
    }

    let mut list = String::from("&[\n");
    for name in &names {
        let file = format!("activity_{}.wasm", name.replace('-', "_"));
        let wasm = fs::read(target_dir.join(TARGET).join("guest").join(&file))?;
        let (digest, copy) = (<[u8; 32]>::from(Sha256::digest(&wasm)), out.join(file));
        fs::write(&copy, wasm)?;
        writeln!(list, "Standard {{ name: {name:?}, sha256: {digest:?}, wasm: include_bytes!({copy:?}) }},")?;
    }
    Ok(fs::write(out.join("list.rs"), list + "]")?)
}
