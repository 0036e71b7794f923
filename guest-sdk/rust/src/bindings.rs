//! The bindings that are generated from the contract in `wit/`.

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

pub(crate) use activity::exports::sluicegate::activity::stage;
pub(crate) use activity::sluicegate::activity::{context, errors, manifest, pipes};
