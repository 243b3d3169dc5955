"""Loads feeds as one actor sees them."""

from collections.abc import Iterable

from db.connection import Connection
from db.errors import DaybriefError
from db.feeds import feeds
from db.feeds.feed_urls import extract_host, has_possible_secret, mask_url_credentials
from db.feeds.feeds import Feed
from db.feeds.folders import load_folder_tree
from db.feeds.personal_feeds import find_subscribed_feed_id
from db.feeds.removal import count_feed_articles
from db.feeds.visibility import Visibility
from db.users.readers import FeedChoice, FeedOption
from presentation.services.actors import Actor, User
from presentation.services.errors import NotFoundError, PermissionDeniedError
from presentation.services.feeds.feed_url_parser import parse_feed_url

__all__ = [
    "Feed",
    "FeedChoice",
    "FeedOption",
    "Visibility",
    "count_articles",
    "extract_host",
    "find_feed_id_by_url",
    "get_feed",
    "get_feeds",
    "get_managed_feeds",
    "get_source",
    "has_possible_secret",
    "list_feeds",
    "list_folder_paths",
    "list_sources",
    "mask_url_credentials",
    "resolve_feed",
]


def list_feeds(conn: Connection, actor: Actor) -> list[Feed]:
    """Lists the feeds that `actor` may see, by folder and name. The command line sees no personal feed."""
    return feeds.list_feeds(conn, actor.id)


def list_sources(conn: Connection, user: User) -> list[Feed]:
    """Lists the user's feeds and the read-only source of their imported stars: all that an article can name."""
    return feeds.list_sources(conn, user.id)


def get_source(conn: Connection, user: User, source_id: int) -> Feed:
    if not (sources := feeds.list_sources(conn, user.id, source_id)):
        raise NotFoundError("feed")
    return sources[0]


def get_feed(conn: Connection, actor: Actor, feed_id: int) -> Feed:
    return get_feeds(conn, actor, [feed_id])[0]


def get_feeds(conn: Connection, actor: Actor, feed_ids: Iterable[int]) -> list[Feed]:
    """Loads `feed_ids`. Raises `NotFoundError` if one is missing or hidden from `actor`."""
    unique_ids = list(set(feed_ids))
    visible_feeds = feeds.list_feeds(conn, actor.id, unique_ids)
    if len(visible_feeds) < len(unique_ids):
        raise NotFoundError("feed")
    return visible_feeds


def get_managed_feeds(conn: Connection, actor: Actor, feed_ids: Iterable[int]) -> list[Feed]:
    """Like `get_feeds`, but raises `PermissionDeniedError` unless `actor` may manage every one."""
    visible_feeds = get_feeds(conn, actor, feed_ids)
    for feed in visible_feeds:
        if not feed.can_manage:
            raise PermissionDeniedError(f"{feed.name} is there for every reader, so this is for operators.")
    return visible_feeds


def find_feed_id_by_url(conn: Connection, user: User, raw_url: str) -> int | None:
    """Finds the feed that `user` may see and whose current or original URL is `raw_url`."""
    url = parse_feed_url(raw_url).url
    return find_subscribed_feed_id(conn, user.id, url) or feeds.find_feed_ids_by_url(conn, [url], user.id)[0]


def resolve_feed(conn: Connection, actor: Actor, raw_identifier: str) -> Feed:
    """Returns the feed whose id, name or URL is `raw_identifier`."""
    all_feeds, identifier = list_feeds(conn, actor), raw_identifier.strip()
    matching_feeds = [feed for feed in all_feeds if str(feed.id) == identifier] or [
        feed for feed in all_feeds if feed.name.casefold() == identifier.casefold()
    ]
    if not matching_feeds and "." in identifier:
        url = parse_feed_url(identifier).url
        [existing_feed_id] = feeds.find_feed_ids_by_url(conn, [url], actor.id)
        matching_feeds = [
            feed
            for feed in all_feeds
            if feed.id == existing_feed_id or url in (feed.url, mask_url_credentials(feed.url or ""))
        ]
    if len(matching_feeds) > 1:
        raise DaybriefError(
            f"That could be feed {' or '.join(str(feed.id) for feed in matching_feeds)}. Give its number."
        )
    if not matching_feeds:
        raise DaybriefError("No feed has that number, address or name. `daybrief feeds list` shows them.")
    return matching_feeds[0]


def list_folder_paths(conn: Connection, user: User) -> list[str]:
    """Lists the user's folders that contain a feed, each before its subfolders."""
    return load_folder_tree(conn, user.id).list_paths()


def count_articles(conn: Connection, actor: Actor, feed_id: int, limit: int | None = None) -> int:
    return count_feed_articles(conn, get_feed(conn, actor, feed_id).id, limit)
