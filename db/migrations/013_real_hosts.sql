-- A feed can have a poll interval of its own, and hosts' refusals are counted.

ALTER TABLE feeds ADD poll_minutes integer;

CREATE TABLE refusals (
    host text,
    kind text,
    count integer NOT NULL,
    last_at timestamptz NOT NULL,
    PRIMARY KEY (host, kind)
);

DROP INDEX work_fetches;
