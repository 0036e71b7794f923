//! The parser on values as people write them, and on seeded damage.

use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};
use sluicegate_workflow::template::{Lookup, expand};
use sluicegate_workflow::{Grants, Size, Span, Workflow};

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

#[test]
fn damaged_files_are_parsed_or_refused_at_a_line_that_exists() {
    assert_eq!(Workflow::parse(PLAN).unwrap().root().variables["n"], "007");
    let mut refused = 0;
    for seed in 0..1500 {
        let (mut random, mut text) = (Rng::with_seed(seed), PLAN.chars().collect::<Vec<_>>());
        for _ in 0..random.u8(1..4) {
            let at = random.usize(..text.len());
            match random.u8(..3) {
                0 => drop(text.drain(at..text.len().min(at + random.usize(..12)))),
                _ => text
                    .insert(at, random.choice("{}[]:,-&*$\"'\n\t é#".chars().collect::<Vec<_>>()).unwrap()),
            }
        }
        let text = String::from_iter(text);
        if let Err(failure) = Workflow::parse(&text) {
            refused += 1;
            let line = failure.location.as_ref().map(|location| location.line);
            assert!(line.is_some_and(|line| line <= text.lines().count()), "seed {seed}: {failure}\n{text}");
        }
    }
    assert!(refused > 1000);
}

#[test]
fn deep_nesting_and_alias_bombs_are_refused() {
    let deep = |levels| format!("{}{{ serial: [] }}{}", "{ serial: [".repeat(levels), "] }".repeat(levels));
    Workflow::parse(&deep(50)).unwrap();
    Workflow::parse(&deep(5000)).unwrap_err();
    let bomb: String = (1..30).map(|n| format!("  v{n}: &v{n} [*v{0}, *v{0}, *v{0}]\n", n - 1)).collect();
    Workflow::parse(&format!("serial: []\nvariables:\n  v0: &v0 x\n{bomb}")).unwrap_err();
}

#[test]
fn an_escaped_template_expands_to_its_text_and_a_value_is_never_expanded_again() {
    for seed in 0..2000 {
        let mut random = Rng::with_seed(seed);
        let text: String =
            (0..random.u8(..8)).map(|_| ["${", "}", "$", "a", "{"][random.usize(..5)]).collect();
        let lookup = |_: &str| Ok(Lookup::Known(Value::from(text.as_str())));
        let expanded = expand(json!([text.replace("${", "$${"), "${a}", "<${a}>"]), &lookup).unwrap();
        assert_eq!(expanded.value, json!([text, text, format!("<{text}>")]));
    }
}

#[test]
fn durations_and_sizes_are_read_as_people_write_them() {
    for (text, milliseconds) in [
        ("250ms", 250),
        ("30", 30_000),
        ("0.5", 500),
        ("1.5h", 5_400_000),
        ("1h 30m", 5_400_000),
        ("5M", 300_000),
        ("2 Minutes", 120_000),
    ] {
        assert_eq!(text.parse(), Ok(Span(Duration::from_millis(milliseconds))), "{text}");
    }
    for text in ["-1", "", "1e400", "soon", "NaN"] {
        text.parse::<Span>().unwrap_err();
    }
    for (text, bytes) in
        [("256MiB", 256 << 20), ("1 gib", 1 << 30), ("1.5KiB", 1536), ("2MB", 2_000_000), ("42", 42)]
    {
        assert_eq!(text.parse(), Ok(Size(bytes)), "{text}");
    }
}

#[test]
fn a_folder_grant_covers_only_what_is_spelled_as_inside_it() {
    let reading = |path: &str| Grants { read: vec![path.to_owned()], ..Grants::default() };
    let cases =
        [("data", "./data/a", true), (".", "data", true), ("/", "/a", true), ("../a", "../a/b", true)];
    let refused =
        [("data", "database", false), ("data", "data/../b", false), (".", "/a", false), (".", "..", false)];
    for (folder, path, covered) in cases.into_iter().chain(refused) {
        assert_eq!(reading(folder).lacking(&reading(path)).is_empty(), covered, "{folder} {path}");
    }
}
