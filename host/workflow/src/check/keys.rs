//! Which keys a step may have, given its kind and its position in the file.

use crate::mistake::Mistake;
use crate::{Body, Restart, Step};

/// What a step is to the one that it is in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Root,
    /// A child of a serial or parallel step, or an entry of `exceptions`.
    Child,
    When,
    Else,
}

#[derive(Clone, Copy)]
pub(super) struct Position {
    pub(super) role: Role,
    /// Whether the step is an exception step, or is inside one.
    pub(super) in_exception: bool,
}

pub(super) fn check(step: &Step, position: Position) -> Result<(), Mistake> {
    check_one_kind(step)?;
    check_placement(step, position)?;
    if position.role == Role::When && step.conditions().count() != 1 {
        let message =
            "a `when` has exactly one of `equals`, `not_equals`, `less_than`, `greater_than` and `is_null`";
        return Err(Mistake::invalid(step.at.clone(), message));
    }
    check_restart(step)
}

/// Checks that exactly one key says what kind of step this is. [`Step::body`] relies on that.
fn check_one_kind(step: &Step) -> Result<(), Mistake> {
    let kinds = [
        ("pipeline", step.pipeline.is_some()),
        ("serial", step.serial.is_some()),
        ("parallel", step.parallel.is_some()),
        ("case", step.case.is_some()),
    ];
    let written: Vec<&str> =
        kinds.iter().filter(|(_, is_written)| *is_written).map(|(key, _)| *key).collect();
    let at = match written[..] {
        [_] => return Ok(()),
        [] => step.at.clone(),
        [.., last] => step.at.child(last),
    };
    Err(Mistake::invalid(at, "a step has exactly one of `pipeline`, `serial`, `parallel` and `case`"))
}

/// The steps on which a key is allowed.
#[derive(Clone, Copy)]
enum Allowed {
    OnPipeline,
    OnParallel,
    OnSerialOrParallel,
    OnCase,
    InWhen,
    AtTop,
    NotOnBranch,
    OutsideExceptions,
}

impl Allowed {
    fn includes(self, body: Body<'_>, position: Position) -> bool {
        match self {
            Self::OnPipeline => matches!(body, Body::Pipeline(_)),
            Self::OnParallel => matches!(body, Body::Parallel),
            Self::OnSerialOrParallel => matches!(body, Body::Serial | Body::Parallel),
            Self::OnCase => matches!(body, Body::Case(_)),
            Self::InWhen => position.role == Role::When,
            Self::AtTop => position.role == Role::Root,
            Self::NotOnBranch => !matches!(position.role, Role::When | Role::Else),
            Self::OutsideExceptions => !position.in_exception,
        }
    }

    /// The end of the sentence "`KEY` belongs …".
    fn in_words(self) -> &'static str {
        match self {
            Self::OnPipeline => "on a `pipeline` step",
            Self::OnParallel => "on a `parallel` step",
            Self::OnSerialOrParallel => "on a `serial` or `parallel` step",
            Self::OnCase => "on a `case` step",
            Self::InWhen => "in a `when`",
            Self::AtTop => "at the top of the file",
            Self::NotOnBranch => "on the `case` step or on a step inside the branch, not on `when` or `else`",
            Self::OutsideExceptions => "outside `exceptions`",
        }
    }
}

/// A key that is not listed here is allowed on any step.
fn check_placement(step: &Step, position: Position) -> Result<(), Mistake> {
    let rules = [
        ("output", step.output.is_some(), Allowed::OnPipeline),
        ("max_buffer", step.max_buffer.is_some(), Allowed::OnPipeline),
        ("retry", step.retry.is_some(), Allowed::OnPipeline),
        ("set", step.set.is_some(), Allowed::OnPipeline),
        ("concurrency", step.concurrency.is_some(), Allowed::OnParallel),
        ("max_errors", step.max_errors.is_some(), Allowed::OnParallel),
        ("restart", step.restart.is_some(), Allowed::OnSerialOrParallel),
        ("when", step.when.is_some(), Allowed::OnCase),
        ("else", step.otherwise.is_some(), Allowed::OnCase),
        ("equals", step.equals.is_some(), Allowed::InWhen),
        ("not_equals", step.not_equals.is_some(), Allowed::InWhen),
        ("less_than", step.less_than.is_some(), Allowed::InWhen),
        ("greater_than", step.greater_than.is_some(), Allowed::InWhen),
        ("is_null", step.is_null.is_some(), Allowed::InWhen),
        ("exceptions", !step.exceptions.is_empty(), Allowed::AtTop),
        ("exclusive", step.exclusive.is_some(), Allowed::AtTop),
        ("timeout", step.timeout.is_some(), Allowed::NotOnBranch),
        ("on_error", step.on_error.is_some(), Allowed::NotOnBranch),
        ("on_error", step.on_error.is_some(), Allowed::OutsideExceptions),
    ];
    for (key, is_written, allowed) in rules {
        if is_written && !allowed.includes(step.body(), position) {
            return Err(Mistake::invalid(
                step.at.child(key),
                format!("`{key}` belongs {}", allowed.in_words()),
            ));
        }
    }
    Ok(())
}

fn check_restart(step: &Step) -> Result<(), Mistake> {
    let message = match (step.body(), step.restart) {
        (Body::Parallel, Some(Restart::FromFailure)) => {
            "a parallel step restarts `failed-children` or `all-children`"
        }
        (Body::Serial, Some(Restart::FailedChildren)) => {
            "a serial step restarts `from-failure` or `all-children`"
        }
        _ => return Ok(()),
    };
    Err(Mistake::invalid(step.at.child("restart"), message))
}

#[cfg(test)]
mod tests {
    use crate::check::tests::mistake_in;

    #[test]
    fn a_step_is_of_exactly_one_kind() {
        assert!(mistake_in("serial: [{ name: a }]").starts_with("/serial/0: a step has exactly one of"));
        assert!(
            mistake_in("{ serial: [], parallel: [] }").starts_with("/parallel: a step has exactly one of")
        );
    }

    #[test]
    fn a_key_in_the_wrong_place_is_told_where_it_belongs() {
        for (yaml, expected) in [
            ("{ serial: [], set: a }", "/set: `set` belongs on a `pipeline` step"),
            ("{ serial: [], concurrency: 2 }", "/concurrency: `concurrency` belongs on a `parallel` step"),
            (
                "serial: [{ serial: [], exclusive: wait }]",
                "/serial/0/exclusive: `exclusive` belongs at the top",
            ),
            (
                "{ case: a, else: { serial: [], timeout: 1 } }",
                "/else/timeout: `timeout` belongs on the `case`",
            ),
            (
                "{ serial: [], exceptions: { a: { serial: [{ serial: [], on_error: {} }] } } }",
                "/exceptions/a/serial/0/on_error: `on_error` belongs outside `exceptions`",
            ),
            ("{ case: a, when: [{ serial: [] }] }", "/when/0: a `when` has exactly one of"),
            (
                "{ parallel: [], restart: from-failure }",
                "/restart: a parallel step restarts `failed-children`",
            ),
        ] {
            let mistake = mistake_in(yaml);
            assert!(mistake.starts_with(expected), "{mistake}");
        }
    }
}
