"""Renames folders and moves feeds between them, for one reader or as the default for all."""

from collections.abc import Iterable, Sequence

from db.connection import Connection
from db.errors import DaybriefError
from db.feeds.feeds import Feed, list_feeds, set_default_folder
from db.feeds.folder_moves import (
    list_default_folder_feeds,
    list_linked_default_paths,
    lock_folders,
    preserve_folder_references,
    rename_default_path,
    rename_folder,
)
from db.feeds.folders import FolderTree, is_in_folder, load_folder_tree
from db.feeds.retention import lock_articles
from db.feeds.subscriptions import set_own_folder
from db.feeds.visibility import Visibility
from presentation.services.actors import Actor, User, require_role
from presentation.services.errors import NotFoundError
from presentation.services.feeds.feed_queries import get_feeds
from presentation.services.feeds.validation import MAX_NAME_LENGTH, normalize_folder_path


def can_change_defaults(actor: Actor, feed: Feed) -> bool:
    """Returns whether the title and folder that `actor` gives `feed` apply to every reader, or only to `actor`."""
    return actor.has_min_role("operator") and feed.visibility != Visibility.PERSONAL


def move_feeds(conn: Connection, actor: Actor, feed_ids: Iterable[int], folder: str) -> None:
    """Files feeds in `folder`: as the default if `actor` is an operator, and otherwise for `actor` alone."""
    folder = normalize_folder_path(folder)
    with conn.transaction():
        lock_articles(conn)
        lock_folders(conn)
        moved_feeds = get_feeds(conn, actor, feed_ids)
        default_feeds = [feed for feed in moved_feeds if can_change_defaults(actor, feed)]
        _change_default_folders(conn, default_feeds, folder)
        if actor.id:
            # The actor sees `folder` afterwards, whatever they had chosen for these feeds or their default folder.
            with preserve_folder_references(conn, [feed.id for feed in moved_feeds], actor.id):
                set_own_folder(conn, actor.id, [feed.id for feed in default_feeds], None)
                refiled_feeds = list_feeds(conn, actor.id, [feed.id for feed in moved_feeds])
                own_ids = [
                    feed.id for feed in refiled_feeds if feed.folder != folder or not can_change_defaults(actor, feed)
                ]
                set_own_folder(conn, actor.id, own_ids, folder)


def _change_default_folders(conn: Connection, moved_feeds: Sequence[Feed], folder: str) -> None:
    """Sets the default folder. Moving all of one folder's feeds renames it, which keeps readers' own names for it."""
    feed_ids = [feed.id for feed in moved_feeds if feed.default_folder != folder]
    if not feed_ids:
        return
    for path in sorted({feed.default_folder for feed in moved_feeds} - {""}, reverse=True) if folder else ():
        paths_by_feed_id = list_default_folder_feeds(conn, path)
        is_whole_folder = set(paths_by_feed_id.values()) == {path} and paths_by_feed_id.keys() <= set(feed_ids)
        if is_whole_folder and not is_in_folder(folder, path):
            _rename_default_subtree(conn, path, folder)
    with preserve_folder_references(conn, feed_ids):
        set_default_folder(conn, feed_ids, folder)


def _rename_default_subtree(conn: Connection, path: str, new_path: str) -> None:
    with preserve_folder_references(conn, list(list_default_folder_feeds(conn, path))):  # of the parents that it leaves
        rename_default_path(conn, path, new_path)


def _rename_own_subtree(conn: Connection, user: User, path: str, new_path: str) -> None:
    feed_ids = [feed.id for feed in list_feeds(conn, user.id) if is_in_folder(feed.folder, path)]
    with preserve_folder_references(conn, feed_ids, user.id):  # of the parents that it leaves
        rename_folder(conn, user.id, path, new_path)


def rename_own_folder(conn: Connection, user: User, path: str, new_path: str) -> None:
    """Renames a folder and its subfolders for `user` alone.

    If `new_path` exists, the two merge. If it is empty, the feeds directly in the folder leave it.
    """
    with conn.transaction():
        lock_folders(conn)
        new_path = _validate_rename(load_folder_tree(conn, user.id), path, new_path)
        if not new_path:
            feed_ids = _list_direct_feed_ids(conn, user, path)
            with preserve_folder_references(conn, feed_ids, user.id):
                set_own_folder(conn, user.id, feed_ids, "")
        elif new_path != path:
            _rename_own_subtree(conn, user, path, new_path)


def rename_default_folder(conn: Connection, actor: User, path: str, new_path: str) -> None:
    """Like `rename_own_folder`, but also for every reader who has not renamed or moved that folder."""
    require_role(actor, "operator")
    with conn.transaction():
        lock_articles(conn)
        lock_folders(conn)
        tree = load_folder_tree(conn, actor.id)
        new_path, folder_id = _validate_rename(tree, path, new_path), tree.find_id(path)
        if not new_path:
            move_feeds(conn, actor, _list_direct_feed_ids(conn, actor, path), "")
            return
        for default_path in list_linked_default_paths(conn, actor.id, path):
            if default_path != new_path and list_default_folder_feeds(conn, default_path):
                _rename_default_subtree(conn, default_path, new_path)
        if new_path != path and load_folder_tree(conn, actor.id).find_id(path) == folder_id:
            _rename_own_subtree(conn, actor, path, new_path)


def rename_folder_by_role(conn: Connection, user: User, path: str, new_path: str) -> None:
    """Renames the default folder if `user` is an operator, and otherwise their own. For clients with no such choice."""
    (rename_default_folder if user.has_min_role("operator") else rename_own_folder)(conn, user, path, new_path)


def _validate_rename(tree: FolderTree, path: str, raw_new_path: str) -> str:
    """Returns `raw_new_path` normalized. Raises if `path` is missing, or a subfolder's path would be too long."""
    if not (folder_id := tree.find_id(path)):
        raise NotFoundError("folder")
    new_path = normalize_folder_path(raw_new_path)
    max_length = max(len(tree.get_path(subfolder_id)) for subfolder_id in tree.expand_ids([folder_id]))
    if max_length - len(path) + len(new_path) > MAX_NAME_LENGTH:
        raise DaybriefError(f"A folder's name, with those of its subfolders, can have {MAX_NAME_LENGTH} characters.")
    return new_path


def _list_direct_feed_ids(conn: Connection, user: User, path: str) -> list[int]:
    return [feed.id for feed in list_feeds(conn, user.id) if feed.folder == path]
