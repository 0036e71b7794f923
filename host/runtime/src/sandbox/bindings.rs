//! The bindings that are generated from the contract in `wit/`.

mod generated {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "activity",
        exports: { default: async },
    });
}

mod generated_agent {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "agent",
        exports: { default: async },
        with: {
            "sluicegate:activity/context": super::context,
            "sluicegate:activity/errors": super::errors,
            "sluicegate:activity/manifest": super::manifest,
        },
    });
}

pub(crate) use generated::exports::sluicegate::activity::stage;
pub use generated::sluicegate::activity::{context, errors, manifest, pipes};
pub(crate) use generated_agent::exports::sluicegate::activity::consumer;
