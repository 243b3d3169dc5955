"""Lists and resolves the folders that a watch or briefing selects."""

from dataclasses import replace

from db.connection import Connection
from db.digests.briefings import Briefing
from db.errors import DaybriefError
from db.feeds.folders import FolderTree, load_folder_tree
from db.users.watches import Watch


def list_folder_options(conn: Connection, user_id: int, selected_paths: list[str]) -> list[str]:
    """Lists the paths of the folders that have feeds, and then the other `selected_paths`."""
    return list(dict.fromkeys([*load_folder_tree(conn, user_id).list_paths(), *selected_paths]))


def select_folders[T: (Briefing, Watch)](conn: Connection, user_id: int, record: T, paths: list[str] | None) -> T:
    """Returns `record` with the folders at `paths` selected, or unchanged if `paths` is None.

    A folder must have a feed, unless `record` selects it already. An empty path selects the feeds in no folder.
    """
    if paths is None:
        return record
    tree: FolderTree = load_folder_tree(conn, user_id)
    paths = list(dict.fromkeys(paths))
    ids_by_path = {path: tree.find_id(path) for path in ("", *tree.list_paths(), *record.folders)}
    for path in paths:
        if path not in ids_by_path:
            raise DaybriefError(f"There is no folder called “{path[:100]}”. The Feeds page shows those that there are.")
    return replace(record, folders=paths, folder_ids=[ids_by_path[path] for path in paths])
