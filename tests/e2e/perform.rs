//! OGSA-DAI perform documents.

use serde_json::json;

use crate::support::{Outcome, Project};

const REQUEST: &str = r#"<?xml version="1.0"?>
<perform xmlns="urn:example">
  <readFile name="read"><path>orders.csv</path><output name="rows"/></readFile>
  <notification name="tell">
    <notify type="commenced"/>
    <dataInput from="rows"/>
    <dataOutput name="copy"/>
    <notificationOutput name="note"/>
    <message>${Orders} &amp; more</message>
  </notification>
</perform>"#;

fn perform(request: &str, options: &str) -> Outcome {
    Project::new()
        .write("orders.csv", "a,b\n1,2\n3,4\n")
        .write("request.xml", request)
        .sluicegate(&format!("run request.xml --report report.json {options}"))
}

#[test]
fn a_document_runs_and_outputs_that_nothing_reads_are_reported() {
    let outcome = perform(REQUEST, "--allow-read .")
        .done()
        .prints("")
        .output("tell.notification_output", json!(["${Orders} & more"]));
    assert!(outcome.report["outputs"]["tell.data_output"].is_array());
    perform(REQUEST, "").fails("user", "not-permitted").says("--allow-read");

    let more = r#"<csvToJson><input from="copy"/><types><a>integer</a></types><output name="json"/></csvToJson>
        <head><count>1</count><input from="json"/><output name="first"/></head></perform>"#;
    perform(&REQUEST.replace("</perform>", more), "--allow-read .")
        .done()
        .output("head.output", json!([r#"{"a":1,"b":"2"}"#]));
}

#[test]
fn a_mistake_is_shown_at_its_line() {
    let wrong = |old: &str, new: &str| perform(&REQUEST.replace(old, new), "--allow-read .").exits(2);
    wrong("from=\"rows\"", "from=\"row\"").says("request.xml:6").says("`rows`");
    wrong("commenced", "commence").says("request.xml:5");
    wrong("readFile", "reedFile").says("request.xml:3").says("read-file");
    wrong("</path>", "</pat>").says("request.xml:3");
    wrong("orders.csv", &"<a>".repeat(100_000)).says("the XML cannot be read");
    wrong("<perform ", "<!DOCTYPE p [<!ENTITY e SYSTEM 'orders.csv'>]><perform ")
        .says("the XML cannot be read");
}
