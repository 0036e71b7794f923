//! The work that native Rust and the peers do in the benchmarks: the same splitting, checks and
//! transformation that a Sluicegate run does, written to be as fast as we can make it.

use serde::Deserialize;

/// The fields of a record that the filter looks at.
#[derive(Deserialize)]
pub struct Order<'a> {
    #[serde(rename = "n")]
    amount: u32,
    #[serde(default, borrow)]
    status: Option<&'a str>,
}

impl Order<'_> {
    /// Whether the filter keeps it.
    pub fn is_wanted(&self) -> bool {
        self.amount >= 500 && self.status != Some("void")
    }
}

/// Cuts lines into batches of about 64 KiB.
pub fn batches(mut lines: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let least = lines.len().min(64 << 10).checked_sub(1)?;
        lines.split_off(..memchr::memchr(b'\n', &lines[least..]).map_or(lines.len(), |end| least + end + 1))
    })
}

fn each_line(batch: &[u8], mut each: impl FnMut(&str)) {
    let (text, mut start) = (simdutf8::basic::from_utf8(batch).expect("valid UTF-8"), 0);
    for end in memchr::memchr_iter(b'\n', batch) {
        let line = &text[std::mem::replace(&mut start, end + 1)..end];
        each(line.strip_suffix('\r').unwrap_or(line));
    }
}

/// Upper-cases each line.
pub fn upper(batch: &[u8], output: &mut Vec<u8>) {
    each_line(batch, |line| {
        let start = output.len();
        output.extend_from_slice(line.as_bytes());
        output[start..].make_ascii_uppercase();
        output.push(b'\n');
    });
}

/// Parses each line as JSON, and keeps the wanted orders.
pub fn filter(batch: &[u8], output: &mut Vec<u8>) {
    each_line(batch, |line| {
        if serde_json::from_str::<Order<'_>>(line).expect("an order").is_wanted() {
            output.extend_from_slice(line.as_bytes());
            output.push(b'\n');
        }
    });
}
