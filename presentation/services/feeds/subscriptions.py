"""Changes what one reader follows, and their own titles and folders. Nothing here affects another reader."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from db.connection import Connection
from db.feeds.feeds import Feed, list_feeds
from db.feeds.folder_moves import lock_folders, preserve_folder_references
from db.feeds.folders import FOLDER_SEPARATOR, list_folder_feed_ids, load_folder_tree
from db.feeds.subscriptions import set_own_folder, set_own_title
from db.feeds.visibility import Visibility
from db.users.readers import FeedChoice
from presentation.services.actors import User
from presentation.services.errors import NotFoundError
from presentation.services.feeds.feed_changes import set_feeds_paused
from presentation.services.feeds.feed_queries import get_feed, get_feeds
from presentation.services.feeds.validation import normalize_folder_path, normalize_title
from presentation.services.reading.interests import change_feed_choices


@dataclass(frozen=True, slots=True)
class SubscriptionChanges:
    """None leaves a field unchanged."""

    title: str | None = None  # empty selects the default
    folder: str | None = None  # empty means no folder
    use_default_folder: bool = False  # overrides `folder`


@dataclass(frozen=True, slots=True)
class SharedFolder:
    path: str  # empty for the feeds that are in no folder
    feed_count: int
    is_followed: bool  # at least one of its feeds is


def change_subscriptions(conn: Connection, user: User, feed_ids: Iterable[int], changes: SubscriptionChanges) -> None:
    with conn.transaction():
        lock_folders(conn)
        visible_ids = [feed.id for feed in get_feeds(conn, user, feed_ids)]
        if changes.title is not None:
            set_own_title(conn, user.id, visible_ids, normalize_title(changes.title))
        if changes.use_default_folder or changes.folder is not None:
            path = None if changes.use_default_folder else normalize_folder_path(changes.folder or "")
            with preserve_folder_references(conn, visible_ids, user.id):
                set_own_folder(conn, user.id, visible_ids, path)


def follow_feed(conn: Connection, user: User, feed_id: int) -> None:
    """Follows a feed that is muted, opt-in or paused by `user`. A choice of "always" stays."""
    with conn.transaction():
        feed = get_feed(conn, user, feed_id)
        if feed.visibility == Visibility.PERSONAL and feed.paused:
            set_feeds_paused(conn, user, [feed.id], is_paused=False)
        if not feed.followed and feed.choice != "always":
            change_feed_choices(conn, user, {feed.id: "follow"})


def change_folder_choice(
    conn: Connection, user: User, path: str, choice: FeedChoice | None
) -> dict[int, FeedChoice | None]:
    """Applies `choice` to the feeds now in a folder and its subfolders. Returns the previous choices, for undo."""
    if not (folder_id := load_folder_tree(conn, user.id).find_id(path)):
        raise NotFoundError("folder")
    return change_feed_choices(conn, user, dict.fromkeys(list_folder_feed_ids(conn, user.id, [folder_id]), choice))


def list_shared_folders(conn: Connection, user: User) -> list[SharedFolder]:
    """Lists the top-level folders that hold shared feeds, which every reader follows by default."""
    return [
        SharedFolder(path, len(shared_feeds), any(feed.followed for feed in shared_feeds))
        for path, shared_feeds in _group_shared_feeds(conn, user).items()
    ]


def select_shared_folders(conn: Connection, user: User, paths: Collection[str]) -> None:
    """Mutes the shared feeds outside `paths`, and unmutes those of the folders in `paths` that were wholly muted."""
    choices_by_feed: dict[int, FeedChoice | None] = {}
    for path, shared_feeds in _group_shared_feeds(conn, user).items():
        if (path in paths) != any(feed.followed for feed in shared_feeds):
            choices_by_feed |= {feed.id: None if path in paths else "mute" for feed in shared_feeds}
    change_feed_choices(conn, user, choices_by_feed)


def _group_shared_feeds(conn: Connection, user: User) -> dict[str, list[Feed]]:
    feeds_by_path = defaultdict(list)
    for feed in list_feeds(conn, user.id):
        if feed.visibility == Visibility.SHARED and not feed.is_own:
            feeds_by_path[feed.folder.partition(FOLDER_SEPARATOR)[0]].append(feed)
    return feeds_by_path
