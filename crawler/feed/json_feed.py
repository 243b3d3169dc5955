"""Parses JSON Feed 1 and 1.1, and RSS serialised as JSON."""

import json
import re
from typing import Any

from crawler.feed.field_parsing import get_string_field, parse_language_tag, resolve_feed_link
from crawler.feed.parsed_feed import FeedHeader, ParsedFeed, RawItem
from crawler.text.markup import convert_to_plain_line

# Feeds generated from templates often have a trailing comma after the last item.
_STRING_OR_TRAILING_COMMA_PATTERN = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[\]}])', re.DOTALL)


def parse_json_feed(text: str, url: str) -> ParsedFeed | None:
    text = _STRING_OR_TRAILING_COMMA_PATTERN.sub(lambda match: match[1] or "", text.lstrip())
    try:
        feed, _ = json.JSONDecoder(strict=False, parse_int=str, parse_float=str).raw_decode(text)
        feed = _convert_rss_channel(feed["rss"]["channel"]) if "rss" in feed else feed
        if not isinstance(feed["items"], list):
            return None
        sources = [json.dumps(item) for item in _filter_objects(feed["items"])]
    except ValueError, LookupError, TypeError, RecursionError:
        return None
    header = FeedHeader(
        url=url,
        title=convert_to_plain_line(get_string_field(feed, "title")),
        site_url=resolve_feed_link(get_string_field(feed, "home_page_url"), url),
        language=parse_language_tag(get_string_field(feed, "language")),
        authors=_extract_authors(feed),
        parse_raw_item=_parse_raw_item,
    )
    return ParsedFeed(header, ttl=0, item_sources=sources)


def _convert_rss_channel(channel: dict[str, Any]) -> dict[str, Any]:
    def rename_keys(record: dict[str, Any], **key_mapping: str) -> dict[str, Any]:
        return record | {new_key: record.get(old_key) for old_key, new_key in key_mapping.items()}

    key_mapping = {"guid": "id", "link": "url", "description": "content_html", "pubDate": "date_published"}
    items = [
        rename_keys(item, **key_mapping) | {"attachments": [item.get("enclosure")]}
        for item in _filter_objects(channel["item"])
    ]
    return rename_keys(channel, link="home_page_url") | {"items": items}


def _parse_raw_item(source: str) -> RawItem:
    item = json.loads(source)
    guid = get_string_field(item, "id")
    html = get_string_field(item, "content_html")
    permalink = get_string_field(item, "url")
    tags = item["tags"] if isinstance(item.get("tags"), list) else []
    attachment = next(iter(_filter_objects(item.get("attachments"))), {})
    return RawItem(
        guid=guid,
        url=get_string_field(item, "external_url")
        or permalink
        or (guid if guid.startswith(("http:", "https:")) else None),
        title=get_string_field(item, "title"),
        dates=[get_string_field(item, "date_published"), get_string_field(item, "date_modified")],
        bodies={html: True}
        if html
        else {get_string_field(item, "content_text") or get_string_field(item, "summary"): False},
        authors=_extract_authors(item),
        tags=[tag for tag in tags if isinstance(tag, str)],
        image_url=get_string_field(item, "image") or get_string_field(item, "banner_image"),
        enclosure_url=get_string_field(attachment, "url"),
        enclosure_type=get_string_field(attachment, "mime_type"),
        duration=get_string_field(attachment, "duration_in_seconds"),
        permalink=permalink,
    )


def _extract_authors(record: dict[str, Any]) -> list[str]:
    return [
        get_string_field(author, "name")
        for author in _filter_objects(record.get("authors")) or _filter_objects([record.get("author")])
    ]


def _filter_objects(values: object) -> list[dict[str, Any]]:
    return [value for value in values if isinstance(value, dict)] if isinstance(values, list) else []
