-- Format 2, which has been released and so never changes. `schema.rs` says how to go on from it.
--
-- Times are milliseconds since 1970 in UTC, unless they say otherwise. A `tenant` column holds the
-- `id` of a row of `tenants`, or the empty string for the runs and agents of the command line.

-- Components and workflow files, each stored once.
CREATE TABLE blobs (
    digest TEXT PRIMARY KEY,
    bytes BLOB NOT NULL
) STRICT;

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
    frozen TEXT NOT NULL,
    -- What the run takes, with all that belongs to it. NULL until it has been measured.
    bytes INTEGER,
    -- JSON: how far the record has followed a driver on other machines.
    bookmark TEXT,
    -- Whether it is a call that failed. The `frozen` of a call is JSON's null.
    is_call INTEGER NOT NULL DEFAULT 0,
    -- The `Idempotency-Key` that it was started with, and the digest of what was asked for.
    request_key TEXT,
    request TEXT
) STRICT;
CREATE INDEX runs_by_tenant ON runs (tenant, seq);
CREATE UNIQUE INDEX runs_by_request_key ON runs (tenant, request_key) WHERE request_key IS NOT NULL;
CREATE INDEX runs_by_kind ON runs (tenant, is_call, seq);

-- The blobs that each run needs for a restart.
CREATE TABLE run_blobs (
    run INTEGER NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (run, digest)
) STRICT, WITHOUT ROWID;
CREATE INDEX run_blobs_by_digest ON run_blobs (digest);

-- What a run's row said before each restart.
CREATE TABLE tries (
    run INTEGER NOT NULL,
    started INTEGER NOT NULL,
    ended INTEGER,
    status TEXT NOT NULL,
    error TEXT
) STRICT;
CREATE INDEX tries_by_run ON tries (run);

CREATE TABLE steps (
    run INTEGER NOT NULL,
    position INTEGER NOT NULL,
    name TEXT NOT NULL,
    parent INTEGER,
    record TEXT NOT NULL,
    kind TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (run, position)
) STRICT, WITHOUT ROWID;

-- Each attempt at a pipeline that came to an end.
CREATE TABLE attempts (
    run INTEGER NOT NULL,
    serial INTEGER NOT NULL,
    step TEXT NOT NULL,
    number INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    report TEXT NOT NULL,
    PRIMARY KEY (run, serial)
) STRICT, WITHOUT ROWID;

CREATE TABLE logs (
    run INTEGER NOT NULL,
    line TEXT NOT NULL
) STRICT;
CREATE INDEX logs_by_run ON logs (run);

-- By the run's id, since input is stored before its run is.
CREATE TABLE inputs (
    run_id TEXT NOT NULL,
    part INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (run_id, part)
) STRICT;

-- What `store-put` has kept. The data is in `inputs`, under `parts`, which begins with the run's id.
CREATE TABLE stashed (
    run INTEGER NOT NULL,
    key TEXT NOT NULL,
    parts TEXT NOT NULL,
    PRIMARY KEY (run, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE agents (
    seq INTEGER PRIMARY KEY,
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    -- JSON: how far the feed has been read and delivered.
    position TEXT NOT NULL,
    UNIQUE (tenant, name)
) STRICT;

-- Changes that have been read from a feed and not yet delivered. Feeds list newest first, so among
-- equals the one that was read last goes first.
CREATE TABLE agent_queue (
    seq INTEGER PRIMARY KEY,
    agent INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    tie INTEGER NOT NULL,
    change TEXT NOT NULL
) STRICT;
CREATE INDEX agent_queue_in_order ON agent_queue (agent, rank, tie, seq DESC);

-- The newest change that has been delivered for each id. Its time is in nanoseconds.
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

-- Changes that failed. One that is parked has a time at which it is due.
CREATE TABLE agent_aside (
    agent INTEGER NOT NULL,
    id TEXT NOT NULL,
    due INTEGER,
    attempts INTEGER NOT NULL,
    error TEXT NOT NULL,
    change TEXT NOT NULL,
    UNIQUE (agent, id)
) STRICT;
CREATE INDEX agent_aside_by_due ON agent_aside (agent, due);

-- An `id` is never used again. `settings` and `usage` are JSON.
CREATE TABLE tenants (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    settings TEXT NOT NULL,
    usage TEXT NOT NULL DEFAULT '{}'
) STRICT;

-- The operator's tokens have no tenant.
CREATE TABLE tokens (
    digest TEXT PRIMARY KEY,
    tenant TEXT,
    scope TEXT NOT NULL,
    created INTEGER NOT NULL
) STRICT;

-- Each version that a tenant has uploaded, or fetched under the name `oci://…`. The bytes are in `blobs`.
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
CREATE INDEX components_by_digest ON components (digest);

-- Workflows, agents, schedules and sealed secrets.
CREATE TABLE definitions (
    tenant TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (tenant, kind, name)
) STRICT;
CREATE INDEX schedules_by_wake ON definitions (value ->> 'wake') WHERE kind = 'schedule';
