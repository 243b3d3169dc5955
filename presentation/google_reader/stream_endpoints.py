"""Endpoints that list, fetch and mark the items of a stream."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from fastapi import APIRouter, Response

from db.errors import DaybriefError
from presentation.formats.google_reader_format import (
    KEPT_UNREAD_TAG,
    LABEL_TAG_PREFIX,
    READ_TAG,
    READING_LIST_TAG,
    STARRED_TAG,
    STATE_TAG_PREFIX,
)
from presentation.google_reader.authentication import GoogleReaderContext, HeaderAuthContext
from presentation.google_reader.digest_feed import find_digest_cursors, split_item_ids
from presentation.google_reader.item_serialization import build_item_contents
from presentation.google_reader.protocol import (
    QUERY_METHODS,
    build_json_response,
    build_ok_response,
    normalize_stream_id,
    parse_item_id,
    parse_unix_time,
)
from presentation.google_reader.subscription_endpoints import resolve_stream_feed_id
from presentation.services.reading.article_lists import (
    ArticleFilter,
    ListCursor,
    format_cursor,
    list_unmuted_cursors,
    mark_list_read,
    parse_cursor,
)
from presentation.services.reading.reactions import MarkChanges, update_marks

MAX_ID_PAGE_SIZE = 50_000
MAX_ITEM_PAGE_SIZE = 1000  # for a stream's contents
MAX_REQUESTED_ID_COUNT = 10_000  # per request
DEFAULT_ITEM_PAGE_SIZE = 20
COMMIT_DELAY_MARGIN = timedelta(seconds=5)  # an article's timestamp is set shortly before its commit

router = APIRouter()


def _apply_stream_filter(
    context: GoogleReaderContext, article_filter: ArticleFilter | None, stream: str
) -> ArticleFilter | None:
    """Narrows `article_filter` to `stream`. Returns None for a stream that is always empty, such as likes."""
    stream = normalize_stream_id(stream)
    if article_filter is None or stream in ("", READING_LIST_TAG):
        return article_filter
    if stream.startswith("feed/"):
        feed_id = resolve_stream_feed_id(context, stream)
        return None if feed_id is None else replace(article_filter, feed_id=feed_id)
    if stream.startswith(LABEL_TAG_PREFIX):
        return replace(article_filter, folder=stream.removeprefix(LABEL_TAG_PREFIX))
    if not stream.startswith("user/-/state/"):
        raise DaybriefError(f"“{stream[:80]}” is not a stream's id.")
    unread_filter = replace(article_filter, unread=True)
    filters_by_state = {
        READ_TAG: replace(article_filter, read=True),
        STARRED_TAG: replace(article_filter, starred=True),
    }
    return (filters_by_state | {KEPT_UNREAD_TAG: unread_filter, f"{STATE_TAG_PREFIX}unread": unread_filter}).get(stream)


def _load_stream_page(
    context: GoogleReaderContext, stream: str, default_limit: int, max_limit: int
) -> tuple[list[ListCursor], dict[str, str]]:
    """Returns the cursors of one page of `stream`, and its continuation field if more items follow."""
    params = context.params
    if not ((raw_limit := params.get("n") or str(default_limit)).isdecimal() and len(raw_limit) < 20):
        raise DaybriefError("Give `n` as a number of items.")
    limit, since = min(int(raw_limit) or default_limit, max_limit), parse_unix_time(params.get("ot"))
    # `ot` filters by arrival time, so that an app does not miss a late item with an old publication date.
    article_filter: ArticleFilter | None = ArticleFilter(
        unread=READ_TAG in map(normalize_stream_id, params.getlist("xt")),
        analysed_since=since and since - COMMIT_DELAY_MARGIN,
        until=parse_unix_time(params.get("nt")),
        oldest_first=params.get("r") == "o",
    )
    for included_stream in (stream, *params.getlist("it")):
        article_filter = _apply_stream_filter(context, article_filter, included_stream)
    if article_filter is None:
        return [], {}
    after = parse_cursor(params.get("c"))
    cursors = list_unmuted_cursors(context.conn, context.user, article_filter, after, limit + 1)
    cursors = sorted(
        cursors + find_digest_cursors(context, article_filter, after),
        reverse=not article_filter.oldest_first,
    )
    return cursors[:limit], {"continuation": format_cursor(cursors[limit - 1])} if len(cursors) > limit else {}


def _parse_requested_ids(context: GoogleReaderContext) -> list[int]:
    if len(raw_ids := context.params.getlist("i")) > MAX_REQUESTED_ID_COUNT:
        raise DaybriefError(f"Name at most {MAX_REQUESTED_ID_COUNT:,} items in one call.")
    return list(map(parse_item_id, raw_ids))


def _build_contents_response(
    context: GoogleReaderContext, stream: str, item_ids: list[int], **continuation: str
) -> Response:
    return build_json_response(
        id=stream,
        title="Daybrief",
        author=context.user.name or context.user.email,
        direction="ltr",
        self=[{"href": f"{context.public_url}/reader/api/0/stream/items/contents"}],
        updated=int(datetime.now(UTC).timestamp()),
        items=build_item_contents(context, item_ids),
        **continuation,
    )


@router.api_route("/stream/items/ids", methods=QUERY_METHODS)
def show_item_ids(context: HeaderAuthContext) -> Response:
    cursors, continuation = _load_stream_page(
        context, context.params.get("s", ""), MAX_REQUESTED_ID_COUNT, MAX_ID_PAGE_SIZE
    )
    return build_json_response(itemRefs=[{"id": str(cursor.id)} for cursor in cursors], **continuation)


@router.api_route("/stream/items/contents", methods=QUERY_METHODS)
def show_item_contents(context: HeaderAuthContext) -> Response:
    return _build_contents_response(context, READING_LIST_TAG, _parse_requested_ids(context))


@router.api_route("/stream/contents", methods=QUERY_METHODS)
@router.api_route("/stream/contents/{stream:path}", methods=QUERY_METHODS)
def show_stream_contents(context: HeaderAuthContext, stream: str = "") -> Response:
    stream = stream or context.params.get("s") or READING_LIST_TAG
    cursors, continuation = _load_stream_page(context, stream, DEFAULT_ITEM_PAGE_SIZE, MAX_ITEM_PAGE_SIZE)
    return _build_contents_response(context, stream, [cursor.id for cursor in cursors], **continuation)


@router.post("/edit-tag")
def handle_edit_tag(context: HeaderAuthContext) -> Response:
    """Adds (`a`) or removes (`r`) the read and starred tags. Other tags are ignored."""
    article_ids, digest_ids = split_item_ids(_parse_requested_ids(context))
    tag_changes = {
        normalize_stream_id(tag): param_name == "a" for param_name in "ra" for tag in context.params.getlist(param_name)
    }
    changes = MarkChanges(
        is_read=tag_changes.get(READ_TAG, False if tag_changes.get(KEPT_UNREAD_TAG) else None),
        is_starred=tag_changes.get(STARRED_TAG),
    )
    update_marks(context.conn, context.user, article_ids, digest_ids, changes, datetime.now(UTC))
    return build_ok_response()


@router.post("/mark-all-as-read")
def handle_mark_stream_read(context: HeaderAuthContext) -> Response:
    """Marks as read the items that arrived by `ts`, so that items the app has not fetched stay unread."""
    if not (stream := context.params.get("s")):
        raise DaybriefError("Name the stream to mark in `s`.")
    now = datetime.now(UTC)
    cutoff_time = parse_unix_time(context.params.get("ts")) or now
    if article_filter := _apply_stream_filter(context, ArticleFilter(unread=True, analysed_until=cutoff_time), stream):
        mark_list_read(context.conn, context.user, article_filter, shown_at=cutoff_time, now=now)
        _, digest_ids = split_item_ids([cursor.id for cursor in find_digest_cursors(context, article_filter)])
        update_marks(context.conn, context.user, [], digest_ids, MarkChanges(is_read=True), now)
    return build_ok_response()
