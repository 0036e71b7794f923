//! `sluicegate serve`, through HTTP, the command line and a browser.

mod access;
mod agents;
mod calls;
mod commands;
mod console;
mod deploying;
mod isolation;
mod monitoring;
mod quotas;
mod runs;
mod schedules;
