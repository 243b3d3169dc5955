"""Exposes a reader's digests as the items of a virtual feed."""

from typing import NamedTuple

from presentation.formats.atom import render_digest_html
from presentation.google_reader.authentication import GoogleReaderContext
from presentation.services.digests.app_digests import list_digest_statuses, load_own_digests
from presentation.services.reading.article_lists import START_CURSOR, ArticleFilter, FullArticle, ListCursor

DIGEST_FEED_ID = 0
DIGEST_FEED_NAME = "Daybrief digests"
DIGEST_ITEM_ID_OFFSET = 2**40  # added to a digest's id; far above any article id


class DigestFeedItem(NamedTuple):
    cursor: ListCursor
    is_read: bool
    is_starred: bool


def split_item_ids(item_ids: list[int]) -> tuple[list[int], list[int]]:
    """Splits `item_ids` into article ids and digest ids."""
    article_ids = [item_id for item_id in item_ids if item_id < DIGEST_ITEM_ID_OFFSET]
    digest_ids = [item_id - DIGEST_ITEM_ID_OFFSET for item_id in item_ids if item_id >= DIGEST_ITEM_ID_OFFSET]
    return article_ids, digest_ids


def list_digest_feed_items(context: GoogleReaderContext) -> list[DigestFeedItem]:
    return [
        DigestFeedItem(ListCursor(created_at, DIGEST_ITEM_ID_OFFSET + digest_id), is_read, is_starred)
        for digest_id, created_at, is_read, is_starred in list_digest_statuses(context.conn, context.user)
    ]


def find_digest_cursors(
    context: GoogleReaderContext, article_filter: ArticleFilter, after: ListCursor = START_CURSOR
) -> list[ListCursor]:
    """Returns the cursors of the digests that match `article_filter` and follow the cursor `after`."""

    def matches_filter(cursor: ListCursor, is_read: bool, is_starred: bool) -> bool:
        return not (
            (article_filter.unread and is_read)
            or (article_filter.read and not is_read)
            or (article_filter.starred and not is_starred)
            or (article_filter.analysed_since and cursor.time < article_filter.analysed_since)
            or (article_filter.analysed_until and cursor.time > article_filter.analysed_until)
            or (article_filter.until and cursor.time >= article_filter.until)
            or (after != START_CURSOR and (cursor <= after if article_filter.oldest_first else cursor >= after))
        )

    if article_filter.folder or article_filter.feed_id:
        return []
    return [item.cursor for item in list_digest_feed_items(context) if matches_filter(*item)]


def build_digest_articles(context: GoogleReaderContext, digest_ids: list[int]) -> list[FullArticle]:
    if not digest_ids:
        return []
    items_by_digest_id = {item.cursor.id - DIGEST_ITEM_ID_OFFSET: item for item in list_digest_feed_items(context)}
    return [
        FullArticle(
            id=item.cursor.id,
            title=digest.entry_title,
            url=f"{context.public_url}/digests/{digest.id}",
            author="Daybrief",
            published=item.cursor.time,
            arrived_at=item.cursor.time,
            html=render_digest_html(digest, context.public_url),
            image_url=None,
            enclosure_url=None,
            enclosure_type=None,
            feed_id=DIGEST_FEED_ID,
            feed_name=DIGEST_FEED_NAME,
            folder=None,
            read=item.is_read,
            starred=item.is_starred,
        )
        for digest in load_own_digests(context.conn, context.user, items_by_digest_id.keys() & digest_ids)
        for item in [items_by_digest_id[digest.id]]
    ]
