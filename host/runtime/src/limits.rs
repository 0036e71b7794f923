//! Every fixed limit and default, in one place. `docs/sandbox.md` has them as a table.

use std::time::Duration;

use sluicegate_workflow::Size;

// One activity.
pub(crate) const MEMORY: Size = Size::mib(256);
pub(crate) const STACK: Size = Size::mib(1);
pub(crate) const TABLE_ELEMENTS: usize = 100_000;
pub(crate) const MEMORIES: usize = 32;
pub(crate) const TABLES: usize = 64;
pub(crate) const CORE_INSTANCES: usize = 256;
pub(crate) const HANDLES: usize = 1024;
pub(crate) const OPEN_FILES: usize = 128;
pub(crate) const OPEN_LISTINGS: usize = 32;
pub(crate) const OPEN_REQUESTS: usize = 32;
pub(crate) const HEADERS: usize = 64 << 10;
pub(crate) const RANDOM_BYTES: u64 = 1 << 20;
pub(crate) const LOG: Size = Size::mib(1);
pub(crate) const LOG_LINE: usize = 8 << 10;
pub(crate) const ERROR_TEXT: usize = 8 << 10;
/// How much of a name or a code from a guest is quoted in a message.
pub(crate) const QUOTED_NAME: usize = 128;
pub(crate) const ERROR_CAUSES: usize = 16;
pub(crate) const ERROR_DETAILS: usize = 64 << 10;
/// How long a terminated activity has to clean up, before it is interrupted.
pub const GRACE: Duration = Duration::from_millis(250);

// Pipes.
/// The capacity that a pipe starts with.
pub(crate) const PIPE: usize = 512 << 10;
/// The default for `max_block`.
pub(crate) const BLOCK: Size = Size::mib(16);
/// How much larger than its largest possible block a batch may be.
pub(crate) const BATCH_SLACK: Size = Size::mib(16);
pub(crate) const LABEL: usize = 4 << 10;
pub(crate) const LIST_DEPTH: usize = 256;
/// The default for `max_buffer`.
pub(crate) const STALL_BUFFER: Size = Size::mib(64);
pub(crate) const REPORT_OUTPUTS: Size = Size::mib(4);

// Loading.
pub(crate) const COMPONENT: Size = Size::mib(128);
pub(crate) const COMPILE_TIME: Duration = Duration::from_secs(180);
pub(crate) const COMPILE_MEMORY: Size = Size::mib(4096);
pub(crate) const CACHE: Size = Size::mib(2048);
pub(crate) const DESCRIBE_TIME: Duration = Duration::from_secs(2);
pub(crate) const DESCRIBE_MEMORY: Size = Size::mib(512);
pub(crate) const DESCRIPTION: Size = Size(256 << 10);
pub(crate) const PORTS: usize = 128;
pub(crate) const CONFIG: Size = Size::mib(1);
pub(crate) const SCHEMA_DEPTH: usize = 64;
pub(crate) const SCHEMA_PARTS: usize = 20_000;

// The process.
pub(crate) const INSTANCES: u32 = 6000;
