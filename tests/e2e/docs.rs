//! The docs' examples work, and their links lead somewhere.

use std::collections::HashMap;

use sluicegate_workflow::{Agent, Failure, Grants, Source, Workflow};

use crate::support::cluster::require_temporal;
use crate::support::pages::blocks;
use crate::support::services::{free_port, require};
use crate::support::{Project, assert_has, guests, repository};

/// These pages show a `tests.yaml`, which is no workflow. The tutorial's plan is run by its own test.
const PAGES_WITH_TEST_CASES: [&str; 2] = ["docs/authoring.md", "docs/tutorial.md"];

/// The path of every page, from the top of the repository.
fn pages() -> Vec<String> {
    let mut pages = vec!["README.md".to_owned(), "ARCHITECTURE.md".to_owned(), "CONTRIBUTING.md".to_owned()];
    for name in Project::at(repository()).list("docs") {
        if name.ends_with(".md") {
            pages.push(format!("docs/{name}"));
        }
    }
    pages
}

/// Checks an example as what it looks like: a set of grants, an agent's file or a workflow.
fn check_example(text: &str) -> Result<(), Failure> {
    // An example writes `[...]` for what it leaves out.
    let filled_in = text.replace("pipeline: [...]", "pipeline: [{ use: x }]").replace("[...]", "[]");
    let source = Source::inline(filled_in);
    if text.starts_with("allow:") {
        source.parse::<HashMap<String, Grants>>()?;
    } else if Agent::is_agent_file(&source) {
        Agent::from_source(source, "agent")?;
    } else {
        Workflow::from_source(source)?;
    }
    Ok(())
}

#[test]
fn every_workflow_in_the_docs_is_valid() {
    let mut count = 0;
    for page in pages() {
        if PAGES_WITH_TEST_CASES.contains(&page.as_str()) {
            continue;
        }
        for text in blocks(&page, "yaml") {
            assert_eq!(check_example(&text), Ok(()), "in {page}:\n{text}");
            count += 1;
        }
    }
    assert!(count > 5);
}

/// What follows the `#` in a link to this heading.
fn anchor(heading: &str) -> String {
    let title = heading.trim_start_matches('#').trim().to_lowercase();
    title.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")
}

/// The targets of a page's links and images, apart from those that lead out of the repository.
fn local_links(text: &str) -> Vec<&str> {
    let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
    targets.filter(|target| !target.contains("://")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for page in pages() {
        let path = repository().join(&page);
        let text = std::fs::read_to_string(&path).unwrap();
        for link in local_links(&text) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists(), "{link} in {page} leads to no file");
            if !heading.is_empty() {
                let target_text = std::fs::read_to_string(&target).unwrap();
                let found = target_text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
                assert!(found, "{link} in {page} leads to no heading");
            }
        }
    }
}

#[test]
fn the_filter_on_the_command_lines_page_works() {
    let project = Project::example("shout");
    let first = project.read("data/canal.txt").lines().next().unwrap().to_uppercase();
    project
        .write("upper.wasm", guests::bytes("upper"))
        .shell(&blocks("docs/cli.md", "sh").concat())
        .done()
        .prints(&format!("{first}\n"));
}

#[test]
#[ignore = "needs curl and jq"]
fn the_hosting_page_works_from_top_to_bottom() {
    require("curl");
    require("jq");
    let address = format!("127.0.0.1:{}", free_port());
    let script = blocks("docs/hosting.md", "sh")
        .concat()
        .replace("127.0.0.1:7400", &address)
        .replace("serve &", &format!("serve --listen {address} &"));
    let printed = Project::new().shell(&script).done().stdout;
    for part in [
        r#""total":"9.50""#,
        r#""total":"12""#,
        "event: end",
        r#""total":"7""#,
        "Europe/Oslo",
        "run:parse",
        "sluicegate_tenant_runs_total",
    ] {
        assert_has(&printed, part);
    }
}

#[test]
#[ignore = "needs Temporal"]
fn the_scaling_page_works_from_top_to_bottom() {
    require_temporal();
    let outcome = Project::new()
        .shell(&blocks("docs/scaling.md", "sh").concat().replace("7233", &free_port().to_string()));
    assert_has(outcome.done().says("Published the pipeline `parse`").stdout, r#""total":"9.50""#);
}
