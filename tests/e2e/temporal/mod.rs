//! Plans on Temporal. The tests of the plan rules, in `plans.rs` and `restarts.rs`, run on Temporal too.

mod failures;
mod foreign;
mod sizes;
mod tenants;
mod workers;
