"""Pages, the API, apps and the export agree on starred revisions, withheld stars, merged ids and real sources."""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from crawler.jobs.entry_import import clean_import_entries, store_import_entries
from db.feeds.revisions import preserve_starred_revision
from db.reading.reactions import record_reaction
from db.users.api_tokens import insert_api_token
from presentation.formats.google_reader_format import STARRED_TAG, format_long_item_id
from presentation.formats.starred_file import parse_starred_file
from presentation.services.articles.withheld_stars import WITHHELD_REASON
from tests.support.factories import create_test_article, create_test_feed, create_test_picture, get_reaction_types
from tests.support.google_reader_client import GoogleReaderClient
from tests.support.web_client import SCRIPT_REQUEST_HEADERS, extract_texts

STARRED_TEXT, EDITED_TEXT = "The ferry sailed again.", "This post has been removed."
MERGED_ID = 9000


@pytest.fixture
def api_client(client_factory, conn, user_ids):
    client = client_factory()
    client.headers["Authorization"] = f"Bearer {insert_api_token(conn, user_ids.reader, 'Test')}"
    return client


@pytest.fixture
def app_client(client_factory, conn, user_ids):
    return GoogleReaderClient(client_factory(), conn, user_ids.reader)


@pytest.fixture
def star(conn, user_ids):
    feed_id = create_test_feed(conn, "Gazette", owner_id=user_ids.operator)
    article_id = create_test_article(conn, feed_id, "Ferry returns", STARRED_TEXT)
    record_reaction(conn, user_ids.reader, article_id, "star", datetime.now(UTC))
    return SimpleNamespace(feed_id=feed_id, article_id=article_id)


def test_starred_revision_is_shown_and_links_to_the_later_edit(reader_client, api_client, app_client, conn, star):
    path = f"/articles/{star.article_id}"
    assert not reader_client.get_page(path).css("#revision")
    preserve_starred_revision(conn, star.article_id)
    conn.execute(t"UPDATE articles SET title = 'Removed', text = {EDITED_TEXT}, html = {f'<p>{EDITED_TEXT}</p>'}")

    page = reader_client.get_page(path)
    assert extract_texts(page, "h1, .prose") == ["Ferry returns", STARRED_TEXT]
    page = reader_client.get_page(page.css_first("#revision a").attributes["href"])
    assert extract_texts(page, "h1, .prose") == ["Removed", EDITED_TEXT]
    assert page.css_first("#revision a").attributes["href"] == path

    for query, expected in (("", ["Ferry returns", STARRED_TEXT]), ("?revision=latest", ["Removed", EDITED_TEXT])):
        article = api_client.get(f"/api/v1{path}{query}").json()
        assert [article["title"], article["text"], article["has_later_edit"]] == [*expected, True]
    for item in (*app_client.fetch_items(star.article_id), *reader_client.get("/starred/export").json()["items"]):
        assert (item["title"], item["content"]["content"]) == ("Ferry returns", f"<p>{STARRED_TEXT}</p>")


def test_withheld_star_keeps_only_its_headline(
    reader_client, api_client, app_client, client_factory, conn, user_ids, star
):
    conn.execute(t"UPDATE feeds SET visibility = 'private'")
    conn.execute(t"UPDATE articles SET scope = feed_id")
    path = f"/articles/{star.article_id}"

    expected_texts = ["Ferry returns", WITHHELD_REASON]
    assert extract_texts(reader_client.get_page("/starred"), ".row h2, .row .hint") == expected_texts
    assert extract_texts(reader_client.get_page(path), "h1, .note") == expected_texts
    [entry] = api_client.get("/api/v1/articles?starred=true").json()["items"]
    assert [entry["title"], entry["withheld_reason"], entry["url"], entry["summary"]] == [*expected_texts, None, []]
    assert api_client.get(f"/api/v1{path}").json()["text"] == ""
    for query in ("search?q=sailed&starred=true", "articles?category=world&starred=true", "articles"):
        assert api_client.get(f"/api/v1/{query}").json()["items"] == []
    assert app_client.list_item_ids(STARRED_TAG) == [star.article_id]
    for item in (*app_client.fetch_items(star.article_id), *reader_client.get("/starred/export").json()["items"]):
        assert (item["title"], item["content"]["content"]) == ("Ferry returns", f"<p>{WITHHELD_REASON}</p>")
    assert client_factory(conn, user_ids.admin).get(path).status_code == 404

    reader_client.post_form(f"/starred/{star.article_id}/remove")
    assert reader_client.get(path).status_code == 404


def test_merged_id_leads_to_the_surviving_article(reader_client, api_client, app_client, conn, user_ids, star):
    picture_id = create_test_picture(conn, star.article_id).rpartition("/")[2]
    conn.execute(t"INSERT INTO merged_articles (id, article_id) VALUES ({MERGED_ID}, {star.article_id})")
    path = f"/articles/{MERGED_ID}"

    response = reader_client.get(f"{path}?unread=true", follow_redirects=False)
    assert response.headers["location"] == f"/articles/{star.article_id}?unread=true"
    assert reader_client.get(f"{path}/pictures/{picture_id}").content == b"picture"
    assert reader_client.get(f"{path}/next").status_code == 200
    assert api_client.get(f"/api/v1{path}").json()["id"] == star.article_id
    [item] = app_client.fetch_items(MERGED_ID)
    assert (item["id"], item["title"]) == (format_long_item_id(MERGED_ID), "Ferry returns")

    reader_client.post_form(f"{path}/reactions/star?off=true", headers=SCRIPT_REQUEST_HEADERS)
    api_client.put(f"/api/v1{path}/reactions/more")
    assert get_reaction_types(conn, user_ids.reader, star.article_id) == {"more"}


def test_imported_star_names_its_real_source(reader_client, app_client, conn, user_ids):
    origin = {"title": "Sky", "htmlUrl": "https://sky.invalid/blog"}
    record = {"title": "Comet passes", "url": "https://links.invalid/1", "origin": origin}
    cleaned_entries, _ = clean_import_entries(parse_starred_file(json.dumps([record]).encode()))
    store_import_entries(conn, user_ids.reader, cleaned_entries)

    [item] = reader_client.get("/starred/export").json()["items"]
    assert item["origin"] == origin
    [app_item] = app_client.fetch_items(item["id"])
    assert app_item["origin"] == origin | {"streamId": "feed/0"}


def test_owner_sees_withheld_items_under_their_feed(reader_client, conn, user_ids):
    feed_id = create_test_feed(conn, "Show", folder="Audio", owner_id=user_ids.reader)
    companion_columns = {"source_type": "withheld", "parent_feed_id": feed_id, "visibility": "private"}
    create_test_article(conn, create_test_feed(conn, owner_id=user_ids.reader, **companion_columns), "Subscribe")

    for query in ("", f"feed={feed_id}", "folder=Audio"):
        page = reader_client.get_page(f"/latest?{query}")
        assert extract_texts(page, ".row h2") == ["Subscribe"]
    assert extract_texts(page, "#folders a:not(.hint)") == ["All that you follow 1", "Audio 1", "Show 1"]
    assert page.css_first(".row a.outlet").attributes["href"] == f"/latest?feed={feed_id}"
    reader_client.post_form(f"/choices/feed/{feed_id}?choice=mute")
    assert extract_texts(reader_client.get_page("/latest"), ".row h2") == []
