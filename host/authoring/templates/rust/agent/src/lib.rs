//! A Sluicegate agent.

use sluicegate_sdk::{Agent, Entry, Error, Result, agent, config, context};

#[config]
struct Config {}

struct Logger;

/// Logs each change.
#[agent(name = "project-name")]
impl Agent for Logger {
    type Config = Config;

    fn start(_config: Config) -> Result<Self> {
        Ok(Self)
    }

    fn consume(&mut self, entry: Entry<'_>) -> Result {
        if !entry.xml.contains("title") {
            return Err(Error::user("no-title", "the entry has no title"));
        }
        context::info(format_args!("changed {}", entry.id));
        Ok(())
    }

    fn consume_deleted(&mut self, entry: Entry<'_>) -> Result {
        context::info(format_args!("deleted {}", entry.id));
        Ok(())
    }
}
