-- Format 2: hosting, data that steps pass to one another, and runs that another driver follows.

-- What the run takes, with all that belongs to it. NULL until it has been measured.
ALTER TABLE runs ADD COLUMN bytes INTEGER;
-- JSON: how far the driver that is elsewhere has been followed.
ALTER TABLE runs ADD COLUMN bookmark TEXT;
-- A call that failed. Its `frozen` is JSON's null.
ALTER TABLE runs ADD COLUMN is_call INTEGER NOT NULL DEFAULT 0;
-- The `Idempotency-Key` that it was started with, and the digest of what was asked for.
ALTER TABLE runs ADD COLUMN request_key TEXT;
ALTER TABLE runs ADD COLUMN request TEXT;
CREATE UNIQUE INDEX runs_by_request_key ON runs (tenant, request_key) WHERE request_key IS NOT NULL;
CREATE INDEX runs_by_kind ON runs (tenant, is_call, seq);

ALTER TABLE steps ADD COLUMN kind TEXT NOT NULL DEFAULT '';

-- What `store-put` has kept. The data is in `inputs`, under `parts`, which begins with the run's id.
CREATE TABLE stashed (
    run INTEGER NOT NULL,
    key TEXT NOT NULL,
    parts TEXT NOT NULL,
    PRIMARY KEY (run, key)
) STRICT, WITHOUT ROWID;

-- Every `tenant` column holds an `id`, which is never used again. The rest is JSON.
CREATE TABLE tenants (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    settings TEXT NOT NULL,
    usage TEXT NOT NULL DEFAULT '{}'
) STRICT;

-- The operator's have no tenant.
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
