//! The standard guests for files, streams, JSON and HTTP, and their reference.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::support::web::{Server, reply};
use crate::support::{Outcome, Project, numbers, repository, run};

fn one(name: &str, with: &str, input: impl AsRef<[u8]>) -> Outcome {
    run(&format!("pipeline: [{{ use: {name}, with: {{ {with} }} }}]"), input)
}

fn each_file(list: &str, rest: &str) -> Project {
    let start = format!(
        "{{ use: list-files, with: {{ {list} }}, allow: {{ read: [in] }} }}, {{ use: read-file, allow: {{ read: [in] }} }}"
    );
    let project = Project::with(&format!("pipeline: [{start}, {rest}]"));
    project
        .write("in/b.txt", "b1\nb2")
        .write("in/a.txt", "a\n")
        .write("in/.hidden.txt", "h")
        .write("in/sub/a.txt", "")
        .write("in/c.csv", "c");
    project
}

#[test]
fn files_are_listed_in_order_and_each_is_a_list_that_becomes_a_file_again() {
    each_file("pattern: in/*.txt", "{ use: grep, with: { pattern: . } }")
        .run("")
        .done()
        .prints("a\nb1\nb2\n");
    each_file("pattern: in/*.txt", "{ use: head, with: { count: 2 } }").run("").done().prints("a\nb1\n");
    each_file("pattern: in/*.gz", "{ use: gunzip }").run("").fails("user", "no-match");
    each_file("pattern: in/*.gz, allow_empty: true", "{ use: gunzip }, { use: csv-to-json }")
        .run("")
        .done()
        .prints("");

    let write = |more: &str| {
        format!(
            "{{ use: gzip }}, {{ use: gunzip }}, {{ use: write-file, with: {{ folder: out, {more} }}, allow: {{ write: [.] }} }}"
        )
    };
    let project =
        each_file("pattern: 'in/**/*.txt'", &write("keep_paths: true, remove_suffix: .txt, suffix: .out"));
    project.run("").done();
    assert_eq!(
        (project.read("out/in/b.out"), project.list("out/in/sub")),
        ("b1\nb2".into(), vec!["a.out".to_owned()])
    );
    let project = each_file("pattern: 'in/**/*.txt'", &write(""));
    project.run("").fails("user", "duplicate-label");
    assert!(project.list("out").is_empty());
    each_file("pattern: in/sub/../a.txt", &write("keep_paths: true")).run("").fails("user", "invalid-label");
    each_file("pattern: in/*.txt", &format!("{{ use: list-remove }}, {}", write("")))
        .run("")
        .fails("user", "unlabelled-data");
}

#[test]
fn gzip_that_is_cut_off_anywhere_is_an_error() {
    let whole = one("gzip", "", numbers(0..5000)).done().bytes;
    one("gunzip", "", whole.repeat(2)).done().prints(&numbers(0..5000).repeat(2));
    for length in [0, 5, whole.len() / 2, whole.len() - 1] {
        one("gunzip", "", &whole[..length]).fails("user", "invalid-gzip");
    }
}

#[test]
fn streams_are_filtered_joined_and_merged() {
    one("grep", "pattern: A., fixed: true, ignore_case: true, invert: true", "a.\nab\n")
        .done()
        .prints("ab\n");
    one("grep", "pattern: '('", "").fails("user", "invalid-config");
    let from = "from: [{ values: [a, b] }, input]";
    run(&format!("pipeline: [{{ use: concat, {from} }}]"), "c\n").done().prints("a\nb\nc\n");
    let project = Project::with(&format!("pipeline: [{{ use: merge, {from} }}]"));
    let mut running = project.start_flow();
    assert_eq!([running.line(), running.line()], ["a", "b"]);
    running.feed("c\n").done().prints("c\n");
}

#[test]
fn the_items_of_an_array_stream_with_their_digits() {
    let document = "\u{feff}{\"skip\": [1], \"data\": {\"rows\": [\n {\"a\": \"x y\",\n \"n\": 1.10},\n 12345678901234567890123]}}";
    one("json-items", "path: [data, rows]", document)
        .done()
        .prints("{\"a\": \"x y\",\"n\": 1.10}\n12345678901234567890123\n");
    one("json-items", "", document).fails("user", "invalid-json").says("see `path`");
    one("json-items", "", "[1, 2").fails("user", "invalid-json");
}

#[test]
fn jq_takes_values_as_args_and_sets_bad_records_aside() {
    let records = r#"{"n":2,"id":12345678901234567890123,"x":1.10} {"n":"two"} {"n":1}"#;
    let flow = "variables: { least: 1 }\npipeline: [{ use: jq, report: [rejects], with: { filter: 'select(.n - $least > 0) | {id, x}', args: { least: '${least}' } } }]";
    let outcome = run(flow, records).done().prints("{\"id\":12345678901234567890123,\"x\":1.10}\n");
    let reject = &outcome.report["outputs"]["jq.rejects"][0];
    assert_eq!((&reject["record"], &reject["line"]), (&json!({ "n": "two" }), &json!(2)));
    let project = Project::with(flow);
    project
        .start(project.command("run flow.yaml --var least=2"))
        .feed(r#"{"n":2} {"n":3,"id":1}"#)
        .done()
        .prints("{\"id\":1,\"x\":null}\n");
    run(&flow.replace("report: [rejects],", ""), records).fails("user", "bad-record");
    run(&flow.replace("- $least", "- ${least}"), records)
        .fails("user", "variable-in-code")
        .says("pass it in `args`");
    one("jq", "filter: '.n', raw: true", records).done().prints("2\ntwo\n1\n");
    one("jq", "filter: 'nope(1)'", records).fails("user", "invalid-filter").says("`nope`");
}

#[test]
fn everyday_filters_give_what_jq_gives() {
    let cases = [
        (r#"["007", " 1.50", 2 | tonumber]"#, "[7,1.50,2]"),
        (
            "{a: 1, b: [3, 1, 2, 0], c: {d: 4}, e: 5} | del(.a, .b[0], .b[1], .b[-1], .c.d, .x.y)",
            r#"{"b":[2],"c":{},"e":5}"#,
        ),
        ("[range(5)] | del(.[1:3], .[4:]), del(.[] | select(. > 0))", "[0,3]\n[0]"),
        (r#"([1, null, "a", true], []) | join("-")"#, "\"1--a-true\"\n\"\""),
        (r#"{} | setpath(["m", "k", 1]; 1)"#, r#"{"m":{"k":[null,1]}}"#),
        (r#"[1, "a\"\tb", null, ""] | [@csv, @tsv]"#, r#"["1,\"a\"\"\tb\",,\"\"","1\ta\"\\tb\t\t"]"#),
        ("[(2 | IN(1, 2)), ([{id: 1}] | INDEX(.id))]", r#"[true,{"1":{"id":1}}]"#),
    ];
    for (filter, expected) in cases {
        one("jq", &format!("filter: '{filter}'"), "null").done().prints(&format!("{expected}\n"));
    }
    for filter in [r#""" | tonumber"#, r#""1 2" | tonumber"#, "{a: (1 / 0)}"] {
        one("jq", &format!("filter: '{filter}'"), "null").fails("user", "bad-record");
    }
}

#[test]
fn the_short_way_through_a_simple_filter_gives_what_jaq_gives() {
    let mut random = fastrand::Rng::with_seed(3);
    let values = [
        "null",
        "true",
        "0",
        "-7",
        "100",
        "100.0",
        "1e2",
        "100.50",
        "12345678901234567890123",
        r#""""#,
        r#""paid""#,
        r#""p\u0061id""#,
        r#""é\n""#,
        "[1,\n 2]",
        r#"{"a": 1}"#,
    ];
    let mut entry = || {
        format!(
            r#""{}": {}"#,
            ["a", "b", "c", "\\u0061"][random.usize(..4)],
            values[random.usize(..values.len())]
        )
    };
    let records: String = (0..3000)
        .map(|n| format!("{{{}}}\n", (0..n % 5).map(|_| entry()).collect::<Vec<_>>().join(", ")))
        .collect();
    for test in [r#".a == "paid" or .b > 100"#, r#".a >= $x and .b != null and .c < "q""#, ".c == 100"] {
        let filtered = |start: &str| {
            one(
                "jq",
                &format!("filter: '{start}select({test}) | {{a, z: .b, c}}', args: {{ x: 100 }}"),
                records.clone() + "null",
            )
            .done()
            .stdout
        };
        let short = filtered("");
        assert!(short.lines().count() > 50 && short == filtered(". as $all | "), "{test}");
    }
}

#[test]
fn http_follows_granted_redirects_alone_and_sorts_statuses() {
    let other = Server::start(|_| reply(200, &[], "other"));
    let away = other.origin.clone();
    let server = Server::start(move |request| match request.path.as_str() {
        "/moved" => reply(307, &[("location", "/echo")], ""),
        "/away" => reply(302, &[("location", &away)], ""),
        "/busy" => reply(429, &[("retry-after", "7")], ""),
        "/echo" => reply(200, &[], &request.body),
        _ => reply(404, &[], ""),
    });
    let call = |name: &str, path: &str, more: &str| {
        let (origin, bearer) = (&server.origin, "bearer: { secret: DB_PASSWORD }");
        let allow = format!("{{ net: ['{origin}', {more}], secrets: [DB_PASSWORD] }}");
        run(
            &format!(
                "pipeline: [{{ use: {name}, with: {{ url: '{origin}{path}', {bearer} }}, allow: {allow} }}]"
            ),
            "sent",
        )
    };
    call("http-post", "/moved", "").done().prints("sent");
    assert_eq!(server.requests()[1].header("authorization"), Some("Bearer letmein"));
    call("http-get", "/away", "").fails("user", "not-granted");
    assert_eq!(other.connections(), 0);
    call("http-get", "/away", &format!("'{}'", other.origin)).done().prints("other");
    assert_eq!(other.requests()[0].header("authorization"), None);
    assert_eq!(
        call("http-get", "/busy", "").fails("temporary", "http-status").report["error"]["retry_after_ms"],
        7000
    );
    call("http-get", "/gone", "").fails("user", "http-status");
}

/// With `UPDATE_DOCS` set, this writes the page.
#[test]
fn the_reference_is_what_the_activities_say_of_themselves() {
    let mut activities: Vec<Value> = serde_json::from_value(Project::new().json("activities")).unwrap();
    activities.sort_by_key(|activity| activity["name"].to_string());
    let text = |value: &Value| value.as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|");
    let mut page = "# Standard activities\n\nThis page is generated from the activities' own descriptions. [Data work](data.md) shows how they fit together.\n".to_owned();
    for activity in &activities {
        write!(
            page,
            "\n## {}\n\n{}\n\n| Name | What | Meaning |\n|---|---|---|\n",
            text(&activity["name"]),
            text(&activity["summary"])
        )
        .unwrap();
        for side in ["input", "output"] {
            for port in activity[format!("{side}s")].as_array().unwrap() {
                let arity = format!(", {}", text(&port["arity"])).replace(", one", "");
                writeln!(
                    page,
                    "| `{}` | {} {side}{arity} | {} |",
                    text(&port["name"]),
                    text(&port["content"]),
                    text(&port["summary"])
                )
                .unwrap();
            }
        }
        let schema = &activity["config_schema"];
        for (name, key) in schema["properties"].as_object().into_iter().flatten() {
            let is_required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            let default = key
                .get("default")
                .filter(|value| value.is_number())
                .map(|value| format!(", default {value}"));
            let note = if is_required { ", required".to_owned() } else { default.unwrap_or_default() };
            writeln!(page, "| `{name}` | setting{note} | {} |", text(&key["description"])).unwrap();
        }
    }
    let path = repository().join("docs/activities.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run this test with UPDATE_DOCS=1");
}
