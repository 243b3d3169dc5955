"""A briefing's sources, as its categories, feeds, watches and folders change."""

import pytest

from db.analysis.categories import delete_category
from db.connection import fetch_scalar
from db.digests.briefings import find_briefing
from db.errors import DaybriefError
from db.feeds.folders import ensure_folder
from db.users.accounts import find_user
from db.users.api_tokens import insert_api_token
from db.users.selected_folders import load_selected_feed_ids
from presentation.digest.briefing_access import get_withheld_feed_ids, is_feed_used_by_briefing
from presentation.services.actors import COMMAND_LINE
from presentation.services.briefings.briefing_digests import preview_briefing, request_briefing_digest
from presentation.services.briefings.briefings import BriefingChanges, change_briefing, change_briefing_link
from presentation.services.briefings.draft_review import DraftAction, DraftChanges, change_draft, find_draft_review
from presentation.services.briefings.watches import get_watch, remove_watch
from presentation.services.feeds.folders import move_feeds, rename_default_folder, rename_own_folder
from tests.support.briefing_factories import create_test_briefing, create_test_watch
from tests.support.factories import create_test_article, create_test_feed, create_test_user, insert_row
from tests.support.web_client import extract_texts


@pytest.fixture
def owner(conn):
    return find_user(conn, create_test_user(conn, "editor@example.org", role="operator"))


def list_preview_headlines(conn, owner, briefing):
    return sorted(story.headline for story in preview_briefing(conn, owner, briefing.id).stories)


@pytest.mark.parametrize("removed_source", ["category", "feed"])
def test_briefing_stays_editable_and_does_not_widen_after_removals(conn, owner, client_factory, cli, removed_source):
    create_test_article(conn, create_test_feed(conn), "Unselected")
    watch = create_test_watch(conn, owner.id, name="Acme")
    sources = {"categories": ["science"]} if removed_source == "category" else {"feeds": [create_test_feed(conn)]}
    briefing = create_test_briefing(conn, owner.id, name="Press", watches=[watch.id], **sources)
    delete_category(conn, "science")
    conn.execute("DELETE FROM feeds WHERE id = ANY(%s::bigint[])", [briefing.feeds])
    remove_watch(conn, owner, watch.id)

    api_client = client_factory(headers={"Authorization": f"Bearer {insert_api_token(conn, owner.id, 'A script')}"})
    api_path = f"/api/v1/briefings/{briefing.id}"
    assert api_client.patch(api_path, json={"length": 5}).json()["length"] == 5
    assert api_client.patch(api_path, json={**sources, "watches": [watch.id]}).status_code == 200
    cli("briefings", "set", owner.email, "Press", "--hour", "9")
    client = client_factory(conn, owner.id)
    form = client.get_page(f"/briefings/{briefing.id}/settings").css_first("main form")
    page = client.submit_form(form, name="Renamed")

    assert any("has been removed" in note for note in extract_texts(page, ".note"))
    stored_briefing = find_briefing(conn, briefing.id)
    assert (stored_briefing.name, stored_briefing.hours) == ("Renamed", [9])
    assert (stored_briefing.categories, stored_briefing.feeds) == (briefing.categories, briefing.feeds)
    assert list_preview_headlines(conn, owner, briefing) == []


def create_personal_feed(conn, user_id, folder):
    feed_id = create_test_feed(conn, visibility="personal")
    subscription = {"choice": "follow", "added_url": "https://blog.invalid/", "has_own_folder": True}
    folder_id = ensure_folder(conn, user_id, folder)
    insert_row(conn, "subscriptions", user_id=user_id, feed_id=feed_id, folder_id=folder_id, **subscription)
    return feed_id


def test_team_gets_only_listed_personal_feeds_and_none_of_another_reader(conn, owner):
    listed_id, unlisted_id = (create_personal_feed(conn, owner.id, "Press") for _ in range(2))
    other_id = create_personal_feed(conn, create_test_user(conn), "Press")
    shared_id = create_test_feed(conn, folder="Press / Local")
    for feed_id, title in (
        (listed_id, "Listed"),
        (unlisted_id, "Unlisted"),
        (other_id, "Other"),
        (shared_id, "Shared"),
    ):
        create_test_article(conn, feed_id, title)
    briefing = create_test_briefing(conn, owner.id, name="Press", folders=["Press"], feeds=[listed_id])
    assert list_preview_headlines(conn, owner, briefing) == ["Listed", "Shared", "Unlisted"]

    change_briefing_link(conn, owner, briefing.id, "share", True)
    assert list_preview_headlines(conn, owner, briefing) == ["Listed", "Shared"]
    assert get_withheld_feed_ids(conn, briefing) == {unlisted_id}
    assert [is_feed_used_by_briefing(conn, feed_id) for feed_id in (shared_id, unlisted_id)] == [True, False]
    assert not is_feed_used_by_briefing(conn, shared_id, excluded_owner_id=owner.id)
    with pytest.raises(DaybriefError, match="does not exist"):
        change_briefing(conn, owner, briefing.id, BriefingChanges(feeds=[other_id]))
    change_briefing(conn, owner, briefing.id, BriefingChanges(folders=[], feeds=[]))
    assert list_preview_headlines(conn, owner, briefing) == ["Shared"]


@pytest.mark.parametrize("path", ["", "Emptied"])
def test_saving_forms_keeps_selection_of_unfiled_feeds_or_of_empty_folder(conn, owner, client_factory, path):
    feed_id = create_test_feed(conn, folder=path)
    create_test_article(conn, feed_id, "Selected")
    create_test_article(conn, create_test_feed(conn, folder="Sport"), "Unselected")
    briefing = create_test_briefing(conn, owner.id, name="Press", folders=[path])
    watch = create_test_watch(conn, owner.id, name="Acme", folders=[path])
    assert list_preview_headlines(conn, owner, briefing) == ["Selected"]
    conn.execute("DELETE FROM feeds WHERE id = %s", [feed_id])
    client = client_factory(conn, owner.id)
    for page_path in (f"/briefings/{briefing.id}/settings", f"/watches/edit?watch_id={watch.id}"):
        client.submit_form(client.get_page(page_path).css_first("main form"), name="Renamed")
    records = find_briefing(conn, briefing.id), get_watch(conn, owner, watch.id)
    assert [(record.name, record.folders) for record in records] == [("Renamed", [path])] * 2


def test_owner_with_selected_folders_can_be_deleted(conn, owner):
    create_test_feed(conn, folder="Press")
    create_test_briefing(conn, owner.id, name="Press", folders=["Press"])
    create_test_watch(conn, owner.id, name="Acme", folders=["Press"])
    conn.execute("DELETE FROM users WHERE id = %s", [owner.id])
    assert fetch_scalar(conn, "SELECT count(*) FROM folders") == 0


def test_story_added_to_team_draft_reveals_no_own_title_or_personal_feed(conn, owner, delivery_runner):
    feed_id = create_test_feed(conn, "Herald")
    insert_row(conn, "subscriptions", user_id=owner.id, feed_id=feed_id, title="That rag")
    briefing = create_test_briefing(conn, owner.id, name="Press", feeds=[create_test_feed(conn)], reviewed=True)
    change_briefing_link(conn, owner, briefing.id, "share", True)
    request_briefing_digest(conn, owner, briefing.id)
    delivery_runner()

    def add_story(source_feed_id):
        changes = DraftChanges(action=DraftAction.ADD, target_id=create_test_article(conn, source_feed_id))
        change_draft(conn, owner, briefing.id, changes)

    add_story(feed_id)
    with pytest.raises(DaybriefError, match="cannot be added"):
        add_story(create_personal_feed(conn, owner.id, "Blogs"))
    assert [story.lead.outlet for story in find_draft_review(conn, owner, briefing.id).digest.stories] == ["Herald"]


@pytest.mark.parametrize("new_path", ["Papers", "Sport", "Press / Daily", "Sport / Press", ""])
@pytest.mark.parametrize("change", ["rename own", "rename default", "refile own", "refile default"])
def test_renaming_or_refiling_neither_loses_sources_nor_selects_all_feeds(conn, owner, change, new_path):
    reader = find_user(conn, create_test_user(conn))
    feed_id, subfolder_feed_id, _, unselected_feed_id = (
        create_test_feed(conn, folder=path) for path in ("Press", "Press / Local", "Sport", "Food")
    )
    create_test_feed(conn, folder="Press", visibility="private", owner_id=create_test_user(conn))
    briefing = create_test_briefing(conn, reader.id, name="Press", folders=["Press"])
    watch = create_test_watch(conn, reader.id, name="Acme", folders=["Press"])
    match change:
        case "rename own":
            rename_own_folder(conn, reader, "Press", new_path)
        case "rename default":
            rename_default_folder(conn, owner, "Press", new_path)
        case _:
            move_feeds(conn, reader if change == "refile own" else COMMAND_LINE, [feed_id], new_path)
    for record in (find_briefing(conn, briefing.id), get_watch(conn, reader, watch.id)):
        feed_ids = load_selected_feed_ids(conn, reader.id, record.folder_ids)
        assert {feed_id, subfolder_feed_id} <= feed_ids
        assert unselected_feed_id not in feed_ids
