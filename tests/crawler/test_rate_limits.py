import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import pairwise

import pytest

from crawler import tier
from crawler.web.rate_limit import MAX_REFUSAL_COUNT, compute_retry_time
from db.connection import fetch_column, fetch_scalar, open_connection
from db.queue.heartbeats import WorkerIdentity
from db.queue.jobs import MAX_JOB_ATTEMPTS, JobType, Priority
from db.queue.worker_session import WorkerSession
from presentation.i18n.messages import render_message
from tests.support.feed_actions import add_feed
from tests.support.mock_sites import (
    MockResponse,
    build_html_page,
    build_rss_feed,
    build_rss_item,
    generate_article_text,
)

NOW = datetime(2026, 12, 14, 9, tzinfo=UTC)


def publish_articles(site, count):
    return [site.publish_article(f"Pier {n}", generate_article_text(f"pier {n}")) for n in range(count)]


@pytest.mark.parametrize(
    ("status", "header", "expected_seconds"),
    [
        (429, "120", 120),
        (503, "Mon, 14 Dec 2026 09:05:00 GMT", 300),
        (429, "9" * 400, 6 * 3600),
        (429, "Mon, 14 Dec 2099 09:00:00 GMT", 6 * 3600),
        (429, "Mon, 14 Dec 2020 09:00:00 GMT", 0),
        (429, "nan", 60),
        (429, "", 60),
    ],
)
def test_retry_after_is_parsed_in_both_forms_and_capped(status, header, expected_seconds):
    assert compute_retry_time(status, {"retry-after": header}, NOW) == NOW + timedelta(seconds=expected_seconds)


def test_host_delay_is_enforced_across_workers(site, conn, database_url, monkeypatch):
    monkeypatch.setenv("DAYBRIEF_HOST_DELAY", "0.1")
    publish_articles(site, 4)
    for n in range(3):
        add_feed(conn, f"{site.feed_url}?edition={n}")

    def run_worker(name):
        with open_connection(database_url) as worker_conn:
            tier.run_jobs(WorkerSession(worker_conn, WorkerIdentity(name, "crawler"), 60))

    with ThreadPoolExecutor() as pool:
        list(pool.map(run_worker, "abc"))
    assert fetch_scalar(conn, "SELECT count(*) FROM articles WHERE text_source = 'page'") == 4
    assert min(b.received_at - a.received_at for a, b in pairwise(site.requests)) >= 0.1


def test_throttled_host_is_not_requested_and_delays_no_other_host(site_factory, crawl_runner, conn):
    throttled_site, other_site = site_factory(), site_factory()
    retry_at = (datetime.now(UTC) + timedelta(hours=1)).replace(microsecond=0)
    for url in publish_articles(throttled_site, 12):
        throttled_site.routes[url.removeprefix(throttled_site.base_url)] = MockResponse(
            status=429, headers={"Retry-After": format_datetime(retry_at)}
        )
    publish_articles(other_site, 2)
    crawl_runner(throttled_site.feed_url, other_site.feed_url)
    articles = crawl_runner()
    assert len(throttled_site.requests) == 3  # the feed, robots.txt and one page
    assert sum(article.text_source == "page" for article in articles) == 2
    assert fetch_scalar(conn, "SELECT min(not_before) FROM jobs WHERE host = %s", [throttled_site.host]) == retry_at


def test_short_retry_after_is_awaited_and_retried(site, crawl_runner):
    responses = iter(
        [MockResponse(status=503, headers={"Retry-After": "0.2"}), build_rss_feed(build_rss_item("Back again"))]
    )
    site.routes["/feed.xml"] = lambda request: next(responses)
    assert len(crawl_runner(site.feed_url)) == 1
    assert site.requests[1].received_at - site.requests[0].received_at >= 0.2


def test_slow_host_does_not_delay_other_hosts(site_factory, crawl_runner):
    slow_site, fast_site, fast_site_fetched = site_factory(), site_factory(), threading.Event()
    slow_site.routes["/feed.xml"] = lambda request: build_rss_feed(
        build_rss_item(f"Waited: {fast_site_fetched.wait(20)}")
    )
    fast_site.routes["/ferry"] = lambda request: (
        fast_site_fetched.set() or build_html_page("Ferry", generate_article_text("ferry"))
    )
    fast_site.items = [build_rss_item("Ferry", "/ferry")]
    assert {article.title for article in crawl_runner(slow_site.feed_url, fast_site.feed_url)} == {
        "Waited: True",
        "Ferry",
    }


def test_robots_txt_is_fetched_once_and_applies_to_pages_and_redirects(site, crawl_runner):
    site.routes |= {
        "/robots.txt": "User-agent: *\nDisallow: /\n\nUser-agent: Daybrief\nDisallow: /closed\nDisallow: /feed.xml",
        "/moved": MockResponse(status=302, headers={"Location": "/closed/2"}),
    }
    site.items = [build_rss_item("Closed", "/closed/1", text="A teaser."), build_rss_item("Moved", "/moved")]
    crawl_runner(site.feed_url)
    publish_articles(site, 1)
    assert [(a.text_source, a.partial) for a in crawl_runner()] == [("feed", True), ("feed", True), ("page", False)]
    assert len(site.list_requests("/robots.txt")) == 1
    assert not [request for request in site.requests if "closed" in request.path]


def test_crawl_delay_is_honoured_up_to_limit(site, crawl_runner, monkeypatch):
    monkeypatch.setattr("crawler.web.client.MAX_CRAWL_DELAY_SECONDS", 0.2)
    site.routes["/robots.txt"] = "User-agent: *\nCrawl-delay: 86400"
    publish_articles(site, 3)
    assert [article.text_source for article in crawl_runner(site.feed_url)] == ["page"] * 3
    assert min(b.received_at - a.received_at for a, b in pairwise(site.requests[-3:])) >= 0.2


def test_no_page_is_fetched_while_robots_txt_fails(site, crawl_runner, conn):
    site.routes["/robots.txt"] = MockResponse(status=500)
    publish_articles(site, 2)
    assert [article.text_source for article in crawl_runner(site.feed_url)] == ["feed", "feed"]
    assert len(site.requests) == 2
    assert fetch_scalar(conn, "SELECT count(*) FROM jobs WHERE job_type = 'page' AND not_before > now()") == 2


def test_new_article_is_fetched_before_import_backlog(site, crawl_runner, conn, session_factory):
    crawl_runner(site.feed_url)
    site.routes["/archive.xml"] = build_rss_feed(
        *(build_rss_item(f"Old {n}", f"/old/{n}", published=datetime.now(UTC)) for n in range(40))
    )
    add_feed(conn, f"{site.base_url}/archive.xml", priority=Priority.BACKFILL)
    session = session_factory("crawler")
    session.should_stop = lambda: bool(fetch_scalar(conn, "SELECT count(*) FROM articles"))
    tier.run_jobs(session)
    news_path = site.publish_article("Ferry returns", generate_article_text("ferry")).removeprefix(site.base_url)
    crawl_runner()
    paths = [request.path for request in site.requests]
    assert sum("/old/" in path for path in paths[: paths.index(news_path)]) < tier.CLAIMS_PER_HOST_WITHOUT_DELAY
    assert fetch_scalar(conn, "SELECT subject_id FROM jobs WHERE job_type = 'words' ORDER BY priority LIMIT 1") == 41


def test_stopping_session_releases_active_claims(site, conn, session_factory):
    site.routes["/feed.xml"] = MockResponse(build_rss_feed(), delay_seconds=20)
    add_feed(conn, site.feed_url)
    session = session_factory("crawler")
    session.should_stop = lambda: bool(site.requests)
    tier.run_jobs(session)
    assert conn.execute("SELECT lease_token, attempts FROM jobs WHERE job_type = 'poll'").fetchall() == [(None, 0)]
    assert not session.active_claims


def test_job_with_expired_lease_is_retried(site, conn, session_factory, crawl_runner):
    publish_articles(site, 1)
    add_feed(conn, site.feed_url)
    assert session_factory("crawler", lease_seconds=0).claim_jobs(JobType.POLL, 1)
    assert [article.text_source for article in crawl_runner()] == ["page"]


def test_poll_at_max_attempts_is_reported_in_feed_health(site, conn, crawl_runner, feed_loader):
    add_feed(conn, site.feed_url)
    conn.execute("UPDATE jobs SET attempts = %s", [MAX_JOB_ATTEMPTS - 1])
    crawl_runner()
    assert "keeps failing" in render_message(feed_loader().health)
    assert feed_loader().next_poll
    assert not site.requests


@pytest.mark.parametrize(
    ("status", "headers", "expected_seconds"),
    [
        (200, {"x-ratelimit-remaining": "0.0", "x-ratelimit-reset": "47"}, 47),
        (200, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": f"{NOW.timestamp() + 90:.0f}"}, 90),
        (304, {"ratelimit-remaining": "0", "ratelimit-reset": "12"}, 12),
        (429, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "200"}, 200),
        (200, {"x-ratelimit-remaining": "10", "x-ratelimit-reset": "47"}, None),
        (200, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "soon"}, None),
        (200, {"retry-after": "47"}, None),
    ],
)
def test_exhausted_quota_headers_are_parsed(status, headers, expected_seconds):
    assert compute_retry_time(status, headers, NOW) == (expected_seconds and NOW + timedelta(seconds=expected_seconds))


def test_polls_are_postponed_while_host_quota_is_exhausted(site, crawl_runner, conn):
    site.routes["/feed.xml"] = MockResponse(
        build_rss_feed(), headers={"X-Ratelimit-Remaining": "0.0", "X-Ratelimit-Reset": "60"}
    )
    crawl_runner(f"{site.feed_url}?r=a", f"{site.feed_url}?r=b")
    assert len(site.requests) == 1
    assert fetch_column(conn, "SELECT state FROM feeds ORDER BY state") == ["healthy", "waiting"]


def test_repeated_403_suspends_page_fetches_but_not_polls(site, crawl_runner, conn, feed_loader):
    for n in range(14):
        url = site.publish_article(f"Pier {n}", "", teaser=f"The teaser of pier {n}.")
        site.routes[url.removeprefix(site.base_url)] = MockResponse(status=403)
    crawl_runner(site.feed_url)
    articles = crawl_runner()
    assert sum(request.path.endswith(".html") for request in site.requests) <= MAX_REFUSAL_COUNT
    assert [article.text_source for article in articles] == ["feed"] * 14
    assert feed_loader().state == "healthy"
    assert len(site.list_requests("/feed.xml")) == 2


@pytest.mark.parametrize("published", [None, datetime(2020, 1, 1, tzinfo=UTC)])
def test_import_from_one_host_alternates_polls_and_page_fetches(published, site, conn, session_factory, monkeypatch):
    monkeypatch.setenv("DAYBRIEF_HOST_DELAY", "0.001")
    monkeypatch.setattr(tier, "TICK_SECONDS", 0.01)
    for n in range(4):
        site.publish_article(f"Pier {n}", generate_article_text(f"pier {n}"), published=published)
        site.routes[f"/{n}.xml"] = build_rss_feed(site.items[0])
        add_feed(conn, f"{site.base_url}/{n}.xml", priority=Priority.BACKFILL)
    tier.run_jobs(session_factory("crawler"))
    extensions = [request.path.partition(".")[2] for request in site.requests if request.path != "/robots.txt"]
    assert extensions == ["xml", "html"] * 4
