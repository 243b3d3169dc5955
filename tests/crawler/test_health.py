"""Feeds' health and deliveries' errors as stored messages: their text, and the migration of stored sentences."""

from datetime import UTC, datetime
from unittest.mock import Mock

import pytest

from crawler import sandbox
from daybrief.analysis_inputs import AnalysisInput
from daybrief.in_memory_analysis import analyse_inputs
from daybrief.miniflux.api import connect_to_miniflux
from db.connection import fetch_column
from db.errors import DaybriefError
from db.messages import Message, MessageCode, parse_message
from db.migrate import MIGRATION_PATHS
from presentation.i18n.messages import create_literal_message, render_message
from tests.support.mock_sites import MockResponse


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (400, "400 Bad Request."),
        (404, "404 Not Found: the address may be wrong, or have changed."),
        (499, "499."),
        (500, "500 Internal Server Error: it has trouble of its own."),
    ],
)
def test_failed_polls_render_the_status_and_failure_count(status, expected, site, crawl_runner, feed_loader):
    site.routes["/feed.xml"] = MockResponse(status=status)
    crawl_runner(site.feed_url)
    assert render_message(feed_loader().health) == f"The server answered {expected} Daybrief will try again."
    crawl_runner()
    assert render_message(feed_loader().health) == (
        f"The server answered {expected} That is 2 failures in a row. Daybrief will try again."
    )


def test_health_is_stored_and_logged_as_a_code(site, crawl_runner, conn, caplog):
    site.routes["/feed.xml"] = MockResponse(status=404)
    crawl_runner(site.feed_url)
    error = {"code": "fetch.http_not_found", "params": {"status": "404 Not Found"}}
    assert fetch_column(conn, "SELECT health FROM feeds") == [
        {"code": "health.poll_failed", "params": {"count": 1, "error": error}}
    ]
    assert "health.poll_failed count=1 error=fetch.http_not_found status=404 Not Found" in caplog.text


def test_timestamp_parameter_is_formatted_when_rendered():
    health = Message(MessageCode.FEED_INACTIVE, {"published_at": datetime(2020, 3, 2, tzinfo=UTC).isoformat()})
    assert render_message(health) == "Working, but it has published nothing since March 2020."


def test_migration_preserves_stored_sentences(conn):
    health = 'Stopped: it leads to “{A} "B"”, which is here already. This one can be removed.'
    errors = [
        "The mail server refused the address: 550 No such message: box",
        "The mail server refused the message: 554 Bad address",
        "No connection could be made.",
    ]
    with conn.transaction(force_rollback=True):
        # Temporary tables shadow the migrated ones.
        conn.execute("CREATE TEMP TABLE feeds (health text); CREATE TEMP TABLE deliveries (error text)")
        conn.execute(t"INSERT INTO feeds VALUES ({health})")
        conn.execute(t"INSERT INTO deliveries SELECT unnest({[*errors, None]}::text[])")
        conn.execute(MIGRATION_PATHS[32].read_bytes())
        [stored_health] = fetch_column(conn, "SELECT health FROM feeds")
        *stored_errors, missing_error = fetch_column(conn, "SELECT error FROM deliveries")
    assert parse_message(stored_health) == create_literal_message(health)
    assert [render_message(parse_message(error)) for error in stored_errors] == errors
    assert [error["code"] for error in stored_errors] == [
        MessageCode.ADDRESS_REJECTED,
        MessageCode.MESSAGE_REJECTED,
        MessageCode.LITERAL,
    ]
    assert missing_error is None


def test_miniflux_fetch_error_is_a_sentence(conn, site):
    site.routes["/v1/me"] = MockResponse(status=403)
    with pytest.raises(DaybriefError) as raised, connect_to_miniflux(conn, site.base_url, "key") as miniflux:
        miniflux.fetch_account()
    assert str(raised.value) == (
        "Miniflux could not be read. The server answered 403 Forbidden: it does not let Daybrief in."
    )


def test_sandbox_limit_during_analysis_is_a_sentence(monkeypatch):
    monkeypatch.setattr(sandbox, "run_in_sandbox_sync", Mock(side_effect=sandbox.SandboxLimitError))
    with pytest.raises(DaybriefError, match=r"^It takes more than 5 seconds or 400 MB to read\.$"):
        analyse_inputs([AnalysisInput(1, html="<p>Text")], Mock())
