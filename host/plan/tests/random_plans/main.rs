//! Random plans under random failures, timeouts, stops and crashes.
//!
//! Each seed makes one plan (`generate.rs`), which a simulated driver (`driver.rs`) runs, restarts and
//! resumes until it is done. The driver checks every command against the rules as it goes. Things go
//! wrong only in the first few tries, so every plan has to succeed in the end.

mod driver;
mod generate;

use fastrand::Rng;
use sluicegate_plan::{End, Plan, Start};

use self::driver::{Driver, Faults};

const TRIES_WITH_FAULTS: u32 = 4;

#[test]
fn every_plan_ends_and_reruns_only_what_its_restart_types_give_up() {
    let mut crashes = 0;
    let mut stops = 0;
    let mut failures = 0;
    for seed in 0..4000 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let workflow = generate::workflow(&mut random);
        let plan = Plan::new(&workflow, Start::default());
        let mut driver = Driver::new(&plan, random);

        for number in 0.. {
            let faults = if number < TRIES_WITH_FAULTS { Faults::Random } else { Faults::None };
            match driver.drive(faults) {
                Some(End::Done) => break,
                Some(End::Stopped) => stops += 1,
                Some(End::Failed(_)) => failures += 1,
                None => {
                    crashes += 1;
                    continue;
                }
            }
            // The first try without faults may still end in a failure from before a crash.
            assert!(number <= TRIES_WITH_FAULTS, "it fails though nothing does");
            driver.restart();
        }
    }
    assert!(crashes > 100 && stops > 100 && failures > 100, "{crashes}, {stops}, {failures}");
}
