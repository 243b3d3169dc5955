"""Feeds, which apps call subscriptions, and folders, which they call tags."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from db.errors import DaybriefError
from presentation.formats.google_reader_format import LABEL_TAG_PREFIX, READING_LIST_TAG, STARRED_TAG
from presentation.formats.links import sanitize_web_url
from presentation.google_reader.authentication import GoogleReaderContext, HeaderAuthContext
from presentation.google_reader.digest_feed import DIGEST_FEED_ID, DIGEST_FEED_NAME, find_digest_cursors
from presentation.google_reader.protocol import (
    QUERY_METHODS,
    build_json_response,
    build_ok_response,
    normalize_stream_id,
    to_epoch_microseconds,
)
from presentation.services.errors import NotFoundError
from presentation.services.feeds.feed_addition import FeedEntry, add_feed, import_opml
from presentation.services.feeds.feed_changes import FeedChanges, change_feed
from presentation.services.feeds.feed_export import export_opml
from presentation.services.feeds.feed_queries import (
    Feed,
    find_feed_id_by_url,
    get_feed,
    list_feeds,
    mask_url_credentials,
)
from presentation.services.feeds.feed_removal import unsubscribe_from_feed
from presentation.services.feeds.folders import rename_folder_by_role
from presentation.services.feeds.subscriptions import follow_feed
from presentation.services.reading.article_lists import EPOCH, ArticleFilter
from presentation.services.reading.unread_counts import get_unread_counts

_FEED_ID_PATTERN = re.compile(r"[0-9]{1,18}")

router = APIRouter()


def resolve_stream_feed_id(context: GoogleReaderContext, stream: str) -> int | None:
    """Returns the id of the feed that `stream` identifies by id or by URL."""
    if _FEED_ID_PATTERN.fullmatch(id_or_url := stream.removeprefix("feed/")):
        return int(id_or_url)
    return find_feed_id_by_url(context.conn, context.user, id_or_url)


def _get_stream_feed(context: GoogleReaderContext, stream: str) -> Feed:
    try:
        return get_feed(context.conn, context.user, resolve_stream_feed_id(context, stream) or 0)
    except NotFoundError:
        raise DaybriefError("There is no such feed to change. The feed of digests cannot be changed.") from None


def _list_followed_feeds(context: GoogleReaderContext) -> list[Feed]:
    return [feed for feed in list_feeds(context.conn, context.user) if feed.followed]


def _parse_folder_tag(tag: str) -> str:
    return normalize_stream_id(tag).removeprefix(LABEL_TAG_PREFIX)


def _serialize_subscription(feed_id: int, title: str, url: str, site_url: str, folder: str = "") -> dict[str, object]:
    categories = [{"id": LABEL_TAG_PREFIX + folder, "label": folder}] if folder else []
    return {
        "id": f"feed/{feed_id}",
        "title": title,
        "categories": categories,
        "url": url,
        "htmlUrl": site_url,
        "iconUrl": "",
    }


def _build_subscription_urls(context: GoogleReaderContext, feed: Feed) -> tuple[str, str]:
    """Returns the feed's URL and its site's URL, or placeholders if they are hidden from the caller."""
    if not feed.url:
        return f"{context.public_url}/latest?feed={feed.id}", f"https://{feed.host}/"
    return mask_url_credentials(feed.url), sanitize_web_url(feed.site_url) or f"https://{feed.host}/"


@router.api_route("/subscription/list", methods=QUERY_METHODS)
def show_subscriptions(context: HeaderAuthContext) -> Response:
    feed_subscriptions = [
        _serialize_subscription(feed.id, feed.name, *_build_subscription_urls(context, feed), feed.folder)
        for feed in _list_followed_feeds(context)
    ]
    digest_subscription = _serialize_subscription(
        DIGEST_FEED_ID,
        DIGEST_FEED_NAME,
        f"{context.public_url}/digests",
        f"{context.public_url}/",
    )
    return build_json_response(subscriptions=[digest_subscription, *feed_subscriptions])


@router.api_route("/tag/list", methods=QUERY_METHODS)
def show_tags(context: HeaderAuthContext) -> Response:
    folders = dict.fromkeys(feed.folder for feed in _list_followed_feeds(context) if feed.folder)
    return build_json_response(
        tags=[
            {"id": STARRED_TAG},
            *({"id": LABEL_TAG_PREFIX + name, "label": name, "type": "folder"} for name in folders),
        ]
    )


@router.api_route("/unread-count", methods=QUERY_METHODS)
def show_unread_counts(context: HeaderAuthContext) -> Response:
    counts = get_unread_counts(context.conn, context.user)
    unread_digest_cursors = find_digest_cursors(context, ArticleFilter(unread=True))
    newest_time_by_stream: dict[str, datetime] = {}
    for feed in sorted(counts.followed_feeds, key=lambda feed: counts.newest_time_by_feed.get(feed.id, EPOCH)):
        for stream in (f"feed/{feed.id}", LABEL_TAG_PREFIX + feed.folder, READING_LIST_TAG):
            newest_time_by_stream[stream] = counts.newest_time_by_feed.get(feed.id, EPOCH)
    if unread_digest_cursors:
        newest_time_by_stream[f"feed/{DIGEST_FEED_ID}"] = max(unread_digest_cursors).time
    counts_by_stream = (
        {
            READING_LIST_TAG: counts.total + len(unread_digest_cursors),
            f"feed/{DIGEST_FEED_ID}": len(unread_digest_cursors),
        }
        | {LABEL_TAG_PREFIX + folder: count for folder, count in counts.by_folder.items()}
        | {f"feed/{feed.id}": counts.by_feed.get(feed.id, 0) for feed in counts.followed_feeds}
    )
    return build_json_response(
        max=counts_by_stream[READING_LIST_TAG],
        unreadcounts=[
            {
                "id": stream_id,
                "count": count,
                "newestItemTimestampUsec": str(to_epoch_microseconds(newest_time_by_stream.get(stream_id, EPOCH))),
            }
            for stream_id, count in counts_by_stream.items()
        ],
    )


def _subscribe_to_feed(context: GoogleReaderContext, stream: str, title: str = "", folder: str = "") -> Feed:
    """Adds the feed that `stream` identifies by URL, if it is missing, and follows it."""
    id_or_url = stream.removeprefix("feed/")
    if _FEED_ID_PATTERN.fullmatch(id_or_url):
        feed = _get_stream_feed(context, stream)
    else:
        feed = add_feed(context.conn, context.user, FeedEntry(id_or_url, title, folder)).feed
    follow_feed(context.conn, context.user, feed.id)
    return feed


@router.post("/subscription/quickadd")
def handle_quick_add(context: HeaderAuthContext) -> Response:
    raw_url = context.params.get("quickadd", "")
    feed = _subscribe_to_feed(context, raw_url)
    return build_json_response(numResults=1, query=raw_url, streamId=f"feed/{feed.id}", streamName=feed.name)


async def _read_request_body(request: Request) -> bytes:
    return await request.body()


@router.post("/subscription/import")
def handle_import(context: HeaderAuthContext, opml: Annotated[bytes, Depends(_read_request_body)]) -> Response:
    """Imports the OPML file that is the request's body, as in FreshRSS. The valid feeds are added even on an error."""
    if rejections := import_opml(context.conn, context.user, opml).rejections:
        raise DaybriefError(f"{len(rejections):,} of the feeds were refused. {rejections[0].message}")
    return build_ok_response()


@router.get("/subscription/export")
def show_export(context: HeaderAuthContext) -> Response:
    return Response(export_opml(context.conn, context.user), media_type="text/x-opml")


@router.post("/subscription/edit")
def handle_edit_subscription(context: HeaderAuthContext) -> Response:
    params = context.params
    action, title, added_folder = params.get("ac"), params.get("t"), _parse_folder_tag(params.get("a", ""))
    if action not in ("subscribe", "unsubscribe", "edit"):
        raise DaybriefError("`ac` is subscribe, unsubscribe or edit.")
    for stream in params.getlist("s"):
        if action == "subscribe":
            _subscribe_to_feed(context, stream, title or "", added_folder)
        elif action == "unsubscribe":
            unsubscribe_from_feed(context.conn, context.user, _get_stream_feed(context, stream).id)
        else:
            feed = _get_stream_feed(context, stream)
            folder = added_folder or ("" if _parse_folder_tag(params.get("r", "")) == feed.folder else None)
            change_feed(context.conn, context.user, feed.id, FeedChanges(title=title or None, folder=folder))
    return build_ok_response()


@router.post("/rename-tag")
def handle_rename_tag(context: HeaderAuthContext) -> Response:
    if not (name := _parse_folder_tag(context.params.get("dest", ""))):
        raise DaybriefError("Give the folder's new name in `dest`.")
    return _rename_folders(context, name)


@router.post("/disable-tag")
def handle_disable_tag(context: HeaderAuthContext) -> Response:
    """Moves the feeds out of a folder, without deleting them."""
    return _rename_folders(context, "")


def _rename_folders(context: GoogleReaderContext, new_path: str) -> Response:
    for path in map(_parse_folder_tag, context.params.getlist("s")):
        with suppress(NotFoundError):  # apps also send their own tags, which are not stored
            rename_folder_by_role(context.conn, context.user, path, new_path)
    return build_ok_response()
