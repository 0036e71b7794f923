//! Never finishes describing itself.

use test_guests::*;

fn describe() -> Description {
    spin()
}

raw_activity!(describe(), |_, _, _| Ok(()));
