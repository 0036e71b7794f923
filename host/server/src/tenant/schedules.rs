//! Starting runs at the times that a cron expression gives.

use std::sync::Arc;

use croner::Cron;
use croner::parser::{CronParser, Seconds};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::{Code, ErrorKind, Failure, Variables};
use sluicegate_store::time::now;

use super::{Request, Tenant};
use sluicegate_store::hosting::{Definition, DefinitionKind};

/// A time that is further back than this was missed.
const PUNCTUAL: SignedDuration = SignedDuration::from_secs(60);
const AGAIN_MS: i64 = 1000;

/// When to start runs of a workflow.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Schedule {
    /// The workflow's name.
    pub(crate) workflow: String,
    /// Minute, hour, day, month and weekday, with an optional second before them.
    cron: String,
    /// An IANA name, such as `Europe/Oslo`. The default is UTC.
    #[serde(default = "utc")]
    time_zone: String,
    /// The values for each run.
    #[serde(default)]
    variables: Variables,
    /// What to do at a time when the run before has not ended.
    #[serde(default)]
    overlap: Overlap,
    /// What to do about times that passed while the server was down.
    #[serde(default)]
    missed: Missed,
}

fn utc() -> String {
    "UTC".to_owned()
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Overlap {
    /// Start no run for this time.
    #[default]
    Skip,
    /// Start one when the other ends, however many times pass meanwhile.
    Wait,
    /// Start it anyway.
    Allow,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Missed {
    /// Start one run, for the last of them.
    #[default]
    Latest,
    /// Start none.
    Skip,
}

/// A schedule, and how far it has got.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct ScheduleInfo {
    /// Its name.
    pub(crate) name: String,
    pub(crate) schedule: Schedule,
    /// The next time, if there is one.
    #[schemars(with = "Option<String>")]
    next: Option<Timestamp>,
    /// When the server next looks at it, in milliseconds since 1970.
    wake: Option<i64>,
    /// Whether its time has come, and it waits for another run or for room in a quota.
    waiting: bool,
    /// The last run that it started.
    last_run: Option<String>,
    /// Why the last time that came started no run.
    last_error: Option<Failure>,
}

impl Definition for ScheduleInfo {
    const KIND: DefinitionKind = DefinitionKind::Schedule;
}

struct Times(Cron, TimeZone);

impl Times {
    fn of(schedule: &Schedule) -> Result<Self, Failure> {
        let invalid = |what: String, error: &dyn std::error::Error| {
            Failure::of(Code::InvalidSchedule, what).because(error)
        };
        let cron = CronParser::builder().seconds(Seconds::Optional).build().parse(&schedule.cron);
        Ok(Self(
            cron.map_err(|error| {
                invalid(format!("`{}` is not a cron expression like `30 2 * * *`", schedule.cron), &error)
            })?,
            TimeZone::get(&schedule.time_zone).map_err(|error| {
                invalid(format!("`{}` is not a time zone like `Europe/Oslo`", schedule.time_zone), &error)
            })?,
        ))
    }

    fn whole_second(&self, time: Timestamp) -> Option<ZonedDateTime> {
        Some(Timestamp::from_second(time.as_second()).ok()?.to_zoned_datetime(self.1.clone()))
    }

    fn after(&self, time: Timestamp) -> Option<Timestamp> {
        Some(self.0.find_next_occurrence(&self.whole_second(time)?, false).ok()?.timestamp())
    }

    /// The last time that is from `due` up to `now`.
    fn latest(&self, due: Timestamp, now: Timestamp) -> Timestamp {
        let found = self.whole_second(now).and_then(|now| self.0.find_previous_occurrence(&now, true).ok());
        found.map_or(due, |found| found.timestamp().clamp(due, now.max(due)))
    }
}

impl ScheduleInfo {
    fn go_on(&mut self, next: Option<Timestamp>) {
        (self.next, self.wake, self.waiting) = (next, next.map(Timestamp::as_millisecond), false);
    }
}

impl Tenant {
    /// Says whether it is new.
    pub(crate) async fn put_schedule(
        &self,
        name: &str,
        schedule: Schedule,
    ) -> Result<(bool, ScheduleInfo), Failure> {
        let never = || {
            Failure::of(Code::InvalidSchedule, format!("`{}` names no time that is to come", schedule.cron))
        };
        let next = Times::of(&schedule)?.after(Timestamp::now()).ok_or_else(never)?;
        let deployed = self.workflow(&schedule.workflow).await.map_err(|mut failure| {
            failure.code = Code::InvalidSchedule;
            failure
        })?;
        deployed.program.workflow().check_variables(&schedule.variables, false)?;
        let _alone = self.scheduling.lock().await;
        let last_run = self.definition::<ScheduleInfo>(name).ok().and_then(|before| before.last_run);
        let mut info = ScheduleInfo {
            name: name.to_owned(),
            schedule,
            next: None,
            wake: None,
            waiting: false,
            last_run,
            last_error: None,
        };
        info.go_on(Some(next));
        Ok((self.define(name, &info).await?, info))
    }

    pub(crate) async fn delete_schedule(&self, name: &str) -> Result<(), Failure> {
        let _alone = self.scheduling.lock().await;
        self.undefine::<ScheduleInfo>(name).await
    }

    /// Acts on each schedule whose time has come.
    pub(crate) async fn run_schedules(self: Arc<Self>) {
        let Ok(_alone) = self.scheduling.try_lock() else { return };
        let all = async {
            for (name, mut info) in self.definitions().all::<ScheduleInfo>()? {
                if let Some(due) = info.next.filter(|_| info.wake.is_some_and(|wake| wake <= now())) {
                    self.fire(&mut info, due).await;
                    self.definitions().put(&name, &info).await?;
                }
            }
            Ok(())
        };
        all.await.unwrap_or_else(|failure: Failure| {
            tracing::error!(tenant = self.name, "cannot run a schedule: {failure}")
        });
    }

    async fn fire(self: &Arc<Self>, info: &mut ScheduleInfo, due: Timestamp) {
        let (schedule, present) = (&info.schedule, Timestamp::now());
        let times = match Times::of(schedule) {
            Ok(times) => times,
            Err(failure) => {
                info.last_error = Some(failure);
                return info.go_on(None);
            }
        };
        let (time, overlaps) =
            (times.latest(due, present), info.last_run.as_ref().is_some_and(|run| self.is_unfinished(run)));
        let started =
            if schedule.missed == Missed::Skip && !info.waiting && present.duration_since(time) > PUNCTUAL {
                Err(Failure::of(Code::Missed, format!("the server was down at {time}")))
            } else if overlaps && schedule.overlap != Overlap::Allow {
                let kind =
                    if schedule.overlap == Overlap::Wait { ErrorKind::Temporary } else { ErrorKind::User };
                Err(Failure::new(kind, Code::Overlap, format!("the run before had not ended at {time}")))
            } else {
                // With the key, a crash between starting the run and noting that starts no second one.
                let request = Request {
                    workflow: schedule.workflow.clone(),
                    variables: schedule.variables.clone(),
                    date: Some(time.to_zoned_datetime(times.1.clone()).date().to_string()),
                    key: Some(format!("schedule\n{}\n{time}", info.name)),
                };
                self.start_run(request, tokio::io::empty()).await
            };
        if started.as_ref().is_err_and(|failure| failure.kind == ErrorKind::Temporary) {
            (info.waiting, info.wake) = (true, Some(now() + AGAIN_MS));
        } else {
            info.go_on(times.after(present));
        }
        info.last_error = started.map(|(id, _)| info.last_run = Some(id)).err();
    }
}

#[test]
fn a_time_that_the_clock_skips_or_repeats_comes_once() {
    let schedule = serde_json::json!({ "workflow": "w", "cron": "30 2 * * *", "time_zone": "Europe/Oslo" });
    let times = Times::of(&serde_json::from_value(schedule).unwrap()).unwrap();
    let from = |time: &str| {
        let following = std::iter::successors(Some(time.parse().unwrap()), |time| times.after(*time));
        following.skip(1).take(2).map(|time| time.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(from("2027-03-27T12:00Z"), ["2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"]);
    assert_eq!(from("2027-10-30T12:00Z"), ["2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"]);
    let (due, now) = ("2027-01-01T01:30Z".parse().unwrap(), "2027-01-05T12:00Z".parse().unwrap());
    assert_eq!(times.latest(due, now).to_string(), "2027-01-05T01:30:00Z");
}
