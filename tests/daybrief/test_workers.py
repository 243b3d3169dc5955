"""Real worker processes, with poison jobs and frozen hosts."""

import json
import signal
from contextlib import ExitStack

import pytest
import redis

from daybrief.services import postgres
from daybrief.services.home import Home
from daybrief.services.postgres import POSTGRES_CONFIGURATION
from db.connection import fetch_column, fetch_scalar, open_connection
from db.migrate import migrate_database
from db.queue.jobs import LEASE_EXPIRED_MESSAGE, MAX_JOB_ATTEMPTS, JobType, enqueue_jobs
from db.queue.queue_admin import list_dead_letters, load_queue_snapshot
from db.queue.scheduling import count_unfinished_jobs
from db.queue.tiers import Tier
from tests.support.factories import create_test_feed, create_test_user, insert_row
from tests.support.feed_actions import add_feed
from tests.support.mock_sites import MockSite
from tests.support.processes import (
    BackgroundCommand,
    build_home_environment,
    create_shared_directory,
    find_free_port,
    send_signal_to_all,
    wait_until,
)
from tests.support.synthetic_articles import generate_synthetic_article
from tests.support.term_counts import list_term_count_mismatches
from tests.support.web_client import open_client_factory

# The real worker, except that an article's title can trigger a crash, a delay or a large allocation.
FAULTY_WORKER_SCRIPT = """
import os, signal, time
import daybrief.cli, preprocess.tier

preprocess_article = preprocess.tier.preprocess_article

def preprocess_with_faults(title, text, **options):
    if title == "crashes":
        os.kill(os.getpid(), signal.SIGKILL)
    allocation = b"x" * (400_000_000 if title == "allocates" else 0)
    time.sleep({"hangs": 600, "allocates": 600, "is slow": 2.5}.get(title, 0))
    return preprocess_article(title, text, **options)

preprocess.tier.preprocess_article = preprocess_with_faults
daybrief.cli.main()
"""


@pytest.fixture
def faulty_tier_runner(conn, environment):
    """A function that enqueues an article per title, drains the queue, and returns the titles that were processed."""

    def run_tier(titles, attempts=0, **settings):
        feed_id = create_test_feed(conn)
        article_ids = [
            insert_row(conn, "articles", feed_id=feed_id, title=title, text="Rain fell.", published="today")
            for title in titles
        ]
        enqueue_jobs(conn, JobType.PREPROCESS, article_ids)
        conn.execute("UPDATE jobs SET attempts = %s WHERE job_type = 'words'", [attempts])
        variables = environment | {"DAYBRIEF_LEASE_SECONDS": "1"} | settings
        with (
            BackgroundCommand(variables, "scheduler"),
            BackgroundCommand(variables, "worker", "preprocess", python_args=("-c", FAULTY_WORKER_SCRIPT)),
        ):
            wait_until(lambda: JobType.PREPROCESS not in count_unfinished_jobs(conn))
        return fetch_column(conn, "SELECT title FROM articles JOIN documents ON article_id = id ORDER BY id")

    return run_tier


def test_job_that_crashes_its_worker_is_dead_lettered_alone_and_listed(faulty_tier_runner, conn, database_url, cli):
    assert faulty_tier_runner(["before", "crashes", "is slow", "after"]) == ["before", "is slow", "after"]
    (dead_letter,) = json.loads(cli("status", "--json").stdout)["set_aside"]
    assert (dead_letter["label"], dead_letter["attempts"], dead_letter["error"]) == (
        "crashes",
        MAX_JOB_ATTEMPTS,
        LEASE_EXPIRED_MESSAGE,
    )
    with open_client_factory(database_url) as client_factory:
        link = (
            client_factory(conn, create_test_user(conn, role="admin")).get_page("/admin/queues").css_first(".faults a")
        )
        assert link.text() == "crashes"


@pytest.mark.parametrize(
    ("title", "setting", "limit"),
    [("hangs", "DAYBRIEF_TASK_SECONDS", "1"), ("allocates", "DAYBRIEF_TASK_MEGABYTES", "350")],
)
def test_job_over_a_limit_is_aborted_and_the_error_names_the_setting(faulty_tier_runner, conn, title, setting, limit):
    assert faulty_tier_runner([title], attempts=MAX_JOB_ATTEMPTS - 1, **{setting: limit}) == []
    assert setting in list_dead_letters(conn, 1)[0].error


@pytest.fixture
def external_service_urls(monkeypatch):
    """The URL settings of a Postgres and a Redis that listen on TCP."""
    database_port, redis_port = find_free_port(), find_free_port()
    monkeypatch.setitem(POSTGRES_CONFIGURATION, "listen_addresses", "127.0.0.1")
    monkeypatch.setitem(POSTGRES_CONFIGURATION, "port", str(database_port))
    monkeypatch.setattr(postgres, "POSTGRES_SOCKET_NAME", f".s.PGSQL.{database_port}")
    with (
        create_shared_directory() as directory,
        Home(directory).acquire_services() as home,
        redis.Redis.from_url(home.redis.url) as broker,
    ):
        broker.config_set("bind", "127.0.0.1", "port", redis_port)
        yield {
            "DAYBRIEF_DATABASE_URL": f"postgresql://daybrief@127.0.0.1:{database_port}/postgres",
            "DAYBRIEF_REDIS_URL": f"redis://127.0.0.1:{redis_port}/0",
        }


def test_jobs_leased_by_frozen_workers_are_finished_by_others(external_service_urls, tmp_path):
    with ExitStack() as stack:

        def start_worker_group(name):
            variables = build_home_environment(tmp_path / name, DAYBRIEF_LEASE_SECONDS="2", **external_service_urls)
            commands = [("scheduler",), *(("worker", tier) for tier in Tier)]
            return [stack.enter_context(BackgroundCommand(variables, *args)) for args in commands]

        conn = stack.enter_context(open_connection(external_service_urls["DAYBRIEF_DATABASE_URL"]))
        migrate_database(conn)
        site = stack.enter_context(MockSite())
        for article_number in range(100):
            site.publish_article(*generate_synthetic_article(article_number))
        first_group = start_worker_group("first")
        wait_until(lambda: len(load_queue_snapshot(conn).processes) == len(first_group))
        processes = [process for command in first_group for process in command.list_processes()]
        add_feed(conn, site.feed_url)

        def try_freeze_with_leased_jobs():
            send_signal_to_all(processes, signal.SIGSTOP)
            leased_job_count = fetch_scalar(
                conn, "SELECT count(*) FROM jobs WHERE lease_token IS NOT NULL AND job_type IN ('page', 'analyse')"
            )
            send_signal_to_all([] if leased_job_count else processes, signal.SIGCONT)
            return leased_job_count

        wait_until(try_freeze_with_leased_jobs)
        start_worker_group("second")
        wait_until(lambda: not count_unfinished_jobs(conn))
        assert fetch_scalar(conn, "SELECT count(*) FROM analyses") == 100
        assert not list_term_count_mismatches(conn)
        assert not list(tmp_path.iterdir()), "workers keep no files"


def test_worker_over_its_memory_growth_limit_is_restarted_without_a_warning(conn, environment):
    script = FAULTY_WORKER_SCRIPT.replace(
        "daybrief.cli.main()", "preprocess.tier.MAX_MEMORY_GROWTH_MEGABYTES = 1\ndaybrief.cli.main()"
    )
    article_id = insert_row(
        conn, "articles", feed_id=create_test_feed(conn), title="Rain", text="Rain fell.", published="today"
    )
    enqueue_jobs(conn, JobType.PREPROCESS, [article_id])
    with BackgroundCommand(environment, "worker", "preprocess", python_args=("-c", script)) as worker:
        wait_until(lambda: worker.output.count("Ready") > 1)
        assert fetch_column(conn, "SELECT article_id FROM documents") == [article_id]
        assert "restarting" not in worker.output


def test_concurrency_starts_that_many_workers_and_all_deregister(conn, environment):
    with BackgroundCommand(environment, "worker", "ir", "--concurrency", 2):
        wait_until(lambda: [process.role for process in load_queue_snapshot(conn).processes] == ["ir", "ir"])
    assert not load_queue_snapshot(conn).processes
