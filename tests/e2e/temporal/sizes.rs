//! Plans, histories and outputs that are more than Temporal takes.

use serde_json::json;

use crate::support::Project;
use crate::support::cluster::shared_temporal;

#[test]
#[ignore = "needs Temporal"]
fn a_plan_goes_on_in_a_new_history_with_its_variables_and_timers() {
    let port = crate::support::services::free_port();
    let steps: Vec<String> = (0..60).map(|number| format!("<s{number}>")).collect();
    let plan = format!(
        "{{ timeout: 1h, serial: [<first|set: v>, {}, <bad>, {{ <=${{v}}-last> }}] }}",
        steps.join(", ")
    );
    let project = Project::plan(&plan).on_temporal(port);
    // A history may have 200 events here, in place of 51,200, which is about 30 steps.
    let limits = ["limit.historyCount.error=200", "limit.historyCount.suggestContinueAsNew=100"];
    let (_temporal, _worker) = (project.temporal(port, &limits), project.worker("--allow-write work"));
    project.break_on("bad", "user").run("").fails("user", "bad").steps("s0:done s59:done");
    let report = project.mend("bad").restart("").done().report;
    assert_eq!(project.notes().len(), 64);
    assert_eq!(project.notes()[63].what, "first-last");
    assert_eq!(report["steps"]["s30"]["outputs"], json!({ "journal.output": ["s30"] }));
}

#[test]
#[ignore = "needs Temporal"]
fn a_plan_a_variable_and_an_output_may_each_be_larger_than_a_payload() {
    let plan = format!(
        "# {}\nserial:
          - {{ name: large, set: v, pipeline: [{{ use: g/count.wasm, with: {{ to: 1, width: 2500000 }} }}] }}
          - {{ name: again, pipeline: [{{ use: g/copy_text.wasm, from: {{ values: ['${{v}}'] }} }}] }}",
        "x".repeat(3 << 20)
    );
    let project = Project::with(&plan).on_temporal(shared_temporal());
    let _worker = project.worker("");
    let report = project.run("").done().report;
    assert_eq!(report["steps"]["again"]["outputs"]["copy-text.output"][0].as_str().unwrap().len(), 2_500_001);
}
