//! Counting how much of a limited resource is in use.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sluicegate_workflow::{Code, Failure, Size};

/// An amount of memory or of file descriptors, which [`Reservation`]s take from and give back to.
/// Nothing waits for it: a request that does not fit fails.
pub(crate) struct ResourcePool {
    used: AtomicUsize,
    pub(super) limit: usize,
    /// What a request that does not fit fails with.
    exhausted: Failure,
    /// The process's pool, if this is a tenant's. What is taken counts in both.
    parent: Option<Arc<ResourcePool>>,
}

impl ResourcePool {
    pub(super) fn new(limit: usize, exhausted: Failure) -> Arc<Self> {
        Arc::new(Self { used: AtomicUsize::new(0), limit, exhausted, parent: None })
    }

    /// The pool for all the memory of a process's runs.
    pub(crate) fn memory(limit: Size) -> Arc<Self> {
        let message = format!("the {limit} of memory that runs share is in use");
        Self::new(limit.bytes(), Failure::of(Code::MemoryExhausted, message))
    }

    /// A pool that may take up to `limit` of this one. Nothing is set aside for it.
    pub(super) fn part(self: &Arc<Self>, limit: usize, exhausted: Failure) -> Arc<Self> {
        Arc::new(Self { used: AtomicUsize::new(0), limit, exhausted, parent: Some(self.clone()) })
    }

    /// A pool that may take all of this one, and that counts its own use.
    pub(super) fn unlimited_part(self: &Arc<Self>) -> Arc<Self> {
        self.part(self.limit, self.exhausted.clone())
    }

    pub(crate) fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// A reservation of nothing, which can then grow.
    pub(crate) fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { pool: self.clone(), amount: 0 }
    }

    fn take(&self, amount: usize) -> Result<(), Failure> {
        let add_if_it_fits = |used: usize| used.checked_add(amount).filter(|total| *total <= self.limit);
        if self.used.fetch_update(Relaxed, Relaxed, add_if_it_fits).is_err() {
            return Err(self.exhausted.clone());
        }
        if let Some(parent) = &self.parent
            && let Err(exhausted) = parent.take(amount)
        {
            self.used.fetch_sub(amount, Relaxed);
            return Err(exhausted);
        }
        Ok(())
    }

    fn give_back(&self, amount: usize) {
        self.used.fetch_sub(amount, Relaxed);
        if let Some(parent) = &self.parent {
            parent.give_back(amount);
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reservation_stays_within_the_limit_and_is_given_back() {
        let pool = ResourcePool::memory(Size(100));
        let mut reservation = pool.reservation();
        reservation.grow(100).unwrap();
        assert_eq!(reservation.grow(1).unwrap_err().code, Code::MemoryExhausted);
        reservation.shrink(30);
        assert_eq!(pool.used(), 70);
        drop(reservation);
        assert_eq!(pool.used(), 0);
    }

    #[test]
    fn a_part_keeps_nothing_that_its_parent_refuses() {
        let whole = ResourcePool::memory(Size(100));
        let part = whole.part(60, Failure::of(Code::MemoryQuota, ""));
        let mut other = whole.reservation();
        other.grow(50).unwrap();

        assert_eq!(part.reservation().grow(61).unwrap_err().code, Code::MemoryQuota);
        assert_eq!(part.reservation().grow(60).unwrap_err().code, Code::MemoryExhausted);
        assert_eq!((part.used(), whole.used()), (0, 50));
    }
}
