//! Files that are not activities, costly compiles, and the cache.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::time::Duration;

use sluicegate_runtime::{Size, Wasm};

use crate::support::{Outcome, Project, Running, guests, runtime};

fn inspect(wasm: impl AsRef<[u8]>) -> Outcome {
    Project::new().write("it.wasm", wasm).sluicegate("inspect it.wasm").exits(2)
}

#[test]
fn a_file_that_is_not_an_activity_is_named_for_what_it_is() {
    let component = |text: &str| wat::parse_str(format!("(component {text})")).unwrap();
    inspect("<html>").says("not a WebAssembly file");
    inspect("").says("not a WebAssembly file");
    inspect(wat::parse_str("(module)").unwrap()).says("a core WebAssembly module");
    inspect(component(r#"(instance $i) (export "wasi:cli/run@0.2.0" (instance $i))"#)).says("a WASI command");
    inspect(component(r#"(instance $i) (export "sluicegate:activity/stage@2.0.0" (instance $i))"#))
        .says("version 2.0.0");
    inspect(component(r#"(instance $i) (export "sluicegate:activity/stage@1.0.0" (instance $i))"#))
        .says("contract's types");
    inspect(component("")).says("does not export");
    inspect(&guests::bytes("upper")[..5000]).says("not a valid WebAssembly component");
}

#[test]
fn every_unmet_import_is_listed() {
    let imports = r#"(import "acme:db/query@1.0.0" (instance (export "run" (func))))
        (import "wasi:random/insecure@0.2.1" (instance (export "get-insecure-random-u64" (func (result u64))) (export "dice" (func))))
        (import "loose" (func))"#;
    inspect(guests::extended(imports))
        .says("unmet imports: acme:db/query@1.0.0, wasi:random/insecure@0.2.1#dice, loose\n");
}

#[test]
fn a_file_past_the_size_limit_is_refused() {
    let project = Project::new();
    fs::File::create(project.path("huge.wasm")).unwrap().set_len(1 << 40).unwrap();
    project.sluicegate("inspect huge.wasm").exits(2).says("larger than 128 MiB");
}

#[tokio::test]
async fn a_compile_is_killed_at_its_limits() {
    let wasm = Wasm::new("whoami", guests::bytes("whoami")).unwrap();
    for (time, memory) in
        [(Duration::from_millis(1), Size::mib(4096)), (Duration::from_secs(100), Size::mib(8))]
    {
        let runtime = runtime().cache(None).compile_limits(time, memory).build().unwrap();
        let failure = runtime.component(&wasm).await.err().unwrap();
        assert_eq!(failure.code, "compile-limit", "{failure}");
    }
}

struct Cached(Project);

impl Cached {
    fn start(&self) -> Running {
        let mut command = self.0.command("run g/upper.wasm");
        command.env("SLUICEGATE_CACHE_DIR", self.0.path("cache"));
        self.0.start(command)
    }

    /// Runs, and gives the one entry of the cache with its inode.
    fn run(&self) -> (PathBuf, u64) {
        self.start().feed("a").done().prints("A\n");
        let [name] = &self.0.list("cache/compiled")[..] else {
            panic!("{:?}", self.0.list("cache/compiled"))
        };
        let path = self.0.path("cache/compiled").join(name);
        (path.clone(), fs::metadata(path).unwrap().ino())
    }
}

#[test]
fn the_cache_is_used_and_survives_cut_changed_and_foreign_files() {
    let cached = Cached(Project::new());
    let (path, inode) = cached.run();
    assert_eq!(cached.run().1, inode);
    assert_eq!(fs::metadata(path.parent().unwrap()).unwrap().mode() & 0o077, 0);
    let good = fs::read(&path).unwrap();
    let mut changed = good.clone();
    changed[good.len() / 4..][..64].fill(0xCC);
    for damaged in [&good[..good.len() / 2], &[], &changed] {
        fs::write(&path, damaged).unwrap();
        cached.run();
        assert!(fs::read(&path).unwrap() == good);
    }
    fs::set_permissions(&path, PermissionsExt::from_mode(0o666)).unwrap();
    cached.run();
    assert_eq!(fs::metadata(&path).unwrap().mode() & 0o077, 0);
}

#[test]
fn processes_can_fill_the_cache_at_once_and_do_without_one() {
    let cached = Cached(Project::new());
    for running in [cached.start(), cached.start(), cached.start()] {
        running.feed("a").done().prints("A\n");
    }
    cached.run();
    let blocked = Cached(Project::new());
    blocked.0.write("cache", "a file is in the way");
    blocked.start().feed("a").done().prints("A\n").says("cannot cache");
}

#[tokio::test]
async fn the_cache_is_bounded_and_drops_what_is_stale() {
    let project = Project::new();
    let long_ago = std::time::SystemTime::now() - Duration::from_secs(100_000);
    for name in ["cache/compiled/old.cwasm", "cache/compiled/.tmpabandoned"] {
        project.write(name, vec![0; 3 << 20]);
        fs::File::open(project.path(name)).unwrap().set_modified(long_ago).unwrap();
    }
    fs::set_permissions(project.path("cache/compiled"), PermissionsExt::from_mode(0o700)).unwrap();
    let runtime = runtime().cache(Some(project.path("cache"))).cache_limit(Size::mib(3)).build().unwrap();
    let component = runtime.component(&Wasm::new("upper", guests::bytes("upper")).unwrap()).await.unwrap();
    assert!(
        matches!(&project.list("cache/compiled")[..], [only] if only.starts_with(&component.digest().hex()))
    );
}
