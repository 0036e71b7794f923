//! Runs the SQL connectors on a SQLite file in a temporary folder, for unit tests.

use rusqlite::Connection;
use serde_json::{Value, json};
use sluicegate_runtime::{Failure, Pipeline, Runtime, Variables, Workflow};
use sluicegate_workflow::Source;
use tempfile::TempDir;

pub(super) struct TestDatabase {
    pub(super) folder: TempDir,
}

impl TestDatabase {
    /// Makes `data/test.db`, and runs `setup` in it.
    pub(super) fn new(setup: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("data")).unwrap();
        Connection::open(folder.path().join("data/test.db")).unwrap().execute_batch(setup).unwrap();
        Self { folder }
    }

    /// A pipeline of one activity, which is granted `data`. Its `database` defaults to the test's file.
    pub(super) async fn pipeline(&self, mut activity: Value) -> Pipeline {
        activity["allow"] = json!({ "write": "data" });
        if activity["with"]["database"].is_null() {
            activity["with"]["database"] = "data/test.db".into();
        }
        let text = json!({ "pipeline": [activity] }).to_string();
        let workflow = Workflow::from_source(Source::new(None, self.folder.path().into(), text)).unwrap();
        let runtime = Runtime::builder().instances(1).cache(None).with(crate::add).build().unwrap();
        runtime.pipeline(workflow, &Variables::new()).await.unwrap()
    }

    /// The output of a connector, without its last line ending.
    pub(super) async fn call(&self, connector: &str, with: Value, input: &str) -> Result<String, Failure> {
        let pipeline = self.pipeline(json!({ "use": connector, "with": with })).await;
        let output = pipeline.call(input).await?;
        Ok(String::from_utf8(output).unwrap().trim_end().to_owned())
    }

    pub(super) async fn query(&self, sql: &str) -> Result<String, Failure> {
        self.call("sql-query", json!({ "sql": sql }), "").await
    }
}
