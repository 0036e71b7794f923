//! Plans on Temporal. The suites of the plan rules run here again, with a worker for each project.

mod failures;
mod foreign;
mod sizes;
mod tenants;
mod workers;

#[path = ".."]
#[expect(clippy::duplicate_mod, reason = "one suite for both drivers")]
mod same_suite {
    mod plans;
    mod restarts;
}
