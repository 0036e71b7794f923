//! Real servers of other programs, on loopback.

use std::fs::Permissions;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use super::{Project, Running, repository, wait_until};

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Fails the test unless `program` is on the path. It is for a program that a script or a loop runs,
/// whose absence would otherwise look like a server that is slow to start.
#[track_caller]
pub fn require(program: &str) {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_installed = std::env::split_paths(&path).any(|folder| folder.join(program).is_file());
    assert!(is_installed, "this test needs `{program}`, which is not on the path");
}

impl Project {
    /// Starts a server, and waits until it listens on `port`. It is killed when it is dropped.
    pub fn serve(&self, mut command: Command, port: u16) -> Running {
        command.stdout(Stdio::null());
        let mut running = self.start(command);
        wait_until("the server listens", || {
            running.child.try_wait().unwrap().is_some() || TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        if running.child.try_wait().unwrap().is_some() {
            panic!("the server ended: {}", running.wait().stderr);
        }
        running
    }
}

pub const PASSWORD: &str = "letmein";

impl Project {
    /// Writes `cert.pem` and `key.pem` for 127.0.0.1 into a folder.
    fn certify(&self, folder: &str) {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        self.write(&format!("{folder}/cert.pem"), made.cert.pem())
            .write(&format!("{folder}/key.pem"), made.signing_key.serialize_pem());
        std::fs::set_permissions(self.path(&format!("{folder}/key.pem")), Permissions::from_mode(0o600))
            .unwrap();
    }

    /// A mail server in one of the modes of `mail_server.py`, and its port.
    pub fn mail_server(&self, mode: &str) -> (Running, u16) {
        let port = free_port();
        self.certify(".");
        // Debian's aiosmtpd is installed for this Python, which may not be the first on the path.
        let mut command = self.program("/usr/bin/python3");
        command.arg(repository().join("tests/e2e/support/mail_server.py")).args([&port.to_string(), mode]);
        (self.serve(command, port), port)
    }

    pub fn mails(&self) -> Vec<String> {
        self.list("mail").iter().map(|name| self.read(&format!("mail/{name}"))).collect()
    }

    /// A PostgreSQL of its own, whose certificate is `postgres/cert.pem`.
    pub fn postgres(&self) -> Postgres {
        require("psql");
        let port = free_port();
        self.certify("postgres");
        // Under root, the server runs as another user, who must be able to reach its folder.
        std::fs::set_permissions(self.path("."), Permissions::from_mode(0o755)).unwrap();
        let mut command = self.program(repository().join("scripts/postgres").to_str().unwrap());
        command.args(["postgres", &port.to_string()]);
        command.args(["--ssl=on", "--ssl_cert_file=../cert.pem", "--ssl_key_file=../key.pem"]);
        let postgres = Postgres { server: self.serve(command, port), port };
        wait_until("PostgreSQL is ready", || postgres.psql("select").output().unwrap().status.success());
        postgres
    }
}

pub struct Postgres {
    server: Running,
    pub port: u16,
}

impl Postgres {
    pub fn psql(&self, sql: &str) -> Command {
        let mut command = Command::new("psql");
        command
            .arg(format!("postgres://shop:{PASSWORD}@127.0.0.1:{}/postgres?sslmode=disable", self.port))
            .args(["-XqAtc", sql]);
        command
    }

    pub fn sql(&self, sql: &str) -> String {
        let output = self.psql(sql).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// The keys of `with` that lead to it, and the `allow` that grants it.
    pub fn keys(&self) -> [String; 2] {
        let host = format!("127.0.0.1:{}", self.port);
        [
            format!("database: 'postgres://shop@{host}/postgres', password: {{ secret: DB_PASSWORD }}"),
            format!("{{ net: ['postgres://{host}'], secrets: [DB_PASSWORD] }}"),
        ]
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Unlike a kill, this ends its children and frees its shared memory.
        self.server.signal(rustix::process::Signal::QUIT);
        let _ = self.server.child.wait();
    }
}
