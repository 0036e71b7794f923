//! The bindings that are generated from the contract in `wit/`.
//!
//! A component is either an activity or an agent, and the SDK cannot know which. So both worlds are
//! generated, each with a macro that exports it, and `#[activity]` or `#[agent]` calls one of them.

#[expect(missing_docs, reason = "generated code")]
pub mod activity {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "activity",
        pub_export_macro: true,
        export_macro_name: "export_activity",
        default_bindings_module: "::sluicegate_sdk::__private::activity_bindings",
    });
}

#[expect(missing_docs, reason = "generated code")]
pub mod agent {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "agent",
        pub_export_macro: true,
        export_macro_name: "export_agent",
        default_bindings_module: "::sluicegate_sdk::__private::agent_bindings",
        with: {
            "sluicegate:activity/context@1.0.0": crate::bindings::context,
            "sluicegate:activity/errors@1.0.0": crate::bindings::errors,
            "sluicegate:activity/manifest@1.0.0": crate::bindings::manifest,
        },
    });
}

pub(crate) use activity::exports::sluicegate::activity::stage;
pub use activity::sluicegate::activity::{context, errors, manifest, pipes};
pub(crate) use agent::exports::sluicegate::activity::consumer;
