//! What a route asks of a token's scope, as a type for `AsTenant<S>` and `AsOperator<S>`.

use sluicegate_runtime::{Code, Failure};

use crate::Scope;

/// What a route does, as far as scopes tell routes apart.
#[derive(Clone, Copy)]
pub(crate) enum Action {
    All,
    Read,
    Upload,
    RunWorkflow,
    WatchRun,
    StopRun,
}

pub(crate) trait RequiredScope {
    const ACTION: Action;
}

macro_rules! required_scopes {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        pub(crate) enum $name {}

        impl RequiredScope for $name {
            const ACTION: Action = Action::$name;
        }
    )*};
}

required_scopes! {
    /// Only the scope `all` will do.
    All,
    /// The route changes nothing.
    Read,
    /// The route stores a component or a workflow.
    Upload,
    /// The route runs the workflow that its path names.
    RunWorkflow,
    /// The route shows the run that its path names.
    WatchRun,
    /// The route stops the run that its path names.
    StopRun,
}

impl Action {
    /// Checks the kind of a scope. For `run:WORKFLOW`, the caller still has to check which workflow it is.
    pub(super) fn check(self, scope: &Scope) -> Result<(), Failure> {
        let is_sufficient = match scope {
            Scope::All => true,
            Scope::Read => matches!(self, Self::Read | Self::WatchRun),
            Scope::Upload => matches!(self, Self::Upload),
            Scope::Run(_) => matches!(self, Self::RunWorkflow | Self::WatchRun | Self::StopRun),
        };
        if is_sufficient {
            return Ok(());
        }
        let message =
            format!("this token has the scope `{scope}`, and this needs {}", self.sufficient_scopes());
        Err(Failure::of(Code::Forbidden, message))
    }

    /// The scopes that [`check`](Self::check) accepts, in words.
    pub(super) fn sufficient_scopes(self) -> &'static str {
        match self {
            Self::All => "`all`",
            Self::Read => "`all` or `read`",
            Self::Upload => "`all` or `upload`",
            Self::RunWorkflow | Self::StopRun => "`all` or `run:WORKFLOW`",
            Self::WatchRun => "`all`, `read` or `run:WORKFLOW`",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Action::*;
    use super::Scope;

    #[test]
    fn the_scopes_that_are_documented_are_the_ones_that_are_accepted() {
        for action in [All, Read, Upload, RunWorkflow, WatchRun, StopRun] {
            for text in ["all", "read", "upload", "run:WORKFLOW"] {
                let is_documented = action.sufficient_scopes().contains(&format!("`{text}`"));
                let is_accepted = action.check(&text.parse::<Scope>().unwrap()).is_ok();
                assert_eq!(is_accepted, is_documented, "{text} for {}", action.sufficient_scopes());
            }
        }
    }
}
