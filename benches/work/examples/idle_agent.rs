//! An agent that only takes each entry, so that what is measured is the daemon.

use sluicegate_sdk::{Agent, Entry, Result, agent, config};

#[config]
struct Config {}

struct Idle;

#[agent]
impl Agent for Idle {
    type Config = Config;

    fn start(_: Config) -> Result<Self> {
        Ok(Self)
    }

    fn consume(&mut self, _: Entry<'_>) -> Result {
        Ok(())
    }

    fn consume_deleted(&mut self, _: Entry<'_>) -> Result {
        Ok(())
    }
}
