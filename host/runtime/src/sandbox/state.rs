//! What the host knows of one guest, shared by its store, its supervisor and the live report.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use sluicegate_workflow::{Activity, Code, Failure, Grants, Size, Span};

use super::logs::LogBuffer;
use crate::advanced::Stash;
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
    pub(crate) advice: Vec<String>,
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
            advice: Vec::new(),
        }
    }
}

/// What all guests of one run have in common.
pub(crate) struct RunState {
    /// What names the piece of work, and the number of the attempt. An agent's changes with each call.
    pub(crate) work: Mutex<(String, u32)>,
    /// Whether the work was given its name, so that there may be another attempt at it.
    pub(crate) is_recorded: bool,
    pub(crate) vault: Vault,
    pub(crate) logger: Logger,
    pub(crate) account: Arc<Account>,
    pub(crate) stash: Option<Arc<dyn Stash>>,
}

impl RunState {
    pub(crate) fn new(
        key: String,
        attempt: u32,
        vault: Vault,
        logger: Logger,
        account: Arc<Account>,
    ) -> Self {
        Self { work: Mutex::new((key, attempt)), is_recorded: false, vault, logger, account, stash: None }
    }
}

pub(crate) struct ActivityState {
    pub(crate) settings: Arc<ActivitySettings>,
    pub(crate) run: Arc<RunState>,
    pub(super) console: Mutex<LogBuffer>,
    pub(super) denials: Mutex<Vec<String>>,
    pub(super) progress: Mutex<Option<Progress>>,
    pub(super) memory: AtomicU64,
    pub(super) running_ns: AtomicU64,
    pub(super) alive_ns: AtomicU64,
}

impl ActivityState {
    pub(crate) fn new(settings: Arc<ActivitySettings>, run_state: Arc<RunState>) -> Arc<Self> {
        let (console, denials, progress, memory, running_ns, alive_ns) = Default::default();
        Arc::new(Self { settings, run: run_state, console, denials, progress, memory, running_ns, alive_ns })
    }

    pub(crate) fn idempotency_key(&self) -> String {
        use sha2::{Digest, Sha256};
        let digest = Sha256::new()
            .chain_update(&self.run.work.lock().0)
            .chain_update([0])
            .chain_update(&self.settings.name);
        hex::encode(&digest.finalize()[..16])
    }

    pub(crate) fn advance(&self, done: u64) {
        *self.progress.lock() = Some(Progress { done, total: None });
    }

    /// Notes that the guest was refused something. It may well go on, so this is logged too.
    pub(crate) fn deny(&self, refusal: &Failure) {
        let advice = [&refusal.message]
            .into_iter()
            .chain(&refusal.hints)
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(": ");
        let advice = self.run.vault.hide(advice, limits::ERROR_TEXT);
        let mut denials = self.denials.lock();
        if denials.len() < MOST_DENIALS && !denials.contains(&advice) {
            self.log(Level::Warn, &advice);
            denials.push(advice);
        }
    }

    /// Notes a refusal that `grant` would have prevented.
    pub(super) fn deny_for_want_of(&self, what: String, grant: &Grants) {
        self.deny(&Failure::of(Code::NotGranted, what).hint(format!("to permit it, add `{grant}`")));
    }

    /// Adds to a failure of the guest's own what the host knows of its grants.
    pub(crate) fn explain(&self, mut failure: Failure) -> Failure {
        let denials = self.denials.lock();
        failure
            .hints
            .extend(if denials.is_empty() { &self.settings.advice } else { &denials }.iter().cloned());
        failure
    }

    /// Fills in the figures that the pipes do not know.
    pub(crate) fn measure(&self, report: &mut ActivityReport) {
        let (running, alive) = (self.running_ns.load(Relaxed), self.alive_ns.load(Relaxed));
        let milliseconds = |nanoseconds: u64| (nanoseconds / 1000) as f64 / 1000.0;
        report.running_ms = milliseconds(running);
        report.waiting_ms = milliseconds(alive.saturating_sub(running));
        report.peak_memory_bytes = self.memory.load(Relaxed);
        report.progress = *self.progress.lock();
    }
}
