"""Each reader's folders, and the one rule of membership: a folder includes its subfolders.

Users name a folder by its path, and stored references hold its id. A row outlives its last feed, so that those
references stay valid.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from db.connection import Connection, fetch_column, fetch_records, fetch_scalar

FOLDER_SEPARATOR = " / "  # between a folder and its subfolder


@dataclass(frozen=True, slots=True)
class Folder:
    id: int
    parent_id: int | None
    path: str
    has_feeds: bool  # directly, not through a subfolder


class FolderTree:
    """A snapshot of one reader's folders."""

    def __init__(self, folders: Iterable[Folder]) -> None:
        self._folders_by_id = {folder.id: folder for folder in folders}
        self._ids_by_path = {folder.path: folder.id for folder in self._folders_by_id.values()}

    def get_path(self, folder_id: int) -> str:
        return self._folders_by_id[folder_id].path

    def find_id(self, path: str) -> int | None:
        return self._ids_by_path.get(path)

    def list_paths(self) -> list[str]:
        """Lists the folders that contain a feed, directly or in a subfolder. Each precedes its subfolders."""
        paths = {
            self.get_path(ancestor_id)
            for folder in self._folders_by_id.values()
            if folder.has_feeds
            for ancestor_id in self.list_ancestor_ids(folder.id)
        }
        return sorted(paths, key=lambda path: [(name.casefold(), name) for name in path.split(FOLDER_SEPARATOR)])

    def list_ancestor_ids(self, folder_id: int | None) -> list[int]:
        """Lists `folder_id` and then its ancestors, which are the folders that include its feeds."""
        ancestor_ids = []
        while folder_id is not None:
            ancestor_ids.append(folder_id)
            folder_id = self._folders_by_id[folder_id].parent_id
        return ancestor_ids

    def expand_ids(self, folder_ids: Iterable[int]) -> set[int]:
        """Returns those of `folder_ids` that are in this tree, and the ids of all their subfolders."""
        root_ids = set(folder_ids)
        return {
            folder_id for folder_id in self._folders_by_id if not root_ids.isdisjoint(self.list_ancestor_ids(folder_id))
        }


def is_in_folder(path: str, parent_path: str) -> bool:
    """Returns whether `path` is `parent_path` or one of its subfolders."""
    return (path + FOLDER_SEPARATOR).startswith(parent_path + FOLDER_SEPARATOR)


def load_folder_tree(conn: Connection, user_id: int) -> FolderTree:
    query = t"""
        SELECT id, parent_id, path,
            id IN (SELECT folder_id FROM reader_feeds({user_id}) WHERE folder_id IS NOT NULL) AS has_feeds
        FROM folders WHERE user_id = {user_id}
    """
    return FolderTree(fetch_records(conn, Folder, query))


def ensure_folder(conn: Connection, user_id: int, path: str) -> int:
    """Returns the id of the folder at the non-empty `path`, creating it and its ancestors if they are missing."""
    folder_id: int = fetch_scalar(conn, t"SELECT ensure_folder({user_id}, {path})")
    return folder_id


def list_folder_feed_ids(conn: Connection, user_id: int, folder_ids: Iterable[int]) -> list[int]:
    """Lists the feeds in `folder_ids` or their subfolders that `user_id` may see, whether followed or not."""
    query = t"""
        WITH RECURSIVE included AS (
            SELECT id FROM folders WHERE user_id = {user_id} AND id = ANY({list(folder_ids)}::bigint[])
            UNION SELECT o.id FROM folders o JOIN included ON o.parent_id = included.id
        )
        SELECT feed_id FROM reader_feeds({user_id}) WHERE folder_id IN (TABLE included) ORDER BY feed_id
    """
    return fetch_column(conn, query)
