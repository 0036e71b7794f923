//! What all runs of a process share: instances, memory and file descriptors.
//!
//! # Admission
//!
//! A pipeline that had instances for only some of its activities could never finish, and would keep
//! those from others. So it waits until its whole [`Demand`] can be met, and holds an [`Admission`]
//! until its last activity is gone. Pipelines are admitted in order of arrival, and overload becomes a
//! queue and not a failure.
//!
//! # Growth
//!
//! What a running pipeline really uses is taken from a [`ResourcePool`] as it is needed, and a request
//! that does not fit fails. Only half of the memory is promised at admission, which leaves running
//! pipelines room to grow.
//!
//! # Tenants
//!
//! A tenant's budget is a [part](Budget::part) of the process's, and all that it takes counts in both.
//! A tenant's pipeline waits in its own queue first, so a tenant that is over its quota delays no other.

mod pool;

use std::sync::Arc;

use rustix::process::{Resource, getrlimit};
use sluicegate_workflow::{Code, Failure, Size};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) use self::pool::{Reservation, ResourcePool};

/// Memory is promised in units of this size, since a semaphore gives at most `u32::MAX` at once.
const MEMORY_UNIT: usize = 64 << 10;

/// What a pipeline needs in order to start.
#[derive(Clone, Copy, Default)]
pub(crate) struct Demand {
    pub(crate) instances: u32,
    pub(crate) memory: usize,
}

/// The right to run one pipeline. Dropping it lets the next one in.
pub(crate) struct Admission {
    _own: Permits,
    _parent: Option<Permits>,
}

/// A permit is absent only if its semaphore has been closed, which nothing does.
struct Permits {
    _instances: Option<OwnedSemaphorePermit>,
    _memory: Option<OwnedSemaphorePermit>,
}

pub(crate) struct Budget {
    pub(crate) memory: Arc<ResourcePool>,
    pub(crate) descriptors: Arc<ResourcePool>,
    pub(crate) total_instances: u32,
    free_instances: Arc<Semaphore>,
    /// The half of the memory that may be promised to pipelines as they start.
    total_memory_units: u32,
    free_memory_units: Arc<Semaphore>,
    /// The process's budget, if this is a tenant's.
    parent: Option<Arc<Budget>>,
}

impl Budget {
    /// The budget of a process, which has three quarters of its file descriptors.
    pub(crate) fn new(instances: u32, memory: Size) -> Self {
        let open_files = getrlimit(Resource::Nofile).current.unwrap_or(1 << 20);
        let exhausted = Failure::of(
            Code::DescriptorsExhausted,
            "the files and connections that runs share are all in use",
        );
        let descriptors = ResourcePool::new(open_files as usize / 4 * 3, exhausted);
        Self::with_pools(instances, ResourcePool::memory(memory), descriptors)
    }

    /// A tenant's part of it, in which a limit that is absent is this budget's own. A part has a
    /// quarter of the descriptors. A tenant with neither limit has no part, and shares this budget.
    pub(crate) fn part(self: &Arc<Self>, instances: Option<u32>, memory: Option<Size>) -> Arc<Self> {
        if instances.is_none() && memory.is_none() {
            return self.clone();
        }
        let instances = instances.unwrap_or(self.total_instances).clamp(1, self.total_instances);
        let memory = match memory {
            Some(limit) => {
                let message = format!("the tenant's {limit} of memory is in use");
                self.memory.part(limit.bytes(), Failure::of(Code::MemoryQuota, message))
            }
            None => self.memory.unlimited_part(),
        };
        let exhausted =
            Failure::of(Code::DescriptorsQuota, "the tenant's files and connections are all in use");
        let descriptors = self.descriptors.part(self.descriptors.limit / 4, exhausted);
        Arc::new(Self { parent: Some(self.clone()), ..Self::with_pools(instances, memory, descriptors) })
    }

    fn with_pools(instances: u32, memory: Arc<ResourcePool>, descriptors: Arc<ResourcePool>) -> Self {
        let total_memory_units = u32::try_from(memory.limit / 2 / MEMORY_UNIT).unwrap_or(u32::MAX).max(1);
        Self {
            memory,
            descriptors,
            total_instances: instances,
            free_instances: Arc::new(Semaphore::new(instances as usize)),
            total_memory_units,
            free_memory_units: Arc::new(Semaphore::new(total_memory_units as usize)),
            parent: None,
        }
    }

    /// Refuses a demand that could never be met, and for which [`admit`](Self::admit) would wait for ever.
    pub(crate) fn check(&self, demand: Demand) -> Result<(), Failure> {
        if demand.instances <= self.total_instances {
            return Ok(());
        }
        let message = format!(
            "this needs {} instances at once, and there are {}",
            demand.instances, self.total_instances
        );
        Err(Failure::of(Code::TooManyInstances, message))
    }

    /// Waits, in order of arrival, until the whole demand can be met. A demand for more memory than
    /// can be promised waits for all of it.
    pub(crate) async fn admit(&self, demand: Demand) -> Admission {
        let own = self.acquire(demand).await;
        let Some(parent) = &self.parent else { return Admission { _own: own, _parent: None } };
        // No more of the whole is promised to a tenant than of its part.
        let memory = demand.memory.min(self.total_memory_units as usize * MEMORY_UNIT);
        let of_parent = parent.acquire(Demand { memory, ..demand }).await;
        Admission { _own: own, _parent: Some(of_parent) }
    }

    async fn acquire(&self, demand: Demand) -> Permits {
        let units = u32::try_from(demand.memory.div_ceil(MEMORY_UNIT)).unwrap_or(u32::MAX);
        let units = units.min(self.total_memory_units);
        // These are always taken in this order, and never while holding another admission, so waits
        // cannot form a cycle.
        let instances = self.free_instances.clone().acquire_many_owned(demand.instances).await.ok();
        let memory = self.free_memory_units.clone().acquire_many_owned(units).await.ok();
        Permits { _instances: instances, _memory: memory }
    }
}

/// Three quarters of the memory of the machine, or of its container.
pub(crate) fn default_memory() -> Result<Size, sysinfo::Error> {
    let mut system = sysinfo::System::new()?;
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    let total = match system.cgroup_limits() {
        Some(container) => container.total_memory,
        None => system.total_memory(),
    };
    Ok(Size(total / 4 * 3))
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    fn process() -> Arc<Budget> {
        Arc::new(Budget::new(4, Size::mib(8)))
    }

    fn try_admit(budget: &Budget, instances: u32, memory: usize) -> Option<Admission> {
        budget.admit(Demand { instances, memory }).now_or_never()
    }

    #[test]
    fn a_small_demand_does_not_overtake_a_large_one() {
        let budget = process();
        let running = try_admit(&budget, 3, 0).unwrap();
        let mut large = pin!(budget.admit(Demand { instances: 4, memory: 0 }));
        assert!(large.as_mut().now_or_never().is_none());
        assert!(try_admit(&budget, 1, 0).is_none());
        drop(running);
        assert!(large.now_or_never().is_some());
    }

    #[test]
    fn only_half_of_the_memory_is_promised() {
        let budget = process();
        let _running = try_admit(&budget, 1, 4 << 20).unwrap();
        assert!(try_admit(&budget, 1, 1).is_none());
    }

    #[test]
    fn a_tenant_at_its_quota_leaves_the_rest_to_others() {
        let budget = process();
        let tenant = budget.part(Some(2), Some(Size::mib(2)));
        let _running = try_admit(&tenant, 2, 100 << 20).unwrap();
        assert!(try_admit(&tenant, 1, 0).is_none());
        assert!(try_admit(&budget, 3, 0).is_none());
        assert!(try_admit(&budget, 2, 3 << 20).is_some());
    }
}
