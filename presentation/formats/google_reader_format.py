"""Builds items in the Google Reader format, used by the feed app API and by starred-item exports."""

from typing import Any

from db.reading.visible_articles import FullArticle
from presentation.formats.links import sanitize_web_url

ITEM_ID_PREFIX = "tag:google.com,2005:reader/item/"
LABEL_TAG_PREFIX = "user/-/label/"
STATE_TAG_PREFIX = "user/-/state/com.google/"
READING_LIST_TAG, READ_TAG, STARRED_TAG, KEPT_UNREAD_TAG = (
    STATE_TAG_PREFIX + name for name in ("reading-list", "read", "starred", "kept-unread")
)


def format_long_item_id(item_id: int) -> str:
    return f"{ITEM_ID_PREFIX}{item_id:016x}"


def build_google_reader_item(
    article: FullArticle, article_url: str, html: str, tags: list[str], origin_title: str
) -> dict[str, Any]:
    origin_url = sanitize_web_url(article.source_url) or "/".join(article_url.split("/", 3)[:3])
    fields: dict[str, Any] = {
        "id": format_long_item_id(article.id),
        "title": article.title,
        "author": article.author or "",
        "published": int(article.published.timestamp()),
        "canonical": [{"href": article_url}],
        "alternate": [{"href": article_url, "type": "text/html"}],
        "categories": tags,
        # The feed URL is omitted because it may contain another user's secret.
        "origin": {"title": origin_title, "htmlUrl": origin_url},
        "content": {"direction": "ltr", "content": html},
    }
    if enclosure_url := sanitize_web_url(article.enclosure_url):
        fields["enclosure"] = [{"href": enclosure_url, "url": enclosure_url, "type": article.enclosure_type or ""}]
    return fields
