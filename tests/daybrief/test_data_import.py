"""Importing from Miniflux and from starred-item exports."""

import io
import json
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import crawler.tier
import ir.tier
import preprocess.tier
from crawler.jobs.entry_import import clean_import_entries, store_import_entries
from daybrief.miniflux.importer import MinifluxImporter
from daybrief.miniflux.rules import parse_rule_phrases
from db.connection import fetch_column
from db.errors import DaybriefError
from db.feeds.feeds import list_feeds
from db.reading.filters import list_item_filters
from db.reading.profile_signals import list_profile_signals
from db.reading.visible_articles import is_article_visible, load_full_articles
from db.users.accounts import find_user
from presentation.formats.starred_file import parse_import_entry, parse_starred_file
from presentation.services.feeds.feed_addition import FeedEntry, add_feed
from tests.support.factories import create_test_feed, create_test_user
from tests.support.web_client import extract_texts, open_client_factory

ENTRY_HTML = (
    "<p>The comet passed close to the Earth on Monday, and astronomers measured its tail.</p><script>x</script>"
)
COMMON_FIELDS = {"title": "Comet passes", "author": "Ann"}
GOOGLE_READER_ITEM = COMMON_FIELDS | {
    "published": 1700000000,
    "origin": {"title": "Sky"},
    "categories": ["user/1/state/com.google/starred"],
}
ENTRY_URL = "https://sky.invalid/comet"
MINIFLUX_ENTRY = COMMON_FIELDS | {
    "id": 1,
    "url": ENTRY_URL,
    "content": ENTRY_HTML,
    "published_at": "2023-11-14T23:13:20+01:00",
}
MINIFLUX_ENTRY |= {"feed": {"title": "Sky"}, "starred": True, "status": "read", "tags": None, "enclosures": None}
EXPORTS_BY_SOURCE = {
    "miniflux": {"total": 2, "entries": [MINIFLUX_ENTRY, MINIFLUX_ENTRY | {"starred": False}]},
    "freshrss": {
        "items": [GOOGLE_READER_ITEM | {"alternate": [{"href": ENTRY_URL}], "content": {"content": ENTRY_HTML}}]
    },
    "inoreader": {
        "items": [
            GOOGLE_READER_ITEM
            | {"published": 1.7e9, "canonical": [{"href": ENTRY_URL}], "summary": {"content": ENTRY_HTML}}
        ]
    },
}
MINIFLUX_FEED = {"title": "Sky", "feed_url": "https://sky.invalid/feed", "category": {"title": "Science"}}


def build_zip(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def create_importer(conn, user_id):
    return MinifluxImporter(conn, find_user(conn, user_id), None)


def dump_tables(conn):
    tables = (
        "feeds",
        "articles",
        "items",
        "subscriptions",
        "reactions",
        "unread_overrides",
        "filters",
        "profile_signals",
    )
    return {table: conn.execute(f"SELECT t::text FROM {table} t ORDER BY 1").fetchall() for table in tables}


@pytest.mark.parametrize("source", EXPORTS_BY_SOURCE)
def test_export_of_each_source_is_parsed(source):
    content = json.dumps(EXPORTS_BY_SOURCE[source])
    for data in (content.encode("utf-8-sig"), build_zip("export/starred_2026.json", content)):
        [(_, item, _)], _ = clean_import_entries(parse_starred_file(data))
        assert (item.title, item.url, item.author, item.publisher, item.tags) == (
            "Comet passes",
            ENTRY_URL,
            "Ann",
            "Sky",
            (),
        )
        assert item.published.timestamp() == 1700000000
        assert item.body.html == ENTRY_HTML.partition("<script")[0]


@pytest.mark.parametrize(
    "data", [b"", b"<opml/>", b"[" * 10**5, b'{"items": 1}', b"PK\3\4", build_zip("feeds.xml", "")], ids=range(6)
)
def test_unsupported_file_is_rejected(data):
    with pytest.raises(DaybriefError):
        parse_starred_file(data)


@given(
    st.dictionaries(
        st.sampled_from([*MINIFLUX_ENTRY, *GOOGLE_READER_ITEM]),
        st.sampled_from([None, 7, "\0\ud800", [], [[]], {}, "http://["]),
    )
)
def test_any_record_is_either_imported_or_reported(record):
    cleaned_entries, result = clean_import_entries([parse_import_entry(record, "Item 1", is_starred=True)])
    assert len(cleaned_entries) + len(result.errors) == 1


def test_web_star_import_is_private_updates_the_profile_and_is_idempotent(database_url, conn, session_factory):
    user_id, other_user_id = create_test_user(conn), create_test_user(conn)
    feed_id = create_test_feed(conn)
    data = json.dumps({"items": [*EXPORTS_BY_SOURCE["freshrss"]["items"], {}]}).encode()
    with open_client_factory(database_url) as client_factory:
        client = client_factory(conn, user_id)
        assert extract_texts(client.post_form("/starred/import", files={"file": ("s.json", data)}), "#outcome h2") == [
            "Importing"
        ]
        for tier in (crawler, preprocess, ir):
            tier.tier.run_jobs(session_factory(tier.__name__))
        assert extract_texts(client.get_page("/starred/import"), "#outcome li") == [
            "Item 2 has no title, link or text."
        ]
        assert extract_texts(client.get_page("/starred"), ".row h2, .row .outlet") == [
            "Comet passes",
            "Sky via Imported stars",
        ]
        [signal] = list_profile_signals(conn, user_id)
        assert "comet" in signal.keywords
        assert not is_article_visible(conn, other_user_id, signal.article_id)
        expected_tables = dump_tables(conn)
        for content in (data, client.get("/starred/export").content):
            client.post_form("/starred/import", files={"file": ("s.json", content)})
            crawler.tier.run_jobs(session_factory("crawler"))
            assert "0 added, 1 here already" in extract_texts(client.get_page("/starred/import"), "#outcome p")[0]
        assert dump_tables(conn) == expected_tables
        assert [feed.id for feed in list_feeds(conn, other_user_id)] == [feed_id]


def test_import_stars_command_stars_an_existing_article(conn, cli, tmp_path):
    importer = create_importer(conn, create_test_user(conn))
    importer.import_feed(MINIFLUX_FEED, [MINIFLUX_ENTRY | {"starred": False}])
    assert (importer.skip_messages, importer.entry_result.added_count) == ([], 1)
    (path := tmp_path / "starred.json").write_text(json.dumps(EXPORTS_BY_SOURCE["inoreader"]))
    assert "0 added, 1 here already" in cli("import", "stars", str(path)).stdout
    assert [item["title"] for item in json.loads(cli("stars").stdout)["items"]] == ["Comet passes"]


def test_stars_from_an_earlier_batch_are_not_added_again(conn):
    user_id = create_test_user(conn)
    first, second = (
        clean_import_entries(parse_starred_file(json.dumps([MINIFLUX_ENTRY | overrides]).encode()))[0]
        for overrides in ({"url": ""}, {"url": f"{ENTRY_URL}2", "title": "Moon"})
    )
    added_counts = [store_import_entries(conn, user_id, batch).added_count for batch in (first, second, first, second)]
    assert added_counts == [1, 1, 0, 0]


def test_miniflux_feed_import_is_complete_and_idempotent(conn):
    user_id, old_timestamp = create_test_user(conn), (datetime.now(UTC) - timedelta(days=90)).isoformat()
    feed = MINIFLUX_FEED | {
        "scraper_rules": "article .body",
        "blocklist_rules": "(?i)deal|gift guide",
        "keeplist_rules": r"\d+",
    }
    feed |= {"username": "me", "password": "p@ss", "cookie": "a=b"}
    unread_fields = {
        "id": 2,
        "url": f"{ENTRY_URL}2",
        "title": "Moon",
        "status": "unread",
        "starred": False,
        "published_at": old_timestamp,
    }
    importer = create_importer(conn, user_id)
    importer.import_feed(feed, [MINIFLUX_ENTRY, MINIFLUX_ENTRY | unread_fields])
    [stored_feed] = list_feeds(conn, user_id)
    assert (stored_feed.folder, stored_feed.selector, stored_feed.visibility) == ("Science", "article .body", "private")
    assert stored_feed.url == "https://me:p%40ss@sky.invalid/feed"
    assert {(item_filter.action, *item_filter.phrases) for item_filter in list_item_filters(conn, user_id)} == {
        ("drop", "deal", "gift guide")
    }
    assert [message.partition(".")[0] for message in importer.skip_messages] == [
        r"Sky: the rule “\d+”",
        "Sky: its cookie",
    ]
    articles = load_full_articles(conn, user_id, fetch_column(conn, "SELECT id FROM articles"))
    assert {(article.title, article.read, article.starred) for article in articles} == {
        ("Comet passes", True, True),
        ("Moon", False, False),
    }
    expected_tables = dump_tables(conn)
    create_importer(conn, user_id).import_feed(feed, [MINIFLUX_ENTRY, MINIFLUX_ENTRY | unread_fields])
    assert dump_tables(conn) == expected_tables


@pytest.mark.parametrize(("role", "expected_visibility"), [("reader", "private"), ("operator", "shared")])
def test_miniflux_feed_is_shared_only_by_an_operator(conn, role, expected_visibility):
    user_id, other_user_id = create_test_user(conn, role=role), create_test_user(conn)
    importer = create_importer(conn, user_id)
    importer.import_feed(MINIFLUX_FEED, [MINIFLUX_ENTRY])
    [feed] = list_feeds(conn, user_id)
    assert (feed.name, feed.folder, feed.visibility, feed.followed) == ("Sky", "Science", expected_visibility, True)
    assert len(list_feeds(conn, other_user_id)) == (role == "operator")


def test_miniflux_entries_never_enter_a_personal_feed(conn):
    importer = create_importer(conn, create_test_user(conn))
    add_feed(conn, importer.user, FeedEntry(MINIFLUX_FEED["feed_url"]))
    importer.import_feed(MINIFLUX_FEED, [MINIFLUX_ENTRY])
    assert len(importer.skip_messages) == 1
    assert fetch_column(conn, "SELECT source_type FROM items JOIN feeds f ON f.id = feed_id") == ["saved"]


def test_stars_of_a_rejected_feed_are_still_imported(conn):
    importer = create_importer(conn, create_test_user(conn))
    importer.import_feed(MINIFLUX_FEED | {"feed_url": "ftp://sky.invalid/"}, [MINIFLUX_ENTRY])
    assert len(importer.skip_messages) == 1
    assert importer.entry_result.added_count == 1
    assert fetch_column(conn, "SELECT name FROM feeds") == ["Imported stars"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"(?i)\b(ad|Node\.js)\b", ["ad", "Node.js"]),
        (".*sale.*", ["sale"]),
        ("^Ad", None),
        ("a|", None),
        ("(a)|(b)", None),
    ],
)
def test_only_literal_patterns_yield_phrases(pattern, expected):
    assert parse_rule_phrases(pattern) == expected
