"""Parses starred-item exports of Miniflux, FreshRSS and Inoreader, and writes the FreshRSS format."""

import io
import json
import math
import re
import zipfile
import zlib
from collections.abc import Iterable
from typing import Any

import orjson

from db.errors import DaybriefError
from db.reading.imports import ImportEntry
from db.reading.visible_articles import FullArticle
from presentation.formats.google_reader_format import STARRED_TAG, build_google_reader_item

MAX_STARRED_FILE_BYTES = 50_000_000
FILE_TOO_LARGE_MESSAGE = f"That is over {MAX_STARRED_FILE_BYTES // 10**6} MB. Import it in parts."
EXPECTED_FORMAT_MESSAGE = (
    "Give the JSON of starred items from Miniflux, FreshRSS or Inoreader, or the ZIP that holds it."
)


def parse_starred_file(data: bytes) -> list[ImportEntry]:
    """Parses the starred entries of a JSON file, or of the ZIP members that have "starred" in their names."""
    if len(data) > MAX_STARRED_FILE_BYTES:
        raise DaybriefError(FILE_TOO_LARGE_MESSAGE)
    records = [
        record
        for json_data in (_extract_starred_files(data) if data.startswith(b"PK") else [data])
        for record in _parse_starred_records(json_data)
    ]
    if not records:
        raise DaybriefError(f"That file has no starred items. {EXPECTED_FORMAT_MESSAGE}")
    return [
        parse_import_entry(record, f"Item {item_number}", is_starred=True)
        for item_number, record in enumerate(records, 1)
    ]


def _extract_starred_files(data: bytes) -> list[bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            starred_members = [
                member
                for member in archive.infolist()
                if re.search(r"(^|/)[^./]*starred[^/]*\.json$", member.filename.lower())
            ]
            if sum(member.file_size for member in starred_members) > MAX_STARRED_FILE_BYTES:
                raise DaybriefError(FILE_TOO_LARGE_MESSAGE)
            return [archive.open(member).read(member.file_size) for member in starred_members]
    except zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError:
        raise DaybriefError("That ZIP is damaged or has a password. Unpack it, and give its JSON file.") from None


def _parse_starred_records(data: bytes) -> list[Any]:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise DaybriefError(f"That file is not JSON ({error}). {EXPECTED_FORMAT_MESSAGE}") from None
    records = (
        document
        if isinstance(document, list)
        else _get_nested_value(document, "items") or _get_nested_value(document, "entries")
    )
    # FreshRSS exports a whole feed in the same format as starred items.
    is_feed_export = "feed/" in _get_string(document, "id")
    return [
        record
        for record in (records if isinstance(records, list) else [])
        if _get_nested_value(record, "starred") is not False
        and (not is_feed_export or STARRED_TAG in _get_string_list(record, "categories"))
    ]


def parse_import_entry(record: Any, location: str, *, is_starred: bool) -> ImportEntry:
    """Parses a Miniflux API entry, a Google Reader item or a JSON Feed item. `location` identifies it in errors."""
    tags = _get_string_list(record, "tags") + [
        tag for tag in _get_string_list(record, "categories") if not tag.startswith("user/")
    ]
    return ImportEntry(
        place=location,
        title=_get_string(record, "title"),
        url=_get_string(record, "url", "canonical.href", "alternate.href"),
        html=_get_string(record, "content", "content.content", "summary.content", "content_html", "summary"),
        published=_get_string(record, "published_at", "published", "date_published", "crawlTimeMsec"),
        author=_get_string(record, "author", "author.name", "authors.name"),
        outlet=_get_string(record, "feed.title", "origin.title"),
        outlet_url=_get_string(record, "feed.site_url", "origin.htmlUrl"),
        tags=tags,
        enclosure=_get_string(record, "enclosures.url", "enclosure.href", "attachments.url"),
        enclosure_type=_get_string(record, "enclosures.mime_type", "enclosure.type", "attachments.mime_type"),
        comments=_get_string(record, "comments_url"),
        starred=is_starred,
        read={"read": True, "unread": False}.get(_get_string(record, "status")),
    )


def _get_nested_value(value: Any, path: str) -> Any:
    """Returns the value at the dot-separated `path`, or None. Descends into the first element of any list."""
    for key in path.split("."):
        value = value[0] if isinstance(value, list) and value else value
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _get_string(record: Any, *paths: str) -> str:
    """Returns the first non-empty string or non-zero number at `paths` as a string. Floats are truncated."""
    values = (_get_nested_value(record, path) for path in paths)
    truncated_values = (int(value) if isinstance(value, float) and math.isfinite(value) else value for value in values)
    return next((str(value) for value in truncated_values if type(value) in (str, int) and value), "")


def _get_string_list(record: Any, path: str) -> list[str]:
    return (
        [value for value in values if isinstance(value, str)]
        if isinstance(values := _get_nested_value(record, path), list)
        else []
    )


def serialize_starred_file(starred_articles: Iterable[FullArticle]) -> bytes:
    items = [
        build_google_reader_item(article, article.url or "", article.html, [STARRED_TAG], article.source_name or "")
        for article in starred_articles
    ]
    return orjson.dumps({"id": STARRED_TAG, "title": "Starred in Daybrief", "items": items}, option=orjson.OPT_INDENT_2)
