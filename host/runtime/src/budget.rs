//! What all runs of a process share: instances, memory and file descriptors.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sluicegate_workflow::{Failure, Size};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// An amount that is in use, and its limit.
pub(crate) struct Gauge {
    used: AtomicUsize,
    limit: usize,
    exhausted: Failure,
}

impl Gauge {
    fn new(limit: usize, code: &str, message: String) -> Arc<Self> {
        Arc::new(Self { used: AtomicUsize::new(0), limit, exhausted: Failure::temporary(code, message) })
    }

    pub(crate) fn memory(limit: Size) -> Arc<Self> {
        Self::new(
            limit.bytes(),
            "memory-exhausted",
            format!("the {limit} of memory that runs share is in use"),
        )
    }

    /// A charge of nothing, which can then grow.
    pub(crate) fn charge(self: &Arc<Self>) -> Charge {
        Charge { gauge: self.clone(), amount: 0 }
    }

    fn take(&self, amount: usize) -> Result<(), Failure> {
        let fits = |used: usize| used.checked_add(amount).filter(|total| *total <= self.limit);
        self.used.fetch_update(Relaxed, Relaxed, fits).map(drop).map_err(|_| self.exhausted.clone())
    }

    fn give_back(&self, amount: usize) {
        self.used.fetch_sub(amount, Relaxed);
    }
}

/// A part of a [`Gauge`], which is given back when this is dropped.
pub(crate) struct Charge {
    gauge: Arc<Gauge>,
    amount: usize,
}

impl Charge {
    pub(crate) fn grow(&mut self, amount: usize) -> Result<(), Failure> {
        self.gauge.take(amount)?;
        self.amount += amount;
        Ok(())
    }

    pub(crate) fn shrink(&mut self, amount: usize) {
        self.gauge.give_back(amount);
        self.amount -= amount;
    }

    pub(crate) fn amount(&self) -> usize {
        self.amount
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.gauge.give_back(self.amount);
    }
}

/// What a pipeline needs in order to start.
#[derive(Clone, Copy, Default)]
pub(crate) struct Demand {
    pub(crate) instances: u32,
    pub(crate) memory: usize,
}

pub(crate) struct Budget {
    pub(crate) memory: Arc<Gauge>,
    pub(crate) descriptors: Arc<Gauge>,
    pub(crate) total_instances: u32,
    instances: Arc<Semaphore>,
    /// Half of the memory, in units. Only that much is promised to pipelines as they start, so
    /// that overload queues while those that are running still have room to grow.
    starting: Arc<Semaphore>,
    total_starting: u32,
}

const UNIT: usize = 64 << 10;

/// The right to run one pipeline.
pub(crate) struct Admission {
    _permits: [Option<OwnedSemaphorePermit>; 2],
}

impl Budget {
    pub(crate) fn new(instances: u32, memory: Size) -> Self {
        let open_files =
            rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(1 << 20);
        let message = "the files and connections that runs share are all in use".to_owned();
        let total_starting = u32::try_from(memory.bytes() / 2 / UNIT).unwrap_or(u32::MAX).max(1);
        Self {
            memory: Gauge::memory(memory),
            descriptors: Gauge::new(open_files as usize / 4 * 3, "descriptors-exhausted", message),
            total_instances: instances,
            instances: Arc::new(Semaphore::new(instances as usize)),
            starting: Arc::new(Semaphore::new(total_starting as usize)),
            total_starting,
        }
    }

    /// Refuses a demand that could never be met.
    pub(crate) fn check(&self, demand: Demand) -> Result<(), Failure> {
        if demand.instances <= self.total_instances {
            return Ok(());
        }
        let (needed, total) = (demand.instances, self.total_instances);
        Err(Failure::user(
            "too-many-instances",
            format!("this needs {needed} instances at once, and there are {total}"),
        ))
    }

    /// Waits, in order of arrival, until the whole demand can be met.
    pub(crate) async fn admit(&self, demand: Demand) -> Admission {
        let units = u32::try_from(demand.memory.div_ceil(UNIT)).unwrap_or(u32::MAX).min(self.total_starting);
        // Always in this order, and never while holding another admission: so no cycle of waits.
        let instances = self.instances.clone().acquire_many_owned(demand.instances).await.ok();
        let memory = self.starting.clone().acquire_many_owned(units).await.ok();
        Admission { _permits: [instances, memory] }
    }
}

/// Three quarters of the memory of the machine, or of its container.
pub(crate) fn default_memory() -> Result<Size, sysinfo::Error> {
    let mut system = sysinfo::System::new()?;
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    Ok(Size(system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) / 4 * 3))
}
