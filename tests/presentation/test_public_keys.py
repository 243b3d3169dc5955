"""Pins the keys and metric names that other programs read, so that renaming a field cannot change them."""

import json

from prometheus_client.parser import text_string_to_metric_families

from db.connection import fetch_scalar
from db.queue.heartbeats import SCHEDULER_ROLE, WorkerIdentity, record_heartbeat
from db.queue.jobs import JobType, enqueue_jobs
from db.queue.scheduling import register_scheduler
from db.reading.reactions import record_reaction
from tests.support.factories import create_test_article, create_test_feed, create_test_user


def join_keys(record):
    return " ".join(record)


def test_status_json_keys(conn, cli):
    record_heartbeat(conn, WorkerIdentity("ir@here:1", "ir"))
    enqueue_jobs(conn, JobType.POLL, [create_test_feed(conn)])
    conn.execute("UPDATE jobs SET dead_lettered_at = now(), error = 'Failed' WHERE job_type = 'poll'")
    status = json.loads(cli("status", "--json").stdout)
    assert join_keys(status) == (
        "time healthy diagnosis findings tiers workers broker disk backups database_bytes set_aside mail_failures"
    )
    assert join_keys(status["tiers"][0]) == (
        "tier paused disk_full waiting abandoned running retrying set_aside oldest_seconds done_lately per_minute "
        "seconds_per_item unstaffed_seconds state"
    )
    assert join_keys(status["workers"][0]) == "name role host started_at silent_seconds holding report alive"
    assert join_keys(status["set_aside"][0]) == "id tier kind subject label attempts error set_aside_at"


def test_metric_names_and_healthz_keys(conn, client_factory):
    register_scheduler(conn)
    record_heartbeat(
        conn, WorkerIdentity("scheduler@here:1", SCHEDULER_ROLE), {"broker": {}, "disk": {"free": 99, "reserve": 1}}
    )
    admin = client_factory(conn, create_test_user(conn, role="admin"))
    assert [family.name for family in text_string_to_metric_families(admin.get("/metrics").text)] == [
        "daybrief_queue_waiting",
        "daybrief_queue_running",
        "daybrief_queue_retrying",
        "daybrief_queue_set_aside",
        "daybrief_queue_oldest_seconds",
        "daybrief_queue_per_minute",
        "daybrief_queue_seconds_per_item",
        "daybrief_queue_paused",
        "daybrief_workers",
        "daybrief_broker_depth",
        "daybrief_healthy",
        "daybrief_mail_failures",
        "daybrief_database_bytes",
        "daybrief_disk_free_bytes",
    ]
    assert join_keys(admin.get("/healthz").json()) == "healthy scheduler tiers"


def test_categories_list_json_keys(cli):
    first_line = cli("categories", "list", "--json").stdout.splitlines()[0]
    assert join_keys(json.loads(first_line)) == "name articles feeds corrections"


def test_account_export_keys(conn, client_factory):
    user_id = create_test_user(conn, role="operator")
    article_id = create_test_article(conn, create_test_feed(conn, owner_id=user_id))
    record_reaction(conn, user_id, article_id, "star", fetch_scalar(conn, "SELECT now()"))
    export = client_factory(conn, user_id).get("/settings/export").json()
    assert join_keys(export["reactions"][0]) == "kind made_at title url"
    assert join_keys(export["learned"][0]) == "kind made_at title category keywords"
    assert join_keys(export["own_feeds"][0]) == (
        "id name url host site_url custom_title folder visibility held_back address_public owner_id category language "
        "feed_text_only selector poll_minutes paused state health failures items_per_day polled_at succeeded_at "
        "next_poll owned"
    )
