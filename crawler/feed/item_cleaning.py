"""Cleans an item's raw fields, whatever the feed's format."""

import mimetypes
import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from urllib.parse import urlsplit

from crawler.feed.dates import parse_feed_date
from crawler.feed.field_parsing import resolve_feed_link
from crawler.feed.kind_detection import assign_item_kind
from crawler.feed.parsed_feed import FeedHeader, ParsedItem, RawItem
from crawler.text.boilerplate_patterns import FEED_SIGNATURE_PATTERN
from crawler.text.markup import (
    SanitizedBody,
    build_body_from_html,
    build_body_from_text,
    build_body_without_parsing,
    convert_to_plain_line,
    extract_picture_attributes,
    remove_paragraphs,
    strip_invalid_characters,
    truncate_line,
    unescape_references,
)
from crawler.url_normalization import extract_origin, resolve_url

MAX_ITEM_TAG_COUNT = 20
MAX_AUTHOR_COUNT = 100
MAX_ITEM_NAME_LENGTH = 200
FALLBACK_TITLE_LENGTH = 100  # of a title that is taken from the body's first line

_ESCAPED_TAG_PATTERN = re.compile(r"&lt;(?:/(?:p|a|div|li|span|strong|b|em)&gt;|br ?/?&gt;|img )")
_MEDIA_TYPE_PATTERN = re.compile(r"[a-z]+/[\w.+-]{1,80}", re.ASCII)
_DURATION_PATTERN = re.compile(r"(?:(?:(\d{1,3}):)?(\d{1,4}):)?(\d{1,7})(?:\.\d*)?", re.ASCII)


def clean_item(raw_item: RawItem, feed_header: FeedHeader, *, as_text: bool = False) -> ParsedItem | None:
    """Builds an item from `raw_item`, or returns None if it is empty. With `as_text`, its HTML is not parsed."""
    url = resolve_feed_link(raw_item.url, feed_header.url)
    enclosure_url = resolve_feed_link(raw_item.enclosure_url, feed_header.url)
    base_url = url or extract_origin(feed_header.url)
    bodies = [
        _parse_body(text, base_url, is_html=is_html, as_text=as_text) for text, is_html in raw_item.bodies.items()
    ]
    body = max(bodies, key=lambda body: (len(body.text), len(body.html)), default=SanitizedBody())
    if FEED_SIGNATURE_PATTERN.match(body.text.rpartition("\n")[2].lower()):
        body = remove_paragraphs(body, lambda line: FEED_SIGNATURE_PATTERN.match(line.lower()))
    picture_urls = (picture.get("src") for body in bodies for picture in extract_picture_attributes(body.html))
    item = ParsedItem(
        guid=strip_invalid_characters(raw_item.guid).strip(),
        url=url,
        title=convert_to_plain_line(raw_item.title),
        published=parse_published_date(raw_item, feed_header),
        body=body,
        author=", ".join(
            _clean_names(raw_item.authors[:MAX_AUTHOR_COUNT]) or _clean_names(feed_header.authors[:MAX_AUTHOR_COUNT])
        )
        or None,
        tags=_clean_names(raw_item.tags[:MAX_ITEM_TAG_COUNT]),
        image_url=resolve_url(raw_item.image_url, feed_header.url) or next(picture_urls, None),
        enclosure_url=enclosure_url,
        enclosure_type=enclosure_url and _detect_media_type(raw_item.enclosure_type, enclosure_url),
        duration=_parse_duration_seconds(raw_item.duration),
        discussion_url=resolve_feed_link(raw_item.comments_url, feed_header.url),
        publisher=convert_to_plain_line(raw_item.publisher, MAX_ITEM_NAME_LENGTH) or None,
        is_complete=url == enclosure_url,
    )
    item = assign_item_kind(item, feed_header.title, resolve_feed_link(raw_item.permalink, feed_header.url))
    title = item.title or truncate_line(item.body.text.partition("\n")[0], FALLBACK_TITLE_LENGTH)
    return replace(item, title=title) if title or url else None


def parse_published_date(raw_item: RawItem, feed_header: FeedHeader) -> datetime | None:
    return next(filter(None, (parse_feed_date(raw_date, feed_header.language) for raw_date in raw_item.dates)), None)


def _parse_body(text: str, base_url: str, *, is_html: bool, as_text: bool) -> SanitizedBody:
    if not is_html:
        return build_body_from_text(text)
    if "<" not in text and _ESCAPED_TAG_PATTERN.search(text):  # double-escaped HTML
        text = unescape_references(text)
    return build_body_without_parsing(text) if as_text else build_body_from_html(text, base_url)


def _clean_names(raw_names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (convert_to_plain_line(name, MAX_ITEM_NAME_LENGTH) for name in raw_names))))


def _detect_media_type(declared_type: str, url: str) -> str | None:
    match = _MEDIA_TYPE_PATTERN.match(declared_type.strip().lower())
    if match and not match[0].endswith("/octet-stream"):
        return match[0]
    return mimetypes.guess_type(urlsplit(url).path.rpartition("/")[2])[0]


def _parse_duration_seconds(duration: str) -> int | None:
    """Parses a duration such as "2830", "47:10" or "0:47:10". Returns None if it is invalid or zero."""
    if not (match := _DURATION_PATTERN.fullmatch(duration.strip())):
        return None
    hours, minutes, seconds = map(int, match.groups("0"))
    return 3600 * hours + 60 * minutes + seconds or None
