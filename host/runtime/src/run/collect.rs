//! Gathering an output that nothing reads into the report.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use serde_json::value::RawValue;
use sluicegate_workflow::{Code, Failure};

use crate::advanced::Vault;
use crate::pipes::{BatchView, Marker, PipeId, PipeSet};
use crate::{Blocks, Content, limits};

/// Reads the pipe to its end. `used` is what all such outputs of the run have taken so far.
pub(super) async fn collect(
    pipe_set: &PipeSet,
    pipe: PipeId,
    vault: &Vault,
    used: &AtomicUsize,
) -> (String, Blocks) {
    let name = pipe_set.layout.output_name(pipe);
    let mut array = Array {
        content: pipe_set.layout.pipes[pipe].content,
        vault,
        json: "[".to_owned(),
        bytes: Vec::new(),
        depth: 1,
    };
    while let Ok(Some(batch)) = pipe_set.drain(pipe).await {
        let size = batch.data.len() + batch.ends.len() + batch.marks.len();
        let added = if used.fetch_add(size, Relaxed) + size > limits::REPORT_OUTPUTS.bytes() {
            let message = format!(
                "nothing reads `{name}`, and it is more than the {} that a report holds",
                limits::REPORT_OUTPUTS
            );
            Err(Failure::of(Code::OutputTooLarge, message)
                .hint("connect it to an activity such as `write-file`"))
        } else {
            array.add(batch.view()).map_err(|error| {
                Failure::of(Code::InvalidBatch, format!("a block on `{name}` is not valid JSON"))
                    .because(&error)
            })
        };
        if let Err(failure) = added {
            pipe_set.fail_writer(pipe, failure);
            break;
        }
    }
    (name, array.finish())
}

struct Array<'a> {
    content: Content,
    vault: &'a Vault,
    json: String,
    /// Bytes are cut anywhere, so all between two markers make one string.
    bytes: Vec<u8>,
    depth: usize,
}

impl Array<'_> {
    fn add(&mut self, batch: BatchView<'_>) -> serde_json::Result<()> {
        for (segment, mark) in batch.segments() {
            match self.content {
                Content::Text => {
                    segment.blocks().for_each(|block| self.push_string(self.vault.hide(block, usize::MAX)))
                }
                Content::Json => segment.blocks().try_for_each(|block| self.push_json(block))?,
                Content::Bytes | Content::Any => self.bytes.extend_from_slice(segment.bytes()),
            }
            let Some(mark) = mark else { continue };
            self.end_bytes();
            if mark.marker == Marker::ListBegin {
                self.push("[");
                self.depth += 1;
            } else if self.depth > 1 {
                self.json.push(']');
                self.depth -= 1;
            }
        }
        Ok(())
    }

    fn push(&mut self, json: &str) {
        if !self.json.ends_with('[') {
            self.json.push(',');
        }
        self.json.push_str(json);
    }

    fn push_string(&mut self, text: String) {
        self.push(&Value::from(text).to_string());
    }

    fn push_json(&mut self, block: &[u8]) -> serde_json::Result<()> {
        let raw: &RawValue = serde_json::from_slice(block)?;
        if !self.vault.is_empty() {
            let mut value = serde_json::from_slice(block)?;
            if self.vault.hide_in_json(&mut value) {
                self.push(&value.to_string());
                return Ok(());
            }
        }
        self.push(raw.get());
        Ok(())
    }

    fn end_bytes(&mut self) {
        let bytes = std::mem::take(&mut self.bytes);
        if !bytes.is_empty() {
            self.push_string(STANDARD.encode(self.vault.hide_bytes(&bytes, usize::MAX)));
        }
    }

    fn finish(mut self) -> Blocks {
        self.end_bytes();
        self.json.push_str(&"]".repeat(self.depth));
        Blocks(RawValue::from_string(self.json).expect("each element was checked"))
    }
}
