-- The work queue, and what admins see of it.

CREATE TABLE tiers (
    name       text PRIMARY KEY,
    paused     boolean NOT NULL DEFAULT false,
    disk_full  boolean NOT NULL DEFAULT false,  -- set and cleared by the scheduler
    stopped    boolean NOT NULL GENERATED ALWAYS AS (paused OR disk_full) STORED,
    staffed_at timestamptz                      -- when it last had a worker
);
INSERT INTO tiers (name) VALUES ('crawler'), ('preprocess'), ('ir'), ('presentation');

-- One row for each thing to be done. The row goes when it is done.
CREATE TABLE work (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tier         text NOT NULL,
    kind         text NOT NULL,
    subject      bigint NOT NULL,              -- the feed, article or reader; 0 for a job on the whole instance
    revision     int NOT NULL DEFAULT 1,       -- rises when the input changes, which voids a result under way
    version      int NOT NULL DEFAULT 0,       -- the analysis version asked for; 0 is whichever is current
    priority     smallint NOT NULL,            -- lowest first
    not_before   timestamptz NOT NULL,
    host         text,
    attempts     smallint NOT NULL DEFAULT 0,
    token        uuid,
    worker       text,
    leased_until timestamptz,
    error        text,
    set_aside_at timestamptz,
    UNIQUE (kind, subject)
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 500);
CREATE INDEX work_waiting ON work (kind, priority, not_before) WHERE token IS NULL AND set_aside_at IS NULL;
CREATE INDEX work_next ON work (tier, not_before) WHERE token IS NULL AND set_aside_at IS NULL;
CREATE INDEX work_leased ON work (tier) WHERE token IS NOT NULL;

-- Heartbeats: a row for each worker and scheduler.
CREATE TABLE workers (
    name       text PRIMARY KEY,
    role       text NOT NULL,                  -- a tier, or 'scheduler'
    host       text NOT NULL,
    slots      int NOT NULL DEFAULT 1,         -- how many tasks it runs at once
    started_at timestamptz NOT NULL DEFAULT now(),
    beat_at    timestamptz NOT NULL DEFAULT now(),
    report     jsonb NOT NULL DEFAULT '{}'     -- what only a scheduler can see: the broker and the disk
);

-- Finished work by the minute. Each worker has rows of its own, so none waits for another.
CREATE TABLE work_done (
    minute  timestamptz NOT NULL,
    tier    text NOT NULL,
    worker  text NOT NULL,
    items   int NOT NULL,
    seconds real NOT NULL,
    PRIMARY KEY (minute, tier, worker)
);
