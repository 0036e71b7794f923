//! Building the test guests, all in one call, and making variants that Rust cannot express.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The folder that holds `NAME.wasm` for each guest, and for the samples.
pub fn folder() -> &'static Path {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../guests");
        let status = Command::new(env!("CARGO"))
            .current_dir(super::repository())
            .args(
                "build --quiet --profile guest --target wasm32-wasip2 --lib --examples --target-dir"
                    .split(' '),
            )
            .arg(&target)
            .args([
                "--package=test-guests",
                "--package=upper",
                "--package=mirror",
                "--package=regions",
                "--package=bench-work",
            ])
            .env_remove("RUSTFLAGS")
            .status();
        assert!(status.unwrap().success(), "the test guests did not build");
        let built = target.join("wasm32-wasip2/guest").canonicalize().unwrap();
        for sample in ["upper.wasm", "mirror.wasm", "regions.wasm"] {
            let _ = std::os::unix::fs::symlink(built.join(sample), built.join("examples").join(sample));
        }
        built.join("examples")
    });
    &BUILT
}

pub fn bytes(name: &str) -> Vec<u8> {
    std::fs::read(folder().join(format!("{name}.wasm"))).unwrap()
}

/// A guest that does nothing wrong, with more definitions added to its component.
pub fn extended(definitions: &str) -> Vec<u8> {
    static TEXT: LazyLock<String> = LazyLock::new(|| wasmprinter::print_bytes(bytes("unprompted")).unwrap());
    wat::parse_str(format!("{} {definitions})", TEXT.trim_end().strip_suffix(')').unwrap())).unwrap()
}

/// A guest whose instantiation runs this core module.
pub fn instantiating(module: &str) -> Vec<u8> {
    extended(&format!("(core module $extra {module}) (core instance (instantiate $extra))"))
}
