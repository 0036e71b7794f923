//! Real servers of other programs, on loopback.

use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use super::{Project, Running, wait_until};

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
