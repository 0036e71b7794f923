//! Appends each call to `work/journal`. It then does as `work/fail-WHAT` says, where WHAT is
//! `start`, `stop` or an entry's title.

use std::fs::{self, File};
use std::io::Write;

use sluicegate_sdk::{Agent, Entry, Error, Result, agent, config, context};

#[config]
struct Config {}

struct Probe;

fn note(call: &str, what: &str) -> Result {
    let line = format!("{call}{what} {} {}\n", context::attempt(), context::idempotency_key());
    File::options().create(true).append(true).open("work/journal")?.write_all(line.as_bytes())?;
    while fs::exists(format!("work/hold-{what}"))? {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    match fs::read_to_string(format!("work/fail-{what}")).as_deref() {
        Ok("user") => Err(Error::user("bad", "it is bad")),
        Ok("temporary") => Err(Error::temporary("busy", "try later")),
        Ok("state") => Err(Error::illegal_state("early", "not now")),
        Ok("trap") => panic!("on {what}"),
        Ok("spin") => test_guests::spin(),
        Ok(_) => Err(Error::processing("broken", "it is broken")),
        Err(_) => Ok(()),
    }
}

#[agent]
impl Agent for Probe {
    type Config = Config;

    fn start(_: Config) -> Result<Self> {
        note("", "start").map(|()| Self)
    }

    fn consume(&mut self, entry: Entry<'_>) -> Result {
        note("", entry.xml.split("title>").nth(1).and_then(|rest| rest.split('<').next()).unwrap_or(entry.id))
    }

    fn consume_deleted(&mut self, entry: Entry<'_>) -> Result {
        note("-", entry.id)
    }

    fn stop(self) -> Result {
        note("", "stop")
    }
}
