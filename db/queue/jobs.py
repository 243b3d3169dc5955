"""Enqueues, leases and completes jobs. A request to a tier is a row in `jobs`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum, StrEnum
from string.templatelib import Template
from typing import Self
from uuid import UUID, uuid4

from psycopg.rows import class_row

from db.connection import Connection, fetch_column
from db.queue.tiers import Tier

JOB_NOTIFY_CHANNEL = "daybrief_work"
MAX_JOB_ATTEMPTS = 5
INITIAL_RETRY_DELAY_SECONDS = 2
RETRY_BACKOFF_FACTOR = 4
LEASE_EXPIRED_MESSAGE = "Its worker died or froze while working on it."


class JobType(StrEnum):
    """A type of job, with the tier that runs it and the entity that its `subject_id` refers to."""

    tier: Tier
    subject_type: str | None

    POLL = "poll", Tier.CRAWLER, "feed"
    PAGE = "page", Tier.CRAWLER, "article"
    PICTURE = "picture", Tier.CRAWLER, "picture"
    WEBHOOK = "webhook", Tier.CRAWLER, "delivery"
    IMPORT = "import", Tier.CRAWLER, "user"
    PRUNE = "prune", Tier.CRAWLER, None
    PREPROCESS = "words", Tier.PREPROCESS, "article"
    MERGE_TERM_DELTAS = "fold", Tier.PREPROCESS, None
    ANALYSE = "analyse", Tier.IR, "article"
    EMBED = "embed", Tier.IR, "article"
    REFIT = "refit", Tier.IR, None
    DIGEST = "digest", Tier.PRESENTATION, "user"
    BRIEFING = "briefing", Tier.PRESENTATION, "briefing"
    ALERT = "alert", Tier.PRESENTATION, "user"
    MAIL = "mail", Tier.PRESENTATION, "delivery"

    def __new__(cls, value: str, tier: Tier | None = None, subject_type: str | None = None) -> Self:
        assert tier
        member = str.__new__(cls, value)
        member._value_, member.tier, member.subject_type = value, tier, subject_type
        return member


class Priority(IntEnum):
    URGENT = 0  # a user is waiting for the result
    NORMAL = 1
    BACKFILL = 2  # the older items of an imported feed
    REPROCESS = 3


@dataclass(frozen=True, slots=True)
class Claim:
    """A job that a worker has leased."""

    id: int
    job_type: str
    subject_id: int
    revision: int
    version: int
    priority: int
    host: str | None
    attempts: int
    lease_token: UUID

    @property
    def log_label(self) -> str:
        """The job's identifier in log records."""
        return f"{self.job_type} {self.subject_id}"


def enqueue_jobs(
    conn: Connection,
    job_type: JobType,
    subject_ids: Iterable[int] = (0,),
    *,
    priority: int = Priority.NORMAL,
    not_before: datetime | None = None,
    hosts: Iterable[str] = (),
    version: int = 0,
    has_input_changed: bool = True,
) -> None:
    """Upserts a job for each of `subject_ids`. An existing job keeps the earlier time and the higher priority.

    `has_input_changed` invalidates the result of a running attempt, resets the attempts and requeues a dead letter.
    `hosts`, if given, holds one host for each subject.
    """
    if not (subject_ids := list(subject_ids)):
        return
    conn.execute(
        t"""
        WITH upserted AS (
            INSERT INTO jobs AS w (tier, job_type, subject_id, host, priority, not_before, version)
            SELECT DISTINCT ON (subject_id) {job_type.tier.value}, {job_type.value}, subject_id, host, {int(priority)},
                coalesce({not_before}, now()), {version}
            FROM unnest({subject_ids}::bigint[], {list(hosts)}::text[]) AS requested (subject_id, host)
            ORDER BY subject_id
            ON CONFLICT (job_type, subject_id) DO UPDATE SET
                priority = least(w.priority, excluded.priority),
                not_before = least(w.not_before, excluded.not_before),
                version = greatest(w.version, excluded.version),
                host = coalesce(excluded.host, w.host),
                revision = w.revision + {has_input_changed}::int,
                attempts = CASE WHEN {has_input_changed} THEN 0 ELSE w.attempts END,
                dead_lettered_at = CASE WHEN NOT {has_input_changed} THEN w.dead_lettered_at END
            WHERE {has_input_changed} OR excluded.priority < w.priority OR excluded.not_before < w.not_before
            RETURNING 1
        )
        SELECT pg_notify({JOB_NOTIFY_CHANNEL}, '') FROM upserted LIMIT 1
        """
    )


def cancel_jobs(conn: Connection, job_types: Iterable[JobType], subject_ids: Iterable[int]) -> None:
    """Deletes the jobs of `job_types` for `subject_ids`. A worker that has leased one stores no result for it."""
    type_names = [job_type.value for job_type in job_types]
    conn.execute(
        t"DELETE FROM jobs WHERE job_type = ANY({type_names}) AND subject_id = ANY({list(subject_ids)}::bigint[])"
    )


def notify_scheduler(conn: Connection) -> None:
    conn.execute(t"SELECT pg_notify({JOB_NOTIFY_CHANNEL}, '')")


def build_due_jobs_query(job_type: JobType, limit: int) -> Template:
    """Builds a `selection_query` for up to `limit` due jobs of `job_type`."""
    return t"""
        SELECT id FROM jobs
        WHERE job_type = {job_type.value} AND lease_token IS NULL AND dead_lettered_at IS NULL AND not_before <= now()
        ORDER BY priority, not_before LIMIT {limit} FOR UPDATE SKIP LOCKED
    """


def build_expired_lease_query(tier: Tier) -> Template:
    """Builds a `selection_query` for one job of `tier` that has an expired lease and attempts left."""
    return t"""
        SELECT id FROM jobs
        WHERE tier = {tier.value} AND lease_token IS NOT NULL AND leased_until < now() AND attempts < {MAX_JOB_ATTEMPTS}
        ORDER BY attempts, priority LIMIT 1 FOR UPDATE SKIP LOCKED
    """


def acquire_job_leases(
    conn: Connection, tier: Tier, worker_name: str, lease_seconds: float, selection_query: Template
) -> list[Claim]:
    """Leases the jobs whose ids `selection_query` selects and locks.

    Nothing is leased while `tier` is paused, and only the prune job while the disk is full.
    """
    query = t"""
        WITH selected AS MATERIALIZED ({selection_query:q})
        UPDATE jobs SET lease_token = {uuid4()}, worker = {worker_name}, attempts = attempts + 1,
            leased_until = now() + make_interval(secs => {lease_seconds})
        WHERE id = ANY(ARRAY(SELECT id FROM selected))
            AND NOT (SELECT paused OR disk_full AND job_type <> 'prune' FROM tiers WHERE name = {tier.value})
        RETURNING id, job_type, subject_id, revision, version, priority, host, attempts, lease_token
    """
    with conn.cursor(row_factory=class_row(Claim)) as cursor:
        return sorted(cursor.execute(query), key=lambda claim: (claim.priority, claim.subject_id))


def set_idle_transaction_timeout(conn: Connection, lease_seconds: float) -> None:
    """Makes Postgres abort a transaction idle for `lease_seconds`, so that a frozen worker's locks are released."""
    timeout = f"{lease_seconds:.0f}s"
    conn.execute(t"SELECT set_config('idle_in_transaction_session_timeout', {timeout}, false)")


def mark_exhausted_jobs_as_dead_letters(conn: Connection, tier: Tier) -> None:
    """Dead-letters the jobs of `tier` whose lease expired on their last attempt: the worker died or froze."""
    conn.execute(
        t"""
        UPDATE jobs SET lease_token = NULL, leased_until = NULL, dead_lettered_at = now(),
            error = coalesce(error, {LEASE_EXPIRED_MESSAGE})
        WHERE id IN (
            SELECT id FROM jobs
            WHERE tier = {tier.value} AND lease_token IS NOT NULL AND leased_until < now()
                AND attempts >= {MAX_JOB_ATTEMPTS}
            FOR UPDATE SKIP LOCKED
        )
        """
    )


def _build_leased_condition(job_alias: str, claims: Sequence[Claim]) -> Template:
    """Builds the condition that a job is still leased under one of `claims`.

    Ids and tokens need no pairing: a token is generated for one claim statement, and a row never regains one it lost.
    """
    job_ids = [claim.id for claim in claims]
    lease_tokens = list({claim.lease_token for claim in claims})
    return t"{job_alias:i}.id = ANY({job_ids}::bigint[]) AND {job_alias:i}.lease_token = ANY({lease_tokens}::uuid[])"


def renew_leases(conn: Connection, claims: Sequence[Claim], lease_seconds: float) -> None:
    conn.execute(
        t"""
        UPDATE jobs SET leased_until = now() + make_interval(secs => {lease_seconds})
        WHERE id IN (SELECT id FROM jobs WHERE {_build_leased_condition("jobs", claims):q} FOR UPDATE SKIP LOCKED)
        """
    )


def complete_jobs(conn: Connection, claims: Sequence[Claim], *, include_stale: bool = False) -> list[Claim]:
    """Deletes the jobs of `claims` in the caller's transaction. Returns the claims whose results may be stored.

    A job whose input changed after it was leased is released to run again, and is returned only with `include_stale`.
    """
    job_ids, revisions = [claim.id for claim in claims], [claim.revision for claim in claims]
    query = t"""
        -- Lock in the same order as `enqueue_jobs`, so that two batches cannot deadlock.
        WITH leased AS MATERIALIZED (
            SELECT id, revision FROM jobs WHERE {_build_leased_condition("jobs", claims):q}
            ORDER BY subject_id FOR UPDATE
        )
        DELETE FROM jobs WHERE id = ANY(ARRAY(
            SELECT id FROM leased
            WHERE (id, revision) IN (SELECT * FROM unnest({job_ids}::bigint[], {revisions}::int[]))
        ))
        RETURNING id
    """
    completed_ids = fetch_column(conn, query)
    if len(completed_ids) < len(claims):
        stale_ids = release_jobs(conn, claims)
        completed_ids += stale_ids if include_stale else []
    return [claim for claim in claims if claim.id in completed_ids]


def release_jobs(conn: Connection, claims: Sequence[Claim], not_before: datetime | None = None) -> list[int]:
    """Requeues jobs without counting the attempt. Returns the ids of those that were still leased under `claims`."""
    query = t"""
        UPDATE jobs SET lease_token = NULL, leased_until = NULL, attempts = greatest(attempts - 1, 0),
            not_before = coalesce({not_before}, not_before)
        WHERE {_build_leased_condition("jobs", claims):q} RETURNING id
    """
    released_ids = fetch_column(conn, query)
    notify_scheduler(conn)
    return released_ids


def record_job_failure(conn: Connection, claim: Claim, error: str) -> None:
    """Schedules a retry with exponential backoff, or dead-letters the job after `MAX_JOB_ATTEMPTS`."""
    conn.execute(
        t"""
        UPDATE jobs SET lease_token = NULL, leased_until = NULL, error = {error},
            not_before = now() + make_interval(secs => {compute_retry_delay(claim.attempts)}),
            dead_lettered_at = CASE WHEN attempts >= {MAX_JOB_ATTEMPTS} THEN now() END
        WHERE {_build_leased_condition("jobs", [claim]):q}
        """
    )
    notify_scheduler(conn)


def compute_retry_delay(attempt_count: int) -> float:
    return float(INITIAL_RETRY_DELAY_SECONDS * RETRY_BACKOFF_FACTOR ** (attempt_count - 1))


def record_worker_abort(conn: Connection, claims: Sequence[Claim], error: str) -> None:
    """Records `error` on the jobs of a worker that is about to exit, and expires their leases immediately."""
    conn.execute(
        t"""
        UPDATE jobs SET error = {error}, leased_until = now()
        WHERE id IN (SELECT id FROM jobs WHERE {_build_leased_condition("jobs", claims):q} FOR UPDATE SKIP LOCKED)
        """
    )
    notify_scheduler(conn)
