"""Parses RSS, RDF and Atom. feedparser gets one item at a time, so that a broken item does not affect the rest."""

import io
import re
from collections.abc import Iterator
from functools import partial
from html.entities import html5
from itertools import islice
from typing import Any

import feedparser

from crawler.feed.field_parsing import get_string_field, parse_language_tag, resolve_feed_link
from crawler.feed.kind_detection import PICTURE_FILE_PATTERN
from crawler.feed.parsed_feed import FeedHeader, ParsedFeed, RawItem
from crawler.text.markup import (
    MAX_MARKUP_LENGTH,
    convert_to_plain_line,
    decode_surrogate_pairs,
    strip_invalid_characters,
    unescape_references,
)
from crawler.url_normalization import resolve_url
from db.feeds.feed_urls import extract_host

MAX_FEED_HEADER_LENGTH = 100_000
MAX_ITEM_XML_LENGTH = 3 * MAX_MARKUP_LENGTH
MAX_XML_TAG_LENGTH = 10_000
MAX_XML_TAGS_PER_ITEM = 20_000
MAX_ITEM_SPAN_COUNT = 100_000

_ROOT_TAG_PATTERN = re.compile(rf"<(\w+:|)(rss|rdf|feed)(?=[\s>])[^<>]{{0,{MAX_XML_TAG_LENGTH}}}>", re.IGNORECASE)
_RSS_PREFIX_PATTERN = re.compile(r"<(/?)rss:")
_PLAIN_TEXT_ELEMENT_PATTERN = re.compile(r"""<(?:\w+:)?(content|summary)\s[^<>]*\btype=["']text(?:/plain)?["']""")
_HTML_PAGE_PATTERN = re.compile(r"<(?:!doctype )?html", re.IGNORECASE)
_CHANNEL_TAG_PATTERN = re.compile(rf"<channel\b[^<>]{{0,{MAX_XML_TAG_LENGTH}}}>", re.IGNORECASE)
# These do not match an unterminated section, which would consume the rest of the document.
_CDATA_PATTERN = r"<!\[CDATA\[(?:[^\]<]++|\](?!\]>)|<(?!!\[CDATA\[))*+\]\]>"
_COMMENT_PATTERN = r"<!--(?:[^<-]++|-(?!->)|<(?!!--))*+-->"
_REPAIR_PATTERN = re.compile(
    rf"""(?P<cdata>{_CDATA_PATTERN}) | {_COMMENT_PATTERN} | <!\[CDATA\[
    | (?P<unescaped> &(?!\#\d{{1,7}};|\#x[0-9a-fA-F]{{1,6}};|(?:amp|lt|gt|quot|apos);)(?P<name>\w{{1,32}};)?
        | <(?![\w/]) )
    | &\#(?P<number>\d+|x\w+);
    | <(?P<slash>/?)(?!dc:|atom:)(?P<extension>\w+:(?:title|description|subtitle)|media:(?:text|keywords|credit))\b""",
    re.VERBOSE,
)
_IMAGE_ELEMENT_PATTERN = re.compile(r"<image>(?:(?!<image>).){0,5000}?</image>", re.DOTALL)
_PICTURE_URL_PATTERN = re.compile(r"<(?:url|image)>\s*(?:<!\[CDATA\[)?([^<>\s\]]+)")
_URL_AS_ID_PATTERN = re.compile(
    r"""(?:<(?:guid|id)\b[^<>]*>|about=["'])\s*(?:<!\[CDATA\[\s*)?(?:https?:)?/""", re.IGNORECASE
)
# feedparser prefers any URL-like attribute to the element's text.
_LINK_TEXT_PATTERN = re.compile(r"<link\s[^<>]*(?<!/)>\s*(?:<!\[CDATA\[)?(https?://[^<>\s\]]+)")
_FULL_TEXT_KEY_PATTERN = re.compile("full[-_]?text$")
_MARKUP_PATTERN = re.compile(r"</\w+>|<(?:br|p|img)\b|&#?\w+;", re.IGNORECASE)


def parse_xml_feed(text: str, url: str) -> ParsedFeed | None:
    text = _RSS_PREFIX_PATTERN.sub(r"<\1", strip_invalid_characters(text))
    if not (root := _ROOT_TAG_PATTERN.search(text, 0, MAX_FEED_HEADER_LENGTH)):
        return None
    is_atom = root[2].lower() == "feed"
    is_in_html_page = _HTML_PAGE_PATTERN.search(text, 0, root.start())
    text = text[root.end() :]
    spans = list(islice(_iter_item_spans(text, f"{root[1]}entry" if is_atom else "item"), MAX_ITEM_SPAN_COUNT))
    header_spans = zip([0, *(end for _, end in spans)], [*(start for start, _ in spans), len(text)], strict=True)
    header_xml = "".join(text[start:end] for start, end in header_spans)[:MAX_FEED_HEADER_LENGTH]
    opening_tags, closing_tags = root[0], f"</{root[1]}{root[2]}>"
    feed_fields = _run_feedparser(opening_tags + header_xml, url, root[1]).get("feed", {})
    if not spans and (is_in_html_page or not (is_atom or _CHANNEL_TAG_PATTERN.search(header_xml))):
        return None
    if channel := root[2].lower() == "rss" and _CHANNEL_TAG_PATTERN.search(header_xml):
        opening_tags, closing_tags = opening_tags + channel[0], f"</channel>{closing_tags}"
    ttl_minutes = str(feed_fields.get("ttl", "")).strip()
    site_url = resolve_feed_link(get_string_field(feed_fields, "link"), url)
    header = FeedHeader(
        url=url,
        title=convert_to_plain_line(get_string_field(feed_fields, "title")),
        site_url=site_url,
        language=parse_language_tag(feed_fields.get("language")),
        authors=_extract_authors(feed_fields) if is_atom else [],  # an RSS channel names only its editor
        parse_raw_item=partial(_parse_raw_item, url, site_url, opening_tags, closing_tags, root[1]),
    )
    ttl = 60 * int(ttl_minutes) if re.fullmatch("[0-9]{1,6}", ttl_minutes) else 0
    return ParsedFeed(header, ttl, [text[start:end] for start, end in spans])


def _iter_item_spans(text: str, tag_name: str) -> Iterator[tuple[int, int]]:
    """Yields the start and end offset of each `tag_name` element. An unclosed element ends where the next starts."""
    start = None
    for tag in re.finditer(
        rf"<(?:{_CDATA_PATTERN[1:]}|{_COMMENT_PATTERN[1:]}|(/?)(?i:{tag_name})(?:\s[^<>]*)?>)", text
    ):
        if tag[1] is not None:
            if start is not None:
                yield start, tag.end() if tag[1] else tag.start()
            start = None if tag[1] else tag.start()
    if start is not None and re.search(r"</(?:channel|feed|rss)>", text[start:]):  # otherwise it is truncated
        yield start, len(text)


def _repair_token(namespace_prefix: str, match: re.Match[str]) -> str:
    """Returns the replacement for a `_REPAIR_PATTERN` match. Comments and unterminated CDATA openers are removed."""
    if match["cdata"]:
        return match[0]
    if match["extension"]:
        # Rename it to `aside-*`, or feedparser would let a picture's title and caption overwrite the item's.
        is_feed_namespace = namespace_prefix and match["extension"].startswith(namespace_prefix)
        return match[0] if is_feed_namespace else f"<{match['slash']}aside-{match['extension'].partition(':')[2]}"
    if match["number"]:
        return _escape_special_characters(strip_invalid_characters(unescape_references(match[0])))
    if match["unescaped"]:
        if match["name"] in html5:
            return _escape_special_characters(html5[match["name"]])
        return match[0].replace("&", "&amp;").replace("<", "&lt;")
    return ""


def _escape_special_characters(characters: str) -> str:
    return "".join(c if c not in "<>&\"'" else f"&#{ord(c)};" for c in characters)


def _run_feedparser(xml: str, url: str, namespace_prefix: str) -> Any:
    repaired_xml = _REPAIR_PATTERN.sub(partial(_repair_token, namespace_prefix), decode_surrogate_pairs(xml))
    try:
        return feedparser.parse(
            io.BytesIO(repaired_xml.encode()),
            response_headers={"content-location": url, "content-type": "application/xml; charset=utf-8"},
            sanitize_html=False,
            resolve_relative_uris=False,
        )
    except MemoryError:
        raise
    except Exception:  # feedparser raises many exception types on malformed input
        return {}


def _parse_raw_item(
    feed_url: str, site_url: str | None, opening_tags: str, closing_tags: str, namespace_prefix: str, source: str
) -> RawItem | None:
    source = _truncate_source(source)
    image_match = _IMAGE_ELEMENT_PATTERN.search(source)
    parse_result = _run_feedparser(
        opening_tags + _IMAGE_ELEMENT_PATTERN.sub("", source) + closing_tags, feed_url, namespace_prefix
    )
    if not (entries := parse_result.get("entries")):
        return None
    item = dict(entries[0])  # drops feedparser's key aliases, some of which emit warnings
    enclosures = [attachment for attachment in item.get("links", []) if attachment.get("rel") == "enclosure"]
    attachments = enclosures + item.get("media_content", [])
    pictures = [*filter(_is_picture, attachments), *item.get("media_thumbnail", []), item.get("image")]
    url_match = image_match and _PICTURE_URL_PATTERN.search(image_match[0])
    media: dict[str, Any] = next(
        (attachment for attachment in attachments if not _is_picture(attachment) and not _is_player(attachment)), {}
    )
    item_url, bodies = _extract_link(item, source), _extract_bodies(item, source)
    return RawItem(
        guid=get_string_field(item, "id"),
        url=item_url,
        title=get_string_field(item, "title") or get_string_field(item, "aside-title"),
        dates=[get_string_field(item, name) for name in ("published", "updated", "created")],
        bodies=bodies,
        authors=_extract_authors(item),
        tags=[tag.get("term") or tag.get("label") or "" for tag in item.get("tags", [])],
        image_url=_find_first_url(pictures) or (unescape_references(url_match[1]) if url_match else None),
        enclosure_url=_find_first_url([media]),
        enclosure_type=get_string_field(media, "type"),
        duration=get_string_field(item, "itunes_duration")
        or next(filter(None, (attachment.get("duration") for attachment in attachments)), ""),
        comments_url=get_string_field(item, "comments"),
        permalink=_find_permalink(item, item_url or "", site_url or feed_url, "<blockquote" in "".join(bodies)),
        publisher=get_string_field(item["source"], "title") if isinstance(item.get("source"), dict) else "",
    )


def _extract_authors(record: dict[str, Any]) -> list[str]:
    names = [get_string_field(author, "name") for author in record.get("authors", [])]
    return list(filter(None, names)) or [
        get_string_field(record.get("author_detail", {}), "name") or get_string_field(record, "author")
    ]


def _find_permalink(item: dict[str, Any], item_url: str, site_url: str, has_quotation: bool) -> str | None:
    """Returns a link blog's own page for `item`: its related link or GUID, if that is on the host of `site_url`."""
    related_url = _find_first_url([link for link in item.get("links", []) if link.get("rel") == "related"])
    permalink = resolve_url(related_url or get_string_field(item, "id"))
    if not permalink or extract_host(permalink) != extract_host(site_url):
        return None
    # Click trackers also make links external, so two of the three signals are required.
    is_external = extract_host(resolve_url(item_url, site_url) or "") != extract_host(site_url)
    return permalink if bool(related_url) + is_external + has_quotation >= 2 else None


def _truncate_source(source: str) -> str:
    """Truncates an item by length and by tag count. Tags inside CDATA do not count: feedparser is fast with those."""
    source = source[:MAX_ITEM_XML_LENGTH]
    if source.count("<") <= MAX_XML_TAGS_PER_ITEM:
        return source
    first_excess_tag = next(islice(re.finditer(f"{_CDATA_PATTERN}|<", source), MAX_XML_TAGS_PER_ITEM, None), None)
    return source[: first_excess_tag.start()] if first_excess_tag else source


def _extract_link(item: dict[str, Any], source: str) -> str | None:
    alternate_links = [link for link in item.get("links", []) if link.get("rel") == "alternate"]
    html_links = [link for link in alternate_links if "html" in link.get("type", "html")]
    # feedparser resolves GUIDs against the feed URL, after which a bare number would look like a link.
    permalink = item.get("id") if item.get("guidislink") and _URL_AS_ID_PATTERN.search(source) else None
    text_url = (match := _LINK_TEXT_PATTERN.search(source)) and unescape_references(match[1])
    return (
        get_string_field(item, "feedburner_origlink")
        or text_url
        or _find_first_url(html_links + alternate_links)
        or permalink
    )


def _extract_bodies(item: dict[str, Any], source: str) -> dict[str, bool]:
    summary = item.get("summary_detail") or {"value": item.get("summary", "")}
    parts = {"content": [part.get("value") for part in item.get("content", [])], "summary": [summary.get("value")]}
    plain_texts = [text for name in _PLAIN_TEXT_ELEMENT_PATTERN.findall(source) for text in parts[name]]
    full_texts = [value for name, value in item.items() if _FULL_TEXT_KEY_PATTERN.search(name)]
    texts = list(filter(None, parts["content"] + parts["summary"] + full_texts))
    texts = texts or [item.get("aside-description") or item.get("aside-subtitle")]
    # Feeds often label HTML as type="text", so the label is trusted only if the text does not start with a tag.
    return {
        text: text.startswith("<") if text in plain_texts else bool(_MARKUP_PATTERN.search(text))
        for text in texts
        if isinstance(text, str)
    }


def _is_player(attachment: dict[str, str]) -> bool:
    return attachment.get("type") in ("application/x-shockwave-flash", "text/html")


def _is_picture(attachment: dict[str, str]) -> bool:
    media_type = attachment.get("medium") or attachment.get("type") or ""
    url = attachment.get("href") or attachment.get("url") or ""
    return (
        media_type.startswith("image")
        or bool(PICTURE_FILE_PATTERN.search(url))
        or not (media_type or "rel" in attachment)
    )


def _find_first_url(candidates: list[Any]) -> str | None:
    urls = (candidate.get("href") or candidate.get("url") for candidate in candidates if isinstance(candidate, dict))
    return next(filter(None, urls), None)
