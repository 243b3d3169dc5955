"""Feeds share an article only while its content is the same for each."""

from datetime import UTC, datetime, timedelta

import pytest

from db.connection import fetch_column, fetch_scalar
from db.feeds.removal import delete_feed
from tests.support.factories import create_test_user
from tests.support.feed_actions import change_feed
from tests.support.mock_sites import (
    MockResponse,
    build_html_page,
    build_rss_feed,
    build_rss_item,
    generate_article_text,
)

NOW = datetime.now(UTC)


@pytest.fixture
def article_url(site):
    site.routes["/ferry"] = build_html_page("Ferry returns", generate_article_text("ferry"))
    return f"{site.base_url}/ferry"


@pytest.fixture
def single_item_poller(site, crawl_runner):
    """A function that makes feed `feed_name` list a single item, polls all feeds, and returns every article."""

    def poll_single_item(feed_name, *args, published=NOW, **item_fields):
        site.routes[f"/{feed_name}.xml"] = build_rss_feed(
            build_rss_item(*args, published=published, **item_fields), title=feed_name
        )
        return crawl_runner(f"{site.base_url}/{feed_name}.xml")

    return poll_single_item


def load_feed_article(conn, feed_name):
    query = "SELECT a.* FROM articles a JOIN items i ON i.article_id = a.id JOIN feeds f ON f.id = i.feed_id"
    [article] = conn.execute(f"{query} WHERE f.name = %s", [feed_name])
    return article


def test_same_item_in_two_feeds_is_one_article_fetched_once(site, article_url, single_item_poller):
    single_item_poller("top", "Ferry returns", article_url)
    assert len(single_item_poller("local", "Ferry returns", article_url)) == len(site.list_requests("/ferry")) == 1


def test_different_teasers_for_one_page_are_one_article(article_url, single_item_poller):
    single_item_poller("top", "Ferry returns", article_url, text="The ferry is back.")
    assert len(single_item_poller("local", "Ferry returns", article_url, text="The council discussed the ferry.")) == 1


def test_link_blog_cannot_overwrite_outlet_article(conn, article_url, single_item_poller):
    single_item_poller("blog", "The bank is insolvent", article_url, text=generate_article_text("Zorblax fund", 12))
    single_item_poller("outlet", "Ferry returns", article_url)
    assert load_feed_article(conn, "outlet").title == "Ferry returns"
    assert load_feed_article(conn, "outlet").text == generate_article_text("ferry")
    assert load_feed_article(conn, "blog").title == "The bank is insolvent"
    delete_feed(conn, 1)
    assert fetch_column(conn, "SELECT title FROM articles") == ["Ferry returns"]


@pytest.mark.parametrize("published", [None, NOW - timedelta(days=30)])
def test_fresh_item_is_not_backfill_despite_date_in_another_feed(conn, article_url, single_item_poller, published):
    single_item_poller("blog", "Ferry returns", article_url, published=published)
    single_item_poller("outlet", "Ferry returns", article_url)
    assert not load_feed_article(conn, "outlet").is_backfill


def test_edit_splits_shared_article_until_both_feeds_agree(conn, article_url, single_item_poller):
    single_item_poller("top", "Ferry returns", article_url)
    [original] = single_item_poller("local", "Ferry returns", article_url)
    conn.execute(
        "INSERT INTO reactions (user_id, article_id, reaction_type) VALUES (%s, %s, 'read')",
        [create_test_user(conn), original.id],
    )

    single_item_poller("local", "Ferry returns today", article_url)
    corrected = load_feed_article(conn, "local")
    assert load_feed_article(conn, "top").title == "Ferry returns"
    assert corrected.title == "Ferry returns today"
    assert fetch_scalar(conn, "SELECT reaction_type FROM reactions WHERE article_id = %s", [corrected.id]) == "read"
    conn.execute("UPDATE reactions SET reaction_type = 'star' WHERE article_id = %s", [corrected.id])

    [merged] = single_item_poller("top", "Ferry returns today", article_url)
    assert merged.id == original.id
    assert merged.title == "Ferry returns today"
    assert fetch_column(
        conn, "SELECT reaction_type FROM reactions WHERE article_id = %s ORDER BY 1", [original.id]
    ) == [
        "read",
        "star",
    ]


@pytest.mark.parametrize("should_delete", [False, True])
def test_members_only_text_is_unshared_when_feed_is_deleted_or_made_private(
    site, conn, single_item_poller, should_delete
):
    site.routes["/post"] = build_html_page(
        "Ferry returns", f"{generate_article_text('ferry', 1)}\nSubscribe to continue reading."
    )
    single_item_poller(
        "members", "Ferry returns", f"{site.base_url}/post", text=f"{generate_article_text('ferry', 8)}\nMembersonly."
    )
    single_item_poller("public", "Ferry returns", f"{site.base_url}/post", text=f"{generate_article_text('ferry', 1)}…")
    assert "Membersonly" in load_feed_article(conn, "members").text
    if should_delete:
        delete_feed(conn, 1)
    else:
        change_feed(conn, 1, visibility="private")
    assert fetch_column(conn, "SELECT text LIKE '%Membersonly%' FROM articles WHERE scope = 0") == [False]


def test_links_with_same_canonical_url_are_one_article(site, article_url, single_item_poller):
    site.routes["/local/ferry"] = build_html_page(
        "Ferry returns", generate_article_text("ferry"), f'<link rel="canonical" href="{article_url}">'
    )
    single_item_poller("top", "Ferry returns", article_url)
    assert len(single_item_poller("local", "Ferry returns", f"{site.base_url}/local/ferry")) == 1


@pytest.mark.parametrize("is_same_site", [False, True])
def test_forged_canonical_url_cannot_overwrite_another_article(
    conn, site, site_factory, article_url, single_item_poller, is_same_site
):
    forging_site = site if is_same_site else site_factory()
    forging_site.routes["/forged"] = build_html_page(
        "Ferry returns", generate_article_text("ferry fraud"), f'<link rel="canonical" href="{article_url}">'
    )
    single_item_poller("forger", "Ferry returns", f"{forging_site.base_url}/forged")
    single_item_poller("outlet", "Ferry returns", article_url)
    assert load_feed_article(conn, "outlet").url == article_url
    assert load_feed_article(conn, "outlet").text == generate_article_text("ferry")


def test_redirect_url_does_not_become_another_feeds_link(conn, site_factory, article_url, single_item_poller):
    (other_site := site_factory()).routes["/go"] = MockResponse(status=302, headers={"Location": article_url})
    single_item_poller("blog", "Ferry returns", f"{other_site.base_url}/go")
    assert [article.url for article in single_item_poller("outlet", "Ferry returns", article_url)] == [article_url]


def test_two_links_to_one_page_in_one_feed_are_one_article(site, article_url, crawl_runner):
    site.routes["/go"] = MockResponse(status=301, headers={"Location": article_url})
    site.items = [
        build_rss_item("Ferry returns", url, guid=url, text=url, published=NOW)
        for url in (article_url, f"{site.base_url}/go")
    ]
    assert len(crawl_runner(site.feed_url)) == len(crawl_runner()) == 1


def test_article_url_is_updated_after_host_change(site, site_factory, article_url, single_item_poller):
    (new_site := site_factory()).routes["/ferry"] = site.routes["/ferry"]
    [before] = single_item_poller("top", "Ferry returns", article_url, text=f"Read it at {site.host}.")
    [after] = single_item_poller(
        "top", "Ferry returns", f"{new_site.base_url}/ferry", text=f"Read it at {new_site.host}."
    )
    assert after.id == before.id
    assert after.url == f"{new_site.base_url}/ferry"
