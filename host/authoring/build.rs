//! The folders that are embedded are not sources that cargo knows of.

fn main() {
    for folder in ["templates", "../../guest-sdk", "../../wit"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
