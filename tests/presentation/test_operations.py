"""The diagnosis, the queue page, /healthz and /metrics."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from db.connection import fetch_scalar
from db.queue.heartbeats import SCHEDULER_ROLE, WorkerIdentity, record_heartbeat
from db.queue.jobs import JobType, enqueue_jobs
from db.queue.queue_admin import list_dead_letters, load_queue_snapshot, set_tier_paused
from db.queue.scheduling import delete_expired_worker_records, register_scheduler
from db.queue.tiers import Tier
from presentation.services.operations.diagnosis import diagnose_queues
from tests.support.factories import create_test_feed, create_test_user


@pytest.fixture
def idle_workers(conn):
    """Registers a scheduler and one worker per tier, with an empty job queue."""
    conn.execute("DELETE FROM jobs")
    register_scheduler(conn)
    record_heartbeat(
        conn,
        WorkerIdentity("scheduler@here:1", SCHEDULER_ROLE),
        {"broker": dict.fromkeys([tier.value for tier in Tier], 0)},
    )
    for tier in Tier:
        record_heartbeat(conn, WorkerIdentity(f"{tier}@here:1", tier))


def get_diagnosis_headline(conn):
    return diagnose_queues(load_queue_snapshot(conn)).headline


def test_diagnosis_names_missing_worker_with_duration_and_backlog(conn, idle_workers):
    assert get_diagnosis_headline(conn) == "All is well, and nothing waits."
    enqueue_jobs(conn, JobType.ANALYSE, range(312))
    conn.execute("UPDATE workers SET heartbeat_at = now() - interval '250 seconds' WHERE role = 'ir'")
    assert get_diagnosis_headline(conn) == "No ir worker for 4 minutes; 312 articles wait."
    conn.execute("UPDATE workers SET heartbeat_at = now() - interval '3 hours' WHERE role = 'ir'")
    delete_expired_worker_records(conn)
    assert get_diagnosis_headline(conn) == "No ir worker for 3 hours; 312 articles wait."


def test_diagnosis_reports_missing_scheduler_or_broker_instead_of_unresponsive_workers(conn, idle_workers):
    conn.execute("UPDATE workers SET heartbeat_at = now() - interval '1 hour' WHERE role <> 'scheduler'")
    record_heartbeat(conn, WorkerIdentity("scheduler@here:1", SCHEDULER_ROLE), {"broker": None})
    assert [finding.text[:32] for finding in diagnose_queues(load_queue_snapshot(conn)).findings] == [
        "The scheduler cannot reach Redis"
    ]
    conn.execute("SELECT pg_advisory_unlock_all()")
    assert get_diagnosis_headline(conn).startswith("No scheduler is running")


def test_queue_snapshot_counts_each_job_once(conn, idle_workers, session_factory):
    enqueue_jobs(conn, JobType.PREPROCESS, range(10))
    session = session_factory("preprocess")
    completed_job, failed_job, abandoned_job, *_running_jobs = session.claim_jobs(JobType.PREPROCESS, 5)
    with session.commit([completed_job]):
        pass
    session.fail(failed_job, ValueError("no"))
    conn.execute("UPDATE jobs SET not_before = now() + interval '1 hour' WHERE id = %s", [failed_job.id])
    conn.execute("UPDATE jobs SET leased_until = now() WHERE id = %s", [abandoned_job.id])
    queue = load_queue_snapshot(conn).queues[1]
    assert queue.waiting_count == 6
    assert queue.running_count == 2
    assert queue.retrying_count == 1
    assert queue.dead_letter_count == 0
    assert queue.recent_completed_count == 1
    assert (
        get_diagnosis_headline(conn) == "A worker of the preprocess tier was cut off; 1 article waits to be done again."
    )


def test_healthz_distinguishes_stuck_tier_from_idle_tier(conn, idle_workers, client_factory):
    idle_response = client_factory().get("/healthz")
    assert idle_response.status_code == 200
    assert idle_response.json()["tiers"]["ir"] == "idle"
    enqueue_jobs(conn, JobType.ANALYSE, [1], not_before=fetch_scalar(conn, "SELECT now() - interval '10 minutes'"))
    stuck_response = client_factory().get("/healthz")
    assert stuck_response.status_code == 503
    assert stuck_response.json()["tiers"]["ir"] == "stuck"
    set_tier_paused(conn, Tier.IR, True)
    assert client_factory().get("/healthz").status_code == 200


def test_metrics_require_token_or_admin_session(conn, idle_workers, client_factory, monkeypatch):
    enqueue_jobs(conn, JobType.ANALYSE, [1, 2])
    assert client_factory().get("/metrics", headers={"Authorization": "Bearer None"}).status_code == 401
    assert client_factory(conn, create_test_user(conn)).get("/metrics").status_code == 403
    assert client_factory(conn, create_test_user(conn, role="admin")).get("/metrics").status_code == 200
    monkeypatch.setenv("DAYBRIEF_METRICS_TOKEN", "x" * 16)
    assert client_factory().get("/metrics", headers={"Authorization": "Bearer " + "y" * 16}).status_code == 401
    text = client_factory().get("/metrics", headers={"Authorization": "Bearer " + "x" * 16}).text
    samples = {
        (sample.name, sample.labels.get("tier")): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["daybrief_queue_waiting", "ir"] == 2


def test_admin_pauses_retries_and_discards_without_seeing_private_feeds(conn, idle_workers, client_factory):
    shared_feed_id = create_test_feed(conn, "<b>Shared</b>")
    private_feed_id = create_test_feed(
        conn, "Diary", visibility="private", owner_id=create_test_user(conn, role="operator")
    )
    enqueue_jobs(conn, JobType.POLL, [shared_feed_id, private_feed_id])
    conn.execute("UPDATE jobs SET dead_lettered_at = now(), error = '<script>' WHERE job_type = 'poll'")
    admin = client_factory(conn, create_test_user(conn, role="admin"))

    dead_letter_list = admin.get_page("/admin/queues").css_first(".faults")
    assert [(link.text(), link.attributes["href"]) for link in dead_letter_list.css("a")] == [
        ("<b>Shared</b>", f"/feeds/{shared_feed_id}")
    ]
    assert "Diary" not in dead_letter_list.text()
    assert not dead_letter_list.css("script")

    admin.post_form(dead_letter_list.css("form")[1].attributes["action"])
    assert len(list_dead_letters(conn, 9)) == 1
    admin.post_form("/admin/queues/set-aside/retry")
    assert "The crawler tier is paused; 1 item waits." in admin.post_form("/admin/queues/crawler/pause").text
    assert "All is well" in admin.post_form("/admin/queues/crawler/resume").text
