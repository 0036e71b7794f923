//! One tenant's view of a runtime: what it may reach, what it may consume, and what it has used.
//!
//! [`Runtime::confined`] makes a runtime that shares the sandbox and the compiled code of the first,
//! and has an [`Account`] and a share of the processors of its own. The account's [`Policy`] is
//! checked when a workflow is loaded and again as each run starts. A run keeps the account that it
//! started with, so a change of policy never disturbs one that is under way.

mod meter;
mod policy;

use std::path::Path;
use std::sync::Arc;

use parking_lot::RwLock;
use sluicegate_workflow::{Failure, Grants};

pub use self::meter::{Meter, Usage};
pub use self::policy::Policy;
use crate::budget::Budget;
use crate::executor::Executor;
use crate::runtime::Shared;
use crate::{Runtime, Secrets};

/// What a run is checked against, draws on and is counted in, from its start to its end.
pub(crate) struct Account {
    /// A runtime that is not confined has none.
    pub(crate) policy: Option<Policy>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) meter: Arc<Meter>,
}

/// A runtime's account, which is replaced as a whole when its policy changes.
pub(crate) type CurrentAccount = Arc<RwLock<Arc<Account>>>;

impl Account {
    /// Opens an account that has no policy yet, and whose meter counts the time of `executor`.
    pub(crate) fn open(budget: Arc<Budget>, executor: &Executor) -> CurrentAccount {
        let account = Self { policy: None, budget, meter: Arc::new(Meter::new(executor)) };
        Arc::new(RwLock::new(Arc::new(account)))
    }
}

/// These methods are for a host that runs the workflows of several tenants.
impl Runtime {
    /// The same runtime for one tenant, who has these secrets, can do only what `policy` permits, and
    /// gets as much of the processors as any other tenant that wants them.
    ///
    /// Make one for each tenant and keep it, since each call begins a new quota and a new meter.
    #[must_use]
    pub fn confined(&self, policy: Policy, secrets: Arc<dyn Secrets>) -> Self {
        let executor = self.executor().for_new_tenant();
        let account = Account::open(self.sandbox().budget.clone(), &executor);
        let shared = Shared { executor, secrets, account, ..Shared::clone(&self.shared) };
        let confined = Self { shared: Arc::new(shared) };
        confined.set_policy(policy);
        confined
    }

    /// Changes a tenant's policy for all that starts from now on, even if it was loaded before.
    pub fn set_policy(&self, policy: Policy) {
        let mut account = self.shared.account.write();
        let budget = match &account.policy {
            // The budget is kept if it can be, since it knows what is running.
            Some(old) if old.activities == policy.activities && old.memory == policy.memory => {
                account.budget.clone()
            }
            _ => self.sandbox().budget.part(policy.activities, policy.memory),
        };
        account.meter.limit_storage(policy.storage);
        *account = Arc::new(Account { policy: Some(policy), budget, meter: account.meter.clone() });
    }

    /// The tenant's policy, if this runtime is [confined](Self::confined).
    pub fn policy(&self) -> Option<Policy> {
        self.account().policy.clone()
    }

    /// The count of what the tenant has used, for billing and for its quota of storage.
    pub fn meter(&self) -> Arc<Meter> {
        self.account().meter.clone()
    }

    /// The bytes of memory that guests and pipes hold now, for monitoring. They are the tenant's own
    /// if its policy sets `memory` or `activities`, and otherwise the whole process's.
    pub fn memory_in_use(&self) -> u64 {
        self.account().budget.memory.used() as u64
    }

    /// Checks that the tenant's policy covers `wanted`, whose folders are relative to `folder`.
    ///
    /// Pipelines are checked without this. Call it before you open or fetch something yourself on a
    /// tenant's behalf. A runtime that is not confined permits everything.
    pub fn permit(&self, wanted: &Grants, folder: &Path) -> Result<(), Failure> {
        match &self.account().policy {
            Some(policy) => policy.permit(wanted, folder),
            None => Ok(()),
        }
    }

    pub(crate) fn account(&self) -> Arc<Account> {
        self.shared.account.read().clone()
    }
}

#[cfg(test)]
mod tests {
    use sluicegate_workflow::{Code, Size};

    use super::*;
    use crate::budget::Demand;

    fn budget_under(policy: Policy) -> Arc<Budget> {
        let runtime = Runtime::builder().instances(4).memory(Size::mib(8)).cache(None).build().unwrap();
        runtime.confined(policy, Arc::new(|_: &str| None)).account().budget.clone()
    }

    #[test]
    fn memory_holds_without_a_limit_on_activities() {
        let budget = budget_under(Policy { memory: Some(Size::mib(1)), ..Policy::default() });
        assert_eq!(budget.memory.reservation().grow(2 << 20).unwrap_err().code, Code::MemoryQuota);
        assert!(budget.check(Demand { instances: 4, memory: 0 }).is_ok());
    }

    #[test]
    fn activities_hold_without_a_limit_on_memory() {
        let budget = budget_under(Policy { activities: Some(2), ..Policy::default() });
        let refusal = budget.check(Demand { instances: 3, memory: 0 }).unwrap_err();
        assert_eq!(refusal.code, Code::TooManyInstances);
        assert!(budget.memory.reservation().grow(8 << 20).is_ok());
        assert_eq!(budget.memory.reservation().grow(9 << 20).unwrap_err().code, Code::MemoryExhausted);
    }
}
