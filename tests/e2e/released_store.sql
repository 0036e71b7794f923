-- A store of format 2, as Sluicegate 0.1.0 (commit 7d55cef) left it. This file never changes: it stands for the
-- stores that users have. If a test cannot read it, mend the product. A new format gets a new file beside this one.
--
-- That release's binary made the store in one folder, with its data folder in `state`:
--
--   done.yaml         `run` failed after its load had committed. `restart --refresh` finished it, and logged a line.
--   failed.yaml       `run --var region=north`, with a row as input, failed for want of the table `late`. So did `restart`.
--   interrupted.yaml  `run` was killed with SIGKILL during the step `count`.
--   agent.yaml        `agent run --once` delivered the entry `a`, and the entry `b` failed.
--   The tenant acme   `tenant add acme --allow-sqlite --quota memory=256MiB` made it. Through `serve`, it stored a secret,
--                     two workflows and a schedule, called `load`, and started `nightly` with an idempotency key.
--                     Both failed for want of the table `late`.
--
-- The rest is the output of `sqlite3 state/sluicegate.db .dump`, with three changes. @PROJECT@ stands for the folder.
-- Blobs, which are all text, are written as text and not in hex. The three pragmas below, which `.dump` leaves out, are
-- added. The token, the secret and its key were made for this file alone, and are in released_store.rs.

PRAGMA application_id = 1397507924;
PRAGMA user_version = 2;
PRAGMA journal_mode = WAL;

PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE blobs (
    digest TEXT PRIMARY KEY,
    bytes BLOB NOT NULL
) STRICT;
INSERT INTO blobs VALUES('sha256:c9f794df313b19b8ad350fdf85ac1961a717ec915101a9051e692de3e997dace',CAST('sluicegate connector sql-load' AS BLOB));
INSERT INTO blobs VALUES('sha256:d45ef9ace8af44ea59402e67aed9492e49130297c7a6c7e344b099f97391f108',CAST('serial:
  - name: load
    pipeline:
      - { use: sql-load, from: { values: [{ mark: done }] }, with: { database: db/shop.db, table: marks }, allow: { write: [db] } }
' AS BLOB));
INSERT INTO blobs VALUES('sha256:40c82e62b884cf33a9934341d3e8ce98d8c5aca5f5839cb85905c9a64df1cc3e',CAST('sluicegate connector sql-query' AS BLOB));
INSERT INTO blobs VALUES('sha256:c06ed92c6dcbe4eb5b51ddcb89e8d36b05d8167c59158c961d9b404cf5222156',CAST('sluicegate connector store-put' AS BLOB));
INSERT INTO blobs VALUES('sha256:e87e3ddc66873138982cbc52120601e655b1481a895371ba8380e511f21c4e7f',CAST('sluicegate connector store-get' AS BLOB));
INSERT INTO blobs VALUES('sha256:5f4af1cf0f9ba4ee5a5b5bb1b8b043f2fc8265d04bce091ca5e2e5950df35f77',CAST('variables: { region: null }
serial:
  - name: first
    set: count
    pipeline:
      - { use: sql-load, from: { values: [{ mark: first }] }, with: { database: db/shop.db, table: marks }, allow: { write: [db] } }
  - name: keep
    pipeline:
      - { use: sql-query, with: { database: db/shop.db, sql: "select ''kept'' as mark" }, allow: { read: [db] } }
      - { use: store-put, with: { key: rows } }
  - name: input
    pipeline:
      - { use: sql-load, from: input, with: { database: db/shop.db, table: late }, allow: { write: [db] } }
  - name: fetch
    pipeline:
      - { use: store-get, with: { key: rows } }
      - { use: sql-load, with: { database: db/shop.db, table: late }, allow: { write: [db] } }
  - name: variables
    pipeline:
      - { use: sql-load, from: { values: [{ mark: "${region} ${count}" }] }, with: { database: db/shop.db, table: late }, allow: { write: [db] } }
' AS BLOB));
INSERT INTO blobs VALUES('sha256:d0515ad8346e5994dbf0620b2ac651cd83501194c41ed6e18a41052fef9b2135',CAST('restart: all-children
serial:
  - name: first
    pipeline:
      - { use: sql-load, from: { values: [{ mark: first }] }, with: { database: db/shop.db, table: marks }, allow: { write: [db] } }
  - name: count
    pipeline:
      - use: sql-query
        with:
          database: db/shop.db
          sql: with recursive r(n) as (select 1 union all select n + 1 from r, settings where n < rounds) select count(*) as n from r
        allow: { read: [db] }
' AS BLOB));
INSERT INTO blobs VALUES('sha256:e33664dbffa442f09594149ae33ebdc7bf4d0c352a8e7ebbbe28f268e2030fca',CAST('serial:
  - name: first
    pipeline:
      - { use: sql-load, from: { values: [{ mark: first }] }, with: { database: shop.db, table: marks }, allow: { write: [.] } }
  - name: input
    pipeline:
      - { use: sql-load, from: input, with: { database: shop.db, table: late }, allow: { write: [.] } }
' AS BLOB));
CREATE TABLE runs (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    tenant TEXT NOT NULL,
    workflow TEXT NOT NULL,
    -- A run that says "running" while nobody holds its lock was interrupted.
    status TEXT NOT NULL,
    error TEXT,
    started INTEGER NOT NULL,
    ended INTEGER,
    -- NULL, or whether the stop that has been asked for is to be at once.
    stop_now INTEGER,
    -- JSON: all that a restart needs.
    frozen TEXT NOT NULL
, bytes INTEGER, bookmark TEXT, is_call INTEGER NOT NULL DEFAULT 0, request_key TEXT, request TEXT) STRICT;
INSERT INTO runs VALUES(1,'01a2e158-1a44-75bb-b286-a5901db98182','','done.yaml','"done"',NULL,1799076978345,1799076978384,NULL,'{"start":{"id":"01a2e158-1a44-75bb-b286-a5901db98182","date":"2027-01-04","variables":{}},"name":"done.yaml","folder":"@PROJECT@","text":"sha256:d45ef9ace8af44ea59402e67aed9492e49130297c7a6c7e344b099f97391f108","timeout":null,"components":{"sql-load":"sha256:c9f794df313b19b8ad350fdf85ac1961a717ec915101a9051e692de3e997dace"},"has_input":false}',NULL,NULL,0,NULL,NULL);
INSERT INTO runs VALUES(3,'01a2e158-2030-74fb-934c-df12431b5f65','','failed.yaml','"failed"','{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"],"activity":"sql-load","step":"input"}',1799076979468,1799076979513,NULL,'{"start":{"id":"01a2e158-2030-74fb-934c-df12431b5f65","date":"2027-01-04","variables":{"region":"north"}},"name":"failed.yaml","folder":"@PROJECT@","text":"sha256:5f4af1cf0f9ba4ee5a5b5bb1b8b043f2fc8265d04bce091ca5e2e5950df35f77","timeout":null,"components":{"sql-load":"sha256:c9f794df313b19b8ad350fdf85ac1961a717ec915101a9051e692de3e997dace","sql-query":"sha256:40c82e62b884cf33a9934341d3e8ce98d8c5aca5f5839cb85905c9a64df1cc3e","store-put":"sha256:c06ed92c6dcbe4eb5b51ddcb89e8d36b05d8167c59158c961d9b404cf5222156","store-get":"sha256:e87e3ddc66873138982cbc52120601e655b1481a895371ba8380e511f21c4e7f"},"has_input":true}',NULL,NULL,0,NULL,NULL);
INSERT INTO runs VALUES(5,'01a2e158-24ba-77a2-9338-52059b86b5de','','interrupted.yaml','"running"',NULL,1799076980056,NULL,NULL,'{"start":{"id":"01a2e158-24ba-77a2-9338-52059b86b5de","date":"2027-01-04","variables":{}},"name":"interrupted.yaml","folder":"@PROJECT@","text":"sha256:d0515ad8346e5994dbf0620b2ac651cd83501194c41ed6e18a41052fef9b2135","timeout":null,"components":{"sql-load":"sha256:c9f794df313b19b8ad350fdf85ac1961a717ec915101a9051e692de3e997dace","sql-query":"sha256:40c82e62b884cf33a9934341d3e8ce98d8c5aca5f5839cb85905c9a64df1cc3e"},"has_input":false}',NULL,NULL,0,NULL,NULL);
INSERT INTO runs VALUES(6,'01a2e158-375c-7268-a750-8766efeb251d','acme.4f668a6cbd2d','load','"failed"','{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"],"activity":"sql-load"}',1799076984669,1799076984697,NULL,'null',1334,NULL,1,NULL,NULL);
INSERT INTO runs VALUES(7,'01a2e158-37f0-720a-a506-8454af6bbcbd','acme.4f668a6cbd2d','nightly','"failed"','{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"],"activity":"sql-load","step":"input"}',1799076984852,1799076985060,NULL,'{"start":{"id":"01a2e158-37f0-720a-a506-8454af6bbcbd","date":"2027-01-04","variables":{}},"name":"nightly","folder":"@PROJECT@/state/tenants/acme.4f668a6cbd2d/files","text":"sha256:e33664dbffa442f09594149ae33ebdc7bf4d0c352a8e7ebbbe28f268e2030fca","timeout":"1h","components":{"sql-load":"sha256:c9f794df313b19b8ad350fdf85ac1961a717ec915101a9051e692de3e997dace"},"has_input":true}',2442,NULL,0,'night-1','sha256:a4b894289ff86f5bb2d9b0365753b243a6ce041138c021470f983b91faf80383');
CREATE TABLE run_blobs (
    run INTEGER NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (run, digest)
) STRICT, WITHOUT ROWID;
INSERT INTO run_blobs VALUES(3,'sha256:40c82e62b884cf33a9934341d3e8ce98d8c5aca5f5839cb85905c9a64df1cc3e');
INSERT INTO run_blobs VALUES(5,'sha256:40c82e62b884cf33a9934341d3e8ce98d8c5aca5f5839cb85905c9a64df1cc3e');
INSERT INTO run_blobs VALUES(3,'sha256:5f4af1cf0f9ba4ee5a5b5bb1b8b043f2fc8265d04bce091ca5e2e5950df35f77');
INSERT INTO run_blobs VALUES(3,'sha256:c06ed92c6dcbe4eb5b51ddcb89e8d36b05d8167c59158c961d9b404cf5222156');
INSERT INTO run_blobs VALUES(1,'sha256:c9f794df313b19b8ad350fdf85ac1961a717ec915101a9051e692de3e997dace');
INSERT INTO run_blobs VALUES(3,'sha256:c9f794df313b19b8ad350fdf85ac1961a717ec915101a9051e692de3e997dace');
INSERT INTO run_blobs VALUES(5,'sha256:c9f794df313b19b8ad350fdf85ac1961a717ec915101a9051e692de3e997dace');
INSERT INTO run_blobs VALUES(7,'sha256:c9f794df313b19b8ad350fdf85ac1961a717ec915101a9051e692de3e997dace');
INSERT INTO run_blobs VALUES(5,'sha256:d0515ad8346e5994dbf0620b2ac651cd83501194c41ed6e18a41052fef9b2135');
INSERT INTO run_blobs VALUES(1,'sha256:d45ef9ace8af44ea59402e67aed9492e49130297c7a6c7e344b099f97391f108');
INSERT INTO run_blobs VALUES(7,'sha256:e33664dbffa442f09594149ae33ebdc7bf4d0c352a8e7ebbbe28f268e2030fca');
INSERT INTO run_blobs VALUES(3,'sha256:e87e3ddc66873138982cbc52120601e655b1481a895371ba8380e511f21c4e7f');
CREATE TABLE tries (
    run INTEGER NOT NULL,
    started INTEGER NOT NULL,
    ended INTEGER,
    status TEXT NOT NULL,
    error TEXT
) STRICT;
INSERT INTO tries VALUES(1,1799076977345,1799076977536,'"failed"','{"kind":"user","code":"bad-record","message":"record 1: invalid type: integer `1`, expected an object","causes":[],"details":{"source":null,"line":1},"activity":"wrong","step":"load"}');
INSERT INTO tries VALUES(3,1799076978848,1799076978977,'"failed"','{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"],"activity":"sql-load","step":"input"}');
CREATE TABLE steps (
    run INTEGER NOT NULL,
    position INTEGER NOT NULL,
    name TEXT NOT NULL,
    parent INTEGER,
    record TEXT NOT NULL, kind TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (run, position)
) STRICT, WITHOUT ROWID;
INSERT INTO steps VALUES(1,0,'main',NULL,'{"status":"done","attempts":2,"failures":0,"successes":1}','serial');
INSERT INTO steps VALUES(1,1,'load',0,'{"status":"done","attempts":2,"failures":0,"successes":1}','pipeline');
INSERT INTO steps VALUES(3,0,'main',NULL,'{"status":"failed","attempts":2,"failures":0,"successes":0,"error":{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"],"activity":"sql-load","step":"input"}}','serial');
INSERT INTO steps VALUES(3,1,'first',0,'{"status":"done","attempts":1,"failures":0,"successes":1,"value":[1]}','pipeline');
INSERT INTO steps VALUES(3,2,'keep',0,'{"status":"done","attempts":1,"failures":0,"successes":1}','pipeline');
INSERT INTO steps VALUES(3,3,'input',0,'{"status":"failed","attempts":2,"failures":1,"successes":0,"error":{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"],"activity":"sql-load","step":"input"}}','pipeline');
INSERT INTO steps VALUES(3,4,'fetch',0,'{"status":"pending","attempts":0,"failures":0,"successes":0}','pipeline');
INSERT INTO steps VALUES(3,5,'variables',0,'{"status":"pending","attempts":0,"failures":0,"successes":0}','pipeline');
INSERT INTO steps VALUES(5,0,'main',NULL,'{"status":"running","attempts":1,"failures":0,"successes":0}','serial');
INSERT INTO steps VALUES(5,1,'first',0,'{"status":"done","attempts":1,"failures":0,"successes":1}','pipeline');
INSERT INTO steps VALUES(5,2,'count',0,'{"status":"running","attempts":1,"failures":0,"successes":0}','pipeline');
INSERT INTO steps VALUES(6,0,'main',NULL,'{"status":"failed","attempts":1,"failures":0,"successes":0,"error":{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"],"activity":"sql-load"}}','pipeline');
INSERT INTO steps VALUES(7,0,'main',NULL,'{"status":"failed","attempts":1,"failures":0,"successes":0,"error":{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"],"activity":"sql-load","step":"input"}}','serial');
INSERT INTO steps VALUES(7,1,'first',0,'{"status":"done","attempts":1,"failures":0,"successes":1}','pipeline');
INSERT INTO steps VALUES(7,2,'input',0,'{"status":"failed","attempts":1,"failures":1,"successes":0,"error":{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"],"activity":"sql-load","step":"input"}}','pipeline');
CREATE TABLE attempts (
    run INTEGER NOT NULL,
    serial INTEGER NOT NULL,
    step TEXT NOT NULL,
    number INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    report TEXT NOT NULL,
    PRIMARY KEY (run, serial)
) STRICT, WITHOUT ROWID;
INSERT INTO attempts VALUES(1,0,'load',1,1799076977536,'{"id":"01a2e158-1a44-75bb-b286-a5901db98182","status":"failed","error":{"kind":"user","code":"bad-record","message":"record 1: invalid type: integer `1`, expected an object","causes":[],"details":{"source":null,"line":1},"activity":"wrong"},"elapsed_ms":133.464,"activities":{"sql-load":{"status":"done","blocks_in":1,"bytes_in":15,"blocks_out":1,"bytes_out":1,"running_ms":62.692,"waiting_ms":56.578,"peak_memory_bytes":0,"progress":{"done":1,"total":null},"pipes":[{"port":"input","blocks":1,"bytes":15}]},"wrong":{"status":"failed","error":{"kind":"user","code":"bad-record","message":"record 1: invalid type: integer `1`, expected an object","causes":[],"details":{"source":null,"line":1}},"blocks_in":1,"bytes_in":1,"blocks_out":0,"bytes_out":0,"running_ms":1.01,"waiting_ms":117.987,"peak_memory_bytes":0,"pipes":[{"from":"sql-load","port":"input","blocks":1,"bytes":1}]}},"outputs":{"wrong.output":[]},"steps":{}}');
INSERT INTO attempts VALUES(1,1,'load',2,1799076978384,'{"id":"01a2e158-1a44-75bb-b286-a5901db98182","status":"done","elapsed_ms":17.966,"activities":{"sql-load":{"status":"done","blocks_in":1,"bytes_in":15,"blocks_out":1,"bytes_out":1,"running_ms":9.071,"waiting_ms":8.556,"peak_memory_bytes":0,"pipes":[{"port":"input","blocks":1,"bytes":15}]}},"outputs":{"sql-load.output":[1]},"steps":{}}');
INSERT INTO attempts VALUES(3,0,'first',1,1799076978928,'{"id":"01a2e158-2030-74fb-934c-df12431b5f65","status":"done","elapsed_ms":46.921,"activities":{"sql-load":{"status":"done","blocks_in":1,"bytes_in":16,"blocks_out":1,"bytes_out":1,"running_ms":1.429,"waiting_ms":45.047,"peak_memory_bytes":0,"progress":{"done":1,"total":null},"pipes":[{"port":"input","blocks":1,"bytes":16}]}},"outputs":{"sql-load.output":[1]},"steps":{}}');
INSERT INTO attempts VALUES(3,1,'keep',1,1799076978962,'{"id":"01a2e158-2030-74fb-934c-df12431b5f65","status":"done","elapsed_ms":20.198,"activities":{"sql-query":{"status":"done","blocks_in":0,"bytes_in":0,"blocks_out":1,"bytes_out":15,"running_ms":1.119,"waiting_ms":17.669,"peak_memory_bytes":0,"pipes":[]},"store-put":{"status":"done","blocks_in":1,"bytes_in":16,"blocks_out":0,"bytes_out":0,"running_ms":1.182,"waiting_ms":17.987,"peak_memory_bytes":0,"pipes":[{"from":"sql-query","port":"input","blocks":1,"bytes":16}]}},"outputs":{},"steps":{}}');
INSERT INTO attempts VALUES(3,2,'input',1,1799076978977,'{"id":"01a2e158-2030-74fb-934c-df12431b5f65","status":"failed","error":{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"],"activity":"sql-load"},"elapsed_ms":4.42,"activities":{"sql-load":{"status":"failed","error":{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"]},"blocks_in":0,"bytes_in":0,"blocks_out":0,"bytes_out":0,"running_ms":3.308,"waiting_ms":0.001,"peak_memory_bytes":0,"pipes":[{"port":"input","blocks":0,"bytes":0}]}},"outputs":{"sql-load.output":[]},"steps":{}}');
INSERT INTO attempts VALUES(3,3,'input',2,1799076979513,'{"id":"01a2e158-2030-74fb-934c-df12431b5f65","status":"failed","error":{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"],"activity":"sql-load"},"elapsed_ms":11.01,"activities":{"sql-load":{"status":"failed","error":{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"]},"blocks_in":0,"bytes_in":0,"blocks_out":0,"bytes_out":0,"running_ms":1.866,"waiting_ms":6.596,"peak_memory_bytes":0,"pipes":[{"port":"input","blocks":0,"bytes":0}]}},"outputs":{"sql-load.output":[]},"steps":{}}');
INSERT INTO attempts VALUES(5,0,'first',1,1799076980197,'{"id":"01a2e158-24ba-77a2-9338-52059b86b5de","status":"done","elapsed_ms":79.139,"activities":{"sql-load":{"status":"done","blocks_in":1,"bytes_in":16,"blocks_out":1,"bytes_out":1,"running_ms":9.071,"waiting_ms":69.594,"peak_memory_bytes":0,"progress":{"done":1,"total":null},"pipes":[{"port":"input","blocks":1,"bytes":16}]}},"outputs":{"sql-load.output":[1]},"steps":{}}');
INSERT INTO attempts VALUES(6,0,'main',1,1799076984697,'{"id":"01a2e158-375c-7268-a750-8766efeb251d","status":"failed","error":{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"],"activity":"sql-load"},"elapsed_ms":28.589,"activities":{"sql-load":{"status":"failed","error":{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"]},"blocks_in":0,"bytes_in":0,"blocks_out":0,"bytes_out":0,"running_ms":3.287,"waiting_ms":24.629,"peak_memory_bytes":0,"pipes":[{"port":"input","blocks":0,"bytes":0}]}},"outputs":{},"steps":{}}');
INSERT INTO attempts VALUES(7,0,'first',1,1799076985007,'{"id":"01a2e158-37f0-720a-a506-8454af6bbcbd","status":"done","elapsed_ms":50.442,"activities":{"sql-load":{"status":"done","blocks_in":1,"bytes_in":16,"blocks_out":1,"bytes_out":1,"running_ms":1.0,"waiting_ms":49.084,"peak_memory_bytes":0,"progress":{"done":1,"total":null},"pipes":[{"port":"input","blocks":1,"bytes":16}]}},"outputs":{"sql-load.output":[1]},"steps":{}}');
INSERT INTO attempts VALUES(7,1,'input',1,1799076985060,'{"id":"01a2e158-37f0-720a-a506-8454af6bbcbd","status":"failed","error":{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"],"activity":"sql-load"},"elapsed_ms":26.154,"activities":{"sql-load":{"status":"failed","error":{"kind":"user","code":"unknown-table","message":"there is no table `late`","causes":[],"hints":["`before` can create it"]},"blocks_in":0,"bytes_in":0,"blocks_out":0,"bytes_out":0,"running_ms":24.972,"waiting_ms":0.268,"peak_memory_bytes":0,"pipes":[{"port":"input","blocks":0,"bytes":0}]}},"outputs":{"sql-load.output":[]},"steps":{}}');
CREATE TABLE logs (
    run INTEGER NOT NULL,
    line TEXT NOT NULL
) STRICT;
INSERT INTO logs VALUES(1,'{"time":"2027-01-04T15:36:18.374176079Z","step":"load","attempt":2,"line":{"activity":"sql-load","level":"warn","message":"an earlier attempt committed 1 rows, so nothing is loaded again"}}');
CREATE TABLE inputs (
    run_id TEXT NOT NULL,
    part INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (run_id, part)
) STRICT;
INSERT INTO inputs VALUES('01a2e158-2030-74fb-934c-df12431b5f65',0,CAST('{"mark":"input"}
' AS BLOB));
INSERT INTO inputs VALUES('01a2e158-2030-74fb-934c-df12431b5f65/01a2e158-20fe-779a-989c-b73cc9c1716f',0,CAST('{"mark":"kept"}
' AS BLOB));
INSERT INTO inputs VALUES('01a2e158-37f0-720a-a506-8454af6bbcbd',0,CAST('{"mark":"input"}' AS BLOB));
CREATE TABLE agents (
    seq INTEGER PRIMARY KEY,
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    -- JSON: how far the feed has been read and delivered.
    position TEXT NOT NULL,
    UNIQUE (tenant, name)
) STRICT;
INSERT INTO agents VALUES(1,'','@PROJECT@/agent.yaml','{"feed":"file://@PROJECT@/feed.atom","walks":1,"walk":null,"cursor":null,"validator":{"Modified":"SystemTime { tv_sec: 1799076976, tv_nsec: 995263737 } 259"},"doubt":null,"floor":null,"polled":"2027-01-04T15:36:21.193168693Z","feed_error":null,"delivered":1,"last":["b","2023-11-14T22:13:22Z"],"blocked":null}');
CREATE TABLE agent_queue (
    seq INTEGER PRIMARY KEY,
    agent INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    tie INTEGER NOT NULL,
    change TEXT NOT NULL
) STRICT;
CREATE TABLE agent_latest (
    agent INTEGER NOT NULL,
    id TEXT NOT NULL,
    time INTEGER NOT NULL,
    deleted INTEGER NOT NULL,
    hash INTEGER NOT NULL,
    -- The walk and the page that it was read in, and the last walk that came across it again.
    walk INTEGER NOT NULL,
    page INTEGER NOT NULL,
    met INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (agent, id)
) STRICT, WITHOUT ROWID;
INSERT INTO agent_latest VALUES(1,'a',1700000001000000000,0,-725192128130611727,1,1,0);
INSERT INTO agent_latest VALUES(1,'b',1700000002000000000,0,3465862175686867660,1,1,0);
CREATE TABLE agent_aside (
    agent INTEGER NOT NULL,
    id TEXT NOT NULL,
    due INTEGER,
    attempts INTEGER NOT NULL,
    error TEXT NOT NULL,
    change TEXT NOT NULL,
    UNIQUE (agent, id)
) STRICT;
INSERT INTO agent_aside VALUES(1,'b',NULL,1,'{"kind":"user","code":"sql-error","message":"malformed JSON","causes":[],"activity":"sql-query"}','{"id":"b","version":{"time":1700000002000000000,"deleted":false,"hash":3465862175686867660},"xml":"<entry xmlns=\"http://www.w3.org/2005/Atom\" xmlns:at=\"http://purl.org/atompub/tombstones/1.0\"><id>b</id><title>b</title><updated>2023-11-14T22:13:22Z</updated></entry>","page":1}');
CREATE TABLE stashed (
    run INTEGER NOT NULL,
    key TEXT NOT NULL,
    parts TEXT NOT NULL,
    PRIMARY KEY (run, key)
) STRICT, WITHOUT ROWID;
INSERT INTO stashed VALUES(3,'rows','01a2e158-2030-74fb-934c-df12431b5f65/01a2e158-20fe-779a-989c-b73cc9c1716f');
CREATE TABLE tenants (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    settings TEXT NOT NULL,
    usage TEXT NOT NULL DEFAULT '{}'
) STRICT;
INSERT INTO tenants VALUES('acme.4f668a6cbd2d','acme','{"grants":{"read":[],"write":["."],"net":[],"sqlite":true},"quotas":{"concurrent_runs":128,"queued_runs":1000,"activities":512,"memory":268435456,"run_time":"1h","storage":2147483648,"upload":67108864,"compiles_per_hour":120,"requests_per_second":50000,"agents":8,"definitions":256}}','{"cpu_seconds":0.159307446,"memory_byte_seconds":0.0,"bytes_in":16,"bytes_out":1,"runs":3,"failures":2}');
CREATE TABLE tokens (
    digest TEXT PRIMARY KEY,
    tenant TEXT,
    scope TEXT NOT NULL,
    created INTEGER NOT NULL
) STRICT;
INSERT INTO tokens VALUES('"sha256:1dfaa6d78c68bf7fbfa71321983ccedc8bd33a6622f141766baca036ad596b0d"','acme.4f668a6cbd2d','"all"',1799076981625);
CREATE TABLE components (
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    is_current INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    uploaded INTEGER NOT NULL,
    description TEXT NOT NULL,
    PRIMARY KEY (tenant, name, digest)
) STRICT;
CREATE TABLE definitions (
    tenant TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (tenant, kind, name)
) STRICT;
INSERT INTO definitions VALUES('acme.4f668a6cbd2d','secret','TOKEN','{"sealed":"RCy1V5l+s7Jf2HZ6MiqhpIqi7Q4gnRh3YnabR8qsBHpDgAMkrrUFUijrFA==","updated":"2027-01-04T15:36:23.74170132Z"}');
INSERT INTO definitions VALUES('acme.4f668a6cbd2d','workflow','load','{"text":"pipeline: [{ use: sql-load, with: { database: shop.db, table: late }, allow: { write: [.] } }]","uses":{"sql-load":"sql-load"},"updated":"2027-01-04T15:36:23.873299648Z"}');
INSERT INTO definitions VALUES('acme.4f668a6cbd2d','workflow','nightly','{"text":"serial:\n  - name: first\n    pipeline:\n      - { use: sql-load, from: { values: [{ mark: first }] }, with: { database: shop.db, table: marks }, allow: { write: [.] } }\n  - name: input\n    pipeline:\n      - { use: sql-load, from: input, with: { database: shop.db, table: late }, allow: { write: [.] } }\n","uses":{"sql-load":"sql-load"},"updated":"2027-01-04T15:36:24.134166828Z"}');
INSERT INTO definitions VALUES('acme.4f668a6cbd2d','schedule','leap-day','{"name":"leap-day","schedule":{"workflow":"nightly","cron":"30 2 29 2 *","time_zone":"Europe/Oslo","variables":{},"overlap":"skip","missed":"skip"},"next":"2028-02-29T01:30:00Z","wake":1835400600000,"waiting":false,"last_run":null,"last_error":null}');
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('runs',7);
CREATE INDEX runs_by_tenant ON runs (tenant, seq);
CREATE INDEX run_blobs_by_digest ON run_blobs (digest);
CREATE INDEX tries_by_run ON tries (run);
CREATE INDEX logs_by_run ON logs (run);
CREATE INDEX agent_queue_in_order ON agent_queue (agent, rank, tie, seq DESC);
CREATE INDEX agent_aside_by_due ON agent_aside (agent, due);
CREATE UNIQUE INDEX runs_by_request_key ON runs (tenant, request_key) WHERE request_key IS NOT NULL;
CREATE INDEX runs_by_kind ON runs (tenant, is_call, seq);
CREATE INDEX components_by_digest ON components (digest);
CREATE INDEX schedules_by_wake ON definitions (value ->> 'wake') WHERE kind = 'schedule';
COMMIT;
