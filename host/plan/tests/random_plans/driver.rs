//! A driver whose pipelines and timers end in random order, and which checks what it is told.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use serde_json::Value;
use sluicegate_plan::{Command, End, Event, Outcome, Plan, Record, State, StepId, StepStatus};
use sluicegate_workflow::{Body, Failure, Restart};

use crate::generate::one_in;

/// Whether a try meets failures, timeouts, stops and crashes.
#[derive(Clone, Copy, PartialEq)]
pub enum Faults {
    Random,
    None,
}

pub struct Driver<'a> {
    plan: &'a Plan<'a>,
    random: Rng,
    state: State,
    disk: HashMap<String, Record>,
    process: Process,
    /// The pipelines that must not run: they have ended, and nothing has asked for them again.
    finished: BTreeSet<String>,
}

/// What a driver holds in memory, and so loses in a crash.
#[derive(Default)]
struct Process {
    running: BTreeSet<StepId>,
    told_to_terminate: BTreeSet<StepId>,
    timers: BTreeSet<StepId>,
    is_stopping: bool,
}

impl<'a> Driver<'a> {
    pub fn new(plan: &'a Plan<'a>, random: Rng) -> Self {
        Self {
            plan,
            random,
            state: plan.state(HashMap::new()),
            disk: HashMap::new(),
            process: Process::default(),
            finished: BTreeSet::new(),
        }
    }

    /// Drives one try to its end, or to a crash, which gives `None`. Only the disk is left afterwards.
    pub fn drive(&mut self, faults: Faults) -> Option<End> {
        self.disk.clear();
        for id in self.state.steps() {
            self.save(id);
        }
        let end = self.handle_events(faults);
        self.process = Process::default();
        self.state = self.plan.state(self.disk.clone());
        end
    }

    pub fn restart(&mut self) {
        for id in self.state.steps() {
            if self.restart_may_rerun(id) {
                self.finished.remove(self.state.name(id));
            }
        }
        self.plan.restart(&mut self.state);
    }

    fn handle_events(&mut self, faults: Faults) -> Option<End> {
        let mut event = Event::Begin;
        for _ in 0..20_000 {
            if let Some(end) = self.apply(event) {
                assert!(self.process.running.is_empty() && self.process.timers.is_empty());
                assert_eq!(end == End::Done, self.state.record(0).status.is_complete());
                assert!(end != End::Stopped || self.process.is_stopping);
                return Some(end);
            }
            if faults == Faults::Random && one_in(&mut self.random, 25) {
                return None;
            }
            if one_in(&mut self.random, 30) {
                let copy: State = serde_json::from_str(&serde_json::to_string(&self.state).unwrap()).unwrap();
                assert_eq!(copy, self.state);
                self.state = copy;
            }
            event = self.next_event(faults);
        }
        panic!("the plan does not end");
    }

    fn apply(&mut self, event: Event) -> Option<End> {
        let mut end = None;
        for command in self.plan.reduce(&mut self.state, event) {
            assert!(end.is_none(), "{command:?} comes after the end");
            match command {
                Command::Save(id) => self.save(id),
                Command::Run(id) => {
                    self.assert_may_run(id);
                    assert!(self.process.running.insert(id));
                }
                Command::Terminate(id, _) => {
                    assert!(self.process.running.contains(&id));
                    self.process.told_to_terminate.insert(id);
                }
                Command::SetTimer(id, _) => assert!(self.process.timers.insert(id)),
                Command::CancelTimer(id) => assert!(self.process.timers.remove(&id)),
                Command::End(how) => end = Some(how),
            }
        }
        for id in self.state.steps() {
            let name = self.state.name(id);
            assert_eq!(self.disk.get(name), Some(self.state.record(id)), "{name} was not saved");
        }
        end
    }

    fn save(&mut self, id: StepId) {
        self.disk.insert(self.state.name(id).to_owned(), self.state.record(id).clone());
    }

    fn assert_may_run(&self, id: StepId) {
        let name = self.state.name(id);
        let retry = self.plan.step(&self.state, id).retry.unwrap();
        assert!(!self.process.is_stopping, "{name} starts after a stop");
        assert!(!self.finished.contains(name), "{name} runs again");
        assert!(name.matches('@').count() <= 1, "{name} is an exception step of an exception step");
        assert!(self.state.record(id).failures < retry.attempts.get());

        for ancestor in self.path_to_root(id).skip(1) {
            let record = self.state.record(ancestor);
            let step = self.plan.step(&self.state, ancestor);
            assert!(record.status == StepStatus::Running && step.is_enabled());
            // Only a step's own exception step may run once it has failed.
            assert_eq!(record.error.is_some(), self.is_in_exception_step_of(id, ancestor), "{name}");

            let concurrency = match step.body() {
                Body::Parallel => step.concurrency.unwrap().get() as usize,
                _ => 1,
            };
            assert!(self.busy_children(ancestor, id).len() <= concurrency);
        }
    }

    /// The children of `parent` that have a pipeline running in them, once `starting` runs too.
    fn busy_children(&self, parent: StepId, starting: StepId) -> BTreeSet<StepId> {
        let pipelines = self.process.running.iter().copied().chain([starting]);
        pipelines
            .flat_map(|pipeline| self.path_to_root(pipeline))
            .filter(|id| self.state.parent(*id) == Some(parent) && self.state.record(*id).status.is_active())
            .collect()
    }

    fn next_event(&mut self, faults: Faults) -> Event {
        // Without faults, the only timers that fire are those of retries.
        let may_fire =
            |id: &StepId| faults == Faults::Random || self.state.record(*id).status == StepStatus::Retrying;
        let timers: Vec<StepId> = self.process.timers.iter().copied().filter(may_fire).collect();
        let timer = self.random.choice(timers);

        if faults == Faults::Random && one_in(&mut self.random, 40) {
            self.process.is_stopping = true;
            return Event::Stop(self.random.bool().into());
        }
        if let Some(id) = timer
            && (self.process.running.is_empty() || one_in(&mut self.random, 6))
        {
            self.process.timers.remove(&id);
            return Event::Timer(id);
        }

        let id =
            *self.random.choice(&self.process.running).expect("the run has not ended, and waits for nothing");
        self.process.running.remove(&id);
        let outcome = self.outcome_of(id, faults);
        let is_final = match &outcome {
            Outcome::Done(_) => true,
            Outcome::Failed(failure) => failure.code == "bad",
            Outcome::Terminated | Outcome::Lost => false,
        };
        if is_final {
            self.finished.insert(self.state.name(id).to_owned());
        }
        Event::Finished(id, outcome)
    }

    fn outcome_of(&mut self, id: StepId, faults: Faults) -> Outcome {
        let fault = (faults == Faults::Random).then(|| self.random.u8(..11));
        let was_told_to_terminate = self.process.told_to_terminate.remove(&id);
        match fault {
            Some(10) => Outcome::Lost,
            // A pipeline may end by itself just as it is told to terminate.
            _ if was_told_to_terminate && !one_in(&mut self.random, 4) => Outcome::Terminated,
            Some(0) => Outcome::Failed(Failure::user("bad", "")),
            Some(1) => Outcome::Failed(Failure::processing("timeout", "")),
            Some(2 | 3) => Outcome::Failed(Failure::temporary("busy", "")),
            _ => Outcome::Done(Value::Null),
        }
    }

    /// The restart types, said another way. On the way down from the root to a step, a complete step
    /// keeps it from running again, unless a step before that has asked for everything to.
    fn restart_may_rerun(&self, id: StepId) -> bool {
        let path: Vec<StepId> = self.path_to_root(id).collect();
        for &above in path.iter().rev() {
            let status = self.state.record(above).status;
            if status.is_complete() {
                return false;
            }
            let reruns_all_children = status != StepStatus::Pending
                && self.plan.step(&self.state, above).restart == Some(Restart::AllChildren);
            if reruns_all_children || self.is_in_exception_step_of(id, above) {
                return true;
            }
        }
        true
    }

    fn is_in_exception_step_of(&self, id: StepId, failed: StepId) -> bool {
        self.state.name(id).ends_with(&format!("@{}", self.state.name(failed)))
    }

    /// The step itself, and then each step above it.
    fn path_to_root(&self, id: StepId) -> impl Iterator<Item = StepId> {
        std::iter::successors(Some(id), |id| self.state.parent(*id))
    }
}
