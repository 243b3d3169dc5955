"""Serializes articles and digests as Google Reader items."""

from functools import partial
from typing import Any

from presentation.formats.google_reader_format import (
    LABEL_TAG_PREFIX,
    READ_TAG,
    READING_LIST_TAG,
    STARRED_TAG,
    build_google_reader_item,
)
from presentation.formats.links import sanitize_web_url
from presentation.google_reader.authentication import GoogleReaderContext
from presentation.google_reader.digest_feed import DIGEST_FEED_ID, build_digest_articles, split_item_ids
from presentation.google_reader.picture_endpoints import build_signed_picture_url
from presentation.google_reader.protocol import to_epoch_microseconds
from presentation.http.errors import require_found
from presentation.services.accounts.api_tokens import find_url_signer
from presentation.services.articles.article_details import FullArticle, get_full_articles
from presentation.services.articles.article_html import render_html_for_apps


def build_item_contents(context: GoogleReaderContext, item_ids: list[int]) -> list[dict[str, Any]]:
    """Serializes the items in `item_ids` that are visible to the caller, in that order."""
    article_ids, digest_ids = split_item_ids(item_ids)
    signer = require_found(find_url_signer(context.conn, context.secret))
    items_by_id = {
        digest_article.id: _serialize_item(context, digest_article, digest_article.html)
        for digest_article in build_digest_articles(context, digest_ids)
    }
    for article in get_full_articles(context.conn, context.user, article_ids):
        html = render_html_for_apps(
            article.html,
            article.image_url,
            partial(build_signed_picture_url, context.public_url, signer, article.id),
        )
        items_by_id[article.id] = _serialize_item(context, article, html)
    return [items_by_id[item_id] for item_id in dict.fromkeys(item_ids) if item_id in items_by_id]


def _serialize_item(context: GoogleReaderContext, article: FullArticle, html: str) -> dict[str, Any]:
    article_url = sanitize_web_url(article.url) or f"{context.public_url}/articles/{article.id}"
    tags = [
        READING_LIST_TAG,
        article.read and READ_TAG,
        article.starred and STARRED_TAG,
        article.folder and LABEL_TAG_PREFIX + article.folder,
    ]
    origin_title = article.source_name if article.feed_id is None else article.feed_name
    item = build_google_reader_item(article, article_url, html, [tag for tag in tags if tag], origin_title or "")
    # Apps drop an item without a stream, so a starred article that has no feed goes in the digest feed.
    item["origin"]["streamId"] = f"feed/{article.feed_id or DIGEST_FEED_ID}"
    arrival_microseconds = to_epoch_microseconds(article.arrived_at)
    return item | {
        "updated": item["published"],
        "crawlTimeMsec": str(arrival_microseconds // 1000),
        "timestampUsec": str(arrival_microseconds),
        "summary": item["content"],  # some apps read only "summary", and others only "content"
    }
