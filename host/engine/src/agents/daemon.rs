//! An agent's daemon: start the consumer, then poll, deliver, resubmit and wait, until told to stop.

use std::time::Duration;

use sluicegate_runtime::advanced::ActivityCodes;
use sluicegate_runtime::{Code, ErrorKind, Failure, Level, LogLine, Runtime, Span, printable};
use sluicegate_store::LockName;
use sluicegate_store::agents::{AgentRows, Ledger, Position};
use sluicegate_store::time::now;
use sluicegate_workflow::{Agent, Beginning};
use tokio::io::AsyncWrite;
use tokio_util::sync::CancellationToken;

use super::consumer::Consumer;
use super::fetch::{self, Fetcher};
use super::loops::LoopGuard;
use super::walk::{self, Progress};
use crate::Engine;

/// How to run an agent.
pub struct AgentOptions {
    /// Handle what is new or due, and then stop.
    pub once: bool,
    /// On its first run, start from now even if its file says otherwise.
    pub from_now: bool,
    /// Cancel it for a clean stop.
    pub stop: CancellationToken,
    /// Where the output of a pipeline that is the consumer goes.
    pub output: std::pin::Pin<Box<dyn AsyncWrite + Send>>,
    /// What its `use`s name, where that has been fetched already.
    pub files: ActivityCodes,
}

impl Default for AgentOptions {
    fn default() -> Self {
        Self {
            once: false,
            from_now: false,
            stop: CancellationToken::new(),
            output: Box::pin(tokio::io::sink()),
            files: ActivityCodes::new(),
        }
    }
}

pub(super) struct Daemon<'a> {
    runtime: &'a Runtime,
    agent: &'a Agent,
    /// What its idempotency keys are made from. It is unique to the agent among all owners.
    pub(super) key: String,
    fetcher: Fetcher,
    pub(super) consumer: Consumer,
    pub(super) ledger: Ledger,
    pub(super) position: Position,
    pub(super) stop: CancellationToken,
    once: bool,
    beginning: Beginning,
    /// Whether this process has ever read the feed. Until then, a user error in it is fatal.
    has_read_feed: bool,
}

impl Engine {
    /// Checks an agent's consumer without running it, and gives what it needs and is not granted.
    pub async fn check_agent(
        runtime: &Runtime,
        agent: &Agent,
        known: ActivityCodes,
    ) -> Result<Vec<Failure>, Failure> {
        fetch::check_grants(runtime, agent)?;
        let consumer = Consumer::load(runtime, agent, known, Box::pin(tokio::io::sink())).await?;
        Ok(consumer.unmet_needs().to_vec())
    }

    /// Drives an agent until it is stopped, fails, or with `once` has nothing left to do.
    pub async fn run_agent(&self, agent: &Agent, options: AgentOptions) -> Result<(), Failure> {
        let AgentOptions { once, from_now, stop, output, files } = options;
        let runtime = &self.runtime;
        let _lock = Ledger::lock(&self.store, agent.name())?;
        let fetcher = Fetcher::new(runtime, agent)?;
        let consumer = match stop.run_until_cancelled(Consumer::load(runtime, agent, files, output)).await {
            Some(loaded) => loaded?,
            None => return Ok(()),
        };
        let (ledger, position) = Ledger::open(&self.store, agent.name()).await?;
        let daemon = Daemon {
            runtime,
            agent,
            key: LockName::Agent(agent.name()).key(self.store.owner()),
            fetcher,
            consumer,
            ledger,
            position,
            stop,
            once,
            beginning: if from_now { Beginning::Now } else { agent.file().start },
            has_read_feed: false,
        };
        daemon.run().await
    }
}

impl Daemon<'_> {
    pub(super) fn log(&self, level: Level, message: &str) {
        self.runtime.logger()(LogLine {
            activity: "agent".to_owned(),
            level,
            message: printable(message).into_owned(),
        });
    }

    /// How long to wait after `failures` failures in a row. `seed` decides the jitter.
    pub(super) fn backoff(&self, failures: u32, failure: &Failure, seed: &str) -> Duration {
        let file = self.agent.file();
        let longest = file.max_backoff.0.max(file.backoff.0);
        sluicegate_plan::backoff(file.backoff.0, longest, failures, failure.retry_after_ms, seed)
    }

    /// Starts the consumer, follows the feed, and stops the consumer however that ends.
    async fn run(mut self) -> Result<(), Failure> {
        for unmet in self.consumer.unmet_needs() {
            self.log(Level::Warn, &unmet.to_string());
        }
        self.adopt_feed().await?;
        match self.stop.run_until_cancelled(self.consumer.start(self.runtime)).await {
            Some(started) => started?,
            None => return Ok(()),
        }
        let followed = self.follow_feed().await;
        match (followed, self.consumer.stop().await) {
            (Err(first), Err(second)) => Err(first.hint(format!("stopping it failed too: {second}"))),
            (followed, stopped) => followed.and(stopped),
        }
    }

    /// A feed at a new address is read from its top. What has been delivered stays delivered.
    async fn adopt_feed(&mut self) -> Result<(), Failure> {
        let feed = self.fetcher.feed.to_string();
        if feed == self.position.feed {
            return Ok(());
        }
        let adopt = |rows: &AgentRows<'_>, position: &mut Position| {
            position.feed = feed;
            position.cursor = None;
            position.validator = None;
            walk::abandon(rows, position)
        };
        self.ledger.commit(&mut self.position, adopt).await
    }

    async fn follow_feed(&mut self) -> Result<(), Failure> {
        // A walk that an earlier process left has to be followed by one that starts at the top.
        if self.position.walk.is_some() {
            self.poll().await?;
        }
        while !self.stop.is_cancelled() {
            // The feed is read first, since a newer change in it supersedes one that is parked.
            let began = now();
            self.poll().await?;
            self.deliver(|ledger| ledger.parked(began)).await?;
            if self.once {
                break;
            }
            self.sleep(self.time_to_next_poll()?).await;
        }
        Ok(())
    }

    fn time_to_next_poll(&self) -> Result<Duration, Failure> {
        let file = self.agent.file();
        let Some(due) = self.ledger.next_due()? else { return Ok(file.poll.0) };
        let until_due = Duration::from_millis((due - now() + 1).max(0) as u64);
        // Each resubmission costs a poll, so those that are due close together share one.
        Ok(until_due.max(file.backoff.0 / 2).min(file.poll.0))
    }

    /// Reads the feed up to its newest change, and delivers all that was new.
    async fn poll(&mut self) -> Result<(), Failure> {
        let mut guard = LoopGuard::default();
        let mut failures = 0;
        let mut progress = Progress::MorePages;
        while !self.stop.is_cancelled() {
            if self.position.walk.is_none() {
                self.deliver(Ledger::queued).await?;
                // All that was in the feed at the agent's start has now been passed.
                if !self.stop.is_cancelled() {
                    self.position.skip_until = None;
                }
            }
            if progress == Progress::UpToDate {
                break;
            }
            let fetch = walk::fetch_next(&self.fetcher, &self.position, &mut guard);
            match self.stop.run_until_cancelled(fetch).await {
                Some(Ok(fetched)) => {
                    failures = 0;
                    self.has_read_feed = true;
                    progress =
                        walk::record_page(&self.ledger, &mut self.position, fetched, self.beginning).await?;
                }
                Some(Err(failure)) => {
                    failures += 1;
                    self.wait_after_failure(failure, failures).await?;
                    // The next walk starts at the top, and so may read the same pages again.
                    if self.position.walk.is_none() {
                        guard = LoopGuard::default();
                    }
                }
                None => break,
            }
        }
        Ok(())
    }

    /// Records why the feed could not be read, and backs off, unless the daemon is to give up.
    async fn wait_after_failure(&mut self, failure: Failure, failures: u32) -> Result<(), Failure> {
        let feed_error = failure.clone();
        let record = move |rows: &AgentRows<'_>, position: &mut Position| {
            if feed_error.code == Code::FeedNotFound {
                walk::abandon(rows, position)?;
            }
            position.feed_error = Some(feed_error);
            Ok(())
        };
        self.ledger.commit(&mut self.position, record).await?;
        if self.once || (failure.kind == ErrorKind::User && !self.has_read_feed) {
            return Err(failure);
        }

        // It is shown, so it is cut to whole milliseconds.
        let delay = Duration::from_millis(self.backoff(failures, &failure, &self.key).as_millis() as u64);
        let advice: String = failure.hints.iter().map(|hint| format!("; {hint}")).collect();
        self.log(Level::Warn, &format!("{failure}{advice}; trying again in {}", Span(delay)));
        self.sleep(delay).await;
        Ok(())
    }

    async fn sleep(&mut self, delay: Duration) {
        self.stop.run_until_cancelled(tokio::time::sleep(delay)).await;
    }
}
