//! The handlers, in a module for each kind of thing. They translate between HTTP and the methods of a
//! `Tenant` or of the directory, which is where the rules are.

pub(super) mod agents;
pub(super) mod call;
pub(super) mod components;
pub(super) mod events;
pub(super) mod files;
pub(super) mod monitoring;
pub(super) mod runs;
pub(super) mod schedules;
pub(super) mod secrets;
pub(super) mod tenants;
pub(super) mod tokens;
pub(super) mod workflows;
