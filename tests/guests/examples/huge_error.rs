//! Fails at great length.

use test_guests::*;

fn run(_: &str, _: Vec<Input>, _: Vec<Output>) -> Result<(), ActivityError> {
    let text = "x".repeat(1 << 20);
    let (causes, details) = (vec!["x".repeat(10_000); 1000], Some("[".repeat(1 << 20)));
    Err(ActivityError::User(Fault { code: text.clone(), message: text, causes, details }))
}

raw_activity!(description(&[], &[]), run);
