//! The parser and the checks together, on a plan with seeded damage.

use fastrand::Rng;
use sluicegate_workflow::Workflow;

const PLAN: &str = r#"variables: { mode: full, n: 007 }
timeout: 2h
serial:
  - name: extract
    parallel:
      - name: orders
        pipeline: &read [{ use: read-file, with: { path: "${mode}.csv" }, allow: { read: [data], net: ["https://a.test"] } }]
        retry: { attempts: 3, backoff: 1s }
      - { name: customers, pipeline: *read, set: count }
    on_error: { run: alert, then: raise }
  - case: count
    when: [{ equals: 0, serial: [] }]
    else: { pipeline: [{ use: x, from: { a: [b.c, { values: [1] }] }, memory: 1GiB }] }
exceptions:
  alert: { pipeline: [{ use: mail, with: { text: "${error.message}" } }] }
"#;

/// The plan with up to three pieces cut out of it or characters put into it.
fn damaged_plan(random: &mut Rng) -> String {
    let troublemakers: Vec<char> = "{}[]:,-&*$\"'\n\t é#".chars().collect();
    let mut text: Vec<char> = PLAN.chars().collect();
    for _ in 0..random.u8(1..4) {
        let start = random.usize(..text.len());
        if random.u8(..3) == 0 {
            let end = text.len().min(start + random.usize(..12));
            text.drain(start..end);
        } else {
            text.insert(start, *random.choice(&troublemakers).unwrap());
        }
    }
    text.into_iter().collect()
}

#[test]
fn damaged_files_are_parsed_or_refused_at_a_line_that_exists() {
    assert_eq!(Workflow::parse(PLAN).unwrap().root().variables["n"], "007");
    let mut refused = 0;
    for seed in 0..1500 {
        let text = damaged_plan(&mut Rng::with_seed(seed));
        if let Err(failure) = Workflow::parse(&text) {
            refused += 1;
            let line = failure.location.as_ref().map(|location| location.line);
            assert!(line.is_some_and(|line| line <= text.lines().count()), "seed {seed}: {failure}\n{text}");
        }
    }
    assert!(refused > 1000);
}
