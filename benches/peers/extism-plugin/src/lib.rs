//! The benchmarks' work as an Extism plugin, which takes a whole batch in each call.

#![cfg(target_family = "wasm")]

use extism_pdk::{FnResult, plugin_fn};

fn apply(work: fn(&[u8], &mut Vec<u8>), batch: &[u8]) -> FnResult<Vec<u8>> {
    let mut output = Vec::with_capacity(batch.len());
    work(batch, &mut output);
    Ok(output)
}

#[plugin_fn]
pub fn upper(batch: Vec<u8>) -> FnResult<Vec<u8>> {
    apply(bench_work::upper, &batch)
}

#[plugin_fn]
pub fn filter(batch: Vec<u8>) -> FnResult<Vec<u8>> {
    apply(bench_work::filter, &batch)
}
