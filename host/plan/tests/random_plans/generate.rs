//! Random plans that pass the workflow's checks.

use fastrand::Rng;
use serde_json::{Value, json};
use sluicegate_workflow::Workflow;

/// What decides which keys a step may have, and how much may be in it.
#[derive(Clone, Copy)]
struct Position {
    levels_below: u8,
    is_branch: bool,
    in_exception: bool,
}

pub fn workflow(random: &mut Rng) -> Workflow {
    let top = Position { levels_below: 4, is_branch: false, in_exception: false };
    let exception = |levels_below| Position { levels_below, in_exception: true, ..top };

    let mut root = step(random, top);
    root["variables"] = json!({ "v": 1 });
    root["exceptions"] = json!({ "x": step(random, exception(0)), "y": step(random, exception(2)) });
    Workflow::from_step(serde_json::from_value(root).unwrap()).unwrap()
}

fn step(random: &mut Rng, position: Position) -> Value {
    let mut step = body(random, position);
    let takes_restart = step.get("serial").is_some() || step.get("parallel").is_some();
    if takes_restart && one_in(random, 3) {
        step["restart"] = "all-children".into();
    }
    step["enabled"] = (!one_in(random, 15)).into();
    if !position.is_branch && one_in(random, 4) {
        step["timeout"] = 1.into();
    }
    if !position.is_branch && !position.in_exception && one_in(random, 3) {
        let run = random.choice([Some("x"), Some("y"), None]);
        step["on_error"] = json!({ "run": run, "then": random.choice(["raise", "ignore"]) });
    }
    step
}

fn body(random: &mut Rng, position: Position) -> Value {
    let Some(levels_below) = position.levels_below.checked_sub(1) else { return pipeline(random) };
    let child = Position { levels_below, is_branch: false, ..position };
    let branch = Position { is_branch: true, ..child };
    match random.u8(..8) {
        0 | 1 => pipeline(random),
        2..=4 => json!({ "serial": steps(random, child) }),
        5 | 6 => json!({
            "parallel": steps(random, child),
            "concurrency": random.u8(1..4),
            "max_errors": random.u8(..2),
        }),
        _ => {
            let mut branches = steps(random, branch);
            for when in &mut branches {
                when["equals"] = random.u8(..2).into();
            }
            json!({ "case": "v", "when": branches, "else": step(random, branch) })
        }
    }
}

fn pipeline(random: &mut Rng) -> Value {
    let retry = json!({ "attempts": random.u8(1..4), "timeouts": random.bool() });
    json!({ "pipeline": [{ "use": "x" }], "retry": retry })
}

fn steps(random: &mut Rng, position: Position) -> Vec<Value> {
    (0..random.u8(..4)).map(|_| step(random, position)).collect()
}

pub fn one_in(random: &mut Rng, count: u8) -> bool {
    random.u8(..count) == 0
}
