//! How far a conversion has got in its stream, so that an error can name the line and the source.

use serde_json::json;
use sluicegate_workflow::{Code, Failure, Size};

use super::{Mark, Marker};

/// The methods that make an error take `lines_ahead`, which is how far past the current line it is.
pub(super) struct Position {
    /// For each open list, the innermost label at that depth. A label is usually the name of a file.
    labels: Vec<Option<String>>,
    /// The lines or blocks that are complete, since the last marker.
    pub(super) lines: u64,
    /// The largest block that the reader takes.
    pub(super) max_block: usize,
}

impl Position {
    pub(super) fn new(max_block: usize) -> Self {
        Self { labels: Vec::new(), lines: 0, max_block }
    }

    /// Enters or leaves a list. One without a label goes by that of the list around it.
    pub(super) fn pass(&mut self, mark: &Mark) {
        match mark.marker {
            Marker::ListBegin => {
                let label = mark.label.as_deref().or(self.label());
                self.labels.push(label.map(str::to_owned));
            }
            Marker::ListEnd => {
                self.labels.pop();
            }
        }
    }

    fn label(&self) -> Option<&str> {
        self.labels.last()?.as_deref()
    }

    pub(super) fn error(&self, lines_ahead: usize, code: Code, what: &str) -> Failure {
        let line = self.lines + 1 + lines_ahead as u64;
        let source = self.label();
        Failure::of(code, format!("line {line} of {} {what}", source.unwrap_or("the input")))
            .with_details(json!({ "source": source, "line": line }))
    }

    pub(super) fn too_large(&self, lines_ahead: usize) -> Failure {
        let what = format!("is a block of more than {}", Size::from(self.max_block));
        self.error(lines_ahead, Code::BlockTooLarge, &what)
            .hint("raise `max_block` on the activity that reads it")
    }

    /// The first bytes of `text` may show what it is instead.
    pub(super) fn not_utf8(&self, lines_ahead: usize, text: &[u8]) -> Failure {
        let hint = match text {
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => "it is UTF-16: save it as UTF-8",
            [0x1F, 0x8B, ..] => "it is compressed with gzip",
            _ => "if it is text in another encoding, save it as UTF-8",
        };
        self.error(lines_ahead, Code::InvalidUtf8, "is not valid UTF-8").hint(hint)
    }
}
