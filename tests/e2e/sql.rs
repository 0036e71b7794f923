//! `sql-query` and `sql-load`, on SQLite and on a real PostgreSQL.

use serde_json::json;

use crate::support::services::{Postgres, free_port};
use crate::support::{Outcome, Project, wait_until};

struct Database {
    postgres: Option<Postgres>,
    project: Project,
}

impl Database {
    fn sqlite() -> Self {
        Self { postgres: None, project: Project::new() }
    }

    fn postgres() -> Self {
        let project = Project::new();
        Self { postgres: Some(project.postgres()), project }
    }

    fn activity(&self, name: &str, with: &str, more: &str) -> String {
        let [keys, allow] = self
            .postgres
            .as_ref()
            .map_or(["database: db/shop.db".into(), "{ write: [db] }".into()], Postgres::keys);
        format!("{{ use: sql-{name}, with: {{ {keys}, {with} }}, allow: {allow}, {more} }}")
    }

    fn run(&self, activities: &str, input: &str) -> Outcome {
        self.project.write("flow.yaml", format!("pipeline: [{activities}]")).run(input)
    }

    fn load(&self, with: &str, rows: &str) -> Outcome {
        self.run(&self.activity("load", &format!("table: t, {with}"), ""), rows)
    }

    fn create(&self, columns: &str) {
        self.load(&format!("before: \"create table t ({columns})\""), "").done().prints("0\n");
    }

    fn query(&self, sql: &str, more: &str) -> Outcome {
        self.run(&self.activity("query", &format!("sql: \"{sql}\", {more}"), ""), "")
    }

    #[track_caller]
    fn holds(&self, count: usize) {
        self.query("select count(*) as n from t", "").done().prints(&format!("{{\"n\":{count}}}\n"));
    }
}

fn values_go_in_and_come_out_exactly(database: &Database) {
    let (columns, more) = match database.postgres {
        Some(_) => (
            "b bytea, at timestamptz, d numeric, j jsonb, a text[]",
            r#""d":12345678901234567890.123456789,"j":{"k": ["\\"]},"a":["x\"y",null]"#,
        ),
        None => ("b blob, at text, d text", r#""d":"12345678901234567890.123456789""#),
    };
    database.create(&format!("id bigint, s text, n text, x double precision, {columns}"));
    let row = format!(
        r#"{{"id":9223372036854775807,"s":"'); drop table t; --\t\\N\né","n":null,"x":0.30000000000000004,"b":"\\x00ff","at":"2027-01-02T03:04:05.123456+00:00",{more}}}"#
    ) + "\n";
    database.load("", &row).done().prints("1\n");
    database
        .query("select * from t where s <> $2 and id > $1;", "params: [5, \"' or ''='\"]")
        .done()
        .prints(&row);
    database.query("select \\\"typo\\\" from t", "").fails("user", "sql-error");
    database.load("", r#"{"id":"1,5"}"#).fails("user", "bad-record");
    database.load("", r#"{"id":"","s":""}"#).done();
    database.query("select s from t where id is null", "").done().prints("{\"s\":\"\"}\n");
    database.query("select id, id from t", "").fails("user", "duplicate-column");
    database.query("select '${run.date}'", "").fails("user", "variable-in-code").says("pass it in `params`");
    database.query("delete from t returning id", "").fails("user", "sql-error");
}

fn a_load_upserts_fills_in_defaults_and_sets_bad_rows_aside(database: &Database) {
    database.create("id integer primary key, n integer check (n > 0), s text default 'd'");
    database.load("", r#"{"ID":1,"n":1} {"id":2,"n":2,"s":null}"#).done().prints("2\n");
    database.load("upsert: id", r#"{"id":1,"s":"a"} {"id":1,"s":"b"} {"id":3,"n":3}"#).done().prints("3\n");
    let rows =
        "{\"id\":1,\"n\":1,\"s\":\"b\"}\n{\"id\":2,\"n\":2,\"s\":null}\n{\"id\":3,\"n\":3,\"s\":\"d\"}\n";
    database.query("select * from t order by id", "").done().prints(rows);

    let row = |id| match id {
        5 => "{\"id\":5,\"typo\":1}\n".to_owned(),
        _ => format!("{{\"id\":{},\"n\":{}}}\n", if id == 90_000 { 1 } else { id }, i32::from(id != 70_000)),
    };
    let rows: String = (4..100_000).map(row).collect();
    database
        .load("before: delete from t", &rows)
        .fails("user", "bad-record")
        .says("record 2: the table has no column `typo`");
    database
        .run(&database.activity("load", "table: t, max_rejects: 2", "report: [rejects]"), &rows)
        .fails("user", "too-many-rejects");
    database.holds(3);
    let outcome = database
        .run(&database.activity("load", "table: t", "report: [rejects]"), &rows)
        .done()
        .prints("99993\n");
    let rejects = outcome.report["outputs"]["sql-load.rejects"].as_array().unwrap();
    assert_eq!(
        json!(rejects.iter().map(|reject| &reject["line"]).collect::<Vec<_>>()),
        json!([2, 69_997, 89_997])
    );
    database.holds(99_996);
}

fn incomplete_input_commits_nothing_and_a_restart_loads_nothing_twice(database: &Database) {
    let (project, load) = (&database.project, database.activity("load", "table: t", ""));
    database.create("id integer");
    database
        .run(
            &format!("{{ use: jq, with: {{ filter: '{{id: (. + 1)}}' }} }}, {load}"),
            &("1\n".repeat(200_000) + "{}"),
        )
        .fails("user", "bad-record");
    database.holds(0);

    // The count is no path, so the step fails after its load has committed.
    let plan = format!(
        "serial: [{{ name: load, pipeline: [{}, {{ use: read-file, allow: {{ read: [.] }} }}] }}]",
        database.activity("load", "table: t", "from: { values: [{ id: 1 }, { id: 2 }] }")
    );
    project.write("plan.yaml", plan).sluicegate("run plan.yaml").exits(2).says("cannot read `2`");
    project.write("2", "").restart("").done();
    database.holds(2);
    project.sluicegate("run plan.yaml").done();
    database.holds(4);
}

fn a_statement_that_never_ends_is_stopped_on_time(database: &Database) {
    let sql = "sql: 'with recursive r(n) as (select 1 union all select n from r) select count(*) from r'";
    database.project.write("db/shop.db", "");
    database.run(&database.activity("query", sql, "timeout: 500ms"), "").fails("processing", "timeout");
    if let Some(postgres) = &database.postgres {
        wait_until("the server gives up", || {
            postgres.sql("select count(*) from pg_stat_activity where application_name = 'sluicegate'") == "0"
        });
    }
}

/// Makes two tests of each function that takes a [`Database`]: `sqlite::NAME` and `postgres::NAME`.
macro_rules! test_on_both_databases {
    ($($name:ident),* $(,)?) => {
        mod sqlite {$(
            #[test]
            fn $name() {
                super::$name(&super::Database::sqlite());
            }
        )*}

        mod postgres {$(
            #[test]
            #[ignore = "needs PostgreSQL"]
            fn $name() {
                super::$name(&super::Database::postgres());
            }
        )*}
    };
}

test_on_both_databases!(
    values_go_in_and_come_out_exactly,
    a_load_upserts_fills_in_defaults_and_sets_bad_rows_aside,
    incomplete_input_commits_nothing_and_a_restart_loads_nothing_twice,
    a_statement_that_never_ends_is_stopped_on_time,
);

#[test]
fn sqlite_reaches_no_other_file_and_rounds_nothing() {
    let database = Database::sqlite();
    database.create("d decimal");
    for sql in [
        "attach 'other.db' as other",
        "vacuum into 'other.db'",
        "pragma temp_store_directory = '.'",
        "select load_extension('x')",
        "commit",
    ] {
        database.query(sql, "").fails("user", "sql-error");
        database.load(&format!("before: \"{sql}\""), "").fails("user", "sql-error");
    }
    std::os::unix::fs::symlink(
        database.project.write("private.db", "").path("private.db"),
        database.project.path("db/link.db"),
    )
    .unwrap();
    for path in ["private.db", "db/../private.db", "db/link.db"] {
        database
            .run(&database.activity("query", "sql: select 1", "").replace("db/shop.db", path), "")
            .fails("user", "not-granted");
    }
    database
        .load("", r#"{"d":19.90} {"d":1.00000000000000000001}"#)
        .fails("user", "bad-record")
        .says("record 2: SQLite would round");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_needs_its_grant_its_password_and_a_trusted_certificate() {
    let database = Database::postgres();
    let (query, port) = (
        database.activity("query", "sql: select ssl from pg_stat_ssl where pid = pg_backend_pid()", ""),
        database.postgres.as_ref().unwrap().port,
    );
    database.run(&query.replace("net: ['postgres:", "net: ['http:"), "").fails("user", "not-granted");
    database.run(&query.replace("shop@", "stranger@"), "").fails("user", "login-refused");
    database
        .run(&query.replace("{ secret: DB_PASSWORD }", "typed"), "")
        .fails("user", "invalid-config")
        .says("comes from a secret");
    database
        .run(&query.replace(&port.to_string(), &free_port().to_string()), "")
        .fails("temporary", "connection-failed");
    database
        .run(&query.replace("/postgres'", "/postgres?sslmode=require'"), "")
        .fails("processing", "tls-failed");
    let mut trusting = database.project.command("run flow.yaml");
    trusting.env("SSL_CERT_FILE", "postgres/cert.pem");
    database.project.start(trusting).feed("").done().prints("{\"ssl\":true}\n");
}
