"""Adds and removes categories, and corrects an article's category."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta

from db.analysis.analyses import enqueue_reprocessing, list_article_ids_by_url
from db.analysis.categories import (
    CategoryUsage,
    delete_category,
    enqueue_category_refit,
    list_category_names,
    list_category_usage,
    load_category_display_names,
    record_category_correction,
    upsert_category,
)
from db.connection import Connection
from db.errors import DaybriefError
from db.feeds.feeds import list_feeds
from db.reading.visible_articles import is_article_visible
from db.users.accounts import User
from presentation.services.actors import Actor, require_role
from presentation.services.errors import NotFoundError

MAX_CATEGORY_COUNT = 40
MAX_CATEGORY_NAME_LENGTH = 30
_NAME_PATTERN = re.compile(r"\w[^\x00-\x1f\x7f-\x9f<>/\\,]*")


def _normalize_name(name: str) -> str:
    return " ".join(name.lower().split())


def validate_category(conn: Connection, name: str) -> str:
    """Returns `name` normalized. Raises `DaybriefError` if no such category exists."""
    if _normalize_name(name) not in (category_names := list_category_names(conn)):
        raise DaybriefError(
            f"There is no category {name[:MAX_CATEGORY_NAME_LENGTH]!r}. Choose from: {', '.join(category_names)}."
        )
    return _normalize_name(name)


def list_categories(conn: Connection) -> dict[str, str]:
    """Returns each category's display name, keyed by name."""
    return load_category_display_names(conn)


def load_category_usage(conn: Connection, actor: Actor) -> list[CategoryUsage]:
    """Counts each category's articles and labels. Admins only, since private feeds are counted too."""
    require_role(actor, "admin")
    return list_category_usage(conn)


def count_labelled_feeds(conn: Connection, user: User) -> Counter[str]:
    """Counts the feeds that `user` can see by the category that they are labelled with."""
    require_role(user, "operator")
    return Counter(feed.category for feed in list_feeds(conn, user.id) if feed.category)


def create_category(conn: Connection, actor: Actor, name: str) -> str:
    """Adds a category and returns its stored name. A `name` with capitals after the first is kept as display name."""
    require_role(actor, "operator")
    display_name, name = " ".join(name.split()), _normalize_name(name)
    if len(name) > MAX_CATEGORY_NAME_LENGTH or not _NAME_PATTERN.fullmatch(name):
        raise DaybriefError(
            f"A category's name has 1 to {MAX_CATEGORY_NAME_LENGTH} characters, starts with a letter or digit, "
            "and holds no comma, slash or angle bracket."
        )
    if len({*list_category_names(conn), name}) > MAX_CATEGORY_COUNT:
        raise DaybriefError(f"There can be at most {MAX_CATEGORY_COUNT} categories. Remove one first.")
    upsert_category(conn, name, display_name if display_name[1:] != display_name[1:].lower() else None)
    return name


def discard_category(conn: Connection, actor: Actor, name: str) -> None:
    """Deletes a category with its labels and corrections."""
    require_role(actor, "operator")
    with conn.transaction():
        if list_category_names(conn) == [name := validate_category(conn, name)]:
            raise DaybriefError(f"{name!r} is the only category. Add another first.")
        delete_category(conn, name)


def correct_article_category(conn: Connection, actor: Actor, article_id: int, category: str) -> None:
    require_role(actor, "operator")
    if actor.id is not None and not is_article_visible(conn, actor.id, article_id):
        raise NotFoundError("article")
    record_category_correction(conn, article_id, validate_category(conn, category))


def correct_category_by_url(conn: Connection, actor: Actor, url: str, category: str) -> None:
    """Corrects the category of every article whose link is `url`."""
    require_role(actor, "admin")
    with conn.transaction():
        if not (article_ids := list_article_ids_by_url(conn, url.strip())):
            raise DaybriefError("No stored article has that link. `daybrief export` prints each one's `url`.")
        for article_id in article_ids:
            correct_article_category(conn, actor, article_id, category)


def request_reprocessing(conn: Connection, actor: Actor, max_age: timedelta | None) -> int:
    """Enqueues a refit, and the analysis of the articles within `max_age` or of all. Returns the article count."""
    require_role(actor, "admin")
    with conn.transaction():
        enqueue_category_refit(conn)
        return enqueue_reprocessing(conn, datetime.now(UTC) - max_age if max_age else None)
