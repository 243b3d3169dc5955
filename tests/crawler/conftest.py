from contextlib import ExitStack

import pytest

from crawler import tier
from db.feeds.feeds import enqueue_all_feed_polls, list_feeds
from tests.support.feed_actions import add_feed
from tests.support.mock_sites import MockSite


@pytest.fixture(autouse=True)
def loopback_crawler_settings(monkeypatch):
    monkeypatch.setenv("DAYBRIEF_ALLOW_NETWORKS", "127.0.0.0/8")
    monkeypatch.setenv("DAYBRIEF_HOST_DELAY", "0")


@pytest.fixture
def site_factory():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(MockSite(**options))


@pytest.fixture
def site(site_factory):
    return site_factory()


@pytest.fixture
def crawl_runner(conn, session_factory):
    """A function that adds its `feed_urls`, polls all feeds, fetches their pages, and returns every article."""

    def run_crawl(*feed_urls, **options):
        for feed_url in feed_urls:
            add_feed(conn, feed_url, **options)
        enqueue_all_feed_polls(conn)
        tier.run_jobs(session_factory("crawler"))
        assert conn.execute("SELECT job_type, error FROM jobs WHERE error IS NOT NULL").fetchall() == []
        return conn.execute("SELECT * FROM articles ORDER BY id").fetchall()

    return run_crawl


@pytest.fixture
def feed_loader(conn):
    """A function that loads the only feed from the database."""

    def load_only_feed():
        [feed] = list_feeds(conn, None)
        return feed

    return load_only_feed
