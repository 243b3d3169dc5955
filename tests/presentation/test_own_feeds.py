"""Readers' own feeds: who can see them, their limit, and what removal leaves."""

from dataclasses import replace

import pytest

from db.connection import fetch_column, fetch_scalar
from db.errors import DaybriefError
from db.feeds.feed_urls import redact_url
from db.queue.queue_admin import list_dead_letters
from db.reading.visible_articles import is_article_visible
from db.users.accounts import delete_user, disable_user, enable_user, find_user
from db.users.api_tokens import insert_api_token
from presentation.services.actors import COMMAND_LINE
from presentation.services.errors import NotFoundError, PermissionDeniedError
from presentation.services.feeds.feed_addition import FeedEntry, add_feed, add_feeds, import_opml
from presentation.services.feeds.feed_changes import FeedChanges, change_feed, set_feeds_paused
from presentation.services.feeds.feed_export import export_opml
from presentation.services.feeds.feed_queries import get_feed, list_feeds
from presentation.services.feeds.feed_removal import remove_feeds, unsubscribe_from_feed
from presentation.services.feeds.own_feed_limits import change_own_feed_limit, get_own_feed_quota
from presentation.services.feeds.subscriptions import follow_feed
from tests.support.briefing_factories import create_test_briefing
from tests.support.factories import create_test_article, create_test_feed, create_test_user
from tests.support.web_client import TEST_ORIGIN

BLOG_URL = "https://blog.invalid/feed"
SECRET = "Zk3vQ9xLm2Pw7RtY"


@pytest.fixture
def ann(conn):
    return find_user(conn, create_test_user(conn))


@pytest.fixture
def bob(conn):
    return find_user(conn, create_test_user(conn))


@pytest.fixture
def admin(conn):
    return find_user(conn, create_test_user(conn, role="admin"))


def add_blog(conn, user, **fields):
    return add_feed(conn, user, FeedEntry(BLOG_URL, **fields)).feed


def list_polled_feed_ids(conn):
    return fetch_column(conn, "SELECT subject_id FROM jobs WHERE job_type = 'poll'")


def star_new_article(conn, user, feed_id):
    article_id = create_test_article(conn, feed_id)
    conn.execute(t"INSERT INTO reactions (user_id, article_id, reaction_type) VALUES ({user.id}, {article_id}, 'star')")
    return article_id


def test_a_personal_feed_is_hidden_from_everyone_else(conn, ann, bob, admin):
    feed = add_blog(conn, ann, title="Mine", folder="Blogs")
    assert (feed.visibility, feed.name, feed.folder, feed.followed) == ("personal", "Mine", "Blogs", True)
    conn.execute("UPDATE jobs SET dead_lettered_at = now(), error = 'blog.invalid' WHERE job_type = 'poll'")
    assert len(list_dead_letters(conn, 9, ann.id)) == 1
    for actor in (bob, admin, COMMAND_LINE):
        assert list_feeds(conn, actor) == list_dead_letters(conn, 9, actor.id) == []
        assert "blog" not in export_opml(conn, actor)
        with pytest.raises(NotFoundError):
            remove_feeds(conn, actor, [feed.id])


def test_a_reader_adds_changes_and_removes_a_feed_by_api(conn, client_factory, ann, admin):
    reader_client, admin_client = (
        client_factory(
            base_url=f"{TEST_ORIGIN}/api/v1",
            headers={"Authorization": f"Bearer {insert_api_token(conn, user.id, 'a')}"},
        )
        for user in (ann, admin)
    )
    responses = [reader_client.post("feeds", json={"url": BLOG_URL}) for _ in range(2)]
    assert [response.status_code for response in responses] == [201, 200]
    path = f"feeds/{responses[0].json()['id']}"
    feed = reader_client.patch(path, json={"title": "Mine", "folder": "A / B"}).json()
    assert (feed["visibility"], feed["url"], feed["name"], feed["folder"]) == ("personal", BLOG_URL, "Mine", "A / B")
    for response in (admin_client.get(path), admin_client.patch(path, json={}), admin_client.delete(path)):
        assert (response.status_code, response.json()) == (404, admin_client.get("feeds/999").json())
    assert reader_client.delete(path).status_code == 204
    assert reader_client.get("feeds").json() == []


def test_adding_gives_the_same_result_whether_or_not_another_reader_has_the_url(conn, ann, bob):
    first_result = add_feed(conn, ann, FeedEntry(BLOG_URL))
    change_feed(conn, ann, first_result.feed.id, FeedChanges(title="Mine", folder="Blogs", paused=True))
    conn.execute("""
        UPDATE feeds SET url = 'https://moved.invalid/', host = 'moved.invalid', title = 'Blog', language = 'en',
            state = 'stopped', paused = true, failures = 9, polled_at = now(),
            health = '{"code": "health.feed_gone", "params": {}}'
    """)
    second_result = add_feed(conn, bob, FeedEntry(BLOG_URL))
    assert second_result.is_new
    timestamps = {"added_at": None, "next_poll": None}
    assert replace(second_result.feed, **timestamps) == replace(first_result.feed, **timestamps)
    assert list_polled_feed_ids(conn) == [first_result.feed.id]


@pytest.mark.parametrize("url", [f"{BLOG_URL}?token={SECRET}", "https://ann:hush@blog.invalid/feed"])
def test_a_url_that_may_hold_a_secret_is_private_to_each_reader(conn, ann, bob, url):
    feeds = [add_feed(conn, user, FeedEntry(url)).feed for user in (ann, bob)]
    assert [(feed.visibility, feed.owner_id) for feed in feeds] == [("private", ann.id), ("private", bob.id)]
    with pytest.raises(PermissionDeniedError):
        change_feed(conn, ann, feeds[0].id, FeedChanges(visibility="shared"))
    remove_feeds(conn, ann, [feeds[0].id])
    assert fetch_column(conn, "SELECT id FROM feeds") == [feeds[1].id]


def test_the_limit_counts_own_feeds_and_only_an_admin_sets_it(conn, ann, admin):
    with pytest.raises(PermissionDeniedError):
        change_own_feed_limit(conn, ann, ann.id, 5000)
    change_own_feed_limit(conn, admin, ann.id, "2")
    urls = ["a.invalid", "a.invalid", f"b.invalid/?key={SECRET}", "c.invalid"]
    result = add_feeds(conn, ann, [FeedEntry(url) for url in urls])
    assert [rejection.index for rejection in result.rejections] == [3]
    assert get_own_feed_quota(conn, ann).used_count == len(result.added_feeds) == 2
    change_own_feed_limit(conn, admin, ann.id, 0)
    with pytest.raises(DaybriefError, match="turned off"):
        add_blog(conn, ann)
    add_blog(conn, admin, visibility="opt-in")
    assert add_blog(conn, ann).followed


def test_a_personal_feed_is_polled_while_one_enabled_reader_has_not_paused_it(conn, ann, bob):
    feed_id = add_blog(conn, ann).id
    add_blog(conn, bob)
    set_feeds_paused(conn, ann, [feed_id], is_paused=True)
    assert [get_feed(conn, user, feed_id).paused for user in (ann, bob)] == [True, False]
    assert list_polled_feed_ids(conn) == [feed_id]
    disable_user(conn, bob.id)
    assert list_polled_feed_ids(conn) == []
    enable_user(conn, bob.id)
    assert list_polled_feed_ids(conn) == [feed_id]


def test_the_last_subscriber_deletes_a_personal_feed_but_no_star(conn, ann, bob):
    feed_id = add_blog(conn, ann).id
    add_blog(conn, bob)
    starred_id, unstarred_id = star_new_article(conn, ann, feed_id), create_test_article(conn, feed_id)
    unsubscribe_from_feed(conn, ann, feed_id)
    assert [is_article_visible(conn, user.id, unstarred_id) for user in (ann, bob)] == [False, True]
    delete_user(conn, bob.id)
    assert fetch_column(conn, "SELECT id FROM feeds") == list_polled_feed_ids(conn) == []
    assert fetch_column(conn, "SELECT id FROM articles") == [starred_id]
    assert is_article_visible(conn, ann.id, starred_id)


def test_changing_the_url_of_a_personal_feed_moves_only_that_reader(conn, ann, bob):
    feed_id = add_blog(conn, ann, title="Mine", folder="Blogs").id
    add_blog(conn, bob)
    moved_feed = change_feed(conn, ann, feed_id, FeedChanges(url="https://moved.invalid/"))
    assert list_feeds(conn, ann) == [moved_feed]
    assert (moved_feed.url, moved_feed.name, moved_feed.folder) == ("https://moved.invalid/", "Mine", "Blogs")
    assert [feed.url for feed in list_feeds(conn, bob)] == [BLOG_URL]


def test_a_reader_keeps_a_feed_that_an_operator_shares_and_then_removes(conn, ann, bob, admin):
    feed_id = add_blog(conn, ann, title="Mine").id
    result = add_feed(conn, admin, FeedEntry(BLOG_URL, "Ours", "News"))
    assert (result.is_new, result.feed.id, result.feed.state) == (True, feed_id, "waiting")
    assert [get_feed(conn, user, feed_id).name for user in (ann, bob)] == ["Mine", "Ours"]
    starred_id = star_new_article(conn, bob, feed_id)
    remove_feeds(conn, admin, [feed_id])
    assert list_feeds(conn, admin) == list_feeds(conn, bob) == []
    feed = get_feed(conn, ann, feed_id)
    assert (feed.visibility, feed.name, feed.folder, feed.followed) == ("personal", "Mine", "News", True)
    assert is_article_visible(conn, bob.id, starred_id)


def test_a_reader_keeps_a_url_that_they_added_when_its_owner_makes_the_feed_private(conn, ann, admin):
    feed_id = add_blog(conn, admin, folder="News").id
    add_blog(conn, ann)
    change_feed(conn, admin, feed_id, FeedChanges(visibility="private"))
    [feed] = list_feeds(conn, ann)
    assert (feed.visibility, feed.url, feed.folder) == ("personal", BLOG_URL, "News")


def test_a_reader_changes_only_their_own_view_of_a_shared_feed(conn, ann, admin):
    feed_id = add_blog(conn, admin, title="Ours", folder="News").id
    change_feed(conn, ann, feed_id, FeedChanges(title="Mine", folder=""))
    views = [get_feed(conn, user, feed_id) for user in (ann, admin)]
    assert [(feed.name, feed.folder) for feed in views] == [("Mine", ""), ("Ours", "News")]
    with pytest.raises(PermissionDeniedError):
        change_feed(conn, ann, feed_id, FeedChanges(paused=True))
    with pytest.raises(PermissionDeniedError):
        remove_feeds(conn, ann, [feed_id])


def test_unsubscribing_keeps_a_feed_that_another_user_owns_or_uses_in_a_briefing(conn, ann, admin):
    operator = find_user(conn, create_test_user(conn, role="operator"))
    feed_id = add_blog(conn, operator, visibility="opt-in").id
    briefing = create_test_briefing(conn, ann.id, name="Blogs", feeds=[feed_id])
    unsubscribe_from_feed(conn, operator, feed_id)
    conn.execute(t"DELETE FROM briefings WHERE id = {briefing.id}")
    follow_feed(conn, admin, feed_id)
    unsubscribe_from_feed(conn, admin, feed_id)
    assert not get_feed(conn, admin, feed_id).followed
    unsubscribe_from_feed(conn, operator, feed_id)
    assert list_feeds(conn, operator) == []


def test_a_readers_import_ignores_the_settings_that_are_for_operators(conn, ann, admin):
    add_blog(conn, admin, folder="A / B", visibility="opt-in", category="sports", paused=True)
    exported_opml = export_opml(conn, admin).encode()
    conn.execute("DELETE FROM feeds")
    [feed] = import_opml(conn, ann, exported_opml).added_feeds
    assert (feed.visibility, feed.folder, feed.category, feed.paused) == ("personal", "A / B", None, True)


def test_imported_stars_are_not_a_feed(conn, ann):
    feed_id = create_test_feed(conn, "Imported stars", source_type="saved", visibility="private", owner_id=ann.id)
    assert list_feeds(conn, ann) == list_feeds(conn, COMMAND_LINE) == []
    assert get_own_feed_quota(conn, ann).used_count == 0
    with pytest.raises(NotFoundError):
        set_feeds_paused(conn, ann, [feed_id], is_paused=False)


def test_an_admin_corrects_and_exports_a_feed_of_a_deleted_account_without_its_secret(conn, admin):
    operator = find_user(conn, create_test_user(conn, role="operator"))
    feed_id = add_feed(conn, operator, FeedEntry(f"https://shows.invalid/shows/{SECRET}/rss")).feed.id
    delete_user(conn, operator.id)
    redacted_url = "https://shows.invalid/shows/***/rss"
    assert f'xmlUrl="{redacted_url}"' in export_opml(conn, admin)
    assert change_feed(conn, admin, feed_id, FeedChanges(url=redacted_url, title="Show")).url == redacted_url
    assert SECRET in fetch_scalar(conn, "SELECT url FROM feeds")
    for changes in (FeedChanges(address_public=True), FeedChanges(visibility="private")):
        with pytest.raises(DaybriefError, match="new address first"):
            change_feed(conn, admin, feed_id, changes)
    feed = change_feed(conn, admin, feed_id, FeedChanges(url=BLOG_URL))
    assert (feed.url, feed.owner_id) == (BLOG_URL, None)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://ann:hush@a.invalid/feed", "https://***@a.invalid/feed"),
        (f"https://a.invalid/feed?key=plain&{SECRET}&{SECRET}=1", "https://a.invalid/feed?key=***&***&***"),
        (f"https://a.invalid/%5A{SECRET[1:]}.xml", "https://a.invalid/***"),
    ],
)
def test_redact_url_masks_every_possible_secret(url, expected):
    assert redact_url(url) == expected
