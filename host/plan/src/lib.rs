//! Plan rules as a pure reducer.

mod status;

pub use status::StepStatus;
