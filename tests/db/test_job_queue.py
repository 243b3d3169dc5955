from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from db.connection import fetch_column, fetch_scalar, open_connection
from db.queue.heartbeats import WorkerIdentity
from db.queue.jobs import MAX_JOB_ATTEMPTS, JobType, Priority, complete_jobs, enqueue_jobs
from db.queue.queue_admin import discard_dead_letters, list_dead_letters, retry_dead_letters, set_tier_paused
from db.queue.tiers import Tier
from db.queue.worker_session import JobHandler, WorkerSession
from tests.support.processes import wait_until

JOB_TYPE = JobType.PREPROCESS


def get_subject_ids(claims):
    return [claim.subject_id for claim in claims]


def list_queued_subject_ids(conn):
    return fetch_column(conn, t"SELECT subject_id FROM jobs WHERE job_type = {JOB_TYPE.value} ORDER BY 1")


def expire_leases(conn):
    """Expires all leases and ends all retry delays."""
    conn.execute(
        "UPDATE jobs SET leased_until = leased_until - interval '1 day', not_before = now() WHERE job_type = 'words'"
    )


def build_recording_handler(completed_ids, failing_id=None):
    def run_batch(session, claims):
        if failing_id in get_subject_ids(claims):
            raise ValueError("cannot read https://reader:secret@example.org/feed?token=secret\x00")
        with session.commit(claims) as owned_claims:
            completed_ids.extend(get_subject_ids(owned_claims))

    return JobHandler(JOB_TYPE, 7, run_batch)


def test_jobs_are_claimed_by_priority_and_only_when_due(conn, session_factory):
    enqueue_jobs(conn, JOB_TYPE, [1, 2], priority=Priority.BACKFILL)
    enqueue_jobs(conn, JOB_TYPE, [3], priority=Priority.URGENT, not_before=datetime.now(UTC) + timedelta(hours=1))
    enqueue_jobs(conn, JOB_TYPE, [4, 4])
    worker = session_factory("preprocess")
    assert get_subject_ids(worker.claim_jobs(JOB_TYPE, 1)) == [4]
    assert get_subject_ids(worker.claim_jobs(JOB_TYPE, 9)) == [1, 2]


def test_concurrent_workers_run_each_job_once(conn, database_url):
    enqueue_jobs(conn, JOB_TYPE, range(300))
    completed_ids = []

    def run_worker(name):
        with open_connection(database_url) as worker_conn:
            WorkerSession(worker_conn, WorkerIdentity(name, "preprocess"), 60).drain_queue(
                build_recording_handler(completed_ids)
            )

    with ThreadPoolExecutor() as executor:
        list(executor.map(run_worker, "abcd"))
    assert sorted(completed_ids) == list(range(300))


def test_worker_that_lost_its_lease_commits_nothing(conn, session_factory):
    enqueue_jobs(conn, JOB_TYPE, [1])
    slow_worker, completed_ids = session_factory("preprocess"), []
    stale_claims = slow_worker.claim_jobs(JOB_TYPE, 1)
    session_factory("preprocess").drain_queue(build_recording_handler(completed_ids))
    assert completed_ids == []
    expire_leases(conn)
    (new_claim,) = session_factory("preprocess").claim_expired_job()
    with slow_worker.commit(stale_claims) as owned_claims:
        assert owned_claims == []
    assert fetch_scalar(conn, "SELECT lease_token FROM jobs WHERE job_type = 'words'") == new_claim.lease_token


def test_changed_input_invalidates_running_attempt_and_requeues_job(conn, session_factory):
    enqueue_jobs(conn, JOB_TYPE, [1, 2])
    worker = session_factory("preprocess")
    claims = worker.claim_jobs(JOB_TYPE, 2)
    enqueue_jobs(conn, JOB_TYPE, [1])
    with worker.commit(claims) as owned_claims:
        assert get_subject_ids(owned_claims) == [2]
    assert get_subject_ids(worker.claim_jobs(JOB_TYPE, 2)) == [1]


def test_failed_commit_keeps_job_queued(conn, session_factory):
    enqueue_jobs(conn, JOB_TYPE, [1])
    worker = session_factory("preprocess")
    with pytest.raises(ZeroDivisionError), worker.commit(worker.claim_jobs(JOB_TYPE, 1)):
        enqueue_jobs(conn, JOB_TYPE, [2])
        raise ZeroDivisionError
    assert list_queued_subject_ids(conn) == [1]


def test_repeatedly_failing_job_is_dead_lettered_alone_with_redacted_error(conn, session_factory):
    enqueue_jobs(conn, JOB_TYPE, [1, 2, 3])
    completed_ids = []
    session_factory("preprocess").drain_queue(build_recording_handler(completed_ids, failing_id=2))
    assert completed_ids == [1, 3]
    assert fetch_scalar(conn, "SELECT not_before > now() FROM jobs WHERE job_type = 'words'")
    for _ in range(MAX_JOB_ATTEMPTS - 1):
        assert not list_dead_letters(conn, 9)
        expire_leases(conn)
        session_factory("preprocess").drain_queue(build_recording_handler(completed_ids, failing_id=2))
    (dead_letter,) = list_dead_letters(conn, 9)
    assert (dead_letter.subject_id, dead_letter.error) == (2, "ValueError: cannot read https://example.org")
    assert retry_dead_letters(conn) == 1
    session_factory("preprocess").drain_queue(build_recording_handler(completed_ids))
    assert completed_ids == [1, 3, 2]


def test_discard_keeps_recurring_jobs(conn):
    enqueue_jobs(conn, JOB_TYPE, [1])
    enqueue_jobs(conn, JobType.POLL, [1])
    job_ids = fetch_column(conn, "UPDATE jobs SET dead_lettered_at = now() WHERE subject_id = 1 RETURNING id")
    assert discard_dead_letters(conn, job_ids) == 2
    assert fetch_column(conn, "SELECT job_type FROM jobs WHERE subject_id = 1 AND dead_lettered_at IS NULL") == ["poll"]


def test_paused_tier_claims_no_jobs(conn, session_factory):
    enqueue_jobs(conn, JOB_TYPE, [1])
    set_tier_paused(conn, Tier.PREPROCESS, True)
    assert session_factory("preprocess").claim_jobs(JOB_TYPE, 1) == []
    set_tier_paused(conn, Tier.PREPROCESS, False)
    assert get_subject_ids(session_factory("preprocess").claim_jobs(JOB_TYPE, 1)) == [1]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(st.sampled_from(["edit", "claim", "commit", "release", "expire"]), st.integers(0, 2)), max_size=25
    )
)
def test_latest_revision_is_stored_exactly_once_in_any_interleaving(conn, session_factory, actions):
    workers = [session_factory("preprocess") for _ in range(3)]
    latest_revisions, stored_results, revisions_by_claim = {}, [], {}

    def read_inputs(claims):
        revisions_by_claim.update({claim: latest_revisions[claim.subject_id] for claim in claims})

    def commit_results(worker, claims):
        with worker.commit(claims) as owned_claims:
            stored_results.extend((claim.subject_id, revisions_by_claim[claim]) for claim in owned_claims)
            assert all(revisions_by_claim[claim] == latest_revisions[claim.subject_id] for claim in owned_claims)

    for action, index in actions:
        worker = workers[index]
        if action == "edit":
            latest_revisions[index] = latest_revisions.get(index, 0) + 1
            enqueue_jobs(conn, JOB_TYPE, [index])
        elif action == "claim" and not worker.active_claims:
            read_inputs(worker.claim_expired_job() or worker.claim_jobs(JOB_TYPE, 2))
        elif action == "commit":
            commit_results(worker, list(worker.active_claims))
        elif action == "release":
            worker.release(list(worker.active_claims))
        elif action == "expire":
            expire_leases(conn)
    expire_leases(conn)
    conn.execute("UPDATE jobs SET attempts = 0, dead_lettered_at = NULL")
    session_factory("preprocess").drain_queue(
        JobHandler(JOB_TYPE, 2, lambda worker, claims: (read_inputs(claims), commit_results(worker, claims)))
    )
    assert list_queued_subject_ids(conn) == []
    assert len(stored_results) == len(set(stored_results))
    assert dict(stored_results) == latest_revisions


def test_completing_and_enqueueing_same_jobs_does_not_deadlock(conn, session_factory, database_url):
    for subject_id in (2, 1):
        enqueue_jobs(conn, JOB_TYPE, [subject_id])
    claims = session_factory("preprocess").claim_jobs(JOB_TYPE, 2)
    with open_connection(database_url) as other_conn, ThreadPoolExecutor(1) as executor:
        with conn.transaction():
            enqueue_jobs(conn, JOB_TYPE, [1], has_input_changed=False)
            completion = executor.submit(complete_jobs, other_conn, claims)
            wait_until(lambda: fetch_scalar(conn, t"SELECT pg_blocking_pids({other_conn.info.backend_pid})"))
            enqueue_jobs(conn, JOB_TYPE, [2])
        assert get_subject_ids(completion.result()) == [1]
    assert list_queued_subject_ids(conn) == [2]
