//! The bindings that are generated from the contract in `wit/`.
//!
//! Both worlds are generated, for their exports and their types, and the agent's world shares the
//! types that the two have in common. The functions of `pipes` and `spelled-pipes` are linked by
//! hand, so that a batch is not copied into a `Vec` on its way. `spelled-pipes` has no types of its
//! own, so nothing is generated for it.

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
