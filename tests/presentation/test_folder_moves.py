"""Renaming folders and refiling feeds: who sees the change, and that filters, watches and briefings follow."""

import random

import pytest

from db.digests.briefings import find_briefing
from db.reading.filters import ItemFilter, list_item_filters
from db.users.accounts import delete_user, find_user
from db.users.watches import list_watches
from presentation.digest.briefing_access import select_briefing_feed_ids
from presentation.services.feeds.feed_changes import FeedChanges, change_feed, move_feeds
from presentation.services.feeds.feed_queries import get_feed, list_feeds, list_folder_paths
from presentation.services.feeds.folders import rename_default_folder, rename_folder_by_role, rename_own_folder
from presentation.services.feeds.subscriptions import (
    SharedFolder,
    SubscriptionChanges,
    change_subscriptions,
    list_shared_folders,
    select_shared_folders,
)
from tests.support.briefing_factories import create_test_briefing, create_test_watch
from tests.support.factories import create_test_feed, create_test_user
from tests.support.reader_actions import add_filter


@pytest.fixture
def reader(conn):
    return find_user(conn, create_test_user(conn))


@pytest.fixture
def operator(conn):
    return find_user(conn, create_test_user(conn, role="operator"))


class FolderReferences:
    """A filter, a watch and a briefing on one folder."""

    def __init__(self, conn, user, path):
        self.conn, self.user = conn, user
        add_filter(conn, user.id, ItemFilter("keep", "title", ["ferry"], folder=path))
        create_test_watch(conn, user.id, name="Ferry", folders=[path])
        self.briefing_id = create_test_briefing(conn, user.id, name="Press", folders=[path]).id

    def load_filtered_feed_ids(self):
        filters = list_item_filters(self.conn, self.user.id)
        return sorted(feed_id for item_filter in filters for feed_id in item_filter.covered_feed_ids)

    def load_watch_paths(self):
        return list_watches(self.conn, self.user.id)[0].folders

    def load_briefing_feed_ids(self):
        return sorted(select_briefing_feed_ids(self.conn, find_briefing(self.conn, self.briefing_id), False))


def test_a_default_rename_reaches_the_readers_who_have_not_chosen_a_name(conn, reader, operator):
    renaming_reader = find_user(conn, create_test_user(conn))
    create_test_feed(conn, folder="News / UK")
    rename_own_folder(conn, renaming_reader, "News", "Mine")
    rename_default_folder(conn, operator, "News / UK", "News / Britain")
    rename_default_folder(conn, operator, "News", "World")
    create_test_feed(conn, folder="World / Asia")
    for user in (reader, operator, find_user(conn, create_test_user(conn))):
        assert list_folder_paths(conn, user) == ["World", "World / Asia", "World / Britain"]
    assert list_folder_paths(conn, renaming_reader) == ["Mine", "Mine / Asia", "Mine / Britain"]


@pytest.mark.parametrize("private_folder", ["News", "World"])
def test_a_rename_keeps_references_when_a_private_feed_has_either_name(conn, reader, operator, private_folder):
    feed_id = create_test_feed(conn, folder="News")
    private_id = create_test_feed(conn, folder=private_folder, visibility="private", owner_id=reader.id)
    operator_references, reader_references = (FolderReferences(conn, user, "News") for user in (operator, reader))
    move_feeds(conn, operator, [feed_id], "World")
    assert operator_references.load_briefing_feed_ids() == operator_references.load_filtered_feed_ids() == [feed_id]
    assert reader_references.load_briefing_feed_ids() == [feed_id, private_id]
    assert reader_references.load_filtered_feed_ids() == [feed_id] + [private_id] * (private_folder == "News")
    assert reader_references.load_watch_paths() == operator_references.load_watch_paths() == ["World"]


@pytest.mark.parametrize("target", ["Gadgets", "World", "Tech / Old", ""])
@pytest.mark.parametrize("actor_name", ["reader", "operator"])
def test_references_follow_the_last_feed_of_a_folder(conn, reader, operator, actor_name, target):
    feed_id = create_test_feed(conn, folder="Tech")
    create_test_feed(conn, folder="World")
    references = FolderReferences(conn, reader, "Tech")
    change_feed(conn, {"reader": reader, "operator": operator}[actor_name], feed_id, FeedChanges(folder=target))
    assert get_feed(conn, reader, feed_id).folder == target
    assert references.load_filtered_feed_ids() == [feed_id]
    assert feed_id in references.load_briefing_feed_ids()
    assert references.load_watch_paths() == ["Tech" if target == "Tech / Old" else target]


@pytest.mark.parametrize(
    ("path", "new_path", "expected"),
    [
        ("A", "A / B", ["A / B", "A / B / B", "C / B"]),
        ("A / B", "A", ["A", "A", "C / B"]),
        ("A", "C", ["C", "C / B", "C / B"]),
        ("A", "", ["", "A / B", "C / B"]),
    ],
)
def test_an_own_rename_merges_and_nests_for_that_reader_alone(conn, reader, operator, path, new_path, expected):
    paths = ["A", "A / B", "C / B"]
    feed_ids = [create_test_feed(conn, folder=folder) for folder in paths]
    references = FolderReferences(conn, reader, path)
    filtered_feed_ids = references.load_filtered_feed_ids()
    rename_own_folder(conn, reader, path, new_path)
    assert [get_feed(conn, reader, feed_id).folder for feed_id in feed_ids] == expected
    assert [get_feed(conn, operator, feed_id).folder for feed_id in feed_ids] == paths
    assert references.load_filtered_feed_ids() == filtered_feed_ids
    assert set(references.load_briefing_feed_ids()) >= set(filtered_feed_ids)
    delete_user(conn, reader.id)


def test_a_default_merge_leaves_feeds_in_the_folder_that_a_reader_named(conn, reader, operator):
    feed_ids = [create_test_feed(conn, folder=folder) for folder in ("News", "World")]
    rename_own_folder(conn, reader, "News", "Mine")
    rename_default_folder(conn, operator, "News", "World")
    assert [get_feed(conn, reader, feed_id).folder for feed_id in feed_ids] == ["Mine", "World"]
    change_subscriptions(conn, reader, feed_ids, SubscriptionChanges(use_default_folder=True))
    assert list_folder_paths(conn, reader) == ["World"]


def test_a_new_reader_selects_shared_folders(conn, reader):
    for folder in ("News", "News / UK", "Sport", ""):
        create_test_feed(conn, folder=folder)
    select_shared_folders(conn, reader, ["News"])
    assert [feed.folder for feed in list_feeds(conn, reader) if feed.followed] == ["News", "News / UK"]
    select_shared_folders(conn, reader, ["Sport"])
    assert list_shared_folders(conn, reader) == [
        SharedFolder("", 1, False),
        SharedFolder("News", 2, False),
        SharedFolder("Sport", 1, True),
    ]


def test_no_sequence_of_moves_corrupts_the_tree_or_leaves_a_briefing_without_feeds(conn, reader, operator):
    rng = random.Random(7)
    paths = ["A", "B", "A / A", "A / B", "B / A", "A / B / C", "C"]
    feed_ids = [create_test_feed(conn, folder=path) for path in paths[:4]]
    references = FolderReferences(conn, reader, "A")
    for _ in range(60):
        user, new_path = rng.choice([reader, operator]), rng.choice(paths)
        if rng.random() < 0.6:
            rename_folder_by_role(conn, user, rng.choice(list_folder_paths(conn, user)), new_path)
        else:
            move_feeds(conn, user, moved_ids := rng.sample(feed_ids, 2), new_path)
            assert {get_feed(conn, user, feed_id).folder for feed_id in moved_ids} == {new_path}
        assert references.load_watch_paths()
        assert references.load_briefing_feed_ids()
        assert not conn.execute("""
            SELECT o.path FROM folders o LEFT JOIN folders parent ON parent.id = o.parent_id
            WHERE o.path <> concat_ws(' / ', parent.path, o.name)
        """).fetchall()
        assert all(feed.folder for viewer in (reader, operator) for feed in list_feeds(conn, viewer))


SUBFOLDER_MOVES = {
    "default refile": lambda conn, _, operator, feed_id: move_feeds(conn, operator, [feed_id], "Money"),
    "own refile": lambda conn, reader, _, feed_id: move_feeds(conn, reader, [feed_id], "Money"),
    "default rename": lambda conn, _, operator, __: rename_default_folder(conn, operator, "News / UK", "Money"),
    "own rename": lambda conn, reader, *_: rename_own_folder(conn, reader, "News / UK", "Money"),
}


@pytest.mark.parametrize("move", SUBFOLDER_MOVES.values(), ids=SUBFOLDER_MOVES)
def test_references_to_a_parent_follow_its_last_feed_out_of_a_subfolder(conn, reader, operator, move):
    feed_id = create_test_feed(conn, folder="News / UK")
    references = FolderReferences(conn, reader, "News")
    move(conn, reader, operator, feed_id)
    assert references.load_filtered_feed_ids() == [feed_id]
    assert references.load_watch_paths() == ["Money"]
    assert references.load_briefing_feed_ids() == [feed_id]


@pytest.mark.parametrize("move", SUBFOLDER_MOVES.values(), ids=SUBFOLDER_MOVES)
def test_references_to_a_parent_stay_while_it_has_another_feed(conn, reader, operator, move):
    feed_id, other_feed_id = (create_test_feed(conn, folder=path) for path in ("News / UK", "News / US"))
    references = FolderReferences(conn, reader, "News")
    move(conn, reader, operator, feed_id)
    assert references.load_filtered_feed_ids() == [other_feed_id]
    assert references.load_watch_paths() == ["News"]
