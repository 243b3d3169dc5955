"""Paginates the Latest and Starred lists."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import islice

from db.analysis.stories import load_story_ids_by_article
from db.connection import Connection
from db.errors import DaybriefError
from db.reading.article_lists import START_CURSOR, ArticleFilter, ListCursor, list_article_cursors, list_starred_cursors
from db.reading.mutes import Mutes, load_mutes
from db.reading.reactions import delete_read_marks, mark_articles_read
from db.reading.visible_articles import MAX_UNREAD_AGE, ArticleListItem, FullArticle, load_article_list_items
from db.users.accounts import User
from presentation.services.articles.story_details import MAX_STORY_ARTICLE_COUNT, get_article_list_items
from presentation.services.articles.withheld_stars import load_withheld_list_items
from presentation.services.errors import NotFoundError

__all__ = ["MAX_UNREAD_AGE", "START_CURSOR", "ArticleFilter", "ArticleListItem", "FullArticle", "ListCursor"]

ARTICLE_PAGE_SIZE = 25
EMPTY_ARTICLE_FILTER = ArticleFilter()
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class CursorPage[T]:
    items: list[T]
    next: str | None  # cursor to pass as `after` for the next page; None on the last page


def format_cursor(position: ListCursor) -> str:
    return f"{(position.time - EPOCH) // MICROSECOND}_{position.id}"


def parse_cursor(cursor: str | None) -> ListCursor:
    if not cursor:
        return START_CURSOR
    try:
        microseconds, article_id = map(int, cursor.split("_"))
        return ListCursor(EPOCH + microseconds * MICROSECOND, article_id)
    except ValueError, OverflowError:
        raise DaybriefError("That is not a place in this list. Start again from its first page.") from None


def get_applicable_mutes(conn: Connection, viewer_id: int, article_filter: ArticleFilter) -> Mutes:
    """Returns the viewer's mutes, or empty mutes for a starred list, to which mutes do not apply."""
    return Mutes() if article_filter.starred else load_mutes(conn, viewer_id)


def build_article_page(
    conn: Connection, viewer_id: int, positions: list[ListCursor], limit: int
) -> CursorPage[ArticleListItem]:
    """Loads the first `limit` of `positions`. An additional position indicates that a next page exists."""
    article_ids = [position.id for position in positions[:limit]]
    articles_by_id = {article.id: article for article in get_article_list_items(conn, viewer_id, article_ids)}
    missing_ids = [article_id for article_id in article_ids if article_id not in articles_by_id]
    articles_by_id |= {article.id: article for article in load_withheld_list_items(conn, viewer_id, missing_ids)}
    page_articles = [articles_by_id[article_id] for article_id in article_ids if article_id in articles_by_id]
    return CursorPage(page_articles, format_cursor(positions[limit - 1]) if len(positions) > limit else None)


def _iter_unmuted_positions(
    conn: Connection,
    viewer_id: int,
    article_filter: ArticleFilter,
    after: ListCursor,
    batch_size: int | None,
    mutes: Mutes | None = None,
) -> Iterator[ListCursor]:
    """Yields the unmuted positions following `after`. `batch_size` doubles with each query; None loads all at once.

    A caller that iterates several times passes the applicable `mutes`, so that they are loaded once.
    """
    active_mutes = mutes or get_applicable_mutes(conn, viewer_id, article_filter)
    while positions := list_article_cursors(conn, viewer_id, article_filter, active_mutes, after, batch_size):
        hidden_ids = active_mutes.find_hidden_ids(conn, [position.id for position in positions])
        yield from (position for position in positions if position.id not in hidden_ids)
        if len(positions) != batch_size:
            return
        after, batch_size = positions[-1], 2 * batch_size


def list_latest_articles(
    conn: Connection,
    user: User,
    article_filter: ArticleFilter = EMPTY_ARTICLE_FILTER,
    *,
    after: str | None = None,
    limit: int = ARTICLE_PAGE_SIZE,
) -> CursorPage[ArticleListItem]:
    article_filter = replace(article_filter, include_withheld=True)
    positions = _iter_unmuted_positions(conn, user.id, article_filter, parse_cursor(after), batch_size=2 * limit)
    return build_article_page(conn, user.id, list(islice(positions, limit + 1)), limit)


def list_unmuted_cursors(
    conn: Connection, user: User, article_filter: ArticleFilter, after: ListCursor, limit: int
) -> list[ListCursor]:
    """Lists the cursors of up to `limit` articles that follow `after`, without loading the articles."""
    article_filter = replace(article_filter, include_withheld=True)
    return list(islice(_iter_unmuted_positions(conn, user.id, article_filter, after, limit + limit // 4), limit))


def list_articles_grouped_by_story(
    conn: Connection,
    user: User,
    article_filter: ArticleFilter,
    *,
    after: str | None = None,
    limit: int = ARTICLE_PAGE_SIZE,
) -> CursorPage[ArticleListItem]:
    """Returns a page with each story's first article in the list; the later ones are its `collapsed_articles`."""
    mutes = get_applicable_mutes(conn, user.id, article_filter)
    positions = _iter_unmuted_positions(conn, user.id, article_filter, parse_cursor(after), 4 * limit, mutes)
    first_positions: list[ListCursor] = []
    grouped_ids_by_first: dict[int, list[int]] = {}
    while len(first_positions) <= limit and (batch := list(islice(positions, 4 * limit))):
        batch_story_ids = list(set(load_story_ids_by_article(conn, [position.id for position in batch]).values()))
        article_ids = [
            position.id
            for position in _iter_unmuted_positions(
                conn, user.id, replace(article_filter, story_ids=batch_story_ids), START_CURSOR, None, mutes
            )
        ]
        story_ids_by_article = load_story_ids_by_article(conn, article_ids)
        article_ids_by_story = defaultdict(list)
        for article_id in article_ids:
            article_ids_by_story[story_ids_by_article.get(article_id)].append(article_id)
        grouped_ids_by_first |= {
            first_id: other_ids[:MAX_STORY_ARTICLE_COUNT] for first_id, *other_ids in article_ids_by_story.values()
        }
        first_positions += [position for position in batch if position.id in grouped_ids_by_first]
    page = build_article_page(conn, user.id, first_positions, limit)
    grouped_ids = [article_id for first_article in page.items for article_id in grouped_ids_by_first[first_article.id]]
    articles_by_id = {article.id: article for article in load_article_list_items(conn, user.id, grouped_ids)}
    for first_article in page.items:
        first_article.collapsed_articles = [
            articles_by_id[article_id]
            for article_id in grouped_ids_by_first[first_article.id]
            if article_id in articles_by_id
        ]
    return page


def find_next_unread_id(
    conn: Connection, user: User, article_filter: ArticleFilter, article_id: int, group_by_story: bool
) -> int | None:
    """Returns the id of the next unread article after `article_id`, wrapping around to the start of the list.

    With `group_by_story`, articles of the same story are skipped.
    """
    if not (articles := load_article_list_items(conn, user.id, [article_id])):
        raise NotFoundError("article")
    [article] = articles
    for after in (ListCursor(article.published, article.id), START_CURSOR):
        for position in _iter_unmuted_positions(
            conn, user.id, replace(article_filter, unread=True), after, ARTICLE_PAGE_SIZE
        ):
            is_same_story = (
                group_by_story and article.story_id in load_story_ids_by_article(conn, [position.id]).values()
            )
            if position.id != article.id and not is_same_story:
                return position.id
    return None


def list_starred_articles(
    conn: Connection, user: User, *, after: str | None = None, limit: int = ARTICLE_PAGE_SIZE
) -> CursorPage[ArticleListItem]:
    """Returns a page of starred articles, most recently starred first, regardless of the state of their feeds."""
    return build_article_page(conn, user.id, list_starred_cursors(conn, user.id, parse_cursor(after), limit + 1), limit)


def mark_list_read(
    conn: Connection, user: User, article_filter: ArticleFilter, *, shown_at: datetime, now: datetime
) -> int:
    """Marks as read the articles that the list had at `shown_at`, and returns their count. Adds no profile signal."""
    unread_positions = _iter_unmuted_positions(
        conn, user.id, replace(article_filter, unread=True, analysed_until=shown_at), START_CURSOR, batch_size=None
    )
    return len(mark_articles_read(conn, user.id, [position.id for position in unread_positions], now))


def undo_mark_list_read(conn: Connection, user: User, marked_at: datetime) -> int:
    """Removes the read marks that `mark_list_read` created with `now=marked_at`, and returns their count."""
    return delete_read_marks(conn, user.id, marked_at)
