"""Folder queries for Latest that avoid the scan of all the reader's feeds which `load_folder_tree` makes."""

from collections.abc import Iterable

from db.connection import Connection, fetch_column, fetch_records
from db.feeds.folders import Folder, FolderTree, list_folder_feed_ids
from db.users.readers import FeedOption


def load_folder_tree_for_feeds(conn: Connection, user_id: int, feeds: Iterable[FeedOption]) -> FolderTree:
    """Loads the reader's folders. The tree's `list_paths` lists only those that contain one of `feeds`."""
    folder_ids = list({feed.folder_id for feed in feeds if feed.folder_id})
    query = t"""
        SELECT id, parent_id, path, id = ANY({folder_ids}::bigint[]) AS has_feeds FROM folders WHERE user_id = {user_id}
    """
    return FolderTree(fetch_records(conn, Folder, query))


def list_feed_ids_by_path(conn: Connection, user_id: int, folder_path: str) -> list[int]:
    """Lists the feeds in the reader's folder at `folder_path` and in its subfolders."""
    query = t"SELECT id FROM folders WHERE user_id = {user_id} AND md5(path) = md5({folder_path})"
    return list_folder_feed_ids(conn, user_id, fetch_column(conn, query))
