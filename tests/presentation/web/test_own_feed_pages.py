"""A reader's own feeds, titles and folders, through the forms as they are rendered, with no script."""

import json

import pytest

from db.connection import fetch_column, fetch_scalar
from db.users.readers import load_reader_preferences
from presentation.services.feeds.starters import load_starter_sets
from tests.support.factories import create_test_feed
from tests.support.web_client import extract_texts

OPML = b'<opml><body><outline text="Local"><outline text="Bugle" xmlUrl="https://bugle.invalid/rss"/></outline></body></opml>'


@pytest.fixture
def operator_client(client_factory, conn, user_ids):
    return client_factory(conn, user_ids.operator)


@pytest.fixture
def gazette_id(conn, user_ids):
    return create_test_feed(conn, "Gazette", folder="News", owner_id=user_ids.operator)


def submit_page_form(client, page_path, form_action, button_action=None, **changes):
    form = client.get_page(page_path).css_first(f"form[action='{form_action}']")
    return client.submit_form(form, button_action, **changes)


def list_feed_names_by_folder(client):
    return {
        section.css_first("h2").text(): [heading.text().strip() for heading in section.css("h3")]
        for section in client.get_page("/feeds").css(".news-section")
    }


def get_notice(response):
    return extract_texts(response, "#toast span")[0]


def add_blog(client, conn):
    client.post_form("/feeds/add", addresses="blog.invalid/rss")
    return fetch_scalar(conn, "SELECT id FROM feeds WHERE host = 'blog.invalid'")


def test_reader_adds_addresses_opml_and_starter_sets_for_themselves(reader_client, operator_client):
    starter_set = load_starter_sets()[0]
    response = reader_client.post_form(
        "/feeds/add", starters=[starter_set.key], addresses="blog.invalid/rss", files={"file": ("a.opml", OPML)}
    )
    feed_count = len(starter_set.feeds) + 2
    assert get_notice(response) == f"Added {feed_count} feeds for you."
    assert len(extract_texts(response, ".outcomes h3")) == feed_count
    assert f"You have {feed_count} of the 1,000 allowed" in extract_texts(response, "#quota")[0]
    assert list_feed_names_by_folder(reader_client)["Local"] == ["Bugle"]
    assert list_feed_names_by_folder(operator_client) == {}


def test_reader_edits_exports_pauses_and_removes_own_feed(reader_client, conn, gazette_id):
    path = f"/feeds/{add_blog(reader_client, conn)}"
    submit_page_form(reader_client, path, f"{path}/subscription", own_title="Ada's blog", own_folder="Friends")
    response = submit_page_form(reader_client, path, path, url="https://blog.invalid/atom")
    assert get_notice(response) == "Saved for you."
    assert list_feed_names_by_folder(reader_client) == {"Friends": ["Ada's blog"], "News": ["Gazette"]}

    assert 'xmlUrl="https://blog.invalid/atom"' in reader_client.get("/feeds/export").text
    account_data = reader_client.get("/settings/export").json()
    assert [(feed["name"], feed["folder"], feed["url"]) for feed in account_data["own_feeds"]] == [
        ("Ada's blog", "Friends", "https://blog.invalid/atom")
    ]
    assert account_data["folders"] == ["Friends", "News"]

    path = response.url.path
    assert get_notice(reader_client.post_form(f"{path}/pause")) == "Paused for you. Its articles stay."
    assert (
        get_notice(submit_page_form(reader_client, f"{path}/remove", f"{path}/remove")) == "Removed Ada's blog for you."
    )
    assert list_feed_names_by_folder(reader_client) == {"News": ["Gazette"]}


def test_reader_edits_own_private_feed(reader_client, conn):
    reader_client.post_form("/feeds/add", addresses="https://me:hunter2@paid.invalid/feed")
    path = f"/feeds/{fetch_scalar(conn, 'SELECT id FROM feeds')}"
    assert get_notice(submit_page_form(reader_client, path, path, selector="article")) == "Saved for you."
    assert fetch_column(conn, "SELECT ARRAY[visibility, selector] FROM feeds") == [["private", "article"]]


@pytest.mark.parametrize(("role", "other_role"), [("reader", "operator"), ("operator", "reader")])
def test_own_title_and_folder_of_shared_feed_affect_nobody_else(
    client_factory, conn, user_ids, gazette_id, role, other_role
):
    client, path = client_factory(conn, getattr(user_ids, role)), f"/feeds/{gazette_id}"
    submit_page_form(client, path, f"{path}/subscription", own_title="The Paper", own_folder="Daily")
    assert list_feed_names_by_folder(client) == {"Daily": ["The Paper"]}
    assert [(feed["name"], feed["folder"]) for feed in client.get("/settings/export").json()["feeds"]] == [
        ("The Paper", "Daily")
    ]
    assert list_feed_names_by_folder(client_factory(conn, getattr(user_ids, other_role))) == {"News": ["Gazette"]}
    client.post_form(f"{path}/subscription/reset")
    assert list_feed_names_by_folder(client) == {"News": ["Gazette"]}


def test_operators_own_folder_is_not_saved_as_default(operator_client, reader_client, gazette_id):
    path = f"/feeds/{gazette_id}"
    submit_page_form(operator_client, path, f"{path}/subscription", own_folder="Daily")
    assert get_notice(submit_page_form(operator_client, path, path, title="The Gazette")) == "Saved for everyone."
    assert list_feed_names_by_folder(reader_client) == {"News": ["The Gazette"]}


def test_reader_cannot_change_shared_feed_for_everyone(reader_client, conn, gazette_id):
    path = f"/feeds/{gazette_id}"
    assert [form.attributes["action"] for form in reader_client.get_page(path).css("main form")] == [
        f"{path}/subscription"
    ]
    responses = [
        reader_client.get(f"{path}/remove"),
        *(reader_client.post_form(f"{path}/{action}") for action in ("pause", "resume", "refresh", "remove")),
        reader_client.post_form(path, visibility="opt-in"),
        reader_client.post_form("/feeds/add", addresses="a.invalid", visibility="shared"),
        reader_client.post_form("/feeds/change?action=pause", every=True),
        reader_client.post_form("/feeds/change?action=remove", every=True),
        reader_client.post_form("/feeds/change?action=remove", every=True, sure=True),
    ]
    assert [response.status_code for response in responses] == [403] * len(responses)
    assert fetch_column(conn, "SELECT id FROM feeds WHERE NOT paused AND visibility = 'shared'") == [gazette_id]


def test_another_readers_own_feed_is_not_found(reader_client, client_factory, conn, user_ids):
    path, admin_client = f"/feeds/{add_blog(reader_client, conn)}", client_factory(conn, user_ids.admin)
    actions = ("", "/subscription", "/subscription/reset", "/pause", "/resume", "/refresh", "/remove")
    assert {admin_client.get(path + action).status_code for action in ("", "/remove")} == {404}
    assert {admin_client.post_form(path + action).status_code for action in actions} == {404}
    for page_path in ("/feeds", "/feeds/export", "/feeds/add?since=2020-01-01T00:00:00Z", "/admin/queues"):
        assert "blog.invalid" not in admin_client.get_page(page_path).html


@pytest.mark.parametrize(
    ("visibility", "audience", "readers_feed_count"), [("", "everyone", 1), ("personal", "you", 0)]
)
def test_operator_chooses_whom_a_feed_is_for(operator_client, reader_client, visibility, audience, readers_feed_count):
    response = submit_page_form(
        operator_client, "/feeds/add", "/feeds/add", addresses="a.invalid", visibility=visibility
    )
    assert get_notice(response) == f"Added 1 feed for {audience}."
    assert len(reader_client.get_page("/feeds").css(".feed")) == readers_feed_count


def test_folder_is_renamed_for_oneself_or_for_everyone(operator_client, reader_client, gazette_id):
    response = submit_page_form(
        operator_client, "/feeds/folders", "/feeds/folders/rename", "/feeds/folders/rename-default", new_path="Press"
    )
    assert get_notice(response) == "Renamed “News” for everyone."
    response = submit_page_form(reader_client, "/feeds/folders", "/feeds/folders/rename", new_path="Mine / Press")
    assert get_notice(response) == "Renamed “Press” for you."
    assert list_feed_names_by_folder(reader_client) == {"Mine / Press": ["Gazette"]}
    assert list_feed_names_by_folder(operator_client) == {"Press": ["Gazette"]}


def test_only_folders_with_shared_feeds_can_be_renamed_for_everyone(operator_client, reader_client, conn):
    create_test_feed(conn, folder="Sport / Football")
    operator_client.post_form("/feeds/add", addresses="blog.invalid", folder="Friends", visibility="personal")
    selector = "details:has([formaction$=rename-default]) summary"
    assert extract_texts(operator_client.get_page("/feeds/folders"), selector) == ["Sport", "Sport / Football"]
    assert extract_texts(reader_client.get_page("/feeds/folders"), selector) == []


def test_reader_removes_shared_feed_from_own_feeds_without_affecting_others(reader_client, operator_client, conn):
    add_blog(reader_client, conn)
    operator_client.post_form("/feeds/add", addresses="blog.invalid/rss")
    path = f"/feeds/{fetch_scalar(conn, 'SELECT id FROM feeds')}"
    assert get_notice(submit_page_form(reader_client, path, f"{path}/remove")) == "Removed blog.invalid for you."
    assert list_feed_names_by_folder(operator_client) == {"All feeds": ["blog.invalid"]}


def test_operator_files_several_feeds_for_themselves(operator_client, reader_client, gazette_id):
    operator_client.post_form("/feeds/change?action=file", every=True, folder="Daily")
    assert list_feed_names_by_folder(operator_client) == {"Daily": ["Gazette"]}
    assert list_feed_names_by_folder(reader_client) == {"News": ["Gazette"]}


def test_admin_limits_own_feeds(client_factory, conn, user_ids, reader_client):
    admin_client, limit_path = client_factory(conn, user_ids.admin), f"/admin/people/{user_ids.reader}/feed-limit"
    response = submit_page_form(admin_client, "/admin/people", limit_path, limit="1")
    assert get_notice(response) == "reader@example.org can have 1 feed of their own."
    response = reader_client.post_form("/feeds/add", addresses="a.invalid\nb.invalid")
    assert extract_texts(response, ".alert")[0].startswith("Added 1 feed for you. Address 2: ")
    assert extract_texts(response, "textarea") == ["b.invalid"]

    assert admin_client.post_form(limit_path, limit="-1").status_code == 400
    admin_client.post_form(limit_path, limit="0")
    assert extract_texts(reader_client.get_page("/feeds/add"), "#quota") == [
        "An admin has turned off adding feeds for your account."
    ]


def test_command_sets_and_lists_own_feed_limit(cli, user_ids):
    cli("users", "limit", "reader@example.org", "25")
    accounts = map(json.loads, cli("users", "list", "--json").stdout.splitlines())
    assert {account["role"]: account["own_feed_limit"] for account in accounts} == {
        "admin": 1000,
        "operator": 1000,
        "reader": 25,
    }


def test_empty_feed_list_offers_reader_to_add_feeds(reader_client):
    assert reader_client.get_page("/feeds").css_first(".empty a").attributes["href"] == "/feeds/add"


def test_first_run_selects_shared_folders_own_feeds_and_languages(reader_client, conn, user_ids, gazette_id):
    create_test_feed(conn, "Scores", folder="Sport / Football")
    create_test_feed(conn, "Loose")
    response = submit_page_form(
        reader_client, "/welcome", "/welcome/sources", folders=["News", ""], addresses="blog.invalid/rss"
    )
    assert response.url.path == "/welcome/interests"
    query = t"SELECT name FROM feeds JOIN followed_feeds({user_ids.reader}) ON feed_id = id ORDER BY lower(name)"
    assert fetch_column(conn, query) == ["blog.invalid", "Gazette", "Loose"]

    page = reader_client.get_page("/welcome/interests", headers={"Accept-Language": "de-CH, fr;q=0.8, *;q=0.1"})
    assert extract_texts(page, "#languages > .chips label") == ["French", "German"]
    reader_client.submit_form(page.css_first("main form"), languages=["de"])
    assert load_reader_preferences(conn, user_ids.reader).languages == ["de"]


def test_unchanged_first_run_form_keeps_earlier_mute(reader_client, conn, gazette_id):
    create_test_feed(conn, "Courier", folder="News")
    reader_client.post_form(f"/choices/feed/{gazette_id}?choice=mute")
    assert submit_page_form(reader_client, "/welcome", "/welcome/sources").url.path == "/welcome/interests"
    assert fetch_column(conn, "SELECT feed_id FROM subscriptions WHERE choice = 'mute'") == [gazette_id]
