//! Starting runs at the times that a cron expression gives.
//!
//! A schedule is stored together with how far it has got, and nothing about it is kept in memory. The
//! background loop asks the store which tenants have a schedule whose `wake` time has come, and calls
//! [`Tenant::run_schedules`] for them. So a server that was down finds its schedules overdue in the
//! same way that a running one finds them due.
//!
//! However many times have passed, a schedule starts at most one run, for the latest of them. If a
//! temporary failure prevents that, such as a full queue, it tries again every second. Any other failure
//! is noted in `last_error`, and the schedule moves on to its next time.
//!
//! The run's idempotency key names the schedule and the time. A crash between starting the run and
//! saving the schedule therefore starts no second run.

use std::sync::Arc;

use croner::Cron;
use croner::parser::{CronParser, Seconds};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::{Code, ErrorKind, Failure, Variables};
use sluicegate_store::hosting::{Definition, DefinitionKind};
use sluicegate_store::time::now;

use super::{NewRun, Saved, Tenant};

/// A time that is further back than this counts as missed.
const MISSED_AFTER: SignedDuration = SignedDuration::from_secs(60);
const RETRY_AFTER_MS: i64 = 1000;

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

/// The times that a schedule names.
struct Timetable {
    cron: Cron,
    zone: TimeZone,
}

impl Timetable {
    fn of(schedule: &Schedule) -> Result<Self, Failure> {
        let parser = CronParser::builder().seconds(Seconds::Optional).build();
        let cron = parser.parse(&schedule.cron).map_err(|error| {
            let message = format!("`{}` is not a cron expression like `30 2 * * *`", schedule.cron);
            Failure::of(Code::InvalidSchedule, message).because(&error)
        })?;
        let zone = TimeZone::get(&schedule.time_zone).map_err(|error| {
            let message = format!("`{}` is not a time zone like `Europe/Oslo`", schedule.time_zone);
            Failure::of(Code::InvalidSchedule, message).because(&error)
        })?;
        Ok(Self { cron, zone })
    }

    fn whole_second(&self, time: Timestamp) -> Option<ZonedDateTime> {
        let whole = Timestamp::from_second(time.as_second()).ok()?;
        Some(whole.to_zoned_datetime(self.zone.clone()))
    }

    fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let next = self.cron.find_next_occurrence(&self.whole_second(time)?, false).ok()?;
        Some(next.timestamp())
    }

    /// The last of its times from `due` up to `present`.
    fn latest(&self, due: Timestamp, present: Timestamp) -> Timestamp {
        let Some(second) = self.whole_second(present) else { return due };
        match self.cron.find_previous_occurrence(&second, true) {
            Ok(found) => found.timestamp().clamp(due, present.max(due)),
            Err(_) => due,
        }
    }

    fn date_of(&self, time: Timestamp) -> String {
        time.to_zoned_datetime(self.zone.clone()).date().to_string()
    }
}

impl ScheduleInfo {
    fn new(name: &str, schedule: Schedule, first_time: Timestamp) -> Self {
        Self {
            name: name.to_owned(),
            schedule,
            next: Some(first_time),
            wake: Some(first_time.as_millisecond()),
            waiting: false,
            last_run: None,
            last_error: None,
        }
    }

    /// The time that it has to act on, if the moment to do so has come.
    fn due_time(&self) -> Option<Timestamp> {
        if self.wake? <= now() { self.next } else { None }
    }

    fn move_on_to(&mut self, next: Option<Timestamp>) {
        self.next = next;
        self.wake = next.map(Timestamp::as_millisecond);
        self.waiting = false;
    }

    fn try_again_soon(&mut self) {
        self.wake = Some(now() + RETRY_AFTER_MS);
        self.waiting = true;
    }

    /// Applies the setting `missed`. A time that is late only because it had to wait was not missed.
    fn check_not_missed(&self, time: Timestamp, present: Timestamp) -> Result<(), Failure> {
        if self.schedule.missed == Missed::Skip
            && !self.waiting
            && present.duration_since(time) > MISSED_AFTER
        {
            return Err(Failure::of(Code::Missed, format!("the server was down at {time}")));
        }
        Ok(())
    }
}

impl Overlap {
    /// Decides about a time at which the run before has not ended.
    fn check(self, time: Timestamp) -> Result<(), Failure> {
        let kind = match self {
            Self::Allow => return Ok(()),
            Self::Wait => ErrorKind::Temporary,
            Self::Skip => ErrorKind::User,
        };
        Err(Failure::new(kind, Code::Overlap, format!("the run before had not ended at {time}")))
    }
}

impl Tenant {
    pub(crate) async fn put_schedule(
        &self,
        name: &str,
        schedule: Schedule,
    ) -> Result<Saved<ScheduleInfo>, Failure> {
        let Some(first_time) = Timetable::of(&schedule)?.next_after(Timestamp::now()) else {
            let message = format!("`{}` names no time that is to come", schedule.cron);
            return Err(Failure::of(Code::InvalidSchedule, message));
        };
        let loaded = self.workflow(&schedule.workflow).await.map_err(|mut failure| {
            failure.code = Code::InvalidSchedule;
            failure
        })?;
        loaded.program.workflow().check_variables(&schedule.variables, false)?;

        let _lock = self.schedule_lock.lock().await;
        let mut info = ScheduleInfo::new(name, schedule, first_time);
        if let Ok(replaced) = self.definition::<ScheduleInfo>(name) {
            // `overlap` also applies to a run that the replaced schedule started.
            info.last_run = replaced.last_run;
        }
        let change = self.save_definition(name, &info).await?;
        Ok(Saved { change, value: info })
    }

    pub(crate) async fn delete_schedule(&self, name: &str) -> Result<(), Failure> {
        let _lock = self.schedule_lock.lock().await;
        self.delete_definition::<ScheduleInfo>(name).await
    }

    /// Acts on each schedule whose time has come. If they are in use, that is left to the next round.
    pub(crate) async fn run_schedules(self: Arc<Self>) {
        let Ok(_lock) = self.schedule_lock.try_lock() else { return };
        if let Err(failure) = self.fire_due_schedules().await {
            tracing::error!(tenant = self.name, "cannot run a schedule: {failure}");
        }
    }

    async fn fire_due_schedules(self: &Arc<Self>) -> Result<(), Failure> {
        for (name, mut info) in self.definitions().all::<ScheduleInfo>()? {
            if let Some(due) = info.due_time() {
                self.fire(&mut info, due).await;
                self.definitions().put(&name, &info).await?;
            }
        }
        Ok(())
    }

    /// Tries to start a run, and notes in `info` how that went and when to look again.
    async fn fire(self: &Arc<Self>, info: &mut ScheduleInfo, due: Timestamp) {
        let present = Timestamp::now();
        let timetable = match Timetable::of(&info.schedule) {
            Ok(timetable) => timetable,
            Err(failure) => {
                info.last_error = Some(failure);
                info.move_on_to(None);
                return;
            }
        };
        let time = timetable.latest(due, present);
        match self.start_scheduled_run(info, &timetable, time, present).await {
            Ok(id) => {
                info.last_run = Some(id);
                info.last_error = None;
                info.move_on_to(timetable.next_after(present));
            }
            Err(failure) if failure.kind == ErrorKind::Temporary => {
                info.last_error = Some(failure);
                info.try_again_soon();
            }
            Err(failure) => {
                info.last_error = Some(failure);
                info.move_on_to(timetable.next_after(present));
            }
        }
    }

    async fn start_scheduled_run(
        self: &Arc<Self>,
        info: &ScheduleInfo,
        timetable: &Timetable,
        time: Timestamp,
        present: Timestamp,
    ) -> Result<String, Failure> {
        info.check_not_missed(time, present)?;
        if info.last_run.as_ref().is_some_and(|id| self.is_unfinished(id)) {
            info.schedule.overlap.check(time)?;
        }
        let run = NewRun {
            workflow: info.schedule.workflow.clone(),
            variables: info.schedule.variables.clone(),
            date: Some(timetable.date_of(time)),
            // No header can hold a line break, so no client's key can be the same.
            idempotency_key: Some(format!("schedule\n{}\n{time}", info.name)),
        };
        Ok(self.start_run(run, tokio::io::empty()).await?.id)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::TestServer;

    fn nightly(missed: &str) -> Schedule {
        let keys =
            json!({ "workflow": "w", "cron": "30 2 * * *", "time_zone": "Europe/Oslo", "missed": missed });
        serde_json::from_value(keys).unwrap()
    }

    fn at(time: &str) -> Timestamp {
        time.parse().unwrap()
    }

    #[test]
    fn a_time_that_the_clock_skips_or_repeats_comes_once() {
        let timetable = Timetable::of(&nightly("latest")).unwrap();
        let next_two = |time| {
            let first = timetable.next_after(at(time)).unwrap();
            [first.to_string(), timetable.next_after(first).unwrap().to_string()]
        };
        assert_eq!(next_two("2027-03-27T12:00Z"), ["2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"]);
        assert_eq!(next_two("2027-10-30T12:00Z"), ["2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"]);
    }

    #[test]
    fn of_several_times_that_have_passed_the_latest_counts() {
        let timetable = Timetable::of(&nightly("latest")).unwrap();
        let latest = timetable.latest(at("2027-01-01T01:30Z"), at("2027-01-05T12:00Z"));
        assert_eq!(latest, at("2027-01-05T01:30Z"));
        assert_eq!(timetable.date_of(at("2027-01-05T23:30Z")), "2027-01-06");
    }

    #[test]
    fn a_time_is_missed_after_a_minute_unless_it_was_waiting() {
        let time = at("2027-01-01T01:30Z");
        let mut info = ScheduleInfo::new("s", nightly("skip"), time);
        assert_eq!(info.check_not_missed(time, at("2027-01-01T01:31:00Z")), Ok(()));
        assert_eq!(info.check_not_missed(time, at("2027-01-01T01:31:01Z")).unwrap_err().code, Code::Missed);
        info.try_again_soon();
        assert_eq!(info.check_not_missed(time, at("2027-01-02T00:00Z")), Ok(()));
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_time_that_fires_again_after_a_crash_starts_no_second_run() {
        let server = TestServer::new().await;
        server.store_workflow("w").await;
        let due = at("2020-01-01T00:00Z");
        let mut started = Vec::new();
        for _ in 0..2 {
            let yearly = serde_json::from_value(json!({ "workflow": "w", "cron": "0 0 1 1 *" })).unwrap();
            let mut info = ScheduleInfo::new("s", yearly, due);
            server.tenant().fire(&mut info, due).await;
            assert_eq!(info.last_error, None);
            assert_eq!(info.due_time(), None);
            started.push(info.last_run.unwrap());
        }
        assert_eq!(started[0], started[1]);
    }
}
