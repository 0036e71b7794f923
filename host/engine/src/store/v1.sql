-- Format 1. Times are milliseconds since 1970 in UTC, unless they say otherwise.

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
    frozen TEXT NOT NULL
) STRICT;
CREATE INDEX runs_by_tenant ON runs (tenant, seq);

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
