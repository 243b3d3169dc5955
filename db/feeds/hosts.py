"""Stores the per-host state that all crawler workers share, and selects the next fetch jobs."""

from datetime import datetime, timedelta
from string.templatelib import Template
from typing import NamedTuple

from db.connection import Connection, fetch_scalar
from db.queue.jobs import Priority

REFUSAL_COOLDOWN = timedelta(hours=1)
MAX_CONCURRENT_PICTURES_PER_HOST = 6  # the limit that browsers use


class HostStatus(NamedTuple):
    wait_seconds: float  # until the next request may start
    throttled_until: datetime | None
    forbidden_count: int  # consecutive 403 responses to one request type; expires after REFUSAL_COOLDOWN


def build_fetch_jobs_query(
    busy_hosts: list[str], polled_hosts: list[str], max_host_count: int, jobs_per_host: int
) -> Template:
    """Builds the `selection_query` for the next fetch jobs, highest priority and longest due first.

    It selects up to `jobs_per_host` jobs for each of up to `max_host_count` hosts that are not in `busy_hosts`.
    A host's polls and pages alternate, even during an import: a page is next if the host is in `polled_hosts`.
    """
    return t"""
        WITH due AS (
            SELECT w.*, job_type, least(priority, {Priority.BACKFILL.value:l}) AS capped_priority,
                row_number() OVER (PARTITION BY host, job_type ORDER BY priority, not_before, id DESC) AS type_rank
            FROM unnest(ARRAY['poll', 'page', 'picture', 'webhook']) AS job_types (job_type), LATERAL (
                SELECT id, coalesce(host, '') AS host, priority, not_before FROM jobs
                WHERE job_type = job_types.job_type AND lease_token IS NULL AND dead_lettered_at IS NULL
                    AND not_before <= now()
                    AND coalesce(host, '') <> ALL({busy_hosts}::text[])
                ORDER BY priority, not_before LIMIT 1000
            ) w
        ), ranked_jobs AS (
            SELECT id, host, job_type, min(priority) OVER per_host AS priority,
                min(not_before) OVER per_host AS due_since,
                row_number() OVER (
                    per_host ORDER BY capped_priority, type_rank,
                        (job_type = 'poll') = (host = ANY({polled_hosts}::text[]))
                ) AS job_rank
            FROM due WINDOW per_host AS (PARTITION BY host)
        ), ranked_hosts AS (
            SELECT id, job_type, job_rank, dense_rank() OVER (ORDER BY priority, due_since, host) AS host_rank
            FROM ranked_jobs
        )
        SELECT id FROM jobs
        WHERE id = ANY(ARRAY(
            SELECT id FROM ranked_hosts
            WHERE host_rank <= {max_host_count}
                AND job_rank <= CASE job_type
                    WHEN 'picture' THEN {MAX_CONCURRENT_PICTURES_PER_HOST:l} ELSE {jobs_per_host} END
        )) AND lease_token IS NULL AND not_before <= now()
        FOR UPDATE SKIP LOCKED
    """


def load_host_status(conn: Connection, host: str, request_type: str) -> HostStatus:
    query = t"""
        SELECT greatest(extract(epoch FROM greatest(next_request_at, throttled_until) - now()), 0)::float,
            CASE WHEN throttled_until > now() THEN throttled_until END, coalesce(r.consecutive_count, 0)
        FROM (VALUES ({host})) AS requested (name) LEFT JOIN hosts USING (name)
            LEFT JOIN forbidden_responses r ON r.host = name AND job_type = {request_type}
                AND last_response_at > now() - {REFUSAL_COOLDOWN}
    """
    return HostStatus(*conn.execute(query).fetchall()[0])


def try_reserve_host(conn: Connection, host: str, duration_seconds: float) -> bool:
    """Reserves `host` for `duration_seconds` or until `release_host`. Returns False if it is reserved or throttled."""
    query = t"""
        INSERT INTO hosts AS h (name, next_request_at)
        VALUES ({host}, now() + make_interval(secs => {duration_seconds}))
        ON CONFLICT (name) DO UPDATE SET next_request_at = excluded.next_request_at
        WHERE greatest(h.next_request_at, h.throttled_until) <= now() RETURNING true
    """
    return bool(fetch_scalar(conn, query))


def release_host(conn: Connection, host: str, delay_seconds: float) -> None:
    conn.execute(
        t"UPDATE hosts SET next_request_at = now() + make_interval(secs => {delay_seconds}) WHERE name = {host}"
    )


def throttle_host(conn: Connection, host: str, until: datetime) -> None:
    conn.execute(
        t"""
        INSERT INTO hosts AS h (name, next_request_at, throttled_until) VALUES ({host}, now(), {until})
        ON CONFLICT (name) DO UPDATE SET throttled_until = greatest(h.throttled_until, excluded.throttled_until)
        """
    )


def postpone_host_jobs(conn: Connection, host: str, until: datetime) -> None:
    """Postpones the jobs for `host`, except page fetches that articles await: those fall back to the feed's text."""
    conn.execute(
        t"""
        UPDATE jobs SET not_before = {until} WHERE id IN (
            SELECT id FROM jobs WHERE tier = 'crawler' AND lease_token IS NULL AND dead_lettered_at IS NULL
                AND host = {host} AND not_before < {until}
                AND (job_type <> 'page' OR (SELECT text_source FROM articles WHERE id = subject_id) <> 'awaited')
            FOR UPDATE SKIP LOCKED
        )
        """
    )


def set_refusal_count(conn: Connection, host: str, request_type: str, refusal_count: int) -> None:
    query = t"""
        INSERT INTO forbidden_responses (host, job_type, consecutive_count, last_response_at)
        VALUES ({host}, {request_type}, {refusal_count}, now())
        ON CONFLICT (host, job_type)
        DO UPDATE SET consecutive_count = excluded.consecutive_count, last_response_at = now()
    """
    conn.execute(query)


def find_robots_txt(conn: Connection, origin: str) -> str | None:
    """Returns the cached robots.txt of `origin`, or None if it was not fetched in the last day."""
    rules: str | None = fetch_scalar(
        conn, t"SELECT rules FROM robots WHERE origin = {origin} AND fetched_at > now() - interval '1 day'"
    )
    return rules


def store_robots_txt(conn: Connection, origin: str, robots_txt: str) -> None:
    conn.execute(
        t"""
        INSERT INTO robots (origin, rules) VALUES ({origin}, {robots_txt})
        ON CONFLICT (origin) DO UPDATE SET rules = excluded.rules, fetched_at = now()
        """
    )
