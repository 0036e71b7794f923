//! Timing, reading a process's use of resources, making input, and printing tables.

use std::process::{Command, Stdio};
use std::time::Instant;

pub const ROUNDS: usize = 7;

pub fn percentile(mut samples: Vec<f64>, percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() - 1) * percent / 100]
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

/// The median of several rounds, after one to warm up.
pub fn median(rounds: usize, mut work: impl FnMut()) -> f64 {
    work();
    percentile((0..rounds).map(|_| seconds(&mut work)).collect(), 50)
}

/// The processor time of this process so far, on all of its threads.
pub fn processor_seconds() -> f64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// Runs a command that must succeed, and discards its output.
pub fn execute(command: &mut Command) {
    let output = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// A figure of `/proc/PROCESS/status`, such as `Threads`. A process that has ended has 0 of memory.
pub fn status(process: &str, key: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).unwrap_or("0");
    line.split_whitespace().next().unwrap().parse().unwrap()
}

pub fn resident_mb(process: &str) -> f64 {
    status(process, "VmRSS") * 1024.0 / 1e6
}

pub fn tokio() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

/// About `total` bytes of JSON Lines. Their lengths vary by a quarter around `size`.
pub fn orders(size: usize, total: usize) -> Vec<u8> {
    let (mut random, mut lines) = (fastrand::Rng::with_seed(size as u64), String::new());
    while lines.len() < total {
        let (start, length) = (lines.len(), random.usize(size - size / 4..=size + size / 4));
        lines += &format!(r#"{{"n":{}"#, random.u32(..1000));
        if length > 50 {
            lines += &format!(r#","status":"{}""#, ["open", "paid", "void"][random.usize(..3)]);
        }
        for field in 0.. {
            let Some(room) = (start + length).checked_sub(lines.len() + 8) else { break };
            let word: String = (0..random.usize(4..40).min(room)).map(|_| random.alphanumeric()).collect();
            lines += &format!(r#","{}":"{word}""#, char::from(b'a' + (field % 12) as u8));
        }
        lines += "}\n";
    }
    lines.into_bytes()
}

pub fn heading(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

/// A figure to three significant digits.
pub fn figure(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.abs().max(0.01).log10().floor()).max(0.0) as usize)
}
