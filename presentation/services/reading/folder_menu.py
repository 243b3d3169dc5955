"""Builds the menu of Latest: the feeds that a reader follows, in their own nested folders, with unread counts."""

from dataclasses import dataclass, field

from db.connection import Connection
from db.feeds.folders import FOLDER_SEPARATOR
from db.reading.folder_lookup import load_folder_tree_for_feeds
from db.users.accounts import User
from db.users.readers import FeedOption, list_followed_feed_options
from presentation.services.reading.unread_counts import UnreadCounts, count_unread_articles

MAX_MENU_FEED_COUNT = 400


@dataclass(frozen=True)
class MenuFolder:
    name: str
    path: str
    is_open: bool  # it is the open folder or one of its ancestors
    subfolders: list[MenuFolder] = field(default_factory=list)
    feeds: list[FeedOption] = field(default_factory=list)


@dataclass(frozen=True)
class FolderMenu:
    root: MenuFolder  # has an empty path, and holds the feeds that are in no folder
    unread_counts: UnreadCounts


def get_folder_menu(conn: Connection, user: User, open_path: str) -> FolderMenu:
    """Builds the menu. Above `MAX_MENU_FEED_COUNT` feeds, it lists only that many, from the folder at `open_path`."""
    feeds = list_followed_feed_options(conn, user.id)
    tree = load_folder_tree_for_feeds(conn, user.id, feeds)
    unread_counts = count_unread_articles(conn, user.id, feeds, tree)
    open_paths = set(map(tree.get_path, tree.list_ancestor_ids(tree.find_id(open_path))))
    folders_by_path = {"": MenuFolder("", "", is_open=True)}
    for path in tree.list_paths():
        parent_path, _, name = path.rpartition(FOLDER_SEPARATOR)
        folders_by_path[path] = MenuFolder(name, path, path in open_paths)
        folders_by_path[parent_path].subfolders.append(folders_by_path[path])
    if len(feeds) > MAX_MENU_FEED_COUNT:
        feeds = [feed for feed in feeds if feed.folder == open_path][:MAX_MENU_FEED_COUNT]
    for feed in feeds:
        # A concurrent rename can change a path between the two queries.
        folders_by_path.get(feed.folder, folders_by_path[""]).feeds.append(feed)
    return FolderMenu(folders_by_path[""], unread_counts)
