//! Logs and prints far more than is kept, with escape sequences, and then panics.

use sluicegate_sdk::{Result, activity, context};

#[activity]
fn flood_logs() -> Result {
    context::info("\x1b]0;title\x07\u{9b}2J\r\nforged line");
    context::info("y".repeat(1 << 20));
    for _ in 0..2000 {
        println!("{}", "x".repeat(4000));
    }
    panic!("\x1b[31mlast words")
}
