"""Finds the past articles that a stored or unsaved watch matches."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter

from db.connection import Connection
from db.reading.visible_articles import ArticleListItem
from db.users.accounts import User
from db.users.watches import Watch
from presentation.digest.watch_matching import WatchMention, build_watch_mentions, get_watch_history
from presentation.services.briefings.watches import WatchChanges, build_changed_watch, get_watch


@dataclass(frozen=True, slots=True)
class WatchResults:
    watch: Watch
    articles: list[ArticleListItem]
    is_complete: bool  # False if the oldest candidates were cut off
    mentions: list[WatchMention]  # of the first `articles`


def load_watch_results(
    conn: Connection,
    user: User,
    watch_id: int,
    since: datetime,
    *,
    mention_limit: int | None = None,
    is_newest_first: bool = False,
) -> WatchResults:
    """Loads the matches published from `since`. By default, the most prominent come first."""
    return _load_results(conn, user, get_watch(conn, user, watch_id), since, mention_limit, is_newest_first)


def preview_watch(
    conn: Connection,
    user: User,
    watch_id: int | None,
    changes: WatchChanges,
    since: datetime,
    *,
    extra_names: Sequence[str] = (),
    mention_limit: int | None = None,
) -> WatchResults:
    """Loads what a new or changed watch would match, and stores nothing. `extra_names` match as aliases."""
    watch = build_changed_watch(conn, user, get_watch(conn, user, watch_id) if watch_id else Watch(), changes)
    watch = build_changed_watch(conn, user, watch, WatchChanges(aliases=[*extra_names, *watch.aliases]))
    return _load_results(conn, user, watch, since, mention_limit, is_newest_first=False)


def _load_results(
    conn: Connection, user: User, watch: Watch, since: datetime, mention_limit: int | None, is_newest_first: bool
) -> WatchResults:
    history = get_watch_history(conn, user.id, watch, since)
    articles = history.articles
    if is_newest_first:
        articles = sorted(articles, key=attrgetter("published"), reverse=True)
    return WatchResults(
        watch, articles, history.is_complete, build_watch_mentions(conn, watch, articles[:mention_limit])
    )
