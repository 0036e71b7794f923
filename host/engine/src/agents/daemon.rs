//! An agent's daemon: start the consumer, then poll, deliver, resubmit and wait, until told to stop.

use std::time::Duration;

use sluicegate_runtime::{Code, ErrorKind, Failure, Level, LogLine, Runtime, printable};
use sluicegate_workflow::{Agent, Beginning};
use tokio::io::AsyncWrite;
use tokio_util::sync::CancellationToken;

use super::consumer::{Consumer, Output};
use super::fetch::{self, Fetcher};
use super::walk::{self, Trail};
use crate::Engine;
use sluicegate_runtime::advanced::ActivityCodes;
use sluicegate_store::LockName;
use sluicegate_store::agents::{AgentRows, Ledger, Position};
use sluicegate_store::time::now;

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
    /// Unique to the agent among all tenants.
    pub(super) key: String,
    fetcher: Fetcher,
    pub(super) consumer: Consumer,
    pub(super) ledger: Ledger,
    pub(super) position: Position,
    pub(super) stop: CancellationToken,
    once: bool,
    from_now: bool,
    /// Whether this process has ever read the feed. Until then, a user error in it is fatal.
    has_read: bool,
}

impl Engine {
    /// Checks an agent's consumer without running it, and gives what it needs and is not granted.
    pub async fn check_agent(
        runtime: &Runtime,
        agent: &Agent,
        known: ActivityCodes,
    ) -> Result<Vec<Failure>, Failure> {
        fetch::granted(runtime, agent)?;
        Ok(Consumer::load(runtime, agent, known, Box::pin(tokio::io::sink()) as Output)
            .await?
            .unmet_needs()
            .to_vec())
    }

    /// Drives an agent until it is stopped, fails, or with `once` has nothing left to do.
    pub async fn run_agent(&self, agent: &Agent, options: AgentOptions) -> Result<(), Failure> {
        let AgentOptions { once, from_now, stop, output, files } = options;
        let _lock = Ledger::lock(&self.store, agent.name())?;
        let (runtime, fetcher) = (&self.runtime, Fetcher::new(&self.runtime, agent)?);
        let Some(consumer) =
            stop.run_until_cancelled(Consumer::load(runtime, agent, files, output)).await.transpose()?
        else {
            return Ok(());
        };
        let (ledger, position) = Ledger::open(&self.store, agent.name()).await?;
        let (key, from_now) = (
            LockName::Agent(agent.name()).key(self.store.owner()),
            from_now || agent.file().start == Beginning::Now,
        );
        let mut daemon = Daemon {
            runtime,
            agent,
            key,
            fetcher,
            consumer,
            ledger,
            position,
            stop,
            once,
            from_now,
            has_read: false,
        };
        daemon.consumer.unmet_needs().iter().for_each(|unmet| daemon.log(Level::Warn, &unmet.to_string()));
        daemon.adopt_feed().await?;

        let Some(()) = daemon.stop.run_until_cancelled(daemon.consumer.start(runtime)).await.transpose()?
        else {
            return Ok(());
        };
        let outcome = daemon.run().await;
        match (outcome, daemon.consumer.stop().await) {
            (Err(first), Err(second)) => Err(first.hint(format!("stopping it failed too: {second}"))),
            (outcome, stopped) => outcome.and(stopped),
        }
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

    pub(super) fn backoff(&self, failures: u32, failure: &Failure, seed: &str) -> Duration {
        let file = self.agent.file();
        sluicegate_plan::backoff(
            file.backoff.0,
            file.max_backoff.0.max(file.backoff.0),
            failures,
            failure.retry_after_ms,
            seed,
        )
    }

    /// A feed at a new address is read from its top. What has been delivered stays delivered.
    async fn adopt_feed(&mut self) -> Result<(), Failure> {
        let feed = self.fetcher.feed.to_string();
        if feed == self.position.feed {
            return Ok(());
        }
        let adopt = |rows: &AgentRows<'_>, position: &mut Position| {
            (position.feed, position.cursor, position.validator) = (feed, None, None);
            walk::abandon(rows, position)
        };
        self.ledger.commit(&mut self.position, adopt).await
    }

    async fn run(&mut self) -> Result<(), Failure> {
        // A walk that an earlier process left has to be followed by one that starts at the top.
        if self.position.walk.is_some() {
            self.poll().await?;
        }
        while !self.stop.is_cancelled() {
            let began = now();
            self.poll().await?;
            self.deliver(|ledger| ledger.parked(began)).await?;
            if self.once {
                break;
            }
            // Each resubmission costs a poll, so those that are due close together share one.
            let (poll, least) = (self.agent.file().poll.0, self.agent.file().backoff.0 / 2);
            let until = |due: i64| Duration::from_millis((due - now() + 1).max(0) as u64).max(least);
            self.sleep(self.ledger.next_due()?.map_or(poll, until).min(poll)).await;
        }
        Ok(())
    }

    /// Reads the feed up to its newest change, and delivers all that was new.
    async fn poll(&mut self) -> Result<(), Failure> {
        let (mut trail, mut failures, mut more) = (Trail::default(), 0, true);
        while !self.stop.is_cancelled() {
            if self.position.walk.is_none() {
                self.deliver(Ledger::queued).await?;
                self.position.skip_until.take_if(|_| !self.stop.is_cancelled());
            }
            if !more {
                break;
            }
            match self.stop.run_until_cancelled(walk::fetch(&self.fetcher, &self.position, &mut trail)).await
            {
                Some(Ok(page)) => {
                    (failures, self.has_read) = (0, true);
                    more = walk::absorb(&self.ledger, &mut self.position, page, self.from_now).await?;
                }
                Some(Err(failure)) => {
                    failures += 1;
                    self.feed_failed(failure, failures).await?;
                    if self.position.walk.is_none() {
                        trail = Trail::default();
                    }
                }
                None => {}
            }
        }
        Ok(())
    }

    async fn feed_failed(&mut self, failure: Failure, failures: u32) -> Result<(), Failure> {
        let (noted, is_gone) = (failure.clone(), failure.code == Code::FeedNotFound);
        let note = move |rows: &AgentRows<'_>, position: &mut Position| {
            position.feed_error = Some(noted);
            if is_gone { walk::abandon(rows, position) } else { Ok(()) }
        };
        self.ledger.commit(&mut self.position, note).await?;
        if self.once || (failure.kind == ErrorKind::User && !self.has_read) {
            return Err(failure);
        }
        let delay = Duration::from_millis(self.backoff(failures, &failure, &self.key).as_millis() as u64);
        let advice: String = failure.hints.iter().map(|hint| format!("; {hint}")).collect();
        self.log(
            Level::Warn,
            &format!("{failure}{advice}; trying again in {}", sluicegate_runtime::Span(delay)),
        );
        self.sleep(delay).await;
        Ok(())
    }

    async fn sleep(&mut self, delay: Duration) {
        self.stop.run_until_cancelled(tokio::time::sleep(delay)).await;
    }
}
