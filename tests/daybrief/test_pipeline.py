"""End-to-end tests through the commands and real workers."""

import json
import signal
import sys
from pathlib import Path

import httpx
import pytest
from selectolax.lexbor import LexborHTMLParser

from daybrief.demo.outlet_sites import serve_demo_sites
from db.connection import fetch_scalar
from db.feeds.feeds import list_feeds
from presentation.digest.digest_views import get_latest_digest
from presentation.services.accounts.user_accounts import create_account, require_account
from tests.support.fault_injection import run_fault_injection
from tests.support.mock_sites import MockSite
from tests.support.processes import (
    BackgroundInstance,
    build_home_environment,
    create_shared_directory,
    is_process_alive,
    run_cli_command,
    send_signal_to_all,
    wait_until,
)
from tests.support.reader_actions import change_category_choice, change_preferences


def parse_json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_two_readers_with_different_interests_get_different_digests(cli, conn, tmp_path):
    interests = {"fan@example.org": "sports", "nurse@example.org": "health"}
    for email, category in interests.items():
        user = create_account(conn, email)
        change_category_choice(conn, user.id, category, "follow")
        change_preferences(conn, user.id, length=5, top_stories=False)
    with serve_demo_sites() as feed_urls, MockSite() as broken_site:
        del broken_site.routes["/feed.xml"]
        cli("feeds", "add", *feed_urls, broken_site.feed_url)
        report = cli("refresh").stdout
    articles = parse_json_lines(cli("export"))
    assert f"6 feeds: {len(articles)} new articles" in report
    assert f"{broken_site.host}: " in report
    assert len({article["url"] for article in articles}) == len(articles) >= 40
    for article in articles:
        assert article["summary"]
        assert all(sentence in article["text"] for sentence in article["summary"])

    digests = {email: get_latest_digest(conn, require_account(conn, email).id) for email in interests}
    for email, category in interests.items():
        assert digests[email].stories[0].category == category
    assert len({frozenset(story.id for story in digest.stories) for digest in digests.values()}) == 2

    backup_path = cli("backup", tmp_path).stdout.strip()
    with create_shared_directory() as home_directory:
        run_cli_command(build_home_environment(home_directory), "restore", backup_path)
        assert parse_json_lines(run_cli_command(build_home_environment(home_directory), "export")) == articles


def test_up_recovers_from_sigkill_and_leaves_no_process_after_sigint():
    with create_shared_directory() as directory, MockSite() as site:
        environment = build_home_environment(directory / ("a home with a long name " * 4))
        site.publish_article(
            "Ferry returns", "The ferry across the sound is running again after a winter of repairs. " * 9
        )
        with BackgroundInstance(environment) as instance:
            assert httpx.get(instance.wait_for_output(r"http\S+/join/\S+")).status_code == 200
            wait_until(instance.is_healthy)
            assert run_cli_command(environment, "users", "add", "reader@example.org").stdout.startswith(
                instance.base_url
            )
            run_cli_command(environment, "feeds", "add", site.feed_url)
            run_cli_command(environment, "refresh")
            killed_processes = instance.list_processes()
            send_signal_to_all(killed_processes, signal.SIGKILL)
            wait_until(lambda: not any(map(is_process_alive, killed_processes)))
        with BackgroundInstance(environment) as instance:
            wait_until(instance.is_healthy)
            (article,) = parse_json_lines(run_cli_command(environment, "export"))
            assert article["title"] == "Ferry returns"
            assert article["summary"]
            processes = instance.list_processes()
            assert {"postgres", "redis-server"} <= {process.name() for process in processes}
            instance.process.send_signal(signal.SIGINT)
            assert instance.process.wait(60) == 0
            assert not any(map(is_process_alive, processes))
            assert "Traceback" not in instance.output


def test_demo_link_opens_a_digest_and_the_configured_instance_is_untouched(environment, conn):
    with BackgroundInstance(environment, "demo") as demo, httpx.Client(follow_redirects=True) as client:
        link = demo.wait_for_output(r"http\S+/join/\S+")
        token = LexborHTMLParser(client.get(link).text).css_first("input[name=csrf]").attributes["value"]
        response = client.post(link, data={"csrf": token})
        assert len(LexborHTMLParser(response.text).css("article")) >= 10
        home_directory = next(process for process in demo.list_processes() if process.name() == "postgres").cwd()
    assert not Path(home_directory).exists()
    assert not list_feeds(conn, None)
    assert not fetch_scalar(conn, "SELECT count(*) FROM users")


@pytest.mark.timeout(600)
def test_short_fault_injection_run_has_no_violations():
    metrics, violations = run_fault_injection(article_count=120, fault_count=6, seed=7)
    assert metrics["articles"] == 120
    assert violations == []


@pytest.mark.skipif(sys.platform != "linux", reason="system libraries start threads on other platforms")
def test_supervisor_stays_single_threaded_with_progress_bars_and_demo_sites(environment):
    """The supervisor may fork at any time to restart a child, and forking with a second thread can deadlock."""
    thread_counts = set()
    with BackgroundInstance(environment | {"TTY_COMPATIBLE": "1", "TERM": "xterm"}, "demo") as demo:

        def sample_thread_count():
            assert demo.process.poll() is None, demo.output
            thread_counts.add(demo.process.num_threads())
            return "/join/" in demo.output

        wait_until(sample_thread_count)
        assert "Polling feeds" in demo.output
    assert thread_counts == {1}
