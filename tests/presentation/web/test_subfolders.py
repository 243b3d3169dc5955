"""A folder includes its subfolders in lists, counts, search, filters and apps, under each reader's own names."""

import pytest

from db.feeds.folders import ensure_folder
from db.reading.filters import ItemFilter, list_item_filters
from tests.support.factories import create_test_article, create_test_feed, create_test_item, insert_row
from tests.support.google_reader_client import GoogleReaderClient
from tests.support.reader_actions import add_filter
from tests.support.web_client import extract_texts

MENU_LINK_SELECTOR = "#folders a:not(.hint)"


@pytest.fixture
def feed_ids(conn, user_ids):
    folders_by_title = {"Wire": "Tech", "Robots": "Tech / AI", "Beats": "Techno"}
    return {title: create_test_feed(conn, title, folder=folder) for title, folder in folders_by_title.items()}


@pytest.fixture(autouse=True)
def article_ids(conn, feed_ids):
    return {title: create_test_article(conn, feed_id, f"{title} deal") for title, feed_id in feed_ids.items()}


def list_headlines(client, path):
    return sorted(extract_texts(client.get_page(path), ".row h2"))


@pytest.mark.parametrize("path", ["/latest?folder=Tech", "/latest?folder=Tech&fold=true", "/search?q=deal&folder=Tech"])
def test_folder_list_includes_subfolders(reader_client, path):
    assert list_headlines(reader_client, path) == ["Robots deal", "Wire deal"]


def test_unknown_folder_lists_nothing(reader_client):
    assert list_headlines(reader_client, "/latest?folder=Te") == []


def test_menu_nests_folders_and_counts_each_article_once(reader_client, conn, feed_ids, article_ids):
    create_test_item(conn, feed_ids["Wire"], article_ids["Robots"])
    page = reader_client.get_page("/latest?folder=Tech+/+AI")
    expected_links = ["All that you follow 3", "Tech 2", "AI 1", "Robots 1", "Wire 2", "Techno 1", "Beats 1"]
    assert extract_texts(page, MENU_LINK_SELECTOR) == expected_links
    assert extract_texts(page, "#folders details[open] details[open] a") == ["Robots 1"]


def test_menu_shows_only_the_readers_own_titles_and_folders(reader_client, client_factory, conn, user_ids, feed_ids):
    own_columns = {"title": "Mine", "has_own_folder": True, "folder_id": ensure_folder(conn, user_ids.reader, "A / B")}
    insert_row(conn, "subscriptions", user_id=user_ids.reader, feed_id=feed_ids["Beats"], **own_columns)
    assert extract_texts(reader_client.get_page("/latest"), MENU_LINK_SELECTOR)[1:4] == ["A 1", "B 1", "Mine 1"]
    assert list_headlines(reader_client, "/latest?folder=A") == ["Beats deal"]
    assert list_headlines(client_factory(conn, user_ids.admin), "/latest?folder=A") == []


def test_label_stream_includes_subfolders(client_factory, conn, user_ids, article_ids):
    app_client = GoogleReaderClient(client_factory(), conn, user_ids.reader)
    assert set(app_client.list_item_ids("user/-/label/Tech")) == {article_ids["Wire"], article_ids["Robots"]}


@pytest.mark.parametrize("url", ["/feeds/filters?folder=Tech&words=deal", "/choices/folder?name=Tech&choice=mute"])
def test_folder_filter_and_mute_include_subfolders(reader_client, url):
    reader_client.post_form(url)
    assert list_headlines(reader_client, "/latest") == ["Beats deal"]


def test_filter_follows_its_folders_row(reader_client, conn, user_ids):
    add_filter(conn, user_ids.reader, ItemFilter("drop", "title", ["deal"], folder="Techno"))
    conn.execute(t"UPDATE folders SET name = 'Music', path = 'Music' WHERE path = 'Techno'")
    assert [item_filter.folder for item_filter in list_item_filters(conn, user_ids.reader)] == ["Music"]
    assert list_headlines(reader_client, "/latest") == ["Robots deal", "Wire deal"]


def test_lists_cover_only_the_readers_own_imported_stars(reader_client, conn, user_ids):
    for role in ("reader", "admin"):
        columns = {"visibility": "private", "owner_id": getattr(user_ids, role), "source_type": "saved"}
        create_test_article(conn, create_test_feed(conn, **columns), f"Imported by {role}")
    assert list_headlines(reader_client, "/search?q=imported") == ["Imported by reader"]
    page = reader_client.get_page("/latest")
    assert extract_texts(page, MENU_LINK_SELECTOR)[0] == "All that you follow 4"
    assert extract_texts(reader_client.get_page(page.css_first(".row a.outlet").attributes["href"]), "h1") == [
        "Starred"
    ]


def test_migrated_filter_names_its_exempt_feeds_until_saved_again(reader_client, conn, feed_ids):
    url = "/feeds/filters?folder=Tech&words=deal"
    reader_client.post_form(url)
    conn.execute(t"UPDATE filters SET exempt_feed_ids = {[feed_ids['Robots']]}")
    assert extract_texts(reader_client.get_page("/feeds/filters"), "#saved small") == ["Tech, but not Robots"]
    assert list_headlines(reader_client, "/latest") == ["Beats deal", "Robots deal"]
    reader_client.post_form(url)
    assert list_headlines(reader_client, "/latest") == ["Beats deal"]
