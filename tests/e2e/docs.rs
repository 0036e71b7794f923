//! The docs' examples work, and their links lead somewhere.

use sluicegate_workflow::{Agent, Grants, Source, Workflow};

use crate::support::pages::blocks;
use crate::support::services::{available, free_port};
use crate::support::{Project, assert_has, guests, repository};

fn pages() -> Vec<String> {
    let docs = Project::at(repository()).list("docs").into_iter().filter(|name| name.ends_with(".md"));
    docs.map(|name| format!("docs/{name}"))
        .chain(["README.md", "ARCHITECTURE.md"].map(str::to_owned))
        .collect()
}

#[test]
fn every_workflow_in_the_docs_is_valid() {
    let mut count = 0;
    // That page's is a list of test cases, which the tests of authoring run.
    for text in
        pages().iter().filter(|page| *page != "docs/authoring.md").flat_map(|page| blocks(page, "yaml"))
    {
        let source =
            Source::inline(text.replace("pipeline: [...]", "pipeline: [{ use: x }]").replace("[...]", "[]"));
        let checked = match &text {
            text if text.starts_with("allow:") => {
                source.parse::<std::collections::HashMap<String, Grants>>().map(drop)
            }
            _ if Agent::is_meant(&source) => Agent::from_source(source, "agent").map(drop),
            _ => Workflow::from_source(source).map(drop),
        };
        assert_eq!(checked, Ok(()), "{text}");
        count += 1;
    }
    assert!(count > 5);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for page in pages().iter().map(|page| repository().join(page)) {
        let text = std::fs::read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let headings = std::fs::read_to_string(&target).unwrap_or_default();
            let has_heading = heading.is_empty()
                || headings.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            assert!(target.exists() && has_heading, "{link} in {}", page.display());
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
fn the_hosting_page_works_from_top_to_bottom() {
    if available("the test of the hosting page", "command -v curl && command -v jq") {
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
}

#[test]
fn the_scaling_page_works_from_top_to_bottom() {
    if crate::support::cluster::has_temporal() {
        let outcome = Project::new()
            .shell(&blocks("docs/scaling.md", "sh").concat().replace("7233", &free_port().to_string()));
        assert_has(outcome.done().says("Published the pipeline `parse`").stdout, r#""total":"9.50""#);
    }
}
