//! Building and running the Extism peer, which is a workspace and a process of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::measure::{ROUNDS, percentile};
use crate::support::repository;

static TARGET: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../peers");
    let run = |program: &str, arguments: &str| {
        let mut command = Command::new(program);
        command.current_dir(repository().join("benches/peers")).env("CARGO_TARGET_DIR", &target);
        assert!(command.args(arguments.split(' ')).status().unwrap().success(), "{program} {arguments}");
    };
    run("rustup", "--quiet target add wasm32-unknown-unknown");
    run(env!("CARGO"), "build --quiet --release --package extism-host");
    run(
        env!("CARGO"),
        "build --quiet --profile plugin --target wasm32-unknown-unknown --package extism-plugin",
    );
    target
});

/// The median seconds that `plugins` fresh plugins take for the file, and the bytes that one wrote.
pub fn time(function: &str, file: &Path, plugins: usize) -> (f64, usize) {
    let output = Command::new(TARGET.join("release/extism-host"))
        .arg(TARGET.join("wasm32-unknown-unknown/plugin/extism_plugin.wasm"))
        .arg(function)
        .arg(file)
        .args([ROUNDS.to_string(), plugins.to_string()])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut figures: Vec<f64> =
        String::from_utf8(output.stdout).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    let bytes = figures.pop().unwrap() as usize;
    (percentile(figures, 50), bytes)
}
