"""Validates, previews, adds and removes a reader's item filters."""

from dataclasses import dataclass, replace
from typing import get_args

from db.connection import Connection
from db.errors import DaybriefError
from db.item_kinds import ItemKind
from db.reading.article_lists import START_CURSOR, ArticleFilter, list_article_cursors
from db.reading.filters import (
    FilterAction,
    FilterField,
    ItemFilter,
    delete_item_filter,
    find_filtered_article_ids,
    insert_item_filter,
    list_item_filters,
    load_filter_coverage,
)
from db.reading.mutes import load_mutes
from db.reading.visible_articles import ArticleListItem, load_article_list_items
from db.users.accounts import User
from presentation.services.errors import NotFoundError
from presentation.services.reading.interests import validate_phrase
from presentation.services.reading.preferences import edit_digest_inputs

__all__ = ["FilterAction", "FilterField", "ItemFilter"]

MAX_FILTER_COUNT = 200
MAX_FILTER_PHRASE_COUNT = 100
PREVIEW_ARTICLE_COUNT = 100


@dataclass(frozen=True)
class FilterPreview:
    dropped_articles: list[ArticleListItem]
    retained_articles: list[ArticleListItem]


def validate_filter(conn: Connection, user_id: int, item_filter: ItemFilter) -> ItemFilter:
    """Returns `item_filter` with its phrases normalized and `covered_feed_ids` set."""
    phrases = list(dict.fromkeys(map(validate_phrase, item_filter.phrases)))
    if not 0 < len(phrases) <= MAX_FILTER_PHRASE_COUNT:
        raise DaybriefError(f"A filter takes from 1 to {MAX_FILTER_PHRASE_COUNT} words or phrases.")
    if item_filter.field == "kind":
        phrases = [kind.lower() for kind in phrases]
        if not set(phrases) <= set(get_args(ItemKind)):
            raise DaybriefError(f"The kinds are {', '.join(get_args(ItemKind))}.")
    [item_filter] = load_filter_coverage(conn, user_id, [replace(item_filter, phrases=phrases)])
    if not item_filter.covered_feed_ids and (item_filter.feed_id, item_filter.folder) != (None, None):
        raise DaybriefError("There is no such feed or folder. It may have been removed.")
    return item_filter


def add_filter(conn: Connection, user: User, item_filter: ItemFilter) -> bool:
    """Adds `item_filter`. Returns False if the reader already has it."""
    with edit_digest_inputs(conn, user.id):
        is_new = insert_item_filter(conn, user.id, validate_filter(conn, user.id, item_filter))
        if len(list_item_filters(conn, user.id)) > MAX_FILTER_COUNT:
            raise DaybriefError(f"You can have {MAX_FILTER_COUNT} filters. Remove one first.")
        return is_new


def remove_filter(conn: Connection, user: User, filter_id: int) -> None:
    with edit_digest_inputs(conn, user.id):
        if not delete_item_filter(conn, user.id, filter_id):
            raise NotFoundError("filter")


def list_filters(conn: Connection, user: User) -> list[ItemFilter]:
    return list_item_filters(conn, user.id)


def preview_filter(conn: Connection, user: User, item_filter: ItemFilter) -> FilterPreview:
    """Applies `item_filter` together with the saved filters to the newest articles in its feed or folder."""
    item_filter = validate_filter(conn, user.id, item_filter)
    mutes = load_mutes(conn, user.id)
    article_filter = ArticleFilter(feed_id=item_filter.feed_id, folder=item_filter.folder)
    cursors = list_article_cursors(conn, user.id, article_filter, mutes, START_CURSOR, PREVIEW_ARTICLE_COUNT)
    article_ids = [cursor.id for cursor in cursors]
    dropped_ids = find_filtered_article_ids(conn, user.id, [*mutes.filters, item_filter], article_ids)
    articles = load_article_list_items(conn, user.id, article_ids)
    return FilterPreview(
        [article for article in articles if article.id in dropped_ids],
        [article for article in articles if article.id not in dropped_ids],
    )
