"""Finds the folders that an operator can rename for everyone."""

from db.connection import Connection
from db.feeds.feeds import list_feeds
from db.feeds.folders import load_folder_tree
from db.feeds.visibility import Visibility
from presentation.services.actors import User


def list_default_folder_paths(conn: Connection, user: User) -> set[str]:
    """Returns the user's folders that include a shared or opt-in feed. For a plain reader it is empty."""
    if not user.has_min_role("operator"):
        return set()
    tree = load_folder_tree(conn, user.id)
    return {
        tree.get_path(folder_id)
        for feed in list_feeds(conn, user.id)
        if feed.visibility in (Visibility.SHARED, Visibility.OPT_IN)
        for folder_id in tree.list_ancestor_ids(feed.folder_id)
    }
