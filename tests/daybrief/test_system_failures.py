"""Clock jumps, full disks, file descriptor limits and other operating system failures."""

import os
import resource
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import psutil
import pytest

import crawler.tier
from daybrief.instance import Instance
from daybrief.runtime.broker import Broker, create_celery_app
from daybrief.runtime.lease_watchdog import LeaseWatchdog
from daybrief.runtime.scheduler import Scheduler
from daybrief.runtime.web_server import is_web_server_live
from daybrief.services import binaries, redis
from daybrief.services.binaries import POSTGRES_MAJOR_VERSION
from daybrief.services.home import Home
from daybrief.services.redis import find_redis_binary
from db.clock import load_database_time, recover_from_clock_jump
from db.connection import fetch_column, fetch_scalar, open_connection
from db.digests.briefings import load_recent_briefing_issues
from db.errors import DaybriefError
from db.feeds import retention
from db.feeds.feeds import list_feeds
from db.feeds.hosts import store_robots_txt, try_reserve_host
from db.feeds.retention import CLOCK_JUMP_CONFIRMATION_DAYS, advance_retention_clock
from db.migrate import migrate_database
from db.queue.jobs import JobType, cancel_jobs, enqueue_jobs
from db.queue.scheduling import count_unfinished_jobs, list_tier_demand, set_disk_full
from db.settings import QueueSettings
from presentation.i18n.feed_health import get_feed_state
from presentation.services.reading.article_lists import EMPTY_ARTICLE_FILTER
from tests.support.briefing_factories import create_test_briefing
from tests.support.digest_harness import START_TIME, DigestHarness, get_lead_ids
from tests.support.factories import create_test_article, create_test_feed, create_test_user
from tests.support.feed_actions import add_feed
from tests.support.mock_sites import MockResponse, MockSite, build_rss_feed
from tests.support.processes import (
    BackgroundCommand,
    create_shared_directory,
    find_free_port,
    is_process_alive,
    send_signal_to_all,
    wait_until,
)
from tests.support.reader_actions import search_articles

DAY = timedelta(days=1)


@pytest.fixture
def prune_runner(conn, session_factory):
    """Stores 25 articles older than the retention period. The returned function prunes, and counts the remainder."""
    feed_id = create_test_feed(conn)
    for _ in range(25):
        create_test_article(conn, feed_id, at=datetime.now(UTC) - 200 * DAY)
    conn.execute("DELETE FROM jobs WHERE job_type = 'poll'")

    def run_prune():
        crawler.tier.run_jobs(session_factory("crawler"))
        return fetch_scalar(conn, "SELECT count(*) FROM articles")

    return run_prune


def test_forward_clock_jump_prunes_nothing(conn, prune_runner):
    conn.execute("UPDATE prune_days SET day = day - 200")
    for _ in range(CLOCK_JUMP_CONFIRMATION_DAYS + 1):
        enqueue_jobs(conn, JobType.PRUNE)
        assert prune_runner() == 25


def test_retention_clock_accepts_a_persistent_jump_and_advances_with_weekly_runs(conn):
    future_time = datetime.now(UTC) + 365 * DAY
    days = [future_time + n * DAY for n in range(9)]
    assert [advance_retention_clock(conn, now) == now for now in days] == [False] * 6 + [True] * 3
    weekly_times = [advance_retention_clock(conn, days[-1] + 7 * n * DAY) for n in range(1, 9)]
    assert weekly_times[-1].date() == (days[-1] + 14 * DAY).date()


def test_pruning_runs_when_the_disk_is_full(conn, prune_runner):
    enqueue_jobs(conn, JobType.PREPROCESS, [1])
    set_disk_full(conn, True)
    assert [demand.tier for demand in list_tier_demand(conn) if demand.due_in_seconds is not None] == ["crawler"]
    assert prune_runner() == retention.MIN_RETAINED_ARTICLES_PER_FEED


@pytest.mark.parametrize("days_ahead", [2, 365])
def test_polls_and_digests_recover_when_the_clock_is_corrected(conn, session_factory, home, database_url, days_ahead):
    harness = DigestHarness(conn, session_factory)
    harness.complete_first_digest()
    harness.publish_article()
    expected_digest = harness.advance_to_next_morning()
    correct_time = fetch_scalar(conn, "SELECT now()") + timedelta(minutes=10)
    assert harness.run_worker(days=days_ahead).id != expected_digest.id
    cancel_jobs(conn, [JobType.POLL], [harness.feed_id])
    enqueue_jobs(
        conn, JobType.POLL, [harness.feed_id], not_before=fetch_scalar(conn, "SELECT now() + interval '1 hour'")
    )
    try_reserve_host(conn, "ahead.invalid", 1)

    harness.clock.set_time(correct_time)
    Scheduler(Instance(database_url, home.redis.url)).run_heartbeat(conn)
    assert count_unfinished_jobs(conn)["poll"] == 1
    assert try_reserve_host(conn, "ahead.invalid", 1)
    assert harness.run_worker().id == expected_digest.id
    cancel_jobs(conn, [JobType.POLL], [harness.feed_id])  # or the digest would wait for it
    article_id = harness.publish_article()
    assert [story.lead.id for story in harness.advance_to_next_morning().stories] == [article_id]


def test_briefing_recovers_when_the_clock_is_corrected(conn, session_factory):
    harness = DigestHarness(conn, session_factory)
    briefing = create_test_briefing(conn, harness.user_id, name="Press")
    conn.execute("UPDATE briefings SET due_at = now()")
    enqueue_jobs(conn, JobType.BRIEFING, [briefing.id])
    harness.run_worker(days=365)
    assert len(load_recent_briefing_issues(conn, briefing.id, 5)) == 1

    harness.clock.set_time(START_TIME)
    assert recover_from_clock_jump(conn)
    harness.run_worker()
    article_id = harness.publish_article()
    harness.run_worker(days=1)
    assert get_lead_ids(load_recent_briefing_issues(conn, briefing.id, 1)[0].digest) == [article_id]


@pytest.mark.parametrize("clock_error", [timedelta(hours=3), timedelta(hours=30), 4 * DAY, 50 * 365 * DAY])
def test_slow_clock_deletes_no_row_and_changes_no_digest(conn, session_factory, clock_error):
    def load_digest_rows():
        return conn.execute("SELECT id, day, made_at, content FROM digests ORDER BY id").fetchall()

    def count_rows_by_table():
        tables = fetch_column(conn, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return {table: fetch_scalar(conn, t"SELECT count(*) FROM {table:i}") for table in tables}

    harness = DigestHarness(conn, session_factory)
    harness.complete_first_digest()
    for _ in range(3):
        harness.publish_article()
        harness.advance_to_next_morning()
    store_robots_txt(conn, "https://daily.invalid", "")
    correct_time, expected_rows, expected_counts = load_database_time(conn), load_digest_rows(), count_rows_by_table()

    harness.clock.set_time(correct_time - clock_error)
    assert recover_from_clock_jump(conn)
    assert not recover_from_clock_jump(conn)
    assert count_rows_by_table() == expected_counts
    cancel_jobs(conn, [JobType.POLL], [harness.feed_id])
    harness.run_worker()
    harness.run_worker(days=1)
    assert harness.run_worker(correct_time, days=1).day == (correct_time + DAY).date()
    assert load_digest_rows()[:4] == expected_rows


def test_days_that_a_fast_clock_used_get_new_digests(conn, session_factory):
    harness = DigestHarness(conn, session_factory)
    harness.complete_first_digest()
    correct_time = load_database_time(conn)
    harness.run_worker(days=2)
    harness.advance_to_next_morning()
    harness.clock.set_time(correct_time)
    assert recover_from_clock_jump(conn)
    cancel_jobs(conn, [JobType.POLL], [harness.feed_id])
    for day in (3, 4, 5):
        article_id = harness.publish_article()
        digest = harness.advance_to_next_morning()
        assert (digest.day.day, get_lead_ids(digest)) == (day, [article_id])
    assert harness.list_digest_days() == [2, 3, 4, 4, 5, 5]


def test_correct_clock_triggers_no_recovery(conn, session_factory):
    DigestHarness(conn, session_factory).complete_first_digest()
    conn.execute("DELETE FROM jobs WHERE job_type = 'prune'")  # scheduled before the test clock was set
    assert not recover_from_clock_jump(conn)


def build_file_limit_args(soft_limit, hard_limit):
    statement = f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, ({soft_limit}, {hard_limit}))"
    return "-c", f"{statement}; import daybrief.cli; daybrief.cli.main()"


@pytest.mark.skipif(sys.platform != "linux", reason="reads another process's limit")
def test_process_raises_its_open_files_limit(environment):
    with BackgroundCommand(environment, "scheduler", python_args=build_file_limit_args(256, 900)) as scheduler:
        assert wait_until(lambda: scheduler.process.rlimit(resource.RLIMIT_NOFILE) == (900, 900))


def test_low_open_files_limit_fails_no_healthy_feed(environment, conn):
    environment |= {"DAYBRIEF_ALLOW_NETWORKS": "127.0.0.0/8"}
    with ExitStack() as stack:
        for _ in range(90):
            site = stack.enter_context(MockSite())
            site.routes["/feed.xml"] = MockResponse(build_rss_feed(), delay_seconds=0.3)
            add_feed(conn, site.feed_url)
        stack.enter_context(BackgroundCommand(environment, "scheduler"))
        stack.enter_context(
            BackgroundCommand(environment, "worker", "crawler", python_args=build_file_limit_args(80, 80))
        )
        assert wait_until(lambda: all(feed.polled_at for feed in list_feeds(conn, None)))
    assert {get_feed_state(feed) for feed in list_feeds(conn, None)} == {"healthy"}


def test_watchdog_renews_leases_when_file_descriptors_are_exhausted(database_url, session_factory, conn, monkeypatch):
    def raise_emfile(*_):
        raise OSError(24, "Too many open files")

    monkeypatch.setattr(psutil.Process, "memory_info", raise_emfile)
    enqueue_jobs(conn, JobType.PREPROCESS, [1])
    session = session_factory("preprocess", lease_seconds=1)
    session.claim_jobs(JobType.PREPROCESS, 1)
    initial_expiry = fetch_scalar(conn, "SELECT max(leased_until) FROM jobs")
    with LeaseWatchdog(database_url, QueueSettings()).supervise_session(session):
        assert wait_until(lambda: fetch_scalar(conn, "SELECT max(leased_until) FROM jobs") > initial_expiry, 20)


def test_incomplete_requests_do_not_exhaust_the_web_server(environment):
    port = find_free_port()
    with (
        BackgroundCommand(
            environment, "web", "--port", port, python_args=build_file_limit_args(128, 128)
        ) as web_server,
        ExitStack() as open_connections,
    ):
        wait_until(lambda: is_web_server_live("127.0.0.1", port))
        for index in range(160):
            open_connections.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(
                b"GET / HTTP/1.1\r\nHost:"
            )
            assert index % 20 or is_web_server_live("127.0.0.1", port)
        assert is_web_server_live("127.0.0.1", port)
        assert "Traceback" not in web_server.output


# The supervisor forks, so it runs in a process of its own, without pytest's threads.
SUPERVISE_DYING_CHILD_SCRIPT = """
import os, sys, time
from daybrief.instance import Instance
from daybrief.runtime.supervisor import ManagedProcess, Supervisor

database_url, redis_url, signal_number = sys.argv[1:]
child = ManagedProcess("web", "web", lambda: os.kill(os.getpid(), int(signal_number)), probe=lambda: True)
supervisor = Supervisor(Instance(database_url, redis_url), [child])
try:
    while True:
        supervisor.supervise(1)
        supervisor.raise_if_failing()
finally:
    print("Restart is delayed:", child.not_before > time.monotonic())
"""


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGUSR1])
def test_child_repeatedly_killed_at_startup_is_reported_as_failing(home, database_url, signal_number):
    command = [sys.executable, "-c", SUPERVISE_DYING_CHILD_SCRIPT, database_url, home.redis.url, str(signal_number)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert "DaybriefError: `daybrief web` cannot start" in result.stderr
    assert result.stdout == "Restart is delayed: True\n"


def test_redis_database_can_be_selected_by_query_parameter(home):
    broker = Broker(f"{home.redis.url}?db=3")
    broker.fill_queue("elsewhere")
    assert (broker.get_queue_depth("elsewhere"), Broker(home.redis.url).get_queue_depth("elsewhere")) == (1, 0)
    connection = create_celery_app("redis://:hush@127.0.0.1:1?db=3").connection_for_write()
    assert (connection.virtual_host, connection.password, connection.port) == ("3", "hush", 1)


def test_large_page_size_selects_the_system_redis(monkeypatch, tmp_path):
    monkeypatch.setattr(redis.mmap, "PAGESIZE", 16_384)
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DaybriefError, match="apt install redis-server"):
        find_redis_binary()
    (tmp_path / "redis-server").touch(0o755)
    assert find_redis_binary() == str(tmp_path / "redis-server")


def test_search_ignores_case_in_a_database_with_the_c_locale(home, conn):
    conn.execute("CREATE DATABASE plain_c TEMPLATE template0 LOCALE_PROVIDER libc LOCALE 'C' ENCODING 'UTF8'")
    with open_connection(home.postgres.url.replace("@/postgres", "@/plain_c")) as c_locale_conn:
        migrate_database(c_locale_conn)
        create_test_article(c_locale_conn, create_test_feed(c_locale_conn), "École fermée", language="fr")
        create_test_article(c_locale_conn, create_test_feed(c_locale_conn), "Школа закрыта", language="ru")
        for word in ("école", "школа"):
            assert (
                len(search_articles(c_locale_conn, create_test_user(c_locale_conn), word, EMPTY_ARTICLE_FILTER).items)
                == 1
            )


def test_second_server_does_not_overwrite_the_stored_site_url(tmp_path):
    first, second = Home(tmp_path), Home(tmp_path)
    first.store_site_url("http://127.0.0.1:8000")
    second.store_site_url("http://127.0.0.1:8001")
    assert first.site_url_file.read_text() == "http://127.0.0.1:8000"


def test_postgres_starts_after_a_crash_that_follows_a_rolled_back_schema():
    with create_shared_directory() as directory, Home(directory).acquire_services() as home:
        with open_connection(home.postgres.url) as conn, open_connection(home.postgres.url) as other_conn:
            wal_writer_pid = fetch_scalar(conn, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'")
            os.kill(wal_writer_pid, signal.SIGSTOP)  # so that the rollback never reaches the WAL
            with conn.transaction(force_rollback=True):
                conn.execute("CREATE UNLOGGED TABLE scratch (n int)")
                other_conn.execute("CREATE TABLE kept AS SELECT 7 AS n")
            processes = [home.postgres.find_process(), *home.postgres.find_process().children()]
            send_signal_to_all(processes, signal.SIGKILL)
        wait_until(lambda: not any(map(is_process_alive, processes)))
        assert home.restart_dead_services() == ["Postgres"]
        assert "File exists" in home.postgres.log_path.read_text()
        with open_connection(home.postgres.url) as conn:
            assert fetch_scalar(conn, "TABLE kept") == 7


def test_a_deleted_cache_is_downloaded_again(home, monkeypatch, tmp_path):
    monkeypatch.setenv("DAYBRIEF_CACHE", str(tmp_path / "deleted"))
    monkeypatch.setattr(binaries, "_install_binaries", lambda prefix, _: prefix.mkdir())
    assert home.restart_dead_services() == []
    assert (tmp_path / f"deleted/services-{POSTGRES_MAJOR_VERSION}/complete").exists()
