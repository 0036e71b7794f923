//! A `case` step: choosing one branch.
//!
//! The choice is made once and kept in the step's record, so a run that goes on after a crash or a
//! restart takes the same branch even if the variable has changed. The other branches are marked as
//! skipped, and the children are then run like those of a serial step.

use serde_json::Value;
use sluicegate_workflow::{Condition, Failure};

use super::Reducer;
use crate::restart::Rerun;
use crate::{StepId, condition};

impl Reducer<'_, '_> {
    pub(super) fn start_case(&mut self, id: StepId, variable: &str) {
        let chosen = match self.choose_branch(id, variable) {
            Ok(chosen) => chosen,
            Err(failure) => return self.fail(id, failure),
        };
        for branch in self.children(id) {
            if Some(branch) != chosen {
                self.skip(branch);
            }
        }
        self.start_children(id);
    }

    /// The branch that was chosen before, or else the one that matches, which is then recorded.
    fn choose_branch(&mut self, id: StepId, variable: &str) -> Result<Option<StepId>, Failure> {
        let earlier_choice = self.record(id).branch.clone();
        if let Some(name) = &earlier_choice
            && let Some(branch) = self.children(id).find(|branch| self.step(*branch).name == *name)
        {
            return Ok(Some(branch));
        }

        let chosen = self.matching_branch(id, variable)?;
        if earlier_choice.is_some()
            && let Some(branch) = chosen
        {
            // A refresh took away the branch that had been chosen, for which this one was skipped.
            self.plan.reset(self.state, branch, Rerun::Everything);
        }
        self.record_mut(id).branch = chosen.map(|branch| self.step(branch).name.clone());
        Ok(chosen)
    }

    /// The first enabled branch whose condition holds. An `else` comes last and has no condition.
    fn matching_branch(&self, id: StepId, variable: &str) -> Result<Option<StepId>, Failure> {
        let enabled: Vec<StepId> =
            self.children(id).filter(|branch| self.step(*branch).is_enabled()).collect();
        let mut conditions = enabled.iter().flat_map(|branch| self.step(*branch).conditions());
        let tests_for_null = conditions.any(|condition| matches!(condition, Condition::IsNull(_)));

        let value = match self.plan.variable(self.state, id, variable) {
            Ok(value) => value,
            Err(_) if tests_for_null => Value::Null,
            Err(never_set) => return Err(never_set),
        };
        let matches = |branch: &StepId| {
            self.step(*branch).conditions().all(|condition| condition::holds(&condition, &value))
        };
        Ok(enabled.iter().copied().find(matches))
    }
}

#[cfg(test)]
mod tests {
    use crate::StepStatus;
    use crate::testing::TestRun;

    #[test]
    fn the_first_enabled_branch_that_matches_runs() {
        let mut run = TestRun::new(
            "variables: { n: 10 }
case: n
when:
  - { name: disabled, equals: 10, enabled: false, PIPELINE }
  - { name: small, less_than: 9, PIPELINE }
  - { name: large, greater_than: 9, PIPELINE }
else: { name: other, PIPELINE }",
        );
        assert_eq!(run.begin(), ["run large"]);
        assert_eq!(run.record("other").status, StepStatus::Skipped);
        assert_eq!(run.succeed("large"), ["done"]);
    }

    #[test]
    fn a_variable_that_was_never_set_fails_the_step_unless_a_branch_tests_for_null() {
        let begin = |condition| {
            let case = format!("{{ case: n, when: [{{ name: branch, {condition}, PIPELINE }}] }}");
            TestRun::new(&format!("serial: [{{ enabled: false, set: n, PIPELINE }}, {case}]")).begin()
        };
        assert_eq!(begin("equals: 1"), ["failed with unset-variable in main.2"]);
        assert_eq!(begin("is_null: true"), ["run branch"]);
    }
}
