"""Item filters hide dropped articles in every channel where mutes apply."""

from datetime import UTC, datetime

import pytest

from db.feeds.feeds import list_feeds
from db.reading.filters import ItemFilter, find_filtered_article_ids, list_item_filters
from db.reading.mutes import load_mutes
from db.text import documents
from presentation.digest.builder import build_digest_preview
from presentation.services.reading.item_filters import validate_filter
from tests.support.factories import create_test_article, create_test_feed, create_test_item, get_article_story_id
from tests.support.feed_actions import move_feeds_to_folder
from tests.support.google_reader_client import GoogleReaderClient
from tests.support.reader_actions import add_filter
from tests.support.web_client import extract_texts


@pytest.mark.parametrize("index_lookup_threshold", [documents.INDEX_LOOKUP_THRESHOLD, 0], ids=["read", "looked up"])
def test_each_field_supports_keep_and_drop(conn, user_ids, monkeypatch, index_lookup_threshold):
    monkeypatch.setattr(documents, "INDEX_LOOKUP_THRESHOLD", index_lookup_threshold)
    feed_id = create_test_feed(conn, folder="Tech")
    other_feed_id = create_test_feed(conn)
    matching_columns = {"author": "Zoë Hart, Al Day", "tags": ["Paid posts", "Gear"], "kind": "video"}
    matching_id = create_test_article(conn, feed_id, "Great deals", "Sponsored by Acme.", **matching_columns)
    non_matching_id = create_test_article(conn, feed_id, "Dealing cards", "A deal was struck.", tags=["Paid", "Posts"])
    article_ids = [
        matching_id,
        non_matching_id,
        create_test_article(conn, other_feed_id, "Great deals", "Sponsored by Acme.", **matching_columns),
    ]
    phrases = {"title": "great deal", "text": "sponsor", "author": "zoe hart", "tag": "paid post", "kind": "Video"}
    for field, phrase in phrases.items():
        for action, expected_id in (("drop", matching_id), ("keep", non_matching_id)):
            item_filter = validate_filter(conn, user_ids.reader, ItemFilter(action, field, [phrase], folder="Tech"))
            assert find_filtered_article_ids(conn, user_ids.reader, [item_filter], article_ids) == {expected_id}, (
                field,
                action,
            )


def test_keep_filters_combine_drop_takes_precedence_and_other_feeds_are_unaffected(conn, user_ids, sample_news):
    article_ids = [
        sample_news.ferry_id,
        sample_news.comet_id,
        create_test_article(conn, sample_news.gazette_id, "Comet ferry sinks"),
    ]
    for action, word in (("keep", "ferry"), ("keep", "comet"), ("drop", "sink")):
        add_filter(conn, user_ids.reader, ItemFilter(action, "title", [word], sample_news.gazette_id))
    assert load_mutes(conn, user_ids.reader).find_hidden_ids(conn, article_ids) == {article_ids[2]}
    create_test_item(conn, sample_news.courier_id, article_ids[2])
    assert load_mutes(conn, user_ids.reader).find_hidden_ids(conn, article_ids) == set()


def test_filter_is_previewed_saved_and_applied_to_every_channel_until_removed(
    reader_client, client_factory, conn, user_ids, sample_news
):
    api_client = GoogleReaderClient(client_factory(), conn, user_ids.reader)

    def get_visibility_by_channel():
        paths = ["/", "/latest", "/search?q=cup", f"/stories/{get_article_story_id(conn, sample_news.sports_id)}"]
        digest = build_digest_preview(conn, user_ids.reader, datetime.now(UTC))
        texts = [*(reader_client.get(path).text for path in paths), api_client.get("stream/contents").text, str(digest)]
        return ["Rovers" in text for text in texts] + [sample_news.sports_id in api_client.list_item_ids()]

    preview_page = reader_client.get_page(f"/feeds/filters?feed={sample_news.courier_id}&words=rover,+united")
    assert extract_texts(preview_page, "#dropped li") == ["Rovers win the cup"]
    assert extract_texts(preview_page, "#kept li") == ["Island link restored"]
    assert get_visibility_by_channel() == [True] * 7
    reader_client.submit_form(preview_page.css_first("#trial form"))
    assert get_visibility_by_channel() == [False] * 7
    remove_url = reader_client.get_page("/feeds/filters").css_first("#saved form").attributes["action"]
    assert client_factory(conn, user_ids.admin).post_form(remove_url).status_code == 404
    reader_client.post_form(remove_url)
    assert get_visibility_by_channel() == [True] * 7


def test_folder_rename_updates_filter(conn, user_ids):
    create_test_feed(conn, folder="Tech")
    add_filter(conn, user_ids.reader, ItemFilter("drop", "title", ["deal"], folder="Tech"))
    move_feeds_to_folder(conn, list_feeds(conn, None), "Gadgets", None)
    assert [item_filter.folder for item_filter in list_item_filters(conn, user_ids.reader)] == ["Gadgets"]


@pytest.mark.parametrize("query", ["words=,", "words=film&field=kind", "words=a&folder=None", "words=a&feed=999"])
def test_invalid_filter_is_rejected(reader_client, query):
    assert reader_client.post_form(f"/feeds/filters?{query}").status_code == 400
