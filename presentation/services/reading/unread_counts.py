"""Counts a reader's unread articles per feed and folder. Each count equals the length of that unread list."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from db.connection import Connection
from db.feeds.folders import FolderTree
from db.reading.article_lists import list_unread_candidates, select_unread_ids
from db.reading.folder_lookup import load_folder_tree_for_feeds
from db.reading.mutes import load_mutes
from db.reading.sources import load_unlisted_sources
from db.users.accounts import User
from db.users.readers import FeedOption, list_followed_feed_options


@dataclass(frozen=True)
class UnreadCounts:
    followed_feeds: list[FeedOption]
    total: int
    by_folder: dict[str, int]  # by path, for each folder with a followed feed in it or in a subfolder
    by_feed: dict[int, int]
    newest_time_by_feed: dict[int, datetime]  # of the newest item, for each feed with an unread one


def get_unread_counts(conn: Connection, user: User) -> UnreadCounts:
    followed_feeds = list_followed_feed_options(conn, user.id)
    return count_unread_articles(
        conn, user.id, followed_feeds, load_folder_tree_for_feeds(conn, user.id, followed_feeds)
    )


def count_unread_articles(
    conn: Connection, viewer_id: int, followed_feeds: list[FeedOption], tree: FolderTree
) -> UnreadCounts:
    """Counts unread, unmuted articles. An article in two feeds counts in both, and once in a folder that has both."""
    active_mutes, sources = load_mutes(conn, viewer_id), load_unlisted_sources(conn, viewer_id)
    saved_ids = sources.saved_ids.difference(active_mutes.feed_ids)
    source_ids = list(sources.expand_feed_ids({feed.id for feed in followed_feeds} | saved_ids))
    candidate_rows = list_unread_candidates(conn, viewer_id, source_ids)
    candidate_ids = set[int]().union(*(row.article_ids for row in candidate_rows))
    unread_ids = select_unread_ids(conn, viewer_id, candidate_ids, active_mutes)
    unread_ids -= active_mutes.find_hidden_ids(conn, list(unread_ids))
    ids_by_feed: dict[int, set[int]] = defaultdict(set)
    newest_time_by_feed = {}
    for row in sorted(candidate_rows, key=lambda row: row.latest_published):
        if feed_unread_ids := unread_ids.intersection(row.article_ids):
            feed_id = sources.resolve_id(row.feed_id)
            ids_by_feed[feed_id] |= feed_unread_ids
            newest_time_by_feed[feed_id] = row.latest_published
    ids_by_folder: dict[int, set[int]] = defaultdict(set)
    for feed in followed_feeds:
        for folder_id in tree.list_ancestor_ids(feed.folder_id):
            ids_by_folder[folder_id].update(ids_by_feed.get(feed.id, ()))
    return UnreadCounts(
        followed_feeds,
        len(unread_ids),
        {tree.get_path(folder_id): len(article_ids) for folder_id, article_ids in ids_by_folder.items()},
        {feed_id: len(article_ids) for feed_id, article_ids in ids_by_feed.items()},
        newest_time_by_feed,
    )
