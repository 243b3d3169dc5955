"""Feed management, and its effects on the feeds' articles."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from db.connection import fetch_column, fetch_scalar
from db.errors import DaybriefError
from db.feeds.feeds import enqueue_all_feed_polls, find_feed, list_feeds, pause_feed, resume_feed
from db.feeds.removal import FeedRemovalPreview, delete_feed, delete_private_feeds, preview_feed_removal
from db.feeds.retention import delete_expired_crawler_records
from db.reading.reactions import mark_articles_unread
from db.users.accounts import disable_user, enable_user
from db.users.readers import list_feed_options
from presentation.i18n.feed_health import describe_feed_health, get_feed_state
from presentation.services.accounts.user_accounts import create_account
from presentation.services.actors import COMMAND_LINE
from presentation.services.feeds.feed_changes import refresh_feeds
from presentation.services.feeds.feed_url_parser import parse_feed_url
from tests.support.feed_actions import add_feed, change_feed
from tests.support.mock_sites import MockResponse, build_rss_feed, build_rss_item, generate_article_text


@pytest.fixture
def user_ids(conn):
    roles = {"owner": "operator", "other": "operator", "admin": "admin", "reader": "reader"}
    return {name: create_account(conn, f"{name}@example.org", role).id for name, role in roles.items()}


def star_article(conn, user_id, article_id):
    conn.execute(
        "INSERT INTO reactions (user_id, article_id, reaction_type) VALUES (%s, %s, 'star')", [user_id, article_id]
    )


@pytest.mark.parametrize(
    ("raw_url", "expected"),
    [
        (" Example.ORG\n", "https://example.org/"),
        ("feed://example.org/rss", "https://example.org/rss"),
        ("feed:http://example.org/rss", "http://example.org/rss"),
        ("<HTTP://example.org:80/a b?X=1#top>", "http://example.org/a%20b?X=1"),
        ("localhost:8080/feed", "https://localhost:8080/feed"),
        ("ada:pass@example.org/feed", "https://ada:pass@example.org/feed"),
        ("http://[fd00::1]:81/", "http://[fd00::1]:81/"),
        ("bücher.example/feed", "https://bücher.example/feed"),
    ],
)
def test_user_entered_url_is_normalised(raw_url, expected):
    assert parse_feed_url(raw_url).url == expected


@pytest.mark.parametrize(
    "raw_url",
    ["", "news", "two words", "ftp://example.org", "file:///feed", "a@example.org", "http://", "http://a:x/", "a.b/\0"],
)
def test_invalid_feed_url_is_rejected(raw_url):
    with pytest.raises(DaybriefError, match="not a web address"):
        parse_feed_url(raw_url)


def test_feed_is_added_once_regardless_of_scheme(conn):
    first = add_feed(conn, "http://example.org/feed")
    second = add_feed(conn, "example.org/feed", folder="Other")
    assert first.is_new is True
    assert second.is_new is False
    assert second.feed == first.feed


def test_private_feed_is_visible_only_to_owner(conn, user_ids):
    private_feed = add_feed(conn, "https://a:b@example.org/feed", owner_id=user_ids["owner"]).feed
    assert private_feed.visibility == "private"
    for name in ("other", "admin", "reader"):
        assert list_feeds(conn, user_ids[name]) == []
        assert find_feed(conn, private_feed.id, user_ids[name]) is None
    assert add_feed(conn, private_feed.url, owner_id=user_ids["other"]).is_new
    assert not add_feed(conn, private_feed.url, owner_id=user_ids["owner"]).is_new


@pytest.mark.parametrize("path", ["/feed?key=abc", "/private/9f8e7d6c5b/feed", "/QkXwZrTy.xml"])
def test_token_in_shared_feed_url_is_visible_only_to_owner(path, conn, user_ids):
    add_feed(conn, f"https://example.org{path}", owner_id=user_ids["owner"])
    add_feed(conn, "https://example.org/world/rss2.xml", owner_id=user_ids["owner"])
    url_visibility = {
        name: [bool(feed.url) for feed in list_feeds(conn, viewer_id)] for name, viewer_id in user_ids.items()
    }
    assert url_visibility == {
        "owner": [True, True],
        "other": [False, True],
        "admin": [False, True],
        "reader": [False, False],
    }


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [
        ({"selector": "div >>> ["}, "not a CSS selector"),
        ({"category": "knitting"}, "knitting"),
        ({"visibility": "secret"}, "one of shared"),
        ({"url": "example.org/b"}, "Another feed has that address"),
    ],
)
def test_invalid_edit_leaves_feed_unchanged(change, expected_message, conn):
    feed, _ = (add_feed(conn, f"example.org/{name}").feed for name in "ab")
    with pytest.raises(DaybriefError, match=expected_message):
        change_feed(conn, feed.id, title="New", **change)
    assert find_feed(conn, feed.id, None) == feed


def test_only_owner_can_change_visibility_or_url(conn, user_ids):
    feed = add_feed(conn, "example.org/feed", owner_id=user_ids["owner"]).feed
    for change in ({"visibility": "private"}, {"url": "example.org/new"}):
        with pytest.raises(DaybriefError, match="Only the operator who added"):
            change_feed(conn, feed.id, viewer_id=user_ids["other"], **change)
    change_feed(conn, feed.id, viewer_id=user_ids["other"], category="sports")
    assert fetch_scalar(conn, "SELECT count(*) FROM jobs WHERE job_type = 'refit'") == 1
    change_feed(conn, feed.id, viewer_id=user_ids["owner"], url="a:b@example.org/feed")
    assert list_feeds(conn, user_ids["other"]) == []


def test_paused_feed_is_not_polled_until_resumed(site, crawl_runner, conn):
    pause_feed(conn, add_feed(conn, site.feed_url).feed.id)
    assert enqueue_all_feed_polls(conn) == []
    assert crawl_runner() == []
    assert site.requests == []
    resume_feed(conn, 1)
    crawl_runner()
    assert len(site.requests) == 1


@pytest.fixture
def overlapping_feeds(site, crawl_runner):
    """Feed 1 has articles 1 to 3, and feed 2 shares the first."""
    shared_url, *_ = (site.publish_article(topic, generate_article_text(topic)) for topic in ("ferry", "mill", "pier"))
    site.routes["/other.xml"] = build_rss_feed(build_rss_item("ferry", shared_url))
    crawl_runner(site.feed_url)
    crawl_runner(f"{site.base_url}/other.xml")


def test_article_scope_follows_feed_visibility(overlapping_feeds, conn):
    def list_article_scopes():
        return conn.execute(
            "SELECT i.feed_id, a.title, a.scope FROM items i JOIN articles a ON a.id = article_id ORDER BY 1, 2"
        ).fetchall()

    before = list_article_scopes()
    conn.execute("DELETE FROM jobs WHERE job_type = 'words'")
    change_feed(conn, 1, visibility="private")
    assert list_article_scopes() == [(1, "ferry", 1), (1, "mill", 1), (1, "pier", 1), (2, "ferry", 0)]
    private_article_ids = fetch_column(conn, "SELECT id FROM articles WHERE scope = 1 ORDER BY 1")
    assert fetch_column(conn, "SELECT subject_id FROM jobs WHERE job_type = 'words' ORDER BY 1") == private_article_ids
    change_feed(conn, 1, visibility="opt-in")
    assert list_article_scopes() == before
    assert fetch_scalar(conn, "SELECT count(*) FROM articles") == 3


def test_unread_override_survives_article_split_and_merge(overlapping_feeds, conn, user_ids):
    def list_unread_override_ids():
        return fetch_column(conn, "SELECT article_id FROM unread_overrides ORDER BY 1")

    mark_articles_unread(conn, user_ids["owner"], [1])
    change_feed(conn, 2, visibility="private")
    assert list_unread_override_ids() == [1, fetch_scalar(conn, "SELECT id FROM articles WHERE feed_id = 2")]
    conn.execute("DELETE FROM unread_overrides WHERE article_id = 1")
    change_feed(conn, 2, visibility="shared")
    assert list_unread_override_ids() == [1]


def test_feed_deletion_keeps_starred_and_shared_articles(overlapping_feeds, conn, user_ids):
    star_article(conn, user_ids["reader"], 2)
    assert preview_feed_removal(conn, 1) == FeedRemovalPreview(deleted_count=1, retained_count=2)
    delete_feed(conn, 1)
    assert conn.execute("SELECT id, feed_id FROM articles ORDER BY id").fetchall() == [(1, 2), (2, None)]
    query = "SELECT subject_id FROM jobs WHERE job_type IN ('poll', 'words') ORDER BY job_type, 1"
    assert fetch_column(conn, query) == [2, 1, 2]


def test_deleting_private_feeds_deletes_all_their_articles(site, crawl_runner, conn, user_ids):
    site.publish_article("Ferry", generate_article_text("ferry"))
    crawl_runner(site.feed_url, owner_id=user_ids["owner"], visibility="private")
    star_article(conn, user_ids["owner"], 1)
    delete_private_feeds(conn, user_ids["owner"])
    assert list_feeds(conn, None) == []
    assert crawl_runner() == []


def test_retention_keeps_newest_starred_and_corrected_articles(site, crawl_runner, conn, user_ids, monkeypatch):
    def run_prune():
        conn.execute("UPDATE jobs SET not_before = now() WHERE job_type = 'prune'")
        return [article.id for article in crawl_runner()]

    start = datetime(2020, 1, 1, tzinfo=UTC)
    site.items = [build_rss_item(f"Day {n}", published=start + timedelta(n)) for n in range(25, 0, -1)]
    crawl_runner(site.feed_url)
    assert len(run_prune()) == 25
    conn.execute("UPDATE articles SET first_seen = now() - interval '181 days'")
    star_article(conn, user_ids["reader"], 1)
    conn.execute("INSERT INTO corrections (article_id, category) VALUES (2, 'sports')")
    monkeypatch.setenv("DAYBRIEF_RETENTION_DAYS", "0")
    assert len(run_prune()) == 25
    monkeypatch.delenv("DAYBRIEF_RETENTION_DAYS")
    assert run_prune() == [1, 2, *range(6, 26)]

    site.items = [item_xml.replace("</item>", " </item>") for item_xml in site.items if "Day 3<" not in item_xml]
    assert len(crawl_runner()) == 22  # pruned items that are still listed are not inserted again
    delete_expired_crawler_records(conn, datetime.now(UTC) + timedelta(days=100))
    assert fetch_scalar(conn, "SELECT count(*) FROM items WHERE article_id IS NULL") == 2


def test_feeds_commands_add_edit_export_remove_import_and_list(cli, tmp_path):
    assert "Address 2 of 2" in cli("feeds", "add", "a.example", "nonsense", status=1).stderr
    cli("feeds", "add", "a.example/feed", "ada:s3cret@b.example/feed", "--folder", "News")
    cli("feeds", "edit", "a.example", "--title", "Salt & Stone")
    (tmp_path / "feeds.opml").write_text(cli("feeds", "export").stdout)
    cli("feeds", "remove", "https://a.example/feed")
    assert "1 added, 1 already here" in cli("feeds", "import", tmp_path / "feeds.opml").stdout
    feeds = map(json.loads, cli("feeds", "list", "--json").stdout.splitlines())
    assert [(feed["title"], feed["url"], feed["folder"]) for feed in feeds] == [
        ("b.example", "https://***@b.example/feed", "News"),
        ("Salt & Stone", "https://a.example/feed", "News"),
    ]


def test_sharing_a_feed_marks_older_articles_as_backfill(site, crawl_runner, conn):
    for topic in ("ferry", "mill"):
        site.publish_article(topic, generate_article_text(topic))
    crawl_runner(site.feed_url, visibility="private")
    conn.execute("UPDATE articles SET first_seen = now() - interval '3 days' WHERE title = 'ferry'")
    change_feed(conn, 1, visibility="shared")
    assert fetch_column(conn, "SELECT title FROM articles WHERE is_backfill") == ["ferry"]


def test_feed_is_not_healthy_without_successful_poll(site, crawl_runner, conn, feed_loader):
    def load_state():
        return get_feed_state(feed_loader())

    site.routes["/feed.xml"] = MockResponse(status=410)
    crawl_runner(site.feed_url)
    assert load_state() == "stopped"
    assert "gone for good" in describe_feed_health(feed_loader())
    resume_feed(conn, 1)
    assert load_state() == "waiting"
    site.routes["/new.xml"] = MockResponse(status=429, headers={"Retry-After": "3600"})
    change_feed(conn, 1, url=f"{site.base_url}/new.xml")
    assert load_state() == "waiting"
    assert describe_feed_health(feed_loader()) == "Waiting for its next poll."
    crawl_runner()
    assert load_state() == "failing"
    assert refresh_feeds(conn, COMMAND_LINE, [feed_loader().id]).endswith("will be checked in 59 minutes.")
    pause_feed(conn, 1)
    assert load_state() == "paused"
    assert describe_feed_health(feed_loader()) == "Paused."


def test_correcting_the_url_of_a_gone_feed_polls_it_again(site, crawl_runner, conn, feed_loader):
    site.routes["/old.xml"] = MockResponse(status=410)
    site.publish_article("Ferry", generate_article_text("ferry"))
    crawl_runner(f"{site.base_url}/old.xml")
    assert get_feed_state(change_feed(conn, 1, url=site.feed_url)) == "waiting"
    assert [article.title for article in crawl_runner()] == ["Ferry"]
    pause_feed(conn, 1)
    assert get_feed_state(change_feed(conn, 1, url=f"{site.base_url}/other.xml")) == "paused"


def test_a_personal_feed_is_polled_once_for_all_of_its_readers(site, crawl_runner, conn, user_ids):
    site.publish_article("Ferry", generate_article_text("ferry"))
    for user_id in user_ids.values():
        add_feed(conn, site.feed_url, owner_id=user_id, visibility="personal")
    assert [(article.title, article.scope) for article in crawl_runner()] == [("Ferry", 0)]
    assert [request.path for request in site.requests].count("/feed.xml") == 1
    assert {get_feed_state(list_feeds(conn, user_id)[0]) for user_id in user_ids.values()} == {"healthy"}


def test_a_personal_feed_passes_the_address_guard(site, crawl_runner, conn, user_ids, monkeypatch):
    monkeypatch.delenv("DAYBRIEF_ALLOW_NETWORKS")
    assert crawl_runner(site.feed_url, owner_id=user_ids["owner"], visibility="personal") == []
    assert site.requests == []
    assert [get_feed_state(feed) for feed in list_feeds(conn, user_ids["owner"])] == ["failing"]


def test_credentials_of_disabled_operator_are_not_used(site, crawl_runner, conn, user_ids, feed_loader):
    site.publish_article("Ferry", generate_article_text("ferry"))
    crawl_runner(site.feed_url.replace("://", "://ada:s3cret@"), owner_id=user_ids["owner"])
    disable_user(conn, user_ids["owner"])
    site.requests.clear()
    crawl_runner()
    assert site.requests == []
    assert describe_feed_health(feed_loader()) == "Stopped while its owner's account is disabled."
    enable_user(conn, user_ids["owner"])
    crawl_runner()
    assert get_feed_state(feed_loader()) == "healthy"


def test_owner_follows_own_opt_in_feed(conn, user_ids):
    add_feed(conn, "example.org/feed", owner_id=user_ids["owner"], visibility="opt-in")
    assert [name for name, user_id in user_ids.items() if list_feed_options(conn, user_id)[0].followed] == ["owner"]
