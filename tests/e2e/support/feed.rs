//! Writing Atom feeds briefly, and running an agent on one.

use super::{Outcome, Project};

/// The time that `@SECOND` stands for.
pub fn time(second: i64) -> String {
    jiff::Timestamp::from_second(1_700_000_000 + second).unwrap().to_string()
}

/// `a1@5` is an entry with the id `a` and the title `a1` at second 5, and `-a@5` is a tombstone.
pub fn element(change: &str) -> String {
    let (title, second) = change.split_once('@').unwrap();
    let id = title.trim_end_matches(|c: char| c.is_ascii_digit());
    let time = time(second.parse().unwrap());
    match id.strip_prefix('-') {
        Some(id) => format!("<at:deleted-entry ref='{id}' when='{time}'/>"),
        None => format!("<entry><id>{id}</id><title>{title}</title><updated>{time}</updated></entry>"),
    }
}

/// A page of changes, newest first, and of links that are written `next=URL`.
pub fn page(items: &str) -> String {
    let mut body = String::new();
    for item in items.split_whitespace() {
        body += &match item.split_once('=') {
            Some((rel, href)) => format!("<link rel='{rel}' href='{href}'/>"),
            None => element(item),
        };
    }
    format!(
        "<feed xmlns='http://www.w3.org/2005/Atom' xmlns:at='http://purl.org/atompub/tombstones/1.0'>{body}</feed>"
    )
}

impl Project {
    /// A project whose `agent.yaml` sends `feed` to the guest `probe_agent`.
    pub fn agent(feed: &str, more: &str) -> Self {
        let project = Self::new();
        project.write(
            "agent.yaml",
            format!("{{ feed: '{feed}', use: g/probe_agent.wasm, allow: {{ write: [work] }}, {more} }}"),
        );
        project
    }

    /// Replaces `feed.atom` in one step.
    pub fn publish(&self, items: &str) -> &Self {
        std::fs::rename(self.write("draft", page(items)).path("draft"), self.path("feed.atom")).unwrap();
        self
    }

    /// Runs the agent until it has handled what is new.
    pub fn once(&self) -> Outcome {
        self.sluicegate("agent run agent.yaml --once")
    }

    /// What one successful run delivers.
    #[track_caller]
    pub fn delivered(&self) -> String {
        self.noted();
        self.once().done();
        self.noted().strip_prefix("start").unwrap().strip_suffix("stop").unwrap().trim().to_owned()
    }
}
