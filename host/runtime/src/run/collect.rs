//! Gathering an output that nothing reads into the report.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use serde_json::value::RawValue;
use sluicegate_workflow::{Code, Failure};

use crate::pipes::{BatchView, Marker, PipeId, PipeSet};
use crate::secrets::Vault;
use crate::{Blocks, Content, limits};

/// Reads the pipe to its end, and gives its output's name and its blocks. `report_bytes` is what all
/// such outputs of the run have taken so far.
pub(super) async fn collect(
    pipe_set: &PipeSet,
    pipe: PipeId,
    vault: &Vault,
    report_bytes: &AtomicUsize,
) -> (String, Blocks) {
    let name = pipe_set.layout.output_name(pipe);
    let mut array = JsonArray::new(pipe_set.layout.pipes[pipe].content, vault);
    while let Ok(Some(batch)) = pipe_set.drain(pipe).await {
        let size = batch.data.len() + batch.ends.len() + batch.marks.len();
        if report_bytes.fetch_add(size, Relaxed) + size > limits::REPORT_OUTPUTS.bytes() {
            pipe_set.fail_writer(pipe, too_large(&name));
            break;
        }
        if let Err(error) = array.add(batch.view()) {
            let message = format!("a block on `{name}` is not valid JSON");
            pipe_set.fail_writer(pipe, Failure::of(Code::InvalidBatch, message).because(&error));
            break;
        }
    }
    (name, array.finish())
}

fn too_large(name: &str) -> Failure {
    let message = format!(
        "nothing reads `{name}`, and it is more than the {} that a report holds",
        limits::REPORT_OUTPUTS
    );
    Failure::of(Code::OutputTooLarge, message).hint("connect it to an activity such as `write-file`")
}

/// Writes the text of [`Blocks`], with secrets hidden.
struct JsonArray<'a> {
    content: Content,
    vault: &'a Vault,
    json: String,
    /// Bytes are cut anywhere, so all between two markers make one string.
    bytes: Vec<u8>,
    /// The arrays that are open: the outermost, and one for each list.
    depth: usize,
}

impl<'a> JsonArray<'a> {
    fn new(content: Content, vault: &'a Vault) -> Self {
        Self { content, vault, json: "[".to_owned(), bytes: Vec::new(), depth: 1 }
    }

    fn add(&mut self, batch: BatchView<'_>) -> serde_json::Result<()> {
        for (segment, mark) in batch.segments() {
            match self.content {
                Content::Text => {
                    for block in segment.blocks() {
                        self.push_string(self.vault.hide(block, usize::MAX));
                    }
                }
                Content::Json => {
                    for block in segment.blocks() {
                        self.push_json(block)?;
                    }
                }
                Content::Bytes | Content::Any => self.bytes.extend_from_slice(segment.bytes()),
            }
            if let Some(mark) = mark {
                self.push_marker(mark.marker);
            }
        }
        Ok(())
    }

    fn push_marker(&mut self, marker: Marker) {
        self.end_bytes();
        match marker {
            Marker::ListBegin => {
                self.push("[");
                self.depth += 1;
            }
            Marker::ListEnd if self.depth > 1 => {
                self.json.push(']');
                self.depth -= 1;
            }
            Marker::ListEnd => {}
        }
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

    /// A block keeps its own text, unless there is a secret in it.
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pipes::Mark;

    fn gathered(content: Content, batch: BatchView<'_>) -> String {
        let vault = Vault::open(&|_: &str| Some("hunter22".to_owned()), [&"S".to_owned()]);
        let mut array = JsonArray::new(content, &vault);
        array.add(batch).unwrap();
        array.finish().as_json().to_owned()
    }

    #[test]
    fn json_keeps_its_digits_and_loses_its_secrets() {
        let batch = BatchView { data: br#"1.10"hunter22""#, ends: &[4, 14], marks: &[] };
        assert_eq!(gathered(Content::Json, batch), r#"[1.10,"[secret S]"]"#);
    }

    #[test]
    fn lists_that_do_not_balance_still_give_valid_json() {
        let marks = [Marker::ListEnd, Marker::ListBegin].map(|marker| Mark { after: 2, marker, label: None });
        let batch = BatchView { data: b"hi!", ends: &[1, 2, 3], marks: &marks };
        assert_eq!(gathered(Content::Text, batch), r#"["h","i",["!"]]"#);
        assert_eq!(gathered(Content::Bytes, batch), r#"["aGk=",["IQ=="]]"#);
    }
}
