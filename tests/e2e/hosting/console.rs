//! The web console, in Chromium.

use serde_json::json;

use crate::support::browser::Browser;
use crate::support::host::{Host, Tenant};

const MARKUP: &str = "<img src=x onerror=\"window.forged=1\"><b>bold</b>";

const NIGHTLY: &str = "
name: nightly
serial:
  - name: extract
    parallel:
      - name: customers
        pipeline: [{ use: count, name: query, with: { to: 40000, width: 90 } }, { use: write-file, with: { path: out/customers }, allow: { write: [out] } }]
      - name: orders
        pipeline:
          - { use: read-file, with: { path: in/orders.csv }, allow: { read: [in] } }
          - { use: csv-to-json }
          - { use: jq, name: paid, with: { filter: 'select(.status == \"paid\")' } }
          - { use: write-file, with: { path: out/orders }, allow: { write: [out] } }
  - name: publish
    pipeline: [{ use: notification, from: { values: [] }, with: { notify: complete, message: The orders are in } }]
";

fn sign_in(host: &Host, tenant: &Tenant) -> Browser {
    let browser = Browser::start(&host.project);
    browser.open(&tenant.url);
    browser.enter(&tenant.token).shows("h1", "Runs");
    browser
}

#[test]
#[ignore = "needs Chromium"]
fn it_sets_the_root_cause_apart_and_restarts_the_run() {
    let host = Host::start();
    let tenant = host.tenant("acme");
    let rows =
        |count| (0..count).map(|number| format!("{number},paid,{}\n", number % 997)).collect::<String>();
    tenant
        .send(
            "PUT /v1/files/in/orders.csv",
            format!("id,status,total\n{}17,paid,12,50\n{}", rows(120_000), rows(300_000)),
        )
        .is(201);
    let run = tenant.upload("count").store("nightly", NIGHTLY).begin("nightly");
    let browser = sign_in(&host, &tenant);
    browser.shows("td .badge", "failed").screenshot("runs");
    browser
        .click(&run)
        .shows(".cause", "orders / csv-to-json")
        .shows(".terminated", "orders / read-file, by csv-to-json");
    browser
        .shows(".activity[data-status=failed]", "csv-to-json")
        .shows(".activity[data-status=terminated]", "paid")
        .shows(".pipe", "B/s");
    browser.screenshot("failed-run");

    tenant.send("PUT /v1/files/in/orders.csv", format!("id,status,total\n{}", rows(10))).is(200);
    browser.click("Restart").shows("main > .title > .badge", "done").shows("details", "The orders are in");
    assert_eq!(browser.evaluate("document.querySelectorAll('.cause').length"), 0);
    browser.click("components").shows("td", "output (text)").screenshot("components");
    browser
        .click("workflows")
        .shows("td", "csv-to-json")
        .click("usage")
        .shows("h1", "acme")
        .shows("td", "of which 1 failed")
        .screenshot("usage");
    assert_eq!(browser.errors(), json!([]));
    browser.click("Sign out").enter("wrong").shows("#notice", "unknown").shows("h1", "Sign in");
}

#[test]
#[ignore = "needs Chromium"]
fn it_shows_pipes_flowing_and_stops_the_run() {
    let host = Host::start();
    let tenant = host.tenant("a");
    let run = tenant
        .upload("count take journal")
        .store("w", "parallel: [<a>, { pipeline: [{ use: count }, { use: jq, with: { filter: empty } }] }]")
        .begin("w");
    let browser = sign_in(&host, &tenant);
    browser.click(&run).shows(".pipe.flowing", "/s").shows(".log", "saying a").screenshot("live-run");
    browser.click("Stop now").shows("main > .title > .badge", "stopped").shows(".terminated", "by stop");
    assert_eq!(browser.errors(), json!([]));
}

#[test]
#[ignore = "needs Chromium"]
fn a_guests_text_stays_text_and_failed_entries_are_retried() {
    let host = Host::start();
    let tenant = host.tenant("a");
    tenant.upload("fail journal probe_agent");
    let journal = json!({ "use": "journal", "allow": { "write": "work" }, "with": { "say": MARKUP } });
    let plan = json!({ "serial": [{ "pipeline": [journal] }, { "pipeline": [{ "use": "fail", "with": { "kind": "user", "message": MARKUP } }] }] });
    tenant.send("PUT /v1/workflows/w", plan.to_string()).is(201);
    let (run, files) = (tenant.begin("w"), host.files("a"));
    files.publish("b@2 a@1").break_on("a", "user");
    tenant
        .send(
            "PUT /v1/agents/indexer",
            "{ feed: feed.atom, poll: 50ms, use: probe_agent, allow: { write: [work] } }",
        )
        .is(201);
    let browser = sign_in(&host, &tenant);
    let is_inert = || {
        assert_eq!(
            browser.evaluate("[window.forged, document.querySelectorAll('img, b, entry').length]"),
            json!([null, 0])
        )
    };
    browser.shows("td", MARKUP);
    is_inert();
    browser.click(&run).shows(".cause", MARKUP).shows(".log", MARKUP).shows("details", "<b>bold</b>");
    is_inert();
    browser
        .click("agents")
        .click("indexer")
        .shows("td", "it is bad")
        .click("a")
        .shows("details[open]", "<title>a</title>")
        .screenshot("agent");
    is_inert();
    files.mend("a");
    browser.click("Retry").shows("h2", "Failed entries (0)").shows("p", "2 delivered");
    assert_eq!(browser.errors(), json!([]));
}
