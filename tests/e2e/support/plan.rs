//! Writing plans briefly, and reading what their steps and agents noted in `work/journal`.
//!
//! The guests `journal` and `probe_agent` append a *note* to that file each time that they are called, so a
//! test can tell what ran, how often and in which order. After its note, a guest waits for as long as the
//! test [holds](Project::hold) it, and then fails if the test has [broken](Project::break_on) it.

use serde_json::Value;

use super::{Outcome, Project, Running, wait_until};

/// Expands `<a>` to a pipeline step `a` that notes "a", and `<a|MORE>` to that with more keys.
/// `<=TEXT>` is just the `pipeline` key, noting the text.
pub fn expand(plan: &str) -> String {
    let pipeline = |say: &str| {
        format!("pipeline: [{{ use: g/journal.wasm, allow: {{ write: [work] }}, with: {{ say: '{say}' }} }}]")
    };
    let mut parts = plan.split('<');
    let mut text = parts.next().unwrap().to_owned();
    for part in parts {
        let (inside, after) = part.split_once('>').unwrap();
        let (name, more) = inside.split_once('|').unwrap_or((inside, ""));
        text += &match name.strip_prefix('=') {
            Some(say) => pipeline(say),
            None => format!("{{ name: {name}, {}, {more} }}", pipeline(name)),
        };
        text += after;
    }
    text
}

/// One line of the journal.
pub struct Note {
    pub what: String,
    pub attempt: u32,
    pub idempotency_key: String,
}

impl Note {
    /// A line is `WHAT ATTEMPT KEY`, and only its first part may have spaces.
    fn parse(line: &str) -> Option<Self> {
        let (rest, key) = line.rsplit_once(' ')?;
        let (what, attempt) = rest.rsplit_once(' ')?;
        Some(Self { what: what.to_owned(), attempt: attempt.parse().ok()?, idempotency_key: key.to_owned() })
    }
}

impl Project {
    pub fn plan(plan: &str) -> Self {
        Self::with(&expand(plan))
    }

    /// Makes the guests fail with that kind of error where they note `what`.
    pub fn break_on(&self, what: &str, kind: &str) -> &Self {
        self.write(&format!("work/fail-{what}"), kind)
    }

    /// Makes the guests wait where they note `what`.
    pub fn hold(&self, what: &str) -> &Self {
        self.write(&format!("work/hold-{what}"), "")
    }

    /// Undoes `break_on` and `hold`.
    pub fn mend(&self, what: &str) -> &Self {
        // The failure goes first, so that a guest which is let go does not find it.
        for how in ["fail", "hold"] {
            let _ = std::fs::remove_file(self.path(&format!("work/{how}-{what}")));
        }
        self
    }

    pub fn notes(&self) -> Vec<Note> {
        self.read("work/journal").lines().filter_map(Note::parse).collect()
    }

    /// What has been noted since the last call, in order.
    pub fn noted(&self) -> String {
        let notes = self.notes();
        // The count is kept in the folder, since several projects may stand for one folder.
        let seen: usize = self.read("seen").parse().unwrap_or(0);
        self.write("seen", notes.len().to_string());
        notes[seen..].iter().map(|note| note.what.as_str()).collect::<Vec<_>>().join(" ")
    }

    pub fn noted_sorted(&self) -> String {
        let noted = self.noted();
        let mut words: Vec<&str> = noted.split(' ').collect();
        words.sort_unstable();
        words.join(" ")
    }

    pub fn times_noted(&self, what: &str) -> usize {
        self.notes().iter().filter(|note| note.what == what).count()
    }

    #[track_caller]
    pub fn await_note(&self, what: &str, times: usize) {
        wait_until(&format!("`{what}` is noted {times} times"), || self.times_noted(what) >= times);
    }

    /// What the binary prints for these arguments and `--json`.
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.sluicegate(&format!("{arguments} --json")).done().stdout).unwrap()
    }

    pub fn latest_run(&self) -> String {
        self.json("runs")[0]["id"].as_str().unwrap().to_owned()
    }

    /// What the store says of a step of the latest run.
    pub fn step(&self, name: &str) -> Value {
        self.json(&format!("runs {}", self.latest_run()))["steps"][name].take()
    }

    #[track_caller]
    pub fn await_status(&self, step: &str, status: &str) {
        wait_until(&format!("the step `{step}` is {status}"), || self.step(step)["status"] == status);
    }

    pub fn start_restart(&self, options: &str) -> Running {
        self.start(self.command(&format!("restart {} --report report.json {options}", self.latest_run())))
    }

    /// Restarts the latest run, and waits for its end.
    pub fn restart(&self, options: &str) -> Outcome {
        self.start_restart(options).feed("")
    }
}

impl Outcome {
    /// Checks the statuses of steps, written `a:done b:failed`.
    #[track_caller]
    pub fn steps(self, expected: &str) -> Self {
        let status = |name: &str| {
            format!("{name}:{}", self.report["steps"][name]["status"].as_str().unwrap_or("absent"))
        };
        let actual: Vec<String> =
            expected.split(' ').map(|pair| status(pair.split(':').next().unwrap())).collect();
        assert_eq!(actual.join(" "), expected, "{}", self.stderr);
        self
    }
}
