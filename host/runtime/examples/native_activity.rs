//! Adds an activity that is Rust code in the host, and joins it to a sandboxed one.
//!
//! `cargo run -p sluicegate-runtime --example native_activity`

use serde::Deserialize;
use serde_json::json;
use sluicegate_runtime::native::{
    BatchBuilder, Context, Error, Item, NativeActivity, async_trait, parse_config,
};
use sluicegate_runtime::{Content, Description, Failure, Port, Runtime, Variables, Workflow};

/// Puts a number before each line.
struct NumberLines;

#[derive(Deserialize)]
struct Config {
    first: u64,
}

#[async_trait]
impl NativeActivity for NumberLines {
    fn name(&self) -> &str {
        "number-lines"
    }

    fn describe(&self) -> Description {
        let schema =
            json!({ "properties": { "first": { "type": "integer", "minimum": 0 } }, "required": ["first"] });
        Description::new(self.name(), "1.0.0", "Puts a number before each line.")
            .with_input(Port::new("input", Content::Text, "The lines."))
            .with_output(Port::new("output", Content::Text, "The lines with their numbers."))
            .with_config_schema(schema)
    }

    async fn run(&self, config: &str, context: &Context) -> Result<(), Error> {
        let Config { first: mut number } = parse_config(config)?;
        let input = context.input("input")?;
        let mut output = context.output("output")?;
        while let Some(batch) = input.read().await? {
            let mut numbered = BatchBuilder::default();
            for item in batch.items() {
                if let Item::Block(line) = item {
                    numbered.block(&[format!("{number} ").as_bytes(), line].concat());
                    number += 1;
                } else {
                    numbered.push(item);
                }
            }
            output.write(numbered).await?;
        }
        Ok(())
    }
}

const PIPELINE: &str = "
pipeline:
  - { use: number-lines, with: { first: 1 } }
  - { use: grep, with: { pattern: lock } }
";

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let runtime = Runtime::builder().native(NumberLines).build()?;
    let pipeline = runtime.pipeline(Workflow::parse(PIPELINE)?, &Variables::new()).await?;
    let output = pipeline.call("a weir\na lock\n").await?;
    assert_eq!(output, b"2 a lock\n");
    print!("{}", String::from_utf8_lossy(&output));
    Ok(())
}
