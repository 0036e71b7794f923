//! One tenant's view of a runtime: what it may reach, what it may consume, and what it has used.

mod meter;
mod policy;

use std::sync::Arc;

use sluicegate_workflow::Failure;

pub use self::meter::{Meter, Usage};
pub use self::policy::Policy;
use crate::budget::Budget;
use crate::runtime::Shared;
use crate::{LogLine, Runtime, Secrets};

/// What holds for a run from its start to its end.
pub(crate) struct Account {
    pub(crate) policy: Option<Policy>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) meter: Arc<Meter>,
}

impl Runtime {
    /// The same runtime for one tenant, who has these secrets, can do only what `policy` permits, and
    /// gets as much of the processors as any other tenant that wants them.
    #[must_use]
    pub fn confined(&self, policy: Policy, secrets: Arc<dyn Secrets>) -> Self {
        let executor = self.executor().share();
        let (budget, meter) = (self.sandbox().budget.clone(), Arc::new(Meter::new(&executor)));
        let account = Arc::new(Arc::new(Account { policy: None, budget, meter }).into());
        let confined =
            Self { shared: Arc::new(Shared { executor, secrets, account, ..Shared::clone(&self.shared) }) };
        confined.set_policy(policy);
        confined
    }

    /// Changes the policy for all that starts from now on, even if it was loaded before.
    pub fn set_policy(&self, policy: Policy) {
        let mut account = self.shared.account.write();
        let budget = match &account.policy {
            Some(old) if (old.activities, old.memory) == (policy.activities, policy.memory) => {
                account.budget.clone()
            }
            _ => self.sandbox().budget.part(policy.activities, policy.memory),
        };
        account.meter.limit_storage(policy.storage);
        *account = Arc::new(Account { policy: Some(policy), budget, meter: account.meter.clone() });
    }

    /// Its policy, if it is confined.
    pub fn policy(&self) -> Option<Policy> {
        self.account().policy.clone()
    }

    /// What it has used.
    pub fn meter(&self) -> Arc<Meter> {
        self.account().meter.clone()
    }

    /// The memory that its guests and pipes hold now.
    pub fn memory_in_use(&self) -> u64 {
        self.account().budget.memory.used() as u64
    }

    /// Checks that its policy covers `wanted`, whose folders are relative to `folder`.
    pub fn permit(&self, wanted: &crate::Grants, folder: &std::path::Path) -> Result<(), Failure> {
        self.account().policy.iter().try_for_each(|policy| policy.permit(wanted, folder))
    }

    /// The same runtime, whose log lines go elsewhere.
    #[must_use]
    pub fn logging_to(&self, logger: impl Fn(LogLine) + Send + Sync + 'static) -> Self {
        Self { shared: Arc::new(Shared { logger: Arc::new(logger), ..Shared::clone(&self.shared) }) }
    }

    pub(crate) fn account(&self) -> Arc<Account> {
        self.shared.account.read().clone()
    }
}
