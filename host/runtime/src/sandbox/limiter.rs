//! One limit for all of a guest's memories and tables together, charged to the shared budget.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sluicegate_workflow::{Code, Failure};
use wasmtime::ResourceLimiter;

use super::ActivityState;
use crate::budget::Reservation;
use crate::limits;

pub(super) struct MemoryLimiter {
    pub(super) activity: Arc<ActivityState>,
    pub(super) reservation: Reservation,
}

impl MemoryLimiter {
    /// Past a limit it traps. Told "no", each language would fail in a way of its own.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let limit = self.activity.settings.memory;
        if self.reservation.amount().saturating_add(bytes) > limit.bytes() {
            let message = format!("it needs more than its {limit} of memory; raise `memory` on the activity");
            return Err(Failure::of(Code::OutOfMemory, message).into());
        }
        self.reservation.grow(bytes)?;
        self.activity.memory_bytes.store(self.reservation.amount() as u64, Relaxed);
        Ok(true)
    }
}

impl ResourceLimiter for MemoryLimiter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        // The pool's own ceiling comes as a maximum too, but no limit of ours is above that.
        if maximum.is_some_and(|maximum| desired > maximum && maximum < self.activity.settings.memory.bytes())
        {
            return Ok(false);
        }
        self.grow(desired - current)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if desired > limits::TABLE_ELEMENTS {
            let message = format!("it needs a table of more than {} elements", limits::TABLE_ELEMENTS);
            return Err(Failure::of(Code::OutOfMemory, message).into());
        }
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        self.grow((desired - current) * size_of::<usize>())
    }

    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        // Any other cause is the guest's own maximum, which it is told of in the usual way.
        match error.downcast_ref::<rustix::io::Errno>() {
            Some(errno) => Err(Failure::of(Code::MemoryExhausted, "the system has no memory to give")
                .because(errno)
                .into()),
            None => Ok(()),
        }
    }

    fn instances(&self) -> usize {
        limits::CORE_INSTANCES
    }

    fn tables(&self) -> usize {
        limits::TABLES
    }

    fn memories(&self) -> usize {
        limits::MEMORIES
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::state::tests::activity_with;
    use crate::{Activity, Size};

    #[test]
    fn memories_and_tables_count_towards_one_limit() {
        let (activity, _) = activity_with(&Activity { memory: Some(Size(1000)), ..Activity::default() });
        let reservation = activity.run.account.budget.memory.reservation();
        let mut limiter = MemoryLimiter { activity, reservation };
        assert!(limiter.memory_growing(0, 600, None).unwrap());
        // A guest that goes past a maximum of its own is refused in the usual way.
        assert!(!limiter.memory_growing(600, 800, Some(700)).unwrap());
        let trap = limiter.table_growing(0, 101, None).unwrap_err();
        assert_eq!(trap.downcast_ref::<Failure>().unwrap().code, Code::OutOfMemory);
    }
}
