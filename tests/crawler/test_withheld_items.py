"""After a feed's first poll, only the items that repeat a secret of its URL are withheld from other readers."""

from datetime import UTC, datetime

import pytest

from db.connection import fetch_column, fetch_scalar
from db.feeds.feeds import list_feeds
from db.feeds.removal import delete_feed
from db.reading.reactions import record_reaction
from db.reading.visible_articles import find_article_body, load_full_articles
from presentation.i18n.feed_health import describe_feed_health
from tests.support.factories import create_test_user, insert_row
from tests.support.feed_actions import add_feed, change_feed
from tests.support.mock_sites import build_html_page, build_rss_feed, build_rss_item, generate_article_text

SECRET = "5f3a9c21b7d84e60"
FEED_PATH = f"/shows/{SECRET}/rss"
LEAKING_TEXT = f"Subscribe by RSS at {FEED_PATH}"


@pytest.fixture
def owner_id(conn):
    return create_test_user(conn, role="operator")


@pytest.fixture
def reader_id(conn):
    return create_test_user(conn)


@pytest.fixture
def show_poller(site, crawl_runner):
    """A function that makes the feed list an item for each title and text, and polls it."""

    def poll_show(feed_title="Show", **texts_by_title):
        items = (build_rss_item(title, guid=title, text=text) for title, text in texts_by_title.items())
        site.routes[FEED_PATH] = build_rss_feed(*items, title=feed_title)
        crawl_runner()

    return poll_show


@pytest.fixture
def feed_id(conn, site, owner_id, reader_id, show_poller):
    """A shared feed with one item, which the reader has starred."""
    feed_id = add_feed(conn, site.base_url + FEED_PATH, owner_id=owner_id).feed.id
    show_poller(Ferry="The ferry is back.")
    record_reaction(conn, reader_id, 1, "star", datetime.now(UTC))
    return feed_id


def list_visible_titles(conn, user_id):
    articles = load_full_articles(conn, user_id, fetch_column(conn, "SELECT id FROM articles"))
    return sorted(article.title for article in articles)


def test_only_the_leaking_item_is_withheld(conn, feed_id, owner_id, reader_id, show_poller):
    show_poller(Mill=LEAKING_TEXT, Ferry="The ferry is back.")
    show_poller(Pier="The pier is open.", Mill=f"{LEAKING_TEXT} today", Ferry="The ferry is back.")
    assert list_visible_titles(conn, reader_id) == ["Ferry", "Pier"]
    assert list_visible_titles(conn, owner_id) == ["Ferry", "Mill", "Pier"]
    assert find_article_body(conn, owner_id, 2).text == f"{LEAKING_TEXT} today"
    [feed] = list_feeds(conn, owner_id)
    assert feed.visibility == "shared"
    assert "Only its owner sees 1 item" in describe_feed_health(feed)


def test_withheld_item_is_muted_with_its_feed(conn, feed_id, owner_id, show_poller):
    conn.execute("DELETE FROM subscriptions")
    insert_row(conn, "subscriptions", user_id=owner_id, feed_id=feed_id, choice="mute", title="My show")
    show_poller(Mill=LEAKING_TEXT)
    assert fetch_column(conn, t"SELECT feed_id FROM followed_feeds({owner_id})") == []
    assert load_full_articles(conn, owner_id, [2])[0].feed_name == "My show"


def test_declaring_the_url_public_releases_withheld_items(conn, feed_id, reader_id, show_poller):
    show_poller(Mill=LEAKING_TEXT, Ferry="The ferry is back.")
    change_feed(conn, feed_id, address_public=True)
    show_poller(Pier=LEAKING_TEXT, Mill=LEAKING_TEXT, Ferry="The ferry is back.")
    assert list_visible_titles(conn, reader_id) == ["Ferry", "Mill", "Pier"]
    assert [feed.withheld_count for feed in list_feeds(conn, None)] == [0]


def test_star_keeps_its_text_when_an_edit_adds_the_secret(conn, feed_id, owner_id, reader_id, show_poller):
    show_poller(Ferry=LEAKING_TEXT)
    assert list_visible_titles(conn, reader_id) == list_visible_titles(conn, owner_id) == ["Ferry"]
    assert find_article_body(conn, reader_id, 1).text == "The ferry is back."
    assert find_article_body(conn, reader_id, 1, use_latest_revision=True).text == "The ferry is back."
    assert find_article_body(conn, owner_id, 2).text == LEAKING_TEXT


def test_item_whose_page_repeats_the_secret_is_withheld(conn, site, crawl_runner, feed_id, owner_id, reader_id):
    site.routes["/mill"] = build_html_page("Mill", f"{generate_article_text('mill')} {LEAKING_TEXT} for more.")
    site.routes[FEED_PATH] = build_rss_feed(build_rss_item("Mill", f"{site.base_url}/mill"))
    crawl_runner()
    assert list_visible_titles(conn, reader_id) == ["Ferry"]
    assert list_visible_titles(conn, owner_id) == ["Ferry", "Mill"]


def test_later_feed_title_with_the_secret_is_ignored(conn, feed_id, reader_id, show_poller):
    show_poller(f"Show {SECRET}", Ferry="The ferry is back.")
    assert [feed.name for feed in list_feeds(conn, reader_id)] == ["Show"]


def test_feed_removal_deletes_its_withheld_items(conn, feed_id, reader_id, show_poller):
    show_poller(Mill=LEAKING_TEXT)
    delete_feed(conn, feed_id)
    assert fetch_scalar(conn, "SELECT count(*) FROM feeds") == 0
    assert fetch_column(conn, "SELECT title FROM articles") == list_visible_titles(conn, reader_id) == ["Ferry"]
