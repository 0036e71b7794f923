//! Loads a pipeline once, and runs it in two ways.
//!
//! `cargo run -p sluicegate-runtime --example pipeline`

use sluicegate_runtime::{Failure, Runtime, Variables, Workflow};

const PIPELINE: &str = "
variables: { word: gate }
pipeline:
  - use: grep
    with: { pattern: '${word}' }
    timeout: 10s
";

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let runtime = Runtime::new()?;
    let variables = Variables::from([("word".to_owned(), "lock".into())]);
    let pipeline = runtime.pipeline(Workflow::parse(PIPELINE)?, &variables).await?;

    // Bytes in, bytes out.
    let output = pipeline.call("a lock\na weir\n").await?;
    assert_eq!(output, b"a lock\n");

    // Streams in and out, with the whole report.
    let input = &b"a weir\nthe upper lock\nthe lower lock\n"[..];
    let report = pipeline.run().input(input).output(tokio::io::stdout()).await.into_result()?;
    let grep = &report.activities["grep"];
    println!("{} of {} lines matched", grep.blocks_out, grep.blocks_in);
    Ok(())
}
