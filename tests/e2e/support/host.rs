//! A real server, and its tenants as HTTP clients.

use std::io::{Read, Write};
use std::net::TcpStream;

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use super::plan::expand;
use super::services::free_port;
use super::wait::wait_for;
use super::{Outcome, Project, Running, assert_has, guests};
use crate::PATIENCE;

/// `sluicegate serve` in a project. It keeps its port and its data when it is ended and served again.
pub struct Host {
    pub server: Option<Running>,
    pub project: Project,
    pub port: u16,
    pub flags: String,
}

impl Host {
    pub fn start() -> Self {
        Self::start_in(Project::new(), "")
    }

    pub fn start_in(project: Project, flags: &str) -> Self {
        let mut host = Self { server: None, project, port: free_port(), flags: flags.to_owned() };
        host.serve();
        host
    }

    pub fn serve(&mut self) {
        let command = self.project.command(&format!("serve --listen 127.0.0.1:{} {}", self.port, self.flags));
        self.server = Some(self.project.serve(command, self.port));
    }

    /// Signals the server, and waits for its end.
    pub fn end(&mut self, signal: rustix::process::Signal) -> Outcome {
        self.server.as_ref().unwrap().signal(signal);
        self.server.take().unwrap().wait()
    }

    /// A client with the token that a command prints.
    pub fn client(&self, command: &str) -> Tenant {
        self.with_token(self.project.sluicegate(command).done().stdout.trim())
    }

    pub fn with_token(&self, token: &str) -> Tenant {
        let http = Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap();
        Tenant { http, url: format!("http://127.0.0.1:{}", self.port), token: token.to_owned() }
    }

    /// `terms` is a name, and any flags of `tenant add`.
    pub fn tenant(&self, terms: &str) -> Tenant {
        self.client(&format!("tenant add {terms}"))
    }

    /// The tenant's files, as a folder in which the helpers for plans work.
    pub fn files(&self, name: &str) -> Project {
        let shown: Value =
            serde_json::from_str(&self.project.sluicegate(&format!("tenant show {name}")).stdout).unwrap();
        Project::at(self.project.path(&format!("state/tenants/{}/files", shown["id"].as_str().unwrap())))
    }

    /// Runs a command as the tenant.
    pub fn command(&self, tenant: &Tenant, arguments: &str) -> Running {
        let mut command = self.project.command(arguments);
        command
            .env("SLUICEGATE_SERVER", &tenant.url)
            .env("SLUICEGATE_TOKEN", &tenant.token)
            .env("NO_PROXY", "*");
        self.project.start(command)
    }
}

/// A client of the server, with one token.
#[derive(Clone)]
pub struct Tenant {
    http: Client,
    pub url: String,
    pub token: String,
}

/// A response that has been read to its end. Each check gives it back, so that checks can be chained.
pub struct Answer {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub text: String,
}

impl Tenant {
    /// `route` is like `GET /v1/runs`.
    pub fn request(&self, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        let request = self.http.request(method.parse().unwrap(), format!("{}{path}", self.url));
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    pub fn send(&self, route: &str, body: impl AsRef<[u8]>) -> Answer {
        self.request(route).body(body.as_ref().to_vec()).into()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send(&format!("GET {path}"), "").is(200).json()
    }

    /// Uploads test guests under their own names.
    #[track_caller]
    pub fn upload(&self, names: &str) -> &Self {
        for name in names.split(' ') {
            self.send(&format!("PUT /v1/components/{name}"), guests::bytes(name)).ok();
        }
        self
    }

    /// Stores a workflow, which may be written as briefly as [`expand`] allows.
    pub fn try_store(&self, name: &str, workflow: &str) -> Answer {
        self.send(&format!("PUT /v1/workflows/{name}"), expand(workflow).replace("g/journal.wasm", "journal"))
    }

    #[track_caller]
    pub fn store(&self, name: &str, workflow: &str) -> &Self {
        self.try_store(name, workflow).ok();
        self
    }

    pub fn call(&self, name: &str, input: impl AsRef<[u8]>) -> Answer {
        self.send(&format!("POST /v1/workflows/{name}/call"), input)
    }

    /// Starts a recorded run, and gives its id.
    #[track_caller]
    pub fn begin(&self, name: &str) -> String {
        self.send(&format!("POST /v1/workflows/{name}/runs"), "").is(202).json()["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// The report of a run, once it has ended.
    pub fn outcome(&self, id: &str) -> Value {
        self.until(&format!("/v1/runs/{id}"), |report| {
            report["status"] != "running" && report["status"] != "interrupted"
        })
    }

    /// Gets a path again and again until its JSON meets the condition, and gives that JSON.
    #[track_caller]
    pub fn until(&self, path: &str, condition: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("{path} is as expected"), || Some(self.get(path)).filter(&condition))
    }

    /// A call whose body is sent piece by piece.
    pub fn open_call(&self, name: &str) -> OpenCall {
        let mut socket = self.socket();
        let head = format!(
            "POST /v1/workflows/{name}/call HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {}\r\ntransfer-encoding: chunked\r\n\r\n",
            self.token
        );
        socket.write_all(head.as_bytes()).unwrap();
        OpenCall { socket, received: String::new() }
    }

    pub fn socket(&self) -> TcpStream {
        let socket = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket
    }
}

pub struct OpenCall {
    pub socket: TcpStream,
    pub received: String,
}

impl OpenCall {
    /// An empty piece ends the body.
    pub fn send(&mut self, piece: &str) -> std::io::Result<()> {
        self.socket.write_all(format!("{:x}\r\n{piece}\r\n", piece.len()).as_bytes())
    }

    /// Reads until `part` has come or the connection ends, and says which.
    pub fn receives(&mut self, part: &str) -> bool {
        let mut buffer = [0; 4096];
        while !self.received.contains(part) {
            let count = self.socket.read(&mut buffer).unwrap_or(0);
            if count == 0 {
                return false;
            }
            self.received += &String::from_utf8_lossy(&buffer[..count]);
        }
        true
    }
}

impl From<RequestBuilder> for Answer {
    fn from(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: response.text().unwrap(),
        }
    }
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.status < 300, "{}", self.text);
        self
    }

    /// Checks that it is a problem document with this status and code, and shows no path of the host.
    #[track_caller]
    pub fn refuses(self, status: u16, code: &str) -> Self {
        assert_eq!((self.status, self.json()["code"].as_str()), (status, Some(code)), "{}", self.text);
        assert_eq!(
            (self.json()["status"].as_u64(), &self.headers["content-type"]),
            (Some(status.into()), &"application/problem+json".parse().unwrap())
        );
        assert!(!self.text.contains("/state/"), "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        assert_has(&self.text, part);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }
}
