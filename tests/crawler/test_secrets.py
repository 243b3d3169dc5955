"""A feed whose items contain a secret from its URL becomes private, and no feed's text is redacted."""

import pytest

from db.connection import fetch_column
from db.errors import DaybriefError
from db.feeds.feed_urls import extract_possible_secrets
from db.feeds.feeds import find_feed, list_feeds
from presentation.i18n.feed_health import describe_feed_health, get_feed_state
from presentation.i18n.messages import render_message
from tests.support.factories import create_test_user
from tests.support.feed_actions import change_feed
from tests.support.mock_sites import MockResponse, build_rss_feed, build_rss_item, generate_article_text

PATHS_WITH_SECRETS = [
    ("/u/{}/feed.xml", "Zk3vQ9xLm2Pw7RtY"),
    ("/feeds/{}.xml", "k3vq9xlm2pw7rtyabcde"),
    ("/shows/{}", "5ea17537f11a3b2c9d8e7f60"),
    ("/podcast/{}.rss", "0b0e5c1e-7a55-4c0e-9d2f-3f1a2b3c4d5e"),
    ("/feed-{}.xml", "QkXwZrTy"),
    ("/rss?member={}", "4481907723"),
    ("/rss?t={}", "dGhpcy1pcy1u_3Qt-cmVhbA"),
    ("/rss?{}", "qzjxkwpvhtrmnbcd"),
    ("/rss?key={}", "hunter2"),
    ("/rss?auth_token={}", "correcthorsebattery"),
]
PATHS_WITHOUT_SECRETS = [
    "/rss?key=technology",
    "/TechCrunch/",
    "/BBCWorldService/rss2.xml",
    "/@someonewithalongname2024.rss",
    "/tag/formula1-grand-prix-2024/feed",
    "/private/equity-news-and-analysis/feed",
    "/wirtschaftspolitik/index.rss",
    "/newest?points=100&q=postgresql+OR+javascript",
    "/?feed=rss2&category_name=%D0%BD%D0%BE%D0%B2%D0%BE%D1%81%D1%82%D0%B8",
    "/feeds/videos.xml?channel_id=UCk3vQ9xLm2Pw7RtYZk3vQ9x",
]


def build_feed_with_secret(site, secret):
    enclosure = f'<enclosure url="{site.base_url}/audio/{secret}/1.mp3" type="audio/mpeg"/>'
    return build_rss_feed(build_rss_item("Ferry", text=generate_article_text("ferry"), extra_xml=enclosure))


@pytest.mark.parametrize(("path", "secret"), PATHS_WITH_SECRETS)
def test_feed_that_leaks_its_secret_is_private_from_first_poll(site, crawl_runner, conn, feed_loader, path, secret):
    site.routes[path.format(secret)] = build_feed_with_secret(site, secret)
    [article] = crawl_runner(site.base_url + path.format(secret))
    assert article.scope == feed_loader().id
    assert secret in article.enclosure_url
    assert feed_loader().visibility == "private"
    assert "could be a secret" in describe_feed_health(feed_loader())
    assert list_feeds(conn, create_test_user(conn)) == []


@pytest.mark.parametrize("path", PATHS_WITHOUT_SECRETS)
def test_ordinary_word_is_not_detected_as_secret(path):
    assert extract_possible_secrets(f"https://example.org{path}") == set()


def test_unleaked_secret_keeps_feed_shared_and_text_unredacted(site, crawl_runner, feed_loader):
    site.routes["/rss"] = build_rss_feed(
        build_rss_item(
            "New technology tax", f"{site.base_url}/technology/tax", text=generate_article_text("technology")
        )
    )
    [article] = crawl_runner(f"{site.base_url}/rss?key=technology&t=Zk3vQ9xLm2Pw7RtY")
    assert article.title == "New technology tax"
    assert article.url == f"{site.base_url}/technology/tax"
    assert feed_loader().visibility == "shared"


@pytest.mark.parametrize("visibility", ["opt-in", "private"])
def test_feed_is_shared_again_only_after_url_is_declared_public(site, crawl_runner, conn, feed_loader, visibility):
    site.routes["/QkXwZrTy"] = build_feed_with_secret(site, "QkXwZrTy")
    crawl_runner(f"{site.base_url}/QkXwZrTy", visibility=visibility)
    with pytest.raises(DaybriefError, match="declared public"):
        change_feed(conn, feed_loader().id, visibility="shared")
    change_feed(conn, feed_loader().id, address_public=True)
    site.routes["/QkXwZrTy"] = build_feed_with_secret(site, "QkXwZrTy").replace("Ferry", "Tram")
    crawl_runner()
    assert feed_loader().visibility == visibility
    assert feed_loader().previous_visibility is None


def test_duplicate_of_private_feed_is_stopped_before_storing_articles(site, crawl_runner, conn):
    site.routes |= {
        "/QkXwZrTy": build_feed_with_secret(site, "QkXwZrTy"),
        "/old": MockResponse(status=301, headers={"Location": "/QkXwZrTy"}),
    }
    crawl_runner(f"{site.base_url}/QkXwZrTy")
    crawl_runner(f"{site.base_url}/old")
    assert fetch_column(conn, "SELECT scope FROM articles") == [1]
    assert get_feed_state(find_feed(conn, 2, None)) == "stopped"


def test_token_is_absent_from_relative_links_health_and_logs(site, crawl_runner, feed_loader, caplog):
    caplog.set_level("INFO")
    site.routes["/feed.xml"] = build_rss_feed(
        build_rss_item("One", "#1", text='<a href="#note">a</a> <a href="">b</a> <a href="?p=2">c</a>')
    )
    articles = crawl_runner(f"{site.feed_url}?key=s3cretive")
    site.routes["/feed.xml"] = MockResponse(status=403)
    crawl_runner()
    assert len(articles) == 1
    assert "403" in caplog.text
    assert (
        "s3cretive" not in f"{articles} {render_message(feed_loader().health)} {feed_loader().site_url} {caplog.text}"
    )
