//! Running one test on both drivers of recorded runs, since the plan rules are the same on each.

use crate::support::Project;
use crate::support::cluster::shared_temporal;
use crate::support::plan::expand;

#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    Embedded,
    Temporal,
}

impl Driver {
    /// Has this driver run the plans of a project. On Temporal, the project gets a worker of its own.
    pub fn drive(self, project: Project) -> Project {
        match self {
            Self::Embedded => project,
            Self::Temporal => project.on_temporal(shared_temporal()).with_worker("--allow-write ."),
        }
    }

    /// A project whose `flow.yaml` is this plan, written as briefly as [`expand`] allows.
    pub fn plan(self, plan: &str) -> Project {
        self.drive(Project::with(&expand(plan)))
    }
}

/// Makes two tests of each function that takes a [`Driver`]: `embedded::NAME` and `temporal::NAME`.
/// A function that is left out of the list gets a warning that it is never used.
macro_rules! test_on_both_drivers {
    ($($name:ident),* $(,)?) => {
        mod embedded {$(
            #[test]
            fn $name() {
                super::$name($crate::drivers::Driver::Embedded);
            }
        )*}

        mod temporal {$(
            #[test]
            #[ignore = "needs Temporal"]
            fn $name() {
                super::$name($crate::drivers::Driver::Temporal);
            }
        )*}
    };
}

pub(crate) use test_on_both_drivers;
