//! A real Temporal server, a real S3 server, and workers.

use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;

use super::services::{free_port, require};
use super::{Project, Running, wait_until};

/// Fails the test unless it can really run on Temporal. A binary that was built without the feature
/// would ignore `SLUICEGATE_TEMPORAL`, and run the plan on the embedded driver.
#[track_caller]
pub fn require_temporal() {
    if !cfg!(feature = "temporal") {
        panic!("this test needs the cargo feature `temporal`");
    }
    require("temporal");
}

/// Without `database`, it keeps everything in memory.
fn temporal_arguments(port: u16, database: Option<&str>) -> Vec<String> {
    let fixed = "server start-dev --headless --ip 127.0.0.1 --log-level never \
        --dynamic-config-value frontend.enableServerVersionCheck=false \
        --dynamic-config-value history.transferProcessorMaxPollRPS=10000";
    let more =
        format!("--port {port} {}", database.map(|file| format!("--db-filename {file}")).unwrap_or_default());
    format!("{fixed} {more}").split_whitespace().map(str::to_owned).collect()
}

fn await_namespace(port: u16) {
    let mut count = Command::new("temporal");
    count
        .args(["workflow", "count", "--address", &format!("127.0.0.1:{port}")])
        .env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
    wait_until("Temporal is ready", || count.output().unwrap().status.success());
}

struct SharedTemporal {
    port: u16,
    /// A static is never dropped, so this shell kills the server when our end of its input closes.
    _shell: Child,
}

/// The port of a server that all tests share. It ends when this process does.
pub fn shared_temporal() -> u16 {
    static SERVER: LazyLock<SharedTemporal> = LazyLock::new(|| {
        let port = free_port();
        let shell = Command::new("sh")
            .args(["-c", r#"temporal "$@" & read -r _; kill -9 $!"#, "sh"])
            .args(temporal_arguments(port, None))
            .env("TEMPORAL_VERSION_CHECK_DISABLED", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let server = SharedTemporal { port, _shell: shell };
        await_namespace(port);
        server
    });
    require_temporal();
    SERVER.port
}

/// A Python that has Temporal's own SDK.
pub fn python_with_temporal() -> std::path::PathBuf {
    let folder = super::cache().with_file_name("temporal-python");
    let script = r#"python3 -m venv "$0" &&
        "$0/bin/pip" install --quiet --disable-pip-version-check -r examples/temporal/requirements.txt"#;
    let mut install = Command::new("sh");
    install.args(["-c", script]).arg(&folder).current_dir(super::repository());
    assert!(
        install.status().unwrap().success(),
        "cannot install Temporal's SDK, which needs Python with venv"
    );
    folder.join("bin/python")
}

impl Project {
    /// Has its commands use the Temporal at `port`, with a task queue and a folder as store of their own.
    pub fn on_temporal(self, port: u16) -> Self {
        require_temporal();
        self.with_env("SLUICEGATE_TEMPORAL", format!("127.0.0.1:{port}"))
            .with_env("SLUICEGATE_STORE", "shared")
            .with_env("TEMPORAL_TASK_QUEUE", format!("test-{:032x}", fastrand::u128(..)))
    }

    pub fn worker(&self, flags: &str) -> Running {
        self.start(self.command(&format!("worker {flags}")))
    }

    /// Starts a worker that lasts as long as the project.
    pub fn with_worker(mut self, flags: &str) -> Self {
        self.worker = Some(self.worker(flags));
        self
    }

    /// A Temporal of its own, which keeps what it knows across a restart.
    pub fn temporal(&self, port: u16, settings: &[&str]) -> Running {
        let mut command = self.program("temporal");
        command
            .args(temporal_arguments(port, Some("temporal.db")))
            .env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        command.args(settings.iter().flat_map(|setting| ["--dynamic-config-value", setting]));
        let server = self.serve(command, port);
        await_namespace(port);
        server
    }

    /// Starts SeaweedFS, and has the project's commands use a bucket there as their store.
    pub fn with_s3(self) -> (Self, Bucket) {
        require("curl");
        let identity = serde_json::json!({
            "name": "test",
            "credentials": [{ "accessKey": "key", "secretKey": "secret" }],
            "actions": ["Admin", "Read", "Write", "List"],
        });
        self.write("s3/users.json", serde_json::json!({ "identities": [identity] }).to_string());
        let flags = "server -ip 127.0.0.1 -dir s3 -s3 -s3.config s3/users.json -s3.port.iceberg 0 \
            -master.peers none -master.volumeSizeLimitMB 256 -volume.max 100 -volume.minFreeSpace 0";
        let mut command = self.program("weed");
        command.args(flags.split_whitespace());
        let s3_port = free_port();
        for part in ["master", "volume", "filer", "s3"] {
            let port = if part == "s3" { s3_port } else { free_port() };
            command.args([format!("-{part}.port={port}"), format!("-{part}.port.grpc={}", free_port())]);
        }
        let endpoint = format!("http://127.0.0.1:{s3_port}");
        let bucket = Bucket { url: format!("{endpoint}/plans"), _server: self.serve(command, s3_port) };
        wait_until("the bucket is made", || bucket.request("PUT", "").status.success());
        let project = self
            .with_env("AWS_ENDPOINT", endpoint)
            .with_env("AWS_ACCESS_KEY_ID", "key")
            .with_env("AWS_SECRET_ACCESS_KEY", "secret")
            .with_env("SLUICEGATE_STORE", "s3://plans/test")
            .with_env("NO_PROXY", "*");
        (project, bucket)
    }
}

/// A bucket in an S3 server, which is killed when this is dropped.
pub struct Bucket {
    url: String,
    _server: Running,
}

impl Bucket {
    fn request(&self, method: &str, path: &str) -> Output {
        let mut curl = Command::new("curl");
        curl.args("-sf --noproxy * --aws-sigv4 aws:amz:us-east-1:s3 -u key:secret".split(' '));
        curl.args(["-X", method, &format!("{}{path}", self.url)]).output().unwrap()
    }

    fn get(&self, path: &str) -> String {
        String::from_utf8_lossy(&self.request("GET", path).stdout).into_owned()
    }

    /// The text of all objects that have `part` in their key, one after another.
    pub fn read_all(&self, part: &str) -> String {
        let mut text = String::new();
        for entry in self.get("").split("<Key>").skip(1) {
            let (key, _) = entry.split_once("</Key>").unwrap();
            if key.contains(part) {
                text += &self.get(&format!("/{key}"));
            }
        }
        text
    }
}
