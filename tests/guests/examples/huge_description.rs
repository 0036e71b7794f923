//! Describes itself at great length.

use test_guests::*;

raw_activity!(Description { summary: "x".repeat(1 << 20), ..description(&[], &[]) }, |_, _, _| Ok(()));
