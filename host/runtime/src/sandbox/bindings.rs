//! The bindings that are generated from the contract in `wit/`.

mod generated {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "activity",
        exports: { default: async },
    });
}

pub(crate) use generated::exports::sluicegate::activity::stage;
pub(crate) use generated::sluicegate::activity::{context, errors, manifest, pipes};
