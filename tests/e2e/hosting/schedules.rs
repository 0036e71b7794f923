//! Runs at set times.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::host::{Host, Tenant};

fn runs(tenant: &Tenant, workflow: &str) -> usize {
    tenant.get(&format!("/v1/runs?workflow={workflow}"))["items"].as_array().unwrap().len()
}

#[test]
fn a_schedule_is_checked_and_gives_its_next_time_in_its_zone() {
    let host = Host::start();
    let tenant = host.tenant("a");
    tenant.store("w", "{ variables: { v: null }, serial: [] }");
    let put = |rest: &str| {
        tenant.send("PUT /v1/schedules/s", format!("{{ workflow: w, variables: {{ v: 1 }}, {rest} }}"))
    };
    for wrong in ["cron: nightly", "cron: '0 0 30 2 *'", "cron: '0 0 * * *', time_zone: Mars/Olympus"] {
        put(wrong).refuses(422, "invalid-schedule");
    }
    tenant.send("PUT /v1/schedules/s", "{ workflow: w, cron: '0 0 * * *' }").refuses(422, "missing-variable");
    assert!(
        put("cron: '0 9 * * *', time_zone: Asia/Kolkata").is(201).json()["next"]
            .as_str()
            .unwrap()
            .ends_with("T03:30:00Z")
    );
    tenant.send("DELETE /v1/workflows/w", "").refuses(409, "in-use");
}

#[test]
fn a_time_during_the_run_before_is_skipped_waits_or_is_allowed() {
    let host = Host::start();
    let tenant = host.tenant("a");
    tenant.upload("journal");
    let files = host.files("a");
    for rule in ["skip", "wait", "allow"] {
        files.hold(rule);
        tenant.store(rule, &format!("serial: [<{rule}>]"));
        tenant
            .send(
                &format!("PUT /v1/schedules/{rule}"),
                format!("{{ workflow: {rule}, cron: '* * * * * *', overlap: {rule} }}"),
            )
            .is(201);
    }
    files.await_note("allow", 3);
    for (rule, waiting) in [("skip", false), ("wait", true)] {
        let schedule = tenant
            .until(&format!("/v1/schedules/{rule}"), |schedule| schedule["last_error"]["code"] == "overlap");
        assert_eq!((runs(&tenant, rule), &schedule["waiting"]), (1, &json!(waiting)));
        files.mend(rule).await_note(rule, 2);
    }
}

#[test]
fn times_that_were_missed_start_one_run_with_the_last_date_or_none() {
    let mut host = Host::start();
    let tenant = host.tenant("a");
    // Twelve hours ago, and so far from now on either side.
    let time = (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(12))
        .to_zoned_datetime(jiff::tz::TimeZone::UTC);
    for rule in ["latest", "skip"] {
        tenant.upload("journal").store(rule, "serial: [{ <=${run.date}> }]");
        let schedule = format!("{{ workflow: {rule}, cron: '0 {} * * *', missed: {rule} }}", time.hour());
        tenant.send(&format!("PUT /v1/schedules/{rule}"), schedule).is(201);
    }
    host.end(Signal::KILL);
    let long_ago = "UPDATE definitions SET value = json_set(value, '$.next', '2020-01-01T00:00:00Z', '$.wake', 0) WHERE kind = 'schedule'";
    rusqlite::Connection::open(host.project.path("state/sluicegate.db"))
        .unwrap()
        .execute(long_ago, [])
        .unwrap();
    host.serve();
    let has_passed = |schedule: &Value| schedule["wake"] != 0;
    tenant.outcome(tenant.until("/v1/schedules/latest", has_passed)["last_run"].as_str().unwrap());
    assert_eq!(tenant.until("/v1/schedules/skip", has_passed)["last_error"]["code"], "missed");
    assert_eq!(
        (runs(&tenant, "latest"), runs(&tenant, "skip"), host.files("a").noted()),
        (1, 0, time.date().to_string())
    );
}
