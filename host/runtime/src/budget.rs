//! What all runs of a process share: instances, memory and file descriptors.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::future::OptionFuture;
use sluicegate_workflow::{Code, Failure, Size};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// An amount that is in use, and its limit.
pub(crate) struct ResourcePool {
    used: AtomicUsize,
    limit: usize,
    exhausted: Failure,
    /// What it is a part of.
    whole: Option<Arc<ResourcePool>>,
}

impl ResourcePool {
    fn new(limit: usize, code: Code, message: String) -> Arc<Self> {
        Arc::new(Self {
            used: AtomicUsize::new(0),
            limit,
            exhausted: Failure::of(code, message),
            whole: None,
        })
    }

    fn part(self: &Arc<Self>, limit: usize, code: Code, what: &str) -> Arc<Self> {
        let exhausted = Failure::of(code, format!("the tenant's {what} in use"));
        Arc::new(Self { used: AtomicUsize::new(0), limit, exhausted, whole: Some(self.clone()) })
    }

    pub(crate) fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub(crate) fn memory(limit: Size) -> Arc<Self> {
        Self::new(
            limit.bytes(),
            Code::MemoryExhausted,
            format!("the {limit} of memory that runs share is in use"),
        )
    }

    /// A charge of nothing, which can then grow.
    pub(crate) fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { pool: self.clone(), amount: 0 }
    }

    fn take(&self, amount: usize) -> Result<(), Failure> {
        let fits = |used: usize| used.checked_add(amount).filter(|total| *total <= self.limit);
        self.used.fetch_update(Relaxed, Relaxed, fits).map_err(|_| self.exhausted.clone())?;
        let taken = self.whole.iter().try_for_each(|whole| whole.take(amount));
        taken.inspect_err(|_| _ = self.used.fetch_sub(amount, Relaxed))
    }

    fn give_back(&self, amount: usize) {
        self.used.fetch_sub(amount, Relaxed);
        self.whole.iter().for_each(|whole| whole.give_back(amount));
    }
}

/// A part of a [`ResourcePool`], which is given back when this is dropped.
pub(crate) struct Reservation {
    pool: Arc<ResourcePool>,
    amount: usize,
}

impl Reservation {
    pub(crate) fn grow(&mut self, amount: usize) -> Result<(), Failure> {
        self.pool.take(amount)?;
        self.amount += amount;
        Ok(())
    }

    pub(crate) fn shrink(&mut self, amount: usize) {
        self.pool.give_back(amount);
        self.amount -= amount;
    }

    pub(crate) fn amount(&self) -> usize {
        self.amount
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.pool.give_back(self.amount);
    }
}

/// What a pipeline needs in order to start.
#[derive(Clone, Copy, Default)]
pub(crate) struct Demand {
    pub(crate) instances: u32,
    pub(crate) memory: usize,
}

pub(crate) struct Budget {
    pub(crate) memory: Arc<ResourcePool>,
    pub(crate) descriptors: Arc<ResourcePool>,
    pub(crate) total_instances: u32,
    instances: Arc<Semaphore>,
    /// Half of the memory, in units. Only that much is promised to pipelines as they start, so
    /// that overload queues while those that are running still have room to grow.
    starting: Arc<Semaphore>,
    total_starting: u32,
    /// The process's budget, if this is a tenant's.
    whole: Option<Arc<Budget>>,
}

const UNIT: usize = 64 << 10;

type Permits = [Option<OwnedSemaphorePermit>; 2];

/// The right to run one pipeline.
pub(crate) struct Admission {
    _permits: [Option<Permits>; 2],
}

impl Budget {
    pub(crate) fn new(instances: u32, memory: Size) -> Self {
        let open_files =
            rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(1 << 20);
        let message = "the files and connections that runs share are all in use".to_owned();
        let descriptors = ResourcePool::new(open_files as usize / 4 * 3, Code::DescriptorsExhausted, message);
        Self::of(instances, ResourcePool::memory(memory), descriptors, None)
    }

    /// A tenant's part of it. However they are set, no part has all of the descriptors.
    pub(crate) fn part(self: &Arc<Self>, instances: Option<u32>, memory: Option<Size>) -> Arc<Self> {
        let Some((instances, memory)) = instances.zip(memory) else { return self.clone() };
        Arc::new(Self::of(
            instances.clamp(1, self.total_instances),
            self.memory.part(memory.bytes(), Code::MemoryQuota, &format!("{memory} of memory is")),
            self.descriptors.part(
                self.descriptors.limit / 4,
                Code::DescriptorsQuota,
                "files and connections are all",
            ),
            Some(self.clone()),
        ))
    }

    fn of(
        instances: u32,
        memory: Arc<ResourcePool>,
        descriptors: Arc<ResourcePool>,
        whole: Option<Arc<Self>>,
    ) -> Self {
        let total_starting = u32::try_from(memory.limit / 2 / UNIT).unwrap_or(u32::MAX).max(1);
        Self {
            memory,
            descriptors,
            whole,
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
        Err(Failure::of(
            Code::TooManyInstances,
            format!("this needs {needed} instances at once, and there are {total}"),
        ))
    }

    /// Waits, in order of arrival, until the whole demand can be met.
    pub(crate) async fn admit(&self, demand: Demand) -> Admission {
        let own = self.acquire(demand).await;
        // No more of the whole is promised to a tenant than of its part.
        let demand = Demand { memory: demand.memory.min(self.total_starting as usize * UNIT), ..demand };
        let whole = OptionFuture::from(self.whole.as_ref().map(|whole| whole.acquire(demand))).await;
        Admission { _permits: [Some(own), whole] }
    }

    async fn acquire(&self, demand: Demand) -> Permits {
        let units = u32::try_from(demand.memory.div_ceil(UNIT)).unwrap_or(u32::MAX).min(self.total_starting);
        // Always in this order, and never while holding another admission: so no cycle of waits.
        let instances = self.instances.clone().acquire_many_owned(demand.instances).await.ok();
        let memory = self.starting.clone().acquire_many_owned(units).await.ok();
        [instances, memory]
    }
}

/// Three quarters of the memory of the machine, or of its container.
pub(crate) fn default_memory() -> Result<Size, sysinfo::Error> {
    let mut system = sysinfo::System::new()?;
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    Ok(Size(system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) / 4 * 3))
}
