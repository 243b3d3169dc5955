"""The rules that the digest job applies to Today and to other briefings alike."""

from datetime import UTC, datetime

import pytest

from db.connection import fetch_column, fetch_scalar, open_connection
from db.queue.jobs import JobType, cancel_jobs, enqueue_jobs
from db.queue.worker_session import WorkerSession
from presentation.digest.briefing_schedule import compute_next_briefing_time
from tests.support.briefing_factories import create_test_briefing

DUE_TIME = datetime(2026, 3, 3, 7, tzinfo=UTC)


@pytest.fixture
def briefing(digest_harness):
    """A briefing that is due at `DUE_TIME`, as Today is."""
    digest_harness.complete_first_digest()
    briefing = create_test_briefing(digest_harness.conn, digest_harness.user_id, name="Press")
    assert briefing.due_at == DUE_TIME
    return briefing


def count_scheduled_digests(conn):
    return fetch_scalar(conn, "SELECT count(*) FROM digests WHERE kind <> 'first'")


@pytest.mark.parametrize("has_caught_up", [True, False])
def test_both_wait_for_a_lagging_pipeline_until_it_catches_up_or_the_timeout(
    conn, digest_harness, briefing, has_caught_up
):
    enqueue_jobs(conn, JobType.ANALYSE, [999])
    digest_harness.run_worker(DUE_TIME)
    digest_harness.run_worker(minutes=19)
    assert count_scheduled_digests(conn) == 0
    if has_caught_up:
        cancel_jobs(conn, [JobType.ANALYSE], [999])
    digest_harness.run_worker(seconds=30 if has_caught_up else 90)
    assert count_scheduled_digests(conn) == 2
    assert fetch_column(conn, "SELECT deferred_since FROM readers UNION SELECT deferred_since FROM briefings") == [None]
    next_run_times = fetch_column(conn, "SELECT not_before FROM jobs WHERE job_type IN ('digest', 'briefing')")
    assert next_run_times == [compute_next_briefing_time(briefing, DUE_TIME)] * 2


def test_requested_digest_does_not_wait_for_the_pipeline(conn, digest_harness, briefing):
    enqueue_jobs(conn, JobType.ANALYSE, [999])
    digest_harness.run_worker(hours=1)
    conn.execute("UPDATE briefings SET due_at = now()")
    enqueue_jobs(conn, JobType.BRIEFING, [briefing.id])
    digest_harness.run_worker(seconds=1)
    assert count_scheduled_digests(conn) == 1


def test_subject_row_is_locked_before_the_job_row(digest_harness, briefing, database_url, monkeypatch):
    original_commit, unlocked_counts = WorkerSession.commit, []

    def count_unlocked_subjects_then_commit(session, claims, **options):
        table = {"digest": "readers", "briefing": "briefings"}[claims[0].job_type]
        with open_connection(database_url) as other_conn:
            unlocked_counts.append(other_conn.execute(t"SELECT FROM {table:i} FOR UPDATE SKIP LOCKED").rowcount)
        return original_commit(session, claims, **options)

    monkeypatch.setattr(WorkerSession, "commit", count_unlocked_subjects_then_commit)
    digest_harness.run_worker(DUE_TIME)
    assert unlocked_counts == [0, 0]
