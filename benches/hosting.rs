//! The server under load from wrk.

use std::time::{Duration, Instant};

use crate::measure::{figure, heading, percentile, seconds, status};
use crate::support::guests;
use crate::support::host::{Host, Tenant};
use crate::wrk::{Load, post};

const LINE: &str =
    "a small request of about a hundred bytes, which goes through a fresh sandbox and comes back changed\n";
const CONNECTIONS: u32 = 32;

fn shouting(tenant: Tenant) -> Tenant {
    tenant.upload("upper").store("w", "pipeline: [{ use: upper }]");
    tenant
}

fn call(host: &Host, tenants: &[&Tenant], connections: u32, seconds: u32) -> Load {
    let tokens: Vec<&str> = tenants.iter().map(|tenant| tenant.token.as_str()).collect();
    post(
        &host.project,
        &format!("{}/v1/workflows/w/call", tenants[0].url),
        LINE,
        &tokens,
        (connections, 0),
        seconds,
    )
}

/// The median rate of each load, over rounds that take turns.
fn rates<const N: usize>(loads: [&dyn Fn() -> Load; N]) -> [f64; N] {
    let rate = |load: &dyn Fn() -> Load| Some(load()).filter(|load| load.refused == 0.0).unwrap().per_second;
    let rounds: Vec<[f64; N]> = (0..5).map(|_| loads.map(rate)).collect();
    std::array::from_fn(|which| percentile(rounds.iter().map(|round| round[which]).collect(), 50))
}

fn peak_mb(host: &Host) -> String {
    figure(status(&host.server.as_ref().unwrap().child.id().to_string(), "VmHWM") * 1024.0 / 1e6)
}

pub fn small_calls() {
    let (host, tokio) = (Host::start(), tokio::runtime::Runtime::new().unwrap());
    let (tenant, listener) =
        (shouting(host.tenant("a")), tokio.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap());
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio.spawn(
        axum::serve(
            listener,
            axum::Router::new().route("/", axum::routing::post(async |body: axum::body::Bytes| body)),
        )
        .into_future(),
    );
    let [echo, ours] =
        rates([&|| post(&host.project, &url, LINE, &[&tenant.token], (CONNECTIONS, 0), 3), &|| {
            call(&host, &[&tenant], CONNECTIONS, 3)
        }]);
    heading(&["A bare axum echo, requests a second", "`call`", "Ours ÷ echo"]);
    println!("| {echo:.0} | {ours:.0} | {:.2} |", ours / echo);
}

pub fn beside_spinners() {
    let host = Host::start();
    let (quiet, noisy) = (shouting(host.tenant("quiet")), host.tenant("noisy"));
    // Each of its calls needs the guests' threads, which a tiny one does not.
    quiet
        .upload("sleep")
        .store("waits", "pipeline: [{ use: sleep, from: input, with: { ms: 1 } }, { use: upper }]");
    let p99 = |name: &str| {
        post(
            &host.project,
            &format!("{}/v1/workflows/{name}/call", quiet.url),
            LINE,
            &[&quiet.token],
            (1, 0),
            5,
        )
        .p99_ms
    };
    let idle = ["w", "waits"].map(p99);
    noisy.upload("spin").store("w", "pipeline: [{ use: spin }]");
    (0..50).for_each(|_| drop(noisy.begin("w")));
    heading(&["The quiet tenant's call", "p99 when idle, ms", "Beside 50 spinners", "Rise"]);
    for ((label, idle), busy) in
        ["Upper-case", "Sleep 1 ms, then upper-case"].into_iter().zip(idle).zip(["w", "waits"].map(p99))
    {
        println!("| {label} | {} | {} | {} |", figure(idle), figure(busy), figure(busy - idle));
    }
}

pub fn overload() {
    let host = Host::start();
    let tenant = host.tenant("a");
    tenant
        .upload("count")
        .store("w", "pipeline: [{ use: count, with: { to: 4000 } }, { use: jq, with: { filter: empty } }]");
    let served = |load: &Load| load.per_second * (1.0 - load.refused);
    let capacity = served(&call(&host, &[&tenant], 8, 3));
    let refusals = |route: &'static str| {
        let (mut times, until) = (Vec::new(), Instant::now() + Duration::from_secs(5));
        while Instant::now() < until {
            std::thread::sleep(Duration::from_millis(5));
            let mut status = 0;
            times.extend(
                Some(seconds(|| status = tenant.send(route, "").status) * 1e3).filter(|_| status == 429),
            );
        }
        figure(percentile(times, 99))
    };
    heading(&[
        "Load, on 1,280 connections",
        "Offered ÷ capacity",
        "Served ÷ capacity",
        "A refusal's p99, ms",
        "Peak resident, MB",
        "Accepted runs lost",
    ]);
    let (calls, runs, tenfold) =
        ("POST /v1/workflows/w/call", "POST /v1/workflows/w/runs", (1280e3 / 14.0 / capacity) as u32);
    for (label, route, pause) in
        [("Calls", calls, tenfold), ("Recorded runs", runs, tenfold), ("Calls, retried at once", calls, 0)]
    {
        let (url, before) =
            (format!("{}{}", tenant.url, &route[5..]), tenant.get("/v1/usage")["runs"].as_f64().unwrap());
        let (load, p99) = std::thread::scope(|scope| {
            let probe = scope.spawn(|| refusals(route));
            (post(&host.project, &url, "", &[&tenant.token], (1280, pause), 6), probe.join().unwrap())
        });
        let done = (tenant.get("/v1/usage")["runs"].as_f64().unwrap() - before) / 6.0;
        tenant.until("/v1/usage", |usage| usage["unfinished"] == 0 && usage["running"] == 0);
        let lost = ["running", "failed", "stopped"].map(|status| {
            tenant.get(&format!("/v1/runs?status={status}"))["items"].as_array().unwrap().len()
        });
        println!(
            "| {label} | {:.0} | {:.2} | {p99} | {} | {} |",
            load.per_second / capacity,
            done / capacity,
            peak_mb(&host),
            lost.iter().sum::<usize>()
        );
    }
}

pub fn many_tenants() {
    let host = Host::start();
    let (operator, upper) = (host.client("token add --operator"), guests::bytes("upper"));
    let add = |number: u32| {
        let mut tenant = operator.clone();
        tenant.token = operator.send("POST /v1/tenants", format!("name: t{number}")).is(201).json()["token"]
            .as_str()
            .unwrap()
            .to_owned();
        // A custom section of its own makes it another component, with its own compiled code.
        let own = [&upper[..], &[0, 6, 1, b'n'], &number.to_le_bytes()].concat();
        tenant.send("PUT /v1/components/upper", own).is(201);
        tenant.store("w", "pipeline: [{ use: upper }]");
        tenant
    };
    let tenants: Vec<Tenant> = (0..1000).map(add).collect();
    let all: Vec<&Tenant> = tenants.iter().collect();
    let [one, many] =
        rates([&|| call(&host, &[all[0]; 1000], CONNECTIONS, 3), &|| call(&host, &all, CONNECTIONS, 3)]);
    heading(&["One tenant, calls a second", "1,000 tenants in turn", "Ratio", "Peak resident, MB"]);
    println!("| {one:.0} | {many:.0} | {:.2} | {} |", many / one, peak_mb(&host));
}
