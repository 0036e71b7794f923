//! What the host knows of one activity, shared by its store, its supervisor and the live report.
//!
//! It comes in three parts, by how long each lasts. [`ActivitySettings`] are made when the pipeline is
//! loaded, a [`RunState`] for each run, and an [`ActivityState`] for each activity of each run.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use sluicegate_workflow::{Activity, Failure, Grants, Size, Span};

use super::logs::LogBuffer;
use crate::native::stash::Stash;
use crate::net::not_granted;
use crate::secrets::Vault;
use crate::tenancy::Account;
use crate::{ActivityReport, Level, Logger, Progress, limits};

const MOST_DENIALS: usize = 8;

/// What a guest may reach and consume. It is the same for each of its runs.
#[derive(Clone)]
pub(crate) struct ActivitySettings {
    pub(crate) name: String,
    pub(crate) grants: Grants,
    /// What granted folders are relative to.
    pub(crate) folder: PathBuf,
    pub(crate) memory: Size,
    pub(crate) timeout: Option<Duration>,
    pub(crate) cpu: Option<Duration>,
    pub(crate) disk: Option<Size>,
    /// What to add to its failure when the host saw no denial that could explain it.
    pub(crate) hints: Vec<String>,
}

impl ActivitySettings {
    pub(crate) fn of(name: &str, activity: &Activity, folder: PathBuf) -> Self {
        Self {
            name: name.to_owned(),
            grants: activity.allow.clone(),
            folder,
            memory: activity.memory.unwrap_or(limits::MEMORY),
            timeout: Span::limit(activity.timeout),
            cpu: Span::limit(activity.cpu),
            disk: activity.disk,
            hints: Vec::new(),
        }
    }
}

/// One attempt at a piece of work.
pub(crate) struct Attempt {
    /// Names the work. It is the same for each attempt, and idempotency keys are made from it.
    pub(crate) key: String,
    /// Counts from 1.
    pub(crate) number: u32,
}

impl Attempt {
    pub(crate) fn first(key: String) -> Self {
        Self { key, number: 1 }
    }
}

/// What all activities of one run have in common.
pub(crate) struct RunState {
    /// An agent's changes with each call.
    pub(crate) attempt: Mutex<Attempt>,
    /// Whether the caller named the work, so that there may be another attempt at it.
    pub(crate) may_be_repeated: bool,
    pub(crate) vault: Vault,
    pub(crate) logger: Logger,
    pub(crate) account: Arc<Account>,
    pub(crate) stash: Option<Arc<dyn Stash>>,
}

impl RunState {
    pub(crate) fn new(attempt: Attempt, vault: Vault, logger: Logger, account: Arc<Account>) -> Self {
        Self { attempt: Mutex::new(attempt), may_be_repeated: false, vault, logger, account, stash: None }
    }
}

/// One activity of one run.
pub(crate) struct ActivityState {
    pub(crate) settings: Arc<ActivitySettings>,
    pub(crate) run: Arc<RunState>,
    pub(super) logs: Mutex<LogBuffer>,
    /// What it has been denied, as hints for its failure.
    pub(super) denials: Mutex<Vec<String>>,
    progress: Mutex<Option<Progress>>,
    pub(super) memory_bytes: AtomicU64,
    /// The time that it has spent being polled, out of all the time since it began.
    pub(super) running_ns: AtomicU64,
    pub(super) alive_ns: AtomicU64,
}

impl ActivityState {
    pub(crate) fn new(settings: Arc<ActivitySettings>, run: Arc<RunState>) -> Arc<Self> {
        Arc::new(Self {
            settings,
            run,
            logs: Mutex::default(),
            denials: Mutex::default(),
            progress: Mutex::default(),
            memory_bytes: AtomicU64::new(0),
            running_ns: AtomicU64::new(0),
            alive_ns: AtomicU64::new(0),
        })
    }

    /// It depends on the work and on the activity's name, and not on the number of the attempt.
    pub(crate) fn idempotency_key(&self) -> String {
        let mut digest = Sha256::new();
        digest.update(&self.run.attempt.lock().key);
        digest.update([0]);
        digest.update(&self.settings.name);
        hex::encode(&digest.finalize()[..16])
    }

    pub(crate) fn set_progress(&self, progress: Progress) {
        *self.progress.lock() = Some(progress);
    }

    /// Notes that the guest was refused something. It may well go on, so this is logged too.
    pub(crate) fn deny(&self, refusal: &Failure) {
        let mut text = refusal.message.clone();
        for hint in &refusal.hints {
            text.push_str(": ");
            text.push_str(hint);
        }
        let text = self.run.vault.hide(text, limits::ERROR_TEXT);
        let mut denials = self.denials.lock();
        if denials.len() < MOST_DENIALS && !denials.contains(&text) {
            self.log(Level::Warn, &text);
            denials.push(text);
        }
    }

    /// Notes a refusal that `grant` would have prevented.
    pub(super) fn deny_without_grant(&self, message: String, grant: &Grants) {
        self.deny(&not_granted(message, grant));
    }

    /// Adds to a failure of the guest's own what it was denied or, failing that, what it was granted.
    pub(super) fn add_hints(&self, mut failure: Failure) -> Failure {
        let denials = self.denials.lock();
        let hints = if denials.is_empty() { &self.settings.hints } else { &*denials };
        failure.hints.extend_from_slice(hints);
        failure
    }

    /// Fills in the figures that the pipes do not know.
    pub(crate) fn add_figures(&self, report: &mut ActivityReport) {
        let running_ns = self.running_ns.load(Relaxed);
        let waiting_ns = self.alive_ns.load(Relaxed).saturating_sub(running_ns);
        report.running_ms = milliseconds(running_ns);
        report.waiting_ms = milliseconds(waiting_ns);
        report.peak_memory_bytes = self.memory_bytes.load(Relaxed);
        report.progress = *self.progress.lock();
    }
}

/// Reports give whole microseconds.
fn milliseconds(nanoseconds: u64) -> f64 {
    (nanoseconds / 1000) as f64 / 1000.0
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::budget::Budget;
    use crate::executor::Executor;

    pub(crate) type Logged = Arc<Mutex<Vec<String>>>;

    /// An activity that has the secret `TOKEN`, and the messages that it logs.
    pub(crate) fn activity_with(keys: &Activity) -> (Arc<ActivityState>, Logged) {
        let logged = Logged::default();
        let sink = logged.clone();
        let logger: Logger = Arc::new(move |line| sink.lock().push(line.message));
        let vault = Vault::open(&|_: &str| Some("hunter22".to_owned()), [&"TOKEN".to_owned()]);
        let account = Account::open(Arc::new(Budget::new(1, Size::mib(8))), &Executor::new().unwrap());
        let run = RunState::new(Attempt::first("work".into()), vault, logger, account.read().clone());
        let settings = ActivitySettings::of("test", keys, PathBuf::new());
        (ActivityState::new(Arc::new(settings), Arc::new(run)), logged)
    }

    #[test]
    fn the_idempotency_key_follows_the_work_and_not_the_attempt() {
        let (activity, _) = activity_with(&Activity::default());
        let first = activity.idempotency_key();
        activity.run.attempt.lock().number = 2;
        assert_eq!(activity.idempotency_key(), first);
        *activity.run.attempt.lock() = Attempt::first("other work".into());
        assert_ne!(activity.idempotency_key(), first);
    }

    #[test]
    fn a_denial_is_logged_once_and_becomes_a_hint() {
        let (activity, logged) = activity_with(&Activity::default());
        for _ in 0..3 {
            activity.deny(&Failure::user("no", "hunter22 is refused").hint("ask"));
        }
        let failure = activity.add_hints(Failure::user("failed", ""));
        assert_eq!(failure.hints, ["[secret TOKEN] is refused: ask"]);
        assert_eq!(*logged.lock(), failure.hints);
    }
}
