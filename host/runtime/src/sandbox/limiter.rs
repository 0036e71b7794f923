//! One limit for all of a guest's memories and tables together, charged to the shared budget.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sluicegate_workflow::{Code, Failure};
use wasmtime::ResourceLimiter;

use super::ActivityState;
use crate::budget::Reservation;
use crate::limits;

pub(super) struct Limiter {
    pub(super) activity: Arc<ActivityState>,
    pub(super) charge: Reservation,
}

impl Limiter {
    /// Past a limit it traps. Told "no", each language would fail in a way of its own.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let limit = self.activity.settings.memory;
        if self.charge.amount().saturating_add(bytes) > limit.bytes() {
            let message = format!("it needs more than its {limit} of memory; raise `memory` on the activity");
            return Err(Failure::of(Code::OutOfMemory, message).into());
        }
        self.charge.grow(bytes)?;
        self.activity.memory.store(self.charge.amount() as u64, Relaxed);
        Ok(true)
    }
}

impl ResourceLimiter for Limiter {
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
