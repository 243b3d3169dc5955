"""The Google Reader API. The sync tests replay three apps' requests in the order and format of their source code."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from db.connection import fetch_column, fetch_scalar
from db.feeds import retention
from db.feeds.feeds import find_feed
from db.feeds.pictures import PictureContent, enqueue_picture_fetches, store_picture_content
from db.feeds.retention import list_expired_article_ids
from db.reading.profile_signals import list_profile_signals
from db.text import documents
from db.users.api_tokens import delete_all_api_tokens
from presentation.formats.google_reader_format import ITEM_ID_PREFIX, format_long_item_id
from presentation.google_reader.digest_feed import DIGEST_ITEM_ID_OFFSET
from presentation.google_reader.protocol import parse_item_id, to_epoch_microseconds
from tests.support.factories import create_test_article, create_test_feed, create_test_item
from tests.support.feed_actions import change_feed
from tests.support.google_reader_client import (
    READ_STREAM_ID,
    READING_LIST_STREAM_ID,
    STARRED_STREAM_ID,
    GoogleReaderClient,
)
from tests.support.reader_actions import change_phrase_choice


@pytest.fixture
def api_client(client_factory, conn, user_ids, sample_news):
    change_feed(conn, sample_news.gazette_id, folder="Isles/Local news")
    return GoogleReaderClient(client_factory(), conn, user_ids.reader)


@pytest.fixture
def all_item_ids(sample_news):
    """The ids of the reader's items, newest first."""
    return [
        DIGEST_ITEM_ID_OFFSET + sample_news.digest_ids["reader"],
        sample_news.comet_id,
        sample_news.sports_id,
        sample_news.second_ferry_id,
        sample_news.ferry_id,
    ]


def get_past_time(**duration):
    return datetime.now(UTC) - timedelta(**duration)


@given(st.integers(1, 2**41))
def test_every_item_id_format_is_parsed(item_id):
    formatted_ids = [str(item_id), f"{item_id:016x}", format_long_item_id(item_id), f"{ITEM_ID_PREFIX}{item_id:x}"]
    assert set(map(parse_item_id, formatted_ids)) == {item_id}


def test_netnewswire_syncs(api_client, conn, user_ids, sample_news, all_item_ids):
    token = api_client.get("token").text
    assert [tag["id"] for tag in api_client.get("tag/list").json()["tags"]] == [
        STARRED_STREAM_ID,
        "user/-/label/Isles/Local news",
    ]
    assert (
        api_client.fetch_subscriptions()[f"feed/{sample_news.gazette_id}"]["categories"][0]["label"]
        == "Isles/Local news"
    )
    assert api_client.list_item_ids(ot=get_past_time(days=90).timestamp(), n=10000, xt=READ_STREAM_ID) == all_item_ids
    hex_ids = [f"{item_id:016x}" for item_id in all_item_ids]
    items = api_client.post("stream/items/contents", T=token, output="json", i=hex_ids).json()["items"]
    assert [int(item["id"].rpartition("/")[2], 16) for item in items] == all_item_ids
    assert items[0]["origin"]["streamId"] == "feed/0"
    assert "Rovers win the cup" in items[0]["summary"]["content"]
    assert items[-1]["origin"]["streamId"] == f"feed/{sample_news.gazette_id}"
    assert "Fares stay as they were." in items[-1]["summary"]["content"]
    assert api_client.post("edit-tag", T=token, i=hex_ids[:2], a=READ_STREAM_ID).text == "OK"
    api_client.post("edit-tag", T=token, i=f"{sample_news.ferry_id:016x}", a=STARRED_STREAM_ID)
    assert api_client.list_item_ids(n=10000, xt=READ_STREAM_ID) == all_item_ids[2:]
    assert api_client.list_item_ids(STARRED_STREAM_ID, n=10000) == [sample_news.ferry_id]
    assert [signal.article_id for signal in list_profile_signals(conn, user_ids.reader)] == [sample_news.ferry_id]


def test_read_you_syncs(api_client, sample_news, all_item_ids):
    login_response = api_client.client.post(
        "/accounts/ClientLogin", data=api_client.credentials | {"output": "json", "client": "ReadYou"}
    )
    assert login_response.json()["Auth"] == api_client.credentials["Passwd"]
    assert api_client.get("user-info").json()["userEmail"] == "reader@example.org"
    api_client.post(
        "edit-tag", i=format_long_item_id(sample_news.sports_id), a=READ_STREAM_ID, T=api_client.get("token").text
    )
    since = int(get_past_time(days=30).timestamp())
    assert api_client.list_item_ids(READ_STREAM_ID, ot=since) == [sample_news.sports_id]
    assert api_client.list_item_ids(it=READ_STREAM_ID, ot=since) == [sample_news.sports_id]
    assert api_client.list_item_ids(xt=READ_STREAM_ID, n=2) == [
        item_id for item_id in all_item_ids if item_id != sample_news.sports_id
    ]
    assert api_client.list_item_ids("user/-/label/Isles/Local news", xt=READ_STREAM_ID) == [
        sample_news.comet_id,
        sample_news.ferry_id,
    ]
    assert api_client.list_item_ids(f"feed/{sample_news.courier_id}") == [
        sample_news.sports_id,
        sample_news.second_ferry_id,
    ]
    assert READ_STREAM_ID in api_client.fetch_items(sample_news.sports_id)[0]["categories"]


def test_capy_reader_syncs_under_freshrss_path(client_factory, conn, user_ids, sample_news, all_item_ids):
    api_client = GoogleReaderClient(client_factory(), conn, user_ids.operator, "/api/greader.php")
    assert (
        "\nAuth=" in api_client.client.post("/api/greader.php/accounts/ClientLogin", params=api_client.credentials).text
    )
    assert api_client.list_item_ids(STARRED_STREAM_ID, n=10000) == []
    assert api_client.list_item_ids(n=10000, xt=READ_STREAM_ID)[1:] == all_item_ids[1:]
    [item] = api_client.fetch_items(format_long_item_id(sample_news.comet_id))
    assert item["canonical"] == [{"href": item["alternate"][0]["href"]}]
    assert item["title"] == "Comet passes close"
    stream_id = api_client.post("subscription/quickadd", quickadd="https://new.invalid/feed").json()["streamId"]
    api_client.post("subscription/edit", s=stream_id, ac="edit", a="user/-/label/Blogs", t="New")
    api_client.post("rename-tag", s="user/-/label/Blogs", dest="user/-/label/Friends")
    subscription = api_client.fetch_subscriptions()[stream_id]
    assert subscription["title"] == "New"
    assert subscription["url"] == "https://new.invalid/feed"
    assert subscription["categories"][0]["label"] == "Friends"
    api_client.post("disable-tag", s="user/-/label/Friends")
    assert api_client.fetch_subscriptions()[stream_id]["categories"] == []


def test_stream_contents_are_paginated_in_either_order(api_client, sample_news, all_item_ids):
    first_page = api_client.get("stream/contents", n=3, r="o").json()
    last_page = api_client.get(
        f"stream/contents/{READING_LIST_STREAM_ID}", n=3, r="o", c=first_page["continuation"]
    ).json()
    assert isinstance(first_page["continuation"], str)
    assert "continuation" not in last_page
    assert [item["id"] for item in first_page["items"] + last_page["items"]] == list(
        map(format_long_item_id, all_item_ids[::-1])
    )
    assert len(api_client.get("stream/contents/user%2F7%2Flabel%2FIsles%2FLocal%20news").json()["items"]) == 2
    assert api_client.list_item_ids("user/-/state/com.google/like") == []


def test_late_article_with_old_date_is_synced_and_stays_unread(client_factory, conn, user_ids):
    feed_id = create_test_feed(conn)
    create_test_article(conn, feed_id, at=get_past_time(hours=2))
    late_article_id = create_test_article(conn, feed_id, published=get_past_time(days=9))
    api_client = GoogleReaderClient(client_factory(), conn, user_ids.reader)
    synced_at = get_past_time(hours=1)
    assert api_client.list_item_ids(ot=int(synced_at.timestamp())) == [late_article_id]
    api_client.post("mark-all-as-read", s=f"feed/{feed_id}", ts=to_epoch_microseconds(synced_at))
    assert api_client.list_item_ids(xt=READ_STREAM_ID) == [late_article_id]


@pytest.mark.parametrize("index_lookup_threshold", [0, 500])
def test_unread_counts_match_streams_and_respect_mutes(
    api_client, conn, user_ids, sample_news, monkeypatch, index_lookup_threshold
):
    monkeypatch.setattr(documents, "INDEX_LOOKUP_THRESHOLD", index_lookup_threshold)
    create_test_item(conn, sample_news.courier_id, sample_news.ferry_id)
    for phrase in ("rover", "comet passes", "cheered islanders"):
        change_phrase_choice(conn, user_ids.reader, phrase, "mute")
    counts = api_client.fetch_unread_counts()
    assert counts[READING_LIST_STREAM_ID] == 3
    assert counts == {stream_id: len(api_client.list_item_ids(stream_id, xt=READ_STREAM_ID)) for stream_id in counts}
    assert "Rovers" not in api_client.get("stream/contents").text
    api_client.post("mark-all-as-read", s=READING_LIST_STREAM_ID)
    assert set(api_client.fetch_unread_counts().values()) == {0}


def test_old_article_marked_unread_stays_unread_and_is_not_pruned(api_client, conn, sample_news, monkeypatch):
    monkeypatch.setattr(retention, "MIN_RETAINED_ARTICLES_PER_FEED", 0)
    article_id = create_test_article(conn, sample_news.courier_id, at=get_past_time(days=400))
    assert article_id in api_client.list_item_ids(READ_STREAM_ID)
    api_client.post("edit-tag", i=article_id, r=READ_STREAM_ID)
    assert article_id in api_client.list_item_ids(xt=READ_STREAM_ID)
    assert api_client.fetch_unread_counts()[f"feed/{sample_news.courier_id}"] == 3
    assert READ_STREAM_ID not in api_client.fetch_items(article_id)[0]["categories"]
    assert list_expired_article_ids(conn, get_past_time(days=180), 9) == []
    api_client.post("edit-tag", i=article_id, a=READ_STREAM_ID)
    assert article_id in api_client.list_item_ids(READ_STREAM_ID)
    assert list_expired_article_ids(conn, get_past_time(days=180), 9) == [article_id]


def test_a_reader_manages_own_feeds_without_affecting_others(api_client, client_factory, conn, user_ids, sample_news):
    operator_client = GoogleReaderClient(client_factory(), conn, user_ids.operator)
    operator_subscriptions = operator_client.fetch_subscriptions()
    shared_id = f"feed/{sample_news.gazette_id}"
    own_id = api_client.post("subscription/quickadd", quickadd="new.invalid").json()["streamId"]
    api_client.post("subscription/edit", s=[shared_id, own_id], ac="edit", t="Mine", a="user/-/label/Blogs")
    api_client.post("rename-tag", s="user/-/label/Blogs", dest="user/-/label/Reading")
    subscriptions = api_client.fetch_subscriptions()
    for stream_id in (shared_id, own_id):
        subscription = subscriptions[stream_id]
        assert (subscription["title"], subscription["categories"][0]["label"]) == ("Mine", "Reading")
    assert operator_client.fetch_subscriptions() == operator_subscriptions
    exported_opml = api_client.get("subscription/export").content
    api_client.post("subscription/edit", s="feed/https://new.invalid/", ac="unsubscribe")
    assert api_client.fetch_subscriptions().keys() == subscriptions.keys() - {own_id}
    response = api_client.client.post(
        "/reader/api/0/subscription/import", content=exported_opml, headers=api_client.headers
    )
    assert response.text == "OK"
    assert [entry["title"] for entry in api_client.fetch_subscriptions().values()].count("Mine") == 2


def test_unsubscribing_keeps_feeds_that_others_read(api_client, client_factory, conn, user_ids, sample_news):
    stream_id = f"feed/{sample_news.gazette_id}"
    operator_client = GoogleReaderClient(client_factory(), conn, user_ids.operator)
    for client in (api_client, operator_client):
        client.post("subscription/edit", s=stream_id, ac="unsubscribe")
        assert stream_id not in client.fetch_subscriptions()
        assert find_feed(conn, sample_news.gazette_id, None)
    GoogleReaderClient(client_factory(), conn, user_ids.admin).post("subscription/edit", s=stream_id, ac="unsubscribe")
    assert not find_feed(conn, sample_news.gazette_id, None)


@pytest.mark.parametrize("role", ["reader", "admin"])
def test_other_users_private_data_is_hidden(client_factory, conn, user_ids, sample_news, role):
    feed_id = create_test_feed(conn, "Hushed", visibility="private", owner_id=user_ids.operator, folder="Hushed")
    url = "https://paid.invalid/feed?key=Hushed"
    create_test_feed(conn, "Paid", url=url, site_url=url, owner_id=user_ids.operator)
    hidden_item_ids = [
        create_test_article(conn, feed_id, "Hushed merger"),
        DIGEST_ITEM_ID_OFFSET + sample_news.digest_ids["operator"],
    ]
    api_client = GoogleReaderClient(client_factory(), conn, getattr(user_ids, role))
    for path in ("subscription/list", "tag/list", "unread-count", "stream/contents"):
        assert "Hushed" not in api_client.get(path).text
    assert api_client.fetch_items(*hidden_item_ids) == []
    assert api_client.list_item_ids(f"feed/{feed_id}") == []
    assert api_client.list_item_ids("user/-/label/Hushed") == []
    api_client.post("edit-tag", i=hidden_item_ids, a=[READ_STREAM_ID, STARRED_STREAM_ID])
    assert api_client.post("subscription/edit", s=f"feed/{feed_id}", ac="unsubscribe").status_code == 400
    assert not fetch_column(conn, "SELECT 1 FROM reactions UNION SELECT 1 FROM digest_marks")
    assert len(GoogleReaderClient(client_factory(), conn, user_ids.operator).fetch_items(*hidden_item_ids)) == 2


@pytest.mark.parametrize("revocation", ["revoked", "private"])
def test_pictures_load_without_session_until_access_is_revoked(api_client, conn, user_ids, sample_news, revocation):
    html = '<p>Two</p><img src="https://p.invalid/1.jpg?a&amp;b"><img src="https://p.invalid/2.jpg"><script>x</script>'
    article_id = create_test_article(conn, sample_news.gazette_id, html=html)
    content = api_client.fetch_items(article_id)[0]["summary"]["content"]
    picture_url, _ = re.findall('src="([^"]+)"', content)
    assert "p.invalid" not in content
    assert "script" not in content
    assert not fetch_scalar(conn, "SELECT count(*) FROM pictures")
    [picture] = enqueue_picture_fetches(conn, article_id, 0, url_filter="https://p.invalid/1.jpg?a&b").values()
    store_picture_content(conn, picture.id, PictureContent("image/webp", 9, 9, b"picture"))
    response = api_client.client.get(picture_url)
    assert (response.content, response.headers["cross-origin-resource-policy"]) == (b"picture", "cross-origin")
    assert fetch_scalar(conn, "SELECT count(*) FROM pictures") == 1
    assert api_client.client.get(picture_url[:-1]).status_code == 404
    if revocation == "revoked":
        delete_all_api_tokens(conn, user_ids.reader)
    else:
        change_feed(conn, sample_news.gazette_id, visibility="private")
    assert api_client.client.get(picture_url).status_code == 404


def test_invalid_requests_are_rejected(api_client):
    assert (
        api_client.client.post(
            "/accounts/ClientLogin", data=api_client.credentials | {"Email": "admin@example.org"}
        ).status_code
        == 401
    )
    for value in ("\0", "9" * 30, "é%s", "feed/http://["):
        for name in ("s", "n", "c", "ot"):
            assert api_client.get("stream/items/ids", **{name: value}).status_code == 400, (name, value)
        assert api_client.post("edit-tag", i=value, a=READ_STREAM_ID).status_code == 400
