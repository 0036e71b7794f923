//! Random plans under random failures, timeouts, stops and crashes.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use serde_json::{Value, json};
use sluicegate_plan::{Command, End, Event, Outcome, Plan, Record, Start, State, StepId, StepStatus};
use sluicegate_workflow::{Body, Failure, Restart, Workflow};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Main,
    Branch,
    Exception,
    ExceptionBranch,
}

fn random_step(random: &mut Rng, depth: u8, place: Place) -> Value {
    let in_exception = matches!(place, Place::Exception | Place::ExceptionBranch);
    let (inner, branch) =
        if in_exception { (Place::Exception, Place::ExceptionBranch) } else { (Place::Main, Place::Branch) };
    let children = |random: &mut Rng, place| {
        (0..random.u8(..4)).map(|_| random_step(random, depth - 1, place)).collect::<Vec<_>>()
    };
    let mut step = match if depth == 0 { 0 } else { random.u8(..8) } {
        0 | 1 => {
            json!({ "pipeline": [{ "use": "x" }], "retry": { "attempts": random.u8(1..4), "timeouts": random.bool() } })
        }
        2..=4 => json!({ "serial": children(random, inner) }),
        5 | 6 => {
            json!({ "parallel": children(random, inner), "concurrency": random.u8(1..4), "max_errors": random.u8(..2) })
        }
        _ => {
            let mut branches = children(random, branch);
            branches.iter_mut().for_each(|branch| branch["equals"] = random.u8(..2).into());
            json!({ "case": "v", "when": branches, "else": random_step(random, depth - 1, branch) })
        }
    };
    if step.get("serial").or(step.get("parallel")).is_some() && random.u8(..3) == 0 {
        step["restart"] = "all-children".into();
    }
    step["enabled"] = (random.u8(..15) > 0).into();
    if matches!(place, Place::Main | Place::Exception) && random.u8(..4) == 0 {
        step["timeout"] = 1.into();
    }
    if place == Place::Main && random.u8(..3) == 0 {
        step["on_error"] = json!({ "run": random.choice([Some("x"), Some("y"), None]), "then": random.choice(["raise", "ignore"]) });
    }
    step
}

fn random_workflow(random: &mut Rng) -> Workflow {
    let mut root = random_step(random, 4, Place::Main);
    root["variables"] = json!({ "v": 1 });
    root["exceptions"] = json!({ "x": random_step(random, 0, Place::Exception), "y": random_step(random, 2, Place::Exception) });
    Workflow::from_step(serde_json::from_value(root).unwrap()).unwrap()
}

/// A driver whose pipelines and timers end in random order, and which checks what it is told.
struct World<'a> {
    plan: &'a Plan<'a>,
    state: State,
    disk: HashMap<String, Record>,
    running: BTreeSet<StepId>,
    terminated: BTreeSet<StepId>,
    timers: BTreeSet<StepId>,
    /// The pipelines that must not run: they have ended, and nothing has asked for them again.
    finished: BTreeSet<String>,
    stopped: bool,
}

impl World<'_> {
    fn ancestors(&self, id: StepId) -> impl Iterator<Item = StepId> {
        std::iter::successors(self.state.parent(id), |id| self.state.parent(*id))
    }

    fn apply(&mut self, event: Event) -> Option<End> {
        let mut end = None;
        for command in self.plan.reduce(&mut self.state, event) {
            assert!(end.is_none(), "{command:?} comes after the end");
            match command {
                Command::Save(id) => {
                    drop(self.disk.insert(self.state.name(id).to_owned(), self.state.record(id).clone()))
                }
                Command::Run(id) => self.start(id),
                Command::Terminate(id, _) => drop(self.terminated.insert(*self.running.get(&id).unwrap())),
                Command::SetTimer(id, _) => assert!(self.timers.insert(id)),
                Command::CancelTimer(id) => assert!(self.timers.remove(&id)),
                Command::End(how) => end = Some(how),
            }
        }
        for id in self.state.steps() {
            assert_eq!(
                self.disk.get(self.state.name(id)),
                Some(self.state.record(id)),
                "{} was not saved",
                self.state.name(id)
            );
        }
        end
    }

    fn start(&mut self, id: StepId) {
        let (name, step) = (self.state.name(id), self.plan.step(&self.state, id));
        assert!(!self.stopped, "{name} starts after a stop");
        assert!(!self.finished.contains(name), "{name} runs again");
        assert!(name.matches('@').count() <= 1, "{name} is an exception step of an exception step");
        assert!(self.state.record(id).failures < step.retry.unwrap().attempts.get());
        for above in self.ancestors(id) {
            let (record, step) = (self.state.record(above), self.plan.step(&self.state, above));
            assert!(record.status == StepStatus::Running && step.is_enabled());
            // Only a step's own exception step may run once it has failed.
            assert_eq!(
                record.error.is_some(),
                name.ends_with(&format!("@{}", self.state.name(above))),
                "{name}"
            );
            let is_own = |child: &StepId| {
                self.state.parent(*child) == Some(above) && self.state.record(*child).status.is_active()
            };
            let busy: BTreeSet<_> = self
                .running
                .iter()
                .chain([&id])
                .flat_map(|id| self.ancestors(*id).chain([*id]))
                .filter(is_own)
                .collect();
            assert!(
                busy.len()
                    <= if let Body::Parallel = step.body() {
                        step.concurrency.unwrap().get() as usize
                    } else {
                        1
                    }
            );
        }
        assert!(self.running.insert(id));
    }

    fn next_event(&mut self, random: &mut Rng, hostile: bool) -> Event {
        let timer = random.choice(
            self.timers
                .iter()
                .copied()
                .filter(|id| hostile || self.state.record(*id).status == StepStatus::Retrying)
                .collect::<Vec<_>>(),
        );
        if hostile && random.u8(..40) == 0 {
            self.stopped = true;
            return Event::Stop(random.bool().into());
        } else if let Some(id) = timer.filter(|_| self.running.is_empty() || random.u8(..6) == 0) {
            self.timers.remove(&id);
            return Event::Timer(id);
        }
        let id = random.choice(self.running.clone()).expect("the run has not ended, and waits for nothing");
        self.running.remove(&id);
        let outcome = match if hostile { random.u8(..11) } else { 9 } {
            10 => {
                self.terminated.remove(&id);
                Outcome::Lost
            }
            _ if self.terminated.remove(&id) && random.u8(..4) > 0 => Outcome::Terminated,
            0 => Outcome::Failed(Failure::user("bad", "")),
            1 => Outcome::Failed(Failure::processing("timeout", "")),
            2 | 3 => Outcome::Failed(Failure::temporary("busy", "")),
            _ => Outcome::Done(Value::Null),
        };
        if matches!(&outcome, Outcome::Done(_))
            || matches!(&outcome, Outcome::Failed(failure) if failure.code == "bad")
        {
            self.finished.insert(self.state.name(id).to_owned());
        }
        Event::Finished(id, outcome)
    }

    /// Drives one try to its end or, now and then, to a crash.
    fn drive(&mut self, random: &mut Rng, hostile: bool) -> Option<End> {
        (self.running, self.terminated, self.timers, self.stopped) = Default::default();
        self.disk = self
            .state
            .steps()
            .map(|id| (self.state.name(id).to_owned(), self.state.record(id).clone()))
            .collect();
        let mut event = Event::Begin;
        for _ in 0..20_000 {
            if let Some(end) = self.apply(event) {
                assert!(self.running.is_empty() && self.timers.is_empty());
                assert_eq!(end == End::Done, self.state.record(0).status.is_complete());
                assert!(end != End::Stopped || self.stopped);
                return Some(end);
            } else if hostile && random.u8(..25) == 0 {
                return None;
            } else if random.u8(..30) == 0 {
                let copy = serde_json::from_str(&serde_json::to_string(&self.state).unwrap()).unwrap();
                assert_eq!(std::mem::replace(&mut self.state, copy), self.state);
            }
            event = self.next_event(random, hostile);
        }
        panic!("the plan does not end");
    }

    /// The restart types, said another way: a pipeline that has ended runs again only if it or a
    /// step above it asks for that, and no step that is complete shields it.
    fn forget_what_a_restart_reruns(&mut self) {
        for id in self.state.steps() {
            let mut path: Vec<StepId> = [id].into_iter().chain(self.ancestors(id)).collect();
            path.reverse();
            let unshielded =
                path.iter().take_while(|id| !self.state.record(**id).status.is_complete()).count();
            let reruns_all = |id: &StepId| {
                let is_handled =
                    self.state.name(path[path.len() - 1]).ends_with(&format!("@{}", self.state.name(*id)));
                let has_begun = self.state.record(*id).status != StepStatus::Pending;
                is_handled
                    || (has_begun && self.plan.step(&self.state, *id).restart == Some(Restart::AllChildren))
            };
            if unshielded == path.len() || path[..unshielded].iter().any(reruns_all) {
                self.finished.remove(self.state.name(id));
            }
        }
    }
}

#[test]
fn every_plan_ends_and_reruns_only_what_its_restart_types_give_up() {
    let mut endings = [0; 3];
    for seed in 0..4000 {
        println!("seed {seed}");
        let random = &mut Rng::with_seed(seed);
        let workflow = random_workflow(random);
        let plan = &Plan::new(&workflow, Start::default());
        let (disk, running, terminated, timers, finished) = Default::default();
        let mut world = World {
            plan,
            state: plan.state(HashMap::new()),
            disk,
            running,
            terminated,
            timers,
            finished,
            stopped: false,
        };
        for tries in 0.. {
            let end = world.drive(random, tries < 4);
            world.state = plan.state(world.disk.clone());
            match end {
                Some(End::Done) => break,
                None => endings[0] += 1,
                Some(end) => {
                    endings[if end == End::Stopped { 1 } else { 2 }] += 1;
                    assert!(tries < 5, "it fails though nothing does");
                    world.forget_what_a_restart_reruns();
                    plan.restart(&mut world.state);
                }
            }
        }
    }
    assert!(endings.iter().all(|count| *count > 100), "{endings:?}");
}

#[test]
fn a_long_row_of_steps_that_end_at_once_needs_no_deep_stack() {
    let root = json!({ "serial": vec![json!({ "serial": [] }); 50_000] });
    let workflow = Workflow::from_step(serde_json::from_value(root).unwrap()).unwrap();
    let plan = Plan::new(&workflow, Start::default());
    assert_eq!(
        plan.reduce(&mut plan.state(HashMap::new()), Event::Begin).last(),
        Some(&Command::End(End::Done))
    );
}
