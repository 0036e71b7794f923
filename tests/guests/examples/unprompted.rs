//! Says that it was terminated, though it was not.

use test_guests::*;

raw_activity!(description(&[], &[]), |_, _, _| Err(ActivityError::Terminated));
