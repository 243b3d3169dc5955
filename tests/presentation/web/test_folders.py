"""The Latest page: folder filter, sort order and grouping by story."""

from datetime import UTC, datetime, timedelta

import pytest

from db.reading.article_lists import ArticleFilter
from tests.support.factories import create_test_article
from tests.support.feed_actions import change_feed
from tests.support.reader_actions import change_feed_choice, list_articles_grouped_by_story
from tests.support.web_client import SCRIPT_REQUEST_HEADERS, extract_texts


@pytest.fixture(autouse=True)
def gazette_folder(conn, sample_news):
    change_feed(conn, sample_news.gazette_id, folder="Isles & co")


FOLDER_QUERY = "folder=Isles+%26+co"


def test_folder_scopes_unread_counts_list_search_and_mark_all_read(reader_client):
    page = reader_client.get_page("/latest?unread=true")
    assert extract_texts(page, "#folders a:not(.hint)") == [
        "All that you follow 4",
        "Isles & co 2",
        "Gazette 2",
        "Courier 2",
    ]
    page = reader_client.get_page(page.css_first(".folder-group > a").attributes["href"])
    assert extract_texts(page, ".row h2") == ["Comet passes close", "Ferry returns"]
    assert extract_texts(reader_client.get_page(f"/search?q=comet+OR+rovers&{FOLDER_QUERY}"), ".row h2") == [
        "Comet passes close"
    ]
    response = reader_client.submit_form(page.css_first("form[action^='/latest/read']"))
    assert extract_texts(response, "#folders a:not(.hint)") == [
        "All that you follow 2",
        "Isles & co",
        "Gazette",
        "Courier 2",
    ]


def test_undoing_folder_mute_restores_each_feeds_choice(reader_client, conn, user_ids, sample_news):
    change_feed_choice(conn, user_ids.reader, sample_news.gazette_id, "always")
    mute_result = reader_client.post_form(
        "/choices/folder?name=Isles+%26+co&choice=mute", headers=SCRIPT_REQUEST_HEADERS
    ).json()
    assert extract_texts(reader_client.get_page("/latest"), ".row h2") == ["Rovers win the cup", "Island link restored"]
    reader_client.post_form(mute_result["undo"])
    assert change_feed_choice(conn, user_ids.reader, sample_news.gazette_id, None) == "always"


def test_article_links_to_next_unread_article_in_its_list(reader_client):
    page = reader_client.get_page(f"/latest?oldest=true&{FOLDER_QUERY}")
    page = reader_client.get_page(page.css_first(".row [data-open]").attributes["href"])
    headings = extract_texts(page, "h1")
    while link := page.css_first("#next-unread"):
        page = reader_client.get_page(link.attributes["href"])
        headings += extract_texts(page, "h1")
    assert headings == ["Ferry returns", "Comet passes close", "Isles & co"]


def test_collapsed_story_is_one_entry_and_is_marked_read_as_a_whole(reader_client, sample_news):
    page = reader_client.get_page("/latest?fold=true")
    assert extract_texts(page, ".row h2") == ["Comet passes close", "Rovers win the cup", "Island link restored"]
    assert extract_texts(page, ".folded a") == ["Ferry returns"]
    reader_client.post_form(
        page.css_first(f"#article-{sample_news.second_ferry_id} [data-reaction=read]").attributes["formaction"]
    )
    assert extract_texts(reader_client.get_page("/latest?unread=true"), ".row h2") == [
        "Comet passes close",
        "Rovers win the cup",
    ]


@pytest.mark.parametrize("oldest_first", [False, True])
def test_pagination_lists_each_story_once(conn, user_ids, sample_news, oldest_first):
    for _ in range(5):
        create_test_article(conn, sample_news.courier_id, story=sample_news.story_id)
        create_test_article(conn, sample_news.courier_id)
    entries, cursor = [], ""
    while cursor is not None:
        page = list_articles_grouped_by_story(
            conn, user_ids.reader, ArticleFilter(oldest_first=oldest_first), after=cursor, limit=2
        )
        entries, cursor = entries + page.items, page.next
    assert sorted(len(entry.collapsed_articles) for entry in entries) == [0] * 7 + [6]


def test_old_article_can_be_marked_unread(reader_client, conn, sample_news):
    article_id = create_test_article(conn, sample_news.courier_id, "Old", at=datetime.now(UTC) - timedelta(days=90))
    button = reader_client.get_page("/latest").css_first(f"#article-{article_id} [data-reaction=read]")
    undo_url = reader_client.post_form(button.attributes["formaction"], headers=SCRIPT_REQUEST_HEADERS).json()["undo"]
    assert extract_texts(reader_client.get_page("/latest?unread=true&oldest=true"), ".row h2")[0] == "Old"
    reader_client.post_form(undo_url)
    assert "Old" not in extract_texts(reader_client.get_page("/latest?unread=true"), ".row h2")
