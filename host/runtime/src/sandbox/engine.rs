//! How wasmtime is set up.

use std::num::NonZeroUsize;

use wasmtime::{Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig};

use crate::limits;

/// A guest built by the usual toolchains has one memory and two tables.
pub(crate) const TABLES_PER_INSTANCE: u32 = 2;
pub(crate) const BACKTRACE_FRAMES: usize = 64;

/// How memories are laid out. Code is compiled for one or the other.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Addressing {
    /// Each memory reserves 4 GiB of addresses, so that no access needs a check.
    Reserved,
    /// Memories take little more than they use, and accesses are checked.
    Checked,
}

/// The settings that the runtime and its compiler process have to agree on.
pub(crate) fn config(addressing: Addressing) -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .max_wasm_stack(limits::STACK.bytes())
        .async_stack_size(2 * limits::STACK.bytes())
        .wasm_backtrace_max_frames(NonZeroUsize::new(BACKTRACE_FRAMES))
        .wasm_memory64(false)
        .native_unwind_info(false)
        .generate_address_map(false);
    if addressing == Addressing::Checked {
        config.memory_reservation(0).memory_reservation_for_growth(8 << 20).memory_guard_size(64 << 10);
    }
    config
}

/// An engine with a pool for `instances` or, where there are too few addresses for one, without.
pub(crate) fn create(instances: u32) -> wasmtime::Result<(Engine, Addressing)> {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(instances)
        .total_stacks(instances)
        .total_memories(instances)
        .total_tables(instances.saturating_mul(TABLES_PER_INSTANCE))
        .total_core_instances(u32::MAX)
        .max_memories_per_module(limits::MEMORIES as u32)
        .max_tables_per_module(limits::TABLES as u32)
        .max_component_instance_size(16 << 20)
        .max_core_instance_size(4 << 20)
        .table_elements(limits::TABLE_ELEMENTS)
        // They are divided among the cores, and each core needs one for each component in use.
        .max_unused_warm_slots(instances / 2);
    // Resetting only the pages that were written beats giving them back and faulting them in again.
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.pagemap_scan(Enabled::Yes).linear_memory_keep_resident(512 << 10).table_keep_resident(64 << 10);
    }
    let mut pooled = config(Addressing::Reserved);
    pooled.allocation_strategy(InstanceAllocationStrategy::Pooling(pool));
    match Engine::new(&pooled) {
        Ok(engine) => Ok((engine, Addressing::Reserved)),
        Err(error) => {
            tracing::debug!("no pool of instances, so each is allocated on demand: {error:#}");
            Ok((Engine::new(&config(Addressing::Checked))?, Addressing::Checked))
        }
    }
}
