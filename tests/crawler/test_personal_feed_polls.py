"""The crawler reveals no personal feed."""

import pytest

from db.export import iter_exported_articles
from db.feeds.feeds import list_feeds
from presentation.i18n.messages import render_message
from presentation.services.feeds.feed_addition import FeedEntry, add_feed
from tests.support.factories import create_test_user
from tests.support.feed_actions import load_actor
from tests.support.mock_sites import MockResponse, generate_article_text


@pytest.fixture
def reader(conn):
    return load_actor(conn, create_test_user(conn))


@pytest.mark.parametrize(("personal_path", "shared_path"), [("/feed.xml", "/old"), ("/old", "/feed.xml")])
def test_redirect_between_personal_and_shared_feed_stops_neither(
    conn, site, crawl_runner, reader, personal_path, shared_path
):
    site.publish_article("Ferry", generate_article_text("ferry"))
    site.routes["/old"] = MockResponse(status=301, headers={"Location": "/feed.xml"})
    add_feed(conn, reader, FeedEntry(site.base_url + personal_path))
    crawl_runner()
    assert list(iter_exported_articles(conn)) == []
    assert len(crawl_runner(site.base_url + shared_path)) == 1
    assert {render_message(feed.health) for feed in list_feeds(conn, reader.id)} == {"Working."}
    assert [article["feed"] for article in iter_exported_articles(conn)] == [site.feed_url]


def test_failure_of_personal_feed_is_not_logged(conn, site, crawl_runner, reader, caplog):
    site.routes["/feed.xml"] = MockResponse(status=500)
    add_feed(conn, reader, FeedEntry(site.feed_url))
    crawl_runner()
    assert list_feeds(conn, reader.id)[0].state == "failing"
    assert site.host not in caplog.text
