import gzip
import itertools
import ssl
import time
import tracemalloc
import zlib
from base64 import b64encode
from datetime import UTC, datetime, timedelta

import pytest
import trustme

from crawler.feed import discovery, parser
from crawler.feed.discovery import derive_site_feed_url
from db.errors import DaybriefError
from db.messages import Message, MessageCode, parse_message
from presentation.i18n.messages import render_message
from tests.support.feed_actions import change_feed
from tests.support.mock_sites import (
    MockResponse,
    build_html_page,
    build_rss_feed,
    build_rss_item,
    generate_article_text,
)


def build_redirect(status, location):
    return MockResponse(status=status, headers={"Location": location})


def test_poll_is_conditional_until_validators_are_a_day_old(site, crawl_runner, conn, feed_loader):
    validators = {"ETag": '"1"', "Last-Modified": "Mon, 14 Dec 2026 09:00:00 GMT"}
    site.routes["/feed.xml"] = lambda request: (
        MockResponse(status=304)
        if request.headers["If-None-Match"]
        else MockResponse(build_rss_feed(*site.items), headers=validators)
    )
    crawl_runner(site.feed_url)
    site.publish_article("Ferry returns", generate_article_text("ferry"))
    assert crawl_runner() == []
    assert site.requests[-1].headers["If-Modified-Since"] == validators["Last-Modified"]
    assert site.requests[-1].headers["User-Agent"].startswith("Daybrief/")
    assert feed_loader().failures == 0
    conn.execute("UPDATE feeds SET last_full_fetch_at = last_full_fetch_at - interval '25 hours'")
    assert [article.title for article in crawl_runner()] == ["Ferry returns"]


@pytest.mark.parametrize(
    ("statuses", "expected_path"),
    [([301], "/1"), ([308, 301], "/2"), ([302], "/0"), ([307, 301], "/0"), ([301, 303], "/1")],
)
def test_only_permanent_redirects_update_feed_url(statuses, expected_path, site, crawl_runner, feed_loader):
    site.routes |= {f"/{n}": build_redirect(status, f"/{n + 1}") for n, status in enumerate(statuses)}
    site.routes[f"/{len(statuses)}"] = build_rss_feed()
    crawl_runner(f"{site.base_url}/0")
    assert feed_loader().url == site.base_url + expected_path
    assert feed_loader().failures == 0


def test_permanent_redirect_to_non_feed_keeps_feed_url(site, crawl_runner, feed_loader):
    site.routes |= {
        "/feed.xml": build_redirect(301, "/parked"),
        "/parked": build_html_page("For sale", "This domain is for sale."),
    }
    crawl_runner(site.feed_url)
    assert feed_loader().url == site.feed_url
    assert feed_loader().health.params["error"] == Message(MessageCode.NOT_A_FEED)


def test_feed_that_redirects_to_existing_feed_is_stopped(site, crawl_runner, conn):
    site.publish_article("Ferry returns", generate_article_text("ferry"))
    site.routes["/old"] = build_redirect(301, "/feed.xml")
    crawl_runner(site.feed_url)
    assert len(crawl_runner(f"{site.base_url}/old")) == 1
    duplicate = conn.execute("SELECT paused, health FROM feeds WHERE id = 2").fetchone()
    assert duplicate.paused
    assert "Invented Gazette" in render_message(parse_message(duplicate.health))


def test_status_410_stops_feed(site, crawl_runner, feed_loader):
    site.routes["/feed.xml"] = MockResponse(status=410)
    crawl_runner(site.feed_url)
    crawl_runner()
    assert feed_loader().paused is True
    assert feed_loader().health == Message(MessageCode.FEED_GONE)
    assert feed_loader().next_poll is None
    assert len(site.requests) == 1


def test_failures_back_off_and_success_resets_count(site, crawl_runner, feed_loader):
    working_route = site.routes["/feed.xml"]
    site.routes["/feed.xml"] = MockResponse(status=500)
    intervals = []
    for _ in range(3):
        crawl_runner(site.feed_url)
        intervals.append(feed_loader().next_poll - feed_loader().polled_at)
    assert timedelta(minutes=15) <= intervals[0] < intervals[1] < intervals[2]
    assert "500 Internal Server Error" in render_message(feed_loader().health)
    assert "3 failures in a row" in render_message(feed_loader().health)
    site.routes["/feed.xml"] = working_route
    crawl_runner()
    assert feed_loader().failures == 0
    assert render_message(feed_loader().health) == "Working, but it lists no items."


def test_poll_interval_follows_publishing_rate_and_cache_headers(site_factory, crawl_runner, conn):
    busy_site, cached_site, quiet_site = site_factory(), site_factory(), site_factory()
    now = datetime.now(UTC)
    busy_feed_xml = build_rss_feed(
        *(build_rss_item(f"Bulletin {n}", published=now - timedelta(minutes=5 * n)) for n in range(20))
    )
    busy_site.routes["/feed.xml"] = busy_feed_xml
    cached_site.routes["/feed.xml"] = MockResponse(busy_feed_xml, headers={"Cache-Control": "max-age=7200"})
    quiet_site.routes["/feed.xml"] = build_rss_feed(
        build_rss_item("Annual report", published=now - timedelta(days=300))
    )
    crawl_runner(busy_site.feed_url, cached_site.feed_url, quiet_site.feed_url)
    rows = conn.execute("SELECT not_before FROM jobs WHERE job_type = 'poll' ORDER BY subject_id")
    minutes = [(row.not_before - now) / timedelta(minutes=1) for row in rows]
    assert 15 <= minutes[0] < 18
    assert 120 <= minutes[1] < 134
    assert 324 <= minutes[2] < 362


def stream_endless_response(request):
    return MockResponse(time.sleep(0.02) or b" " for _ in itertools.count())


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        (stream_endless_response, "longer than 0.5 seconds"),
        (MockResponse(build_rss_feed(), delay_seconds=2), "longer than 0.5 seconds"),
        (MockResponse(status=302, headers={"Location": "/feed.xml"}, delay_seconds=0.2), "longer than 0.5 seconds"),
        (lambda request: MockResponse(itertools.repeat(b" " * 65536)), "larger than 0.1 MB"),
        (build_redirect(302, "ftp://files.invalid/feed"), "other than http or https"),
        (MockResponse(b"plain", headers={"Content-Encoding": "gzip"}), "compressed wrongly"),
        (MockResponse(b"<rss>", headers={"Content-Length": "99", "Connection": "close"}), "connection broke"),
        (MockResponse(status=304), "never sent it"),
        (MockResponse(status=401), "wants a user name and password"),
        (MockResponse(status=599), "answered 599"),
    ],
)
def test_fetch_failure_sets_specific_health_message(
    response, expected_message, site, crawl_runner, feed_loader, monkeypatch
):
    monkeypatch.setenv("DAYBRIEF_FETCH_SECONDS", "0.5")
    monkeypatch.setenv("DAYBRIEF_FETCH_MEGABYTES", "0.1")
    site.routes["/feed.xml"] = response
    crawl_runner(site.feed_url)
    assert expected_message in render_message(feed_loader().health)


def test_redirects_are_limited_and_their_bodies_are_not_read(site, crawl_runner, feed_loader):
    site.routes["/feed.xml"] = MockResponse(itertools.repeat(b" " * 1000), 302, {"Location": "/feed.xml"})
    crawl_runner(site.feed_url)
    assert "more than 10 times" in render_message(feed_loader().health)
    assert len(site.requests) == 11


def test_compression_bomb_is_not_inflated_past_limit(site, crawl_runner, feed_loader, monkeypatch):
    monkeypatch.setenv("DAYBRIEF_FETCH_MEGABYTES", "1")
    compressor = zlib.compressobj(wbits=31)
    bomb = b"".join(compressor.compress(bytes(10**6)) for _ in range(50)) + compressor.flush()
    site.routes["/feed.xml"] = MockResponse(
        gzip.compress(build_rss_feed().encode()), headers={"Content-Encoding": "gzip"}
    )
    crawl_runner(site.feed_url)
    assert feed_loader().name == "Invented Gazette"
    site.routes["/feed.xml"] = MockResponse(bomb, headers={"Content-Encoding": "gzip"})
    tracemalloc.start()
    crawl_runner()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "larger than 1 MB" in render_message(feed_loader().health)
    assert peak_bytes < 10**7


@pytest.mark.parametrize("order", [1, -1])
def test_oversized_feed_is_limited_to_newest_items(order, site, crawl_runner, feed_loader):
    first_day = datetime(2020, 1, 1, tzinfo=UTC)
    days = range(parser.MAX_FEED_ITEM_COUNT + 2)
    items = [build_rss_item(f"Day {day}", published=first_day + timedelta(days=day)) for day in days]
    site.routes["/feed.xml"] = build_rss_feed(*items[::order])
    assert {article.title for article in crawl_runner(site.feed_url)} == {f"Day {day}" for day in days[2:]}
    assert f"lists {len(days):,} items" in render_message(feed_loader().health)


@pytest.mark.parametrize(
    ("head", "path"),
    [
        (
            '<link rel="alternate" type="application/rss+xml" href="/comments/feed">'
            '<LINK REL="Alternate" type="application/atom+xml" href="news.atom">',
            "/news.atom",
        ),
        ('<a href="/syndication/rss">RSS</a>', "/syndication/rss"),
        ("", "/index.xml"),
    ],
)
def test_feed_is_discovered_from_site_url(head, path, site, crawl_runner, feed_loader):
    site.routes = {
        "/": build_html_page("Home", "Welcome", head),
        "/comments/feed": build_rss_feed(title="Comments"),
        path: build_rss_feed(title="News"),
    }
    crawl_runner(site.base_url)
    crawl_runner(site.base_url)
    assert feed_loader().url == site.base_url + path
    assert feed_loader().name == "News"


def test_site_without_feed_reports_no_feed_found(site, crawl_runner, feed_loader):
    site.routes = {"/": build_html_page("Home", "Welcome")}
    crawl_runner(site.base_url)
    assert feed_loader().health.params["error"] == Message(MessageCode.NO_FEED_FOUND)


@pytest.mark.parametrize("prefix", ["", " feed://"])
def test_url_without_scheme_falls_back_to_http(prefix, site, crawl_runner, feed_loader):
    crawl_runner(site.feed_url.replace("http://", prefix))
    assert feed_loader().url == site.feed_url
    assert feed_loader().failures == 0


def test_certificate_is_verified_against_ssl_cert_file(site_factory, crawl_runner, feed_loader, tmp_path, monkeypatch):
    authority = trustme.CA()

    def create_tls_context(host):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(host).configure_cert(context)
        return context

    crawl_runner(site_factory(tls=create_tls_context).feed_url)
    assert "certificate is not trusted" in render_message(feed_loader().health)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    crawl_runner()
    assert feed_loader().failures == 0


def test_credentials_are_sent_only_to_feed_origin(site_factory, crawl_runner, feed_loader):
    site, other_site = site_factory(), site_factory()
    site.routes |= {
        "/own": build_html_page("Ferry", generate_article_text("ferry")),
        "/away": build_redirect(302, other_site.publish_article("Mill", generate_article_text("mill"))),
    }
    other_site.routes["/moved.xml"] = build_rss_feed(
        build_rss_item("Ferry", f"{site.base_url}/own"), build_rss_item("Mill", f"{site.base_url}/away")
    )
    site.routes["/feed.xml"] = build_redirect(301, f"{other_site.base_url}/moved.xml")
    feed_url = site.feed_url.replace("://", "://ada:p%40ss@")
    articles = crawl_runner(feed_url)
    expected = f"Basic {b64encode(b'ada:p@ss').decode()}"
    assert {site.list_requests(path)[0].headers["Authorization"] for path in ("/feed.xml", "/own")} == {expected}
    assert {request.headers["Authorization"] for request in other_site.requests} == {None}
    assert feed_loader().url == feed_url
    assert [article.text_source for article in articles] == ["page", "page"]


@pytest.mark.parametrize("window_bits", [zlib.MAX_WBITS, -zlib.MAX_WBITS])
def test_deflate_is_decoded_with_and_without_zlib_header(window_bits, site, crawl_runner, feed_loader):
    site.routes["/feed.xml"] = MockResponse(
        zlib.compress(build_rss_feed().encode(), wbits=window_bits), headers={"Content-Encoding": "deflate"}
    )
    crawl_runner(site.feed_url)
    assert feed_loader().name == "Invented Gazette"


def test_discovery_continues_after_403_on_front_page(site, crawl_runner, feed_loader):
    site.routes["/"] = MockResponse(status=403)
    crawl_runner(site.base_url)
    assert feed_loader().url == site.feed_url
    assert feed_loader().state == "healthy"


def test_status_403_is_reported_when_discovery_fails(site, crawl_runner, feed_loader):
    site.routes = {"/": MockResponse(status=403)}
    crawl_runner(site.base_url)
    assert render_message(feed_loader().health).startswith("The server answered 403")


def test_error_of_declared_feed_is_reported(site, crawl_runner, feed_loader):
    head = '<link rel="alternate" type="application/rss+xml" href="/news">'
    site.routes = {"/": build_html_page("Home", "Welcome", head), "/news": MockResponse(status=500)}
    crawl_runner(site.base_url)
    assert render_message(feed_loader().health).startswith(
        "The site names a feed, which fails. The server answered 500"
    )


@pytest.mark.parametrize(
    ("page_url", "expected"),
    [
        ("https://old.reddit.com/r/tides/", "https://www.reddit.com/r/tides/.rss"),
        ("https://github.com/harbour/tide.js", "https://github.com/harbour/tide.js/releases.atom"),
        ("https://github.com/harbour/gauge.git", "https://github.com/harbour/gauge/releases.atom"),
        ("https://m.youtube.com/channel/UC-a_1/videos", "https://www.youtube.com/feeds/videos.xml?channel_id=UC-a_1"),
        ("https://youtube.com/playlist?si=x&list=PL1", "https://www.youtube.com/feeds/videos.xml?playlist_id=PL1"),
        ("https://www.reddit.com/r/tides/top/.rss?t=day", None),
        ("https://github.com/harbour/gauge/commits.atom", None),
        ("https://github.com.example.org/harbour/gauge", None),
    ],
)
def test_feed_url_is_derived_for_known_sites(page_url, expected):
    assert derive_site_feed_url(page_url) == expected


def test_derived_feed_url_is_polled_instead_of_page(site, crawl_runner, feed_loader, monkeypatch):
    monkeypatch.setattr(discovery, "_FEED_URL_TEMPLATES", {r".*/r/tides": site.feed_url})
    crawl_runner(f"{site.base_url}/r/tides")
    assert feed_loader().url == site.feed_url
    assert [request.path for request in site.requests] == ["/feed.xml"]


def test_operator_can_set_poll_interval(site, crawl_runner, feed_loader, conn):
    crawl_runner(site.feed_url)
    change_feed(conn, feed_loader().id, poll_minutes=" 7 ")
    crawl_runner()
    assert feed_loader().next_poll - feed_loader().polled_at == timedelta(minutes=7)
    with pytest.raises(DaybriefError, match="from 5 to 10080"):
        change_feed(conn, feed_loader().id, poll_minutes="hourly")
    change_feed(conn, feed_loader().id, poll_minutes="")
    assert feed_loader().poll_minutes is None
