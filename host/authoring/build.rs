//! Has cargo rebuild this crate when a folder that it embeds changes, which cargo cannot see by itself.

fn main() {
    for folder in ["templates", "../../guest-sdk", "../../wit"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
