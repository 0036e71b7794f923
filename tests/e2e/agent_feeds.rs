//! Feeds as they are served: paging, ordering, encodings, failures and credentials.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::support::feed::page;
use crate::support::wait::jitter;
use crate::support::web::{Reply, Request, Server, reply};
use crate::support::{Project, assert_has, wait_until};

/// A server of pages that a test can change, which answers conditional requests.
struct Site {
    pages: Arc<Mutex<HashMap<String, String>>>,
    server: Server,
}

impl Site {
    fn new(pages: &[(&str, &str)]) -> Self {
        let served = Arc::new(Mutex::new(HashMap::<String, String>::new()));
        let shared = served.clone();
        let server = Server::start(move |request| match shared.lock().unwrap().get(&request.path) {
            None => reply(404, &[], ""),
            Some(items) if items == "500" => reply(500, &[], ""),
            Some(items) if request.header("if-none-match") == Some(&format!("{items:?}")) => {
                reply(304, &[], "")
            }
            Some(items) => reply(200, &[("etag", &format!("{items:?}"))], page(items)),
        });
        let site = Self { pages: served, server };
        site.set(pages);
        site
    }

    fn set(&self, pages: &[(&str, &str)]) {
        self.pages
            .lock()
            .unwrap()
            .extend(pages.iter().map(|(path, items)| ((*path).to_owned(), (*items).to_owned())));
    }

    fn agent(&self) -> Project {
        Project::agent(&format!("{}/feed", self.server.origin), "")
    }

    fn paths_since(&self, seen: usize) -> String {
        self.server.requests()[seen..]
            .iter()
            .map(|request| request.path.as_str())
            .collect::<Vec<_>>()
            .join(" ")
    }
}

#[test]
fn older_pages_are_read_once_and_an_idle_poll_is_one_conditional_request() {
    let site = Site::new(&[
        ("/feed", "d1@4 prev-archive=a/2"),
        ("/a/2", "b1@2 c1@3 next=1"),
        ("/a/1", "a1@1 next=/feed"),
    ]);
    let project = site.agent();
    assert_eq!(project.delivered(), "a1 b1 c1 d1");
    assert_eq!((project.delivered(), site.paths_since(3)), (String::new(), "/feed".to_owned()));
    assert!(site.server.requests()[3].header("if-none-match").is_some());
    site.set(&[("/feed", "prev-archive=a/3"), ("/a/3", "e1@5 d1@4 prev-archive=2")]);
    assert_eq!((project.delivered(), site.paths_since(4)), ("e1".to_owned(), "/feed /a/3 /a/2".to_owned()));
}

#[test]
fn a_previous_link_is_the_cursor_and_the_order_of_the_pages_is_kept() {
    let site =
        Site::new(&[("/feed", "c1@1 b1@9 previous=/after/1 next=/old"), ("/old", "a1@5"), ("/after/1", "")]);
    let project = site.agent();
    assert_eq!(project.delivered(), "a1 b1 c1");
    site.set(&[
        ("/after/1", "e1@2 d1@3 previous=2 next=/feed"),
        ("/after/2", "-a@6 previous=3"),
        ("/after/3", "previous=3"),
    ]);
    assert_eq!(project.delivered(), "d1 e1 -a");
    let seen = site.server.requests().len();
    assert_eq!((project.delivered(), site.paths_since(seen)), (String::new(), "/after/3".to_owned()));
}

#[test]
fn times_that_are_equal_or_older_hide_nothing() {
    let project = Project::agent("feed.atom", "");
    assert_eq!(project.publish("a2@5 a1@5").delivered(), "a1 a2");
    assert_eq!(project.publish("c1@1 b1@5 a2@5 a1@5").delivered(), "c1 b1");
    assert_eq!(project.publish("a1@5 b1@5").delivered(), "a1");
    assert_eq!(project.publish("d1@7 -d@7").delivered(), "d1 -d");
    assert_eq!(project.publish("d2@7 -d@7").delivered(), "");
}

#[test]
fn an_entry_without_an_id_or_a_time_is_set_aside_once() {
    let project = Project::agent("feed.atom", "");
    project.write("feed.atom", page("a1@1").replace("<entry>", "<entry><title>lost</title></entry><entry>"));
    assert_eq!([project.delivered(), project.delivered()], ["a1", ""]);
    assert_eq!(project.json("agent status agent.yaml")["failed_count"], 1);
}

#[test]
fn a_failing_page_moves_nothing_and_the_walk_goes_on_from_it() {
    let site = Site::new(&[("/feed", "c1@3 next=2"), ("/2", "b1@2 next=3"), ("/3", "500")]);
    let project = site.agent();
    project.once().exits(75).says("500");
    assert_eq!(project.noted(), "start stop");
    assert_eq!(project.json("agent status agent.yaml")["feed_error"]["code"], "feed-unavailable");
    site.set(&[("/3", "a1@1"), ("/feed", "d1@4 c1@3 next=2")]);
    assert_eq!(
        (project.delivered(), site.paths_since(3)),
        ("a1 b1 c1 d1".to_owned(), "/3 /feed /2".to_owned())
    );
}

fn served(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Project {
    Project::agent(&Server::start(answer).origin, "")
}

#[test]
fn what_is_not_a_whole_atom_page_is_named_and_delivers_nothing() {
    let whole = page("b1@2 a1@1");
    for (body, code, complaint) in [
        (&whole[..whole.len() - "</feed>".len()], 75, "cut off"),
        ("", 75, "cut off"),
        ("<!DOCTYPE html><html><body>Sign in<br></html>", 2, "an HTML page"),
        ("<?xml version='1.0'?><rss version='2.0'><channel/></rss>", 2, "an RSS document"),
        ("{\"items\": []}", 2, "not XML"),
    ] {
        let body = body.to_owned();
        let project = served(move |_| reply(200, &[], &body));
        project.once().exits(code).says(complaint);
        assert_eq!(project.noted(), "start stop");
    }
    served(move |_| reply(200, &[], format!("{whole}\n\n")).cut(1)).once().exits(75);
    Project::agent("missing.atom", "").once().exits(75);
}

#[test]
fn other_encodings_and_gzip_give_the_same_entries() {
    let text = page("å1@1");
    let latin1 = |text: &str| text.chars().map(|c| c as u8).collect::<Vec<_>>();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(text.as_bytes()).unwrap();
    for (header, body) in [
        (("x", "bom"), format!("\u{feff}{text}").into_bytes()),
        (
            ("x", "utf-16"),
            format!("\u{feff}<?xml version='1.0' encoding='UTF-16'?>{text}")
                .encode_utf16()
                .flat_map(u16::to_be_bytes)
                .collect(),
        ),
        (("x", "declared"), latin1(&format!("<?xml version='1.0' encoding='iso-8859-1'?>\r\n{text}"))),
        (("content-type", "text/xml; Charset=\"Windows-1252\""), latin1(&text)),
        (("content-encoding", "gzip"), gzip.finish().unwrap()),
    ] {
        assert_eq!(served(move |_| reply(200, &[header], &body)).delivered(), "å1", "{header:?}");
    }
}

#[test]
fn a_daemon_waits_as_long_as_retry_after_says() {
    let times = Arc::new(Mutex::new(Vec::new()));
    let seen = times.clone();
    let server = Server::start(move |_| {
        seen.lock().unwrap().push(Instant::now());
        if seen.lock().unwrap().len() == 1 {
            reply(429, &[("retry-after", "1")], "")
        } else {
            reply(200, &[], page("a1@1"))
        }
    });
    let project = Project::agent(&server.origin, "backoff: 1ms");
    let _running = project.start(project.command("agent run agent.yaml"));
    project.await_note("a1", 1);
    let times = times.lock().unwrap();
    // The delay is what is promised here. This is a lower bound, which a slow machine cannot break.
    assert!(times[1] - times[0] >= Duration::from_secs(1));
}

#[test]
fn credentials_go_only_to_the_feeds_origin_and_other_origins_need_a_grant() {
    let other = Site::new(&[("/old", "a1@1")]);
    for (auth, expected) in [
        ("bearer: { secret: KEY }", "Bearer hunter2"),
        ("basic: { user: me, password: { secret: KEY } }", "Basic bWU6aHVudGVyMg=="),
    ] {
        let target = format!("{}/old", other.server.origin);
        let own = Server::start(move |request| match &*request.path {
            _ if request.header("authorization") != Some(expected) => reply(401, &[], ""),
            "/" => reply(200, &[], page("b1@2 next=moved")),
            _ => reply(302, &[("location", &target)], ""),
        });
        let project = Project::agent(&own.origin, &format!("auth: {{ {auth} }}"));
        let run = |key: &str| {
            let mut command = project.command("agent run agent.yaml --once");
            command.env("KEY", key);
            project.start(command).feed("")
        };
        project.once().exits(2).says("missing-secret");
        run("wrong").exits(2).says("401");
        let before = other.server.connections();
        run("hunter2").exits(2).says(&format!("net: [\"{}\"]", other.server.origin));
        assert_eq!(other.server.connections(), before);
        project.write(
            "agent.yaml",
            project
                .read("agent.yaml")
                .replace("write:", &format!("net: ['{}'], write:", other.server.origin)),
        );
        run("hunter2").done();
        assert!(project.noted().ends_with("start a1 b1 stop"));
    }
    assert!(other.server.requests().iter().all(|request| request.header("authorization").is_none()));
}

#[test]
fn a_feed_reaches_no_file_by_an_entity_or_by_a_link() {
    let project = Project::agent("feeds/feed.atom", "");
    let private =
        project.write("private.atom", page("private1@1")).path("private.atom").display().to_string();
    project.write(
        "feeds/feed.atom",
        format!(
            "<!DOCTYPE feed [<!ENTITY e SYSTEM 'file://{private}'>]>{}",
            page("a1@1").replace(">a1<", ">&e;<")
        ),
    );
    assert_eq!(project.delivered(), "&e;");
    project
        .write("feeds/feed.atom", page("b1@2 next=../private.atom"))
        .once()
        .exits(2)
        .says("outside its folder");
    served(move |_| reply(200, &[], page(&format!("b1@2 next=file://{private}"))))
        .once()
        .exits(2)
        .says("outside its folder");
}

/// A change log in which each id is listed once, with the latest change on top.
struct Source {
    changes: Vec<String>,
    random: fastrand::Rng,
    count: i64,
}

impl Source {
    fn change(&mut self) {
        let id = format!("{}{}", self.random.char('a'..='h'), self.random.char('a'..='h'));
        // Many changes share a second. Only a tombstone cannot be undone within its own.
        self.count += 1;
        let second = self.count / 25;
        if self.changes.contains(&format!("-{id}@{second}")) {
            return;
        }
        self.changes.retain(|change| !change.trim_start_matches('-').starts_with(&id));
        let is_deletion = self.random.u8(..5) == 0;
        self.changes.insert(
            0,
            if is_deletion { format!("-{id}@{second}") } else { format!("{id}{}@{second}", self.count) },
        );
    }
}

#[test]
fn a_change_with_the_same_time_that_is_pushed_down_during_a_walk_is_delivered() {
    let walks = [
        &["a1@1"][..],
        // After the first page, a2, b1, c1 and d1 are added, and the feed goes on shifting.
        &["x1@1 a1@1 next=/1", "b1@1 next=/2", "a2@1 x1@1"],
        &["d1@1 c1@1 next=/1", "b1@1 next=/2", "a2@1 x1@1"],
    ];
    let pages = Mutex::new(walks.concat().into_iter());
    let server = Server::start(move |_| reply(200, &[], page(pages.lock().unwrap().next().unwrap())));
    let project = Project::agent(&server.origin, "");
    assert_has(project.delivered(), "a1");
    assert!(!project.delivered().contains("a2"));
    assert_has(project.delivered(), "a2");
}

#[test]
fn a_mirror_ends_up_equal_to_a_hostile_changing_feed_despite_kills() {
    let source =
        Arc::new(Mutex::new(Source { changes: Vec::new(), random: fastrand::Rng::with_seed(5), count: 0 }));
    (0..200).for_each(|_| source.lock().unwrap().change());
    let calm = Arc::new(AtomicBool::new(false));
    let (shared, is_calm) = (source.clone(), calm.clone());
    let server = Server::start(move |request| {
        let (source, is_calm) = (&mut *shared.lock().unwrap(), is_calm.load(SeqCst));
        let burst = if is_calm { 0 } else { [0, 0, 0, 1, 2, 14][source.random.usize(..6)] };
        (0..burst).for_each(|_| source.change());
        let from: usize = request.path[1..].parse().unwrap_or(0);
        let next =
            if from + 5 < source.changes.len() { format!("next=/{}", from + 5) } else { String::new() };
        let body = page(&format!(
            "{next} {}",
            source.changes.iter().skip(from).take(5).cloned().collect::<Vec<_>>().join(" ")
        ));
        match if is_calm { 99 } else { source.random.u8(..16) } {
            0 => reply(500, &[], ""),
            1 => reply(429, &[("retry-after", "0")], ""),
            2 => reply(200, &[], &body).cut(source.random.usize(1..body.len())),
            3 => reply(200, &[], &body[..source.random.usize(..body.len())]),
            _ => reply(200, &[], body),
        }
    });
    let project = Project::new();
    let agent = "use: g/mirror.wasm, with: { folder: out }, allow: { write: [out] }, poll: 1ms, backoff: 1ms";
    project.write("agent.yaml", format!("{{ feed: '{}', {agent} }}", server.origin));
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..40 {
        let (running, wanted) = (
            project.start(project.command("agent run agent.yaml")),
            server.requests().len() + random.usize(1..25),
        );
        wait_until("it reads the feed", || server.requests().len() >= wanted);
        jitter(&mut random, Duration::from_millis(20));
        drop(running);
    }
    calm.store(true, SeqCst);
    project.once().done();

    let source = source.lock().unwrap();
    let live = source.changes.iter().filter(|change| !change.starts_with('-'));
    let expected: BTreeMap<String, &str> =
        live.map(|change| (format!("{}.xml", &change[..2]), change.split('@').next().unwrap())).collect();
    assert!(project.list("out").iter().filter(|name| *name != ".draft").eq(expected.keys()));
    expected.iter().for_each(|(name, title)| {
        assert_has(project.read(&format!("out/{name}")), &format!("<title>{title}</title>"))
    });
    assert!(source.count > 600);
}
