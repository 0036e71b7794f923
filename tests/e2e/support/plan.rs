//! Writing plans briefly, and reading what their steps and agents noted in `work/journal`.

use serde_json::Value;

use super::{Outcome, Project, Running, wait_until};

/// Expands `<a>` to a pipeline step `a` that notes "a", and `<a|MORE>` to that with more keys.
/// `<=TEXT>` is just the `pipeline` key, noting the text.
pub fn expand(plan: &str) -> String {
    let mut parts = plan.split('<');
    let mut text = parts.next().unwrap().to_owned();
    for (inside, after) in parts.map(|part| part.split_once('>').unwrap()) {
        let (name, more) = inside.split_once('|').unwrap_or((inside, ""));
        let pipeline = |say| {
            format!(
                "pipeline: [{{ use: g/journal.wasm, allow: {{ write: [work] }}, with: {{ say: '{say}' }} }}]"
            )
        };
        text += &name
            .strip_prefix('=')
            .map_or_else(|| format!("{{ name: {name}, {}, {more} }}", pipeline(name)), pipeline);
        text += after;
    }
    text
}

impl Project {
    pub fn plan(plan: &str) -> Self {
        Self::with(&expand(plan))
    }

    /// Makes the guests fail with that kind of error where they note `what`.
    pub fn break_on(&self, what: &str, kind: &str) -> &Self {
        self.write(&format!("work/fail-{what}"), kind)
    }

    pub fn hold(&self, what: &str) -> &Self {
        self.write(&format!("work/hold-{what}"), "")
    }

    /// Undoes `break_on` and `hold`.
    pub fn mend(&self, what: &str) -> &Self {
        ["fail", "hold"]
            .into_iter()
            .for_each(|how| drop(std::fs::remove_file(self.path(&format!("work/{how}-{what}")))));
        self
    }

    /// The attempt and the idempotency key of each note, after what it says.
    pub fn notes(&self) -> Vec<[String; 3]> {
        let note = |line: &str| {
            let mut words = line.rsplitn(3, ' ').map(str::to_owned);
            let (key, attempt, what) = (words.next()?, words.next()?, words.next()?);
            Some([what, attempt, key])
        };
        self.read("work/journal").lines().filter_map(note).collect()
    }

    /// What has been noted since the last call, in order.
    pub fn noted(&self) -> String {
        let (notes, seen) = (self.notes(), self.read("seen").len());
        self.write("seen", "x".repeat(notes.len()));
        notes[seen..].iter().map(|[what, ..]| what.as_str()).collect::<Vec<_>>().join(" ")
    }

    pub fn noted_sorted(&self) -> String {
        let noted = self.noted();
        let mut words: Vec<&str> = noted.split(' ').collect();
        words.sort_unstable();
        words.join(" ")
    }

    pub fn times_noted(&self, what: &str) -> usize {
        self.notes().iter().filter(|[noted, ..]| noted == what).count()
    }

    #[track_caller]
    pub fn await_note(&self, what: &str, times: usize) {
        wait_until(&format!("`{what}` is noted {times} times"), || self.times_noted(what) >= times);
    }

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
