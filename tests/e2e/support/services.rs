//! Real servers of other programs, on loopback.

use std::fs::Permissions;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use super::{Project, Running, repository, wait_until};

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Whether a suite can run, which needs `probe` to succeed. If not, it is named, and in CI it fails.
pub fn available(suite: &str, probe: &str) -> bool {
    let found = Command::new("sh")
        .args(["-c", probe])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .unwrap()
        .success();
    if !found {
        assert!(std::env::var_os("CI").is_none(), "{suite} needs `{probe}` to succeed");
        // Past the test harness, which would hide it.
        let _ = std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("\nSKIPPED {suite}: `{probe}` fails\n").as_bytes(),
        );
    }
    found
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
    pub fn mail_server(&self, mode: &str) -> Option<(Running, u16)> {
        available("the mail tests", "/usr/bin/python3 -c 'import aiosmtpd'").then(|| {
            let (mut command, port) = (self.program("/usr/bin/python3"), free_port());
            self.certify(".");
            command
                .arg(repository().join("tests/e2e/support/mail_server.py"))
                .args([&port.to_string(), mode]);
            (self.serve(command, port), port)
        })
    }

    pub fn mails(&self) -> Vec<String> {
        self.list("mail").iter().map(|name| self.read(&format!("mail/{name}"))).collect()
    }

    /// A PostgreSQL of its own, whose certificate is `postgres/cert.pem`.
    pub fn postgres(&self) -> Option<Postgres> {
        available("the PostgreSQL tests", "ls /usr/lib/postgresql/*/bin/initdb || command -v initdb").then(
            || {
                let (mut command, port) =
                    (self.program(repository().join("scripts/postgres").to_str().unwrap()), free_port());
                self.certify("postgres");
                std::fs::set_permissions(self.path("."), Permissions::from_mode(0o755)).unwrap();
                command.args([
                    "postgres",
                    &port.to_string(),
                    "--ssl=on",
                    "--ssl_cert_file=../cert.pem",
                    "--ssl_key_file=../key.pem",
                ]);
                command.env("DB_PASSWORD", PASSWORD);
                let postgres = Postgres { server: self.serve(command, port), port };
                wait_until("PostgreSQL is ready", || {
                    postgres.psql("select").output().unwrap().status.success()
                });
                postgres
            },
        )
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
