//! `csv-to-json` and `json-to-csv`, on files as people save them.

use serde_json::{Value, json};

use crate::support::{Outcome, run};

const CLEAN: &str = "id,name,note\n007,Åsa,\"a, b\"\n8,Bo,\"two\nlines\"\n";
const ROWS: &str = "{\"id\":\"007\",\"name\":\"Åsa\",\"note\":\"a, b\"}\n{\"id\":\"8\",\"name\":\"Bo\",\"note\":\"two\\nlines\"}\n";

fn read(with: &str, csv: impl AsRef<[u8]>) -> Outcome {
    run(&format!("pipeline: [{{ use: csv-to-json, with: {{ {with} }} }}]"), csv)
}

fn write(with: &str, rows: &str) -> Outcome {
    run(&format!("pipeline: [{{ use: json-to-csv, with: {{ {with} }} }}]"), rows)
}

#[test]
fn each_way_of_saving_a_table_gives_the_same_rows() {
    let delimited = |by: &str| CLEAN.replace(',', by).replace(&format!("a{by} b"), "a, b");
    let texts = [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace("e\n", "e\r\n").replace("\"\n", "\"\r\n"),
        CLEAN.replace("e\n", "e\r").replace("\"\n", "\"\r"),
        delimited(";"),
        delimited(", "),
        delimited("\t"),
        format!("sep=;\n{}", delimited(";")),
        format!("\n\n{}\n,,\n", CLEAN.replace("b\"\n", "b\"\n\n,,\n")),
        format!("Orders of May\n{CLEAN}"),
        format!("Orders of May,,\n,,\n{CLEAN}"),
        format!("Orders, May\n\n{}", delimited(";")),
    ];
    for text in texts {
        println!("{text:?}");
        read("", text).done().prints(ROWS);
    }
    read("", format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .done()
        .prints(ROWS);
}

#[test]
fn what_is_ambiguous_or_broken_names_the_line_and_the_setting() {
    read("", "a,b;c\n1,2;3\n").fails("user", "invalid-csv").says("set `delimiter`");
    read("", "name\nSmith, John\nDoe, Jane\n").fails("user", "invalid-csv").says("set `header_line`");
    read("", "a,b\n1,2\n3,\"open\n4,5\n")
        .fails("user", "invalid-csv")
        .says("line 3: a quote is never closed");
    read("", b"a,b\n1,\xC5sa\n").fails("user", "bad-record").says("line 2").says("set `encoding`");
    read("encoding: windows-1252", b"a,b\n1,\xC5sa\n").done().prints("{\"a\":\"1\",\"b\":\"Åsa\"}\n");
}

#[test]
fn repeated_and_missing_names_lose_no_cell_and_types_keep_every_digit() {
    read("", "a,a,,b\n1,2,3,4\n")
        .done()
        .prints("{\"a\":\"1\",\"a_2\":\"2\",\"column_3\":\"3\",\"b\":\"4\"}\n");
    read("types: { n: integer, x: number, ok: boolean }", "n,x,ok\n0099999999999999999999,.10,YES\n1,,n\n")
        .done()
        .prints("{\"n\":99999999999999999999,\"x\":0.10,\"ok\":true}\n{\"n\":1,\"x\":null,\"ok\":false}\n");
}

#[test]
fn bad_rows_go_to_rejects_up_to_the_limit_or_else_fail() {
    let (csv, flow) = (
        "a,b\n1,2\n\n3\n4,5\n6,7,8\n",
        "pipeline: [{ use: csv-to-json, report: [rejects], with: { max_rejects: 2 } }]",
    );
    let outcome = run(flow, csv).done().prints("{\"a\":\"1\",\"b\":\"2\"}\n{\"a\":\"4\",\"b\":\"5\"}\n");
    let rejects = &outcome.report["outputs"]["csv-to-json.rejects"];
    assert_eq!(json!([rejects[0]["record"], rejects[0]["line"], rejects[1]["line"]]), json!([["3"], 4, 6]));
    run(&flow.replace('2', "1"), csv).fails("user", "too-many-rejects");
    read("", csv).fails("user", "bad-record").says("line 4");
}

#[test]
fn output_has_every_key_and_no_formula() {
    write("", r#"{"a":"=1+1","b":-5} {"c":[1,"x"],"a":"-7","b":null} {"@d":"+x"}"#)
        .done()
        .prints("a,b,c,'@d\n'=1+1,-5,,\n-7,,\"[1,\"\"x\"\"]\",\n,,,'+x\n");
    write("", &("{\"a\":1}\n".repeat(1500) + "{\"late\":2}")).fails("user", "late-key").says("record 1501");
    write("columns: [A]", "{\"a\":1}").fails("user", "unknown-column");
    write("columns: [a, b], delimiter: ;", "").done().prints("a;b\n");
}

#[test]
fn any_cells_come_back_from_csv_as_they_went_in() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut cell = || {
        "x".to_owned()
            + &(0..random.usize(..8))
                .map(|_| random.choice(",;\t\"\n\r é\\0".chars().collect::<Vec<_>>()).unwrap())
                .collect::<String>()
    };
    let rows: String = (0..5000)
        .map(|_| json!({ "a": cell(), "b": cell(), "c": cell() }))
        .map(|row: Value| format!("{row}\n"))
        .collect();
    run("pipeline: [{ use: json-to-csv }, { use: gzip }, { use: gunzip }, { use: csv-to-json }]", &rows)
        .done()
        .prints(&rows);
}
