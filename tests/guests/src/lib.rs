//! For the guests that go round the SDK, in order to break rules that it would keep for them.

pub use sluicegate_sdk::__private::activity_bindings as bindings;

pub use crate::bindings::exports::sluicegate::activity::stage::{Guest, Input, Output};
pub use crate::bindings::sluicegate::activity::errors::{ActivityError, Fault};
pub use crate::bindings::sluicegate::activity::manifest::{Arity, Content, Description, Port};
pub use crate::bindings::sluicegate::activity::pipes::{Batch, Mark, Marker, PipeError};

/// A description with required text ports and no schema.
pub fn description(inputs: &[&str], outputs: &[&str]) -> Description {
    let port = |name: &&str| Port {
        name: (*name).into(),
        summary: String::new(),
        content: Content::Text,
        arity: Arity::One,
    };
    Description {
        name: "raw".into(),
        version: "0".into(),
        summary: String::new(),
        config_schema: None,
        inputs: inputs.iter().map(port).collect(),
        outputs: outputs.iter().map(port).collect(),
        extra: None,
    }
}

/// A batch of one block.
pub fn block(text: &str) -> Batch {
    Batch { data: text.into(), ends: vec![text.len() as u32], marks: Vec::new() }
}

/// The string under `how` in a configuration.
pub fn how(config: &str) -> String {
    let config: sluicegate_sdk::serde_json::Value = sluicegate_sdk::serde_json::from_str(config).unwrap();
    config["how"].as_str().unwrap_or_default().to_owned()
}

/// Never returns, and never calls the host.
pub fn spin() -> ! {
    loop {
        std::hint::black_box(());
    }
}

/// Exports a guest from an expression for `describe` and a function for `run`.
#[macro_export]
macro_rules! raw_activity {
    ($describe:expr, $run:expr) => {
        /// The guest.
        pub struct Raw;

        impl $crate::Guest for Raw {
            fn describe(_: Option<String>) -> Result<$crate::Description, $crate::Fault> {
                Ok($describe)
            }

            fn run(
                config: String,
                inputs: Vec<$crate::Input>,
                outputs: Vec<$crate::Output>,
            ) -> Result<(), $crate::ActivityError> {
                $run(&$crate::how(&config), inputs, outputs)
            }
        }

        #[cfg(target_family = "wasm")]
        sluicegate_sdk::__private::export_activity!(Raw);
    };
}
