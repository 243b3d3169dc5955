"""Reads the file given to `daybrief analyze`: one text, one page, or JSON Lines of either."""

import json
import math
import re
import sys
import unicodedata
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from db.errors import DaybriefError

MAX_INPUT_MEGABYTES = 500
WRAPPED_LINE_LENGTHS = range(40, 121)  # typical line lengths of hard-wrapped text

_JSON_START_PATTERN = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_HTML_START_PATTERN = re.compile(
    r"\s*<(?:[!?]|(?:html|head|body|meta|title|article|main|div|p|h1)[\s>])", re.IGNORECASE
)
_SENTENCE_END_PATTERN = re.compile(r"[.!?…:。][\"'”’»)]*$")
_FORMATS_HINT = "Give a text or HTML file, or JSON Lines."


@dataclass(frozen=True, slots=True)
class AnalysisInput:
    id: str | int
    title: str = ""
    text: str | None = None
    html: str | bytes | None = None
    language: str | None = None
    published: datetime | None = None
    source: str | None = None
    url: str | None = None


def read_analysis_inputs(path: Path) -> list[AnalysisInput]:
    """Parses the file at `path`, or standard input for `-`. Raises DaybriefError naming any invalid line."""
    data = _read_bytes(path)
    encoding, suffix = json.detect_encoding(data), path.suffix.lower()
    prefix = data[:4096].decode(encoding, "ignore")
    if "\0" in prefix or prefix.startswith("%PDF"):
        raise DaybriefError(f"{path} is not text. {_FORMATS_HINT} Unpack a compressed file first.")
    if not data.strip():
        raise DaybriefError(f"{path} is empty. {_FORMATS_HINT}")
    is_json = suffix in (".jsonl", ".ndjson", ".json") or _JSON_START_PATTERN.match(prefix)
    if not is_json and (suffix in (".html", ".htm", ".xhtml") or _HTML_START_PATTERN.match(prefix)):
        return [AnalysisInput(path.name, html=data)]  # bytes, because HTML declares its own encoding
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        error_line_number = data.count(b"\n", 0, error.start) + 1
        raise DaybriefError(f"{path}, line {error_line_number}: it is not UTF-8. Save the file as UTF-8.") from None
    if not is_json:
        return [_parse_plain_text(path.name, unicodedata.normalize("NFC", text))]
    if prefix.lstrip().startswith("["):
        raise DaybriefError(f"{path} is a JSON list. Write one object on each line, as `jq -c '.[]'` does.")
    inputs = []
    for line_number, json_line in enumerate(re.split("\r\n?|\n", text), 1):
        try:
            inputs += [_parse_json_line(line_number, json_line)] if json_line.strip() else []
        except ValueError as error:
            raise DaybriefError(f"{path}, line {line_number}: {error}") from None
    return inputs


def _read_bytes(path: Path) -> bytes:
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            data = file.read(MAX_INPUT_MEGABYTES * 2**20 + 1)
    except OSError as error:
        raise DaybriefError(f"Cannot read {path}: {error.strerror}. {_FORMATS_HINT}") from None
    if len(data) > MAX_INPUT_MEGABYTES * 2**20:
        raise DaybriefError(f"{path} is over {MAX_INPUT_MEGABYTES} MB. Split it into smaller files.")
    return data


def _parse_plain_text(name: str, text: str) -> AnalysisInput:
    """Parses `text` as one article. A short first line with no full stop, followed by a blank line, is the title."""
    lines = [line.strip() for line in text.strip().splitlines()]
    title = ""
    if len(lines) > 2 and not lines[1] and len(lines[0]) <= 200 and not lines[0].endswith((".", "。")):
        title, lines = lines[0].lstrip("# "), lines[2:]
    is_wrapped = max(map(len, lines), default=0) in WRAPPED_LINE_LENGTHS
    parts = []
    for line, next_line in zip(lines, [*lines[1:], ""], strict=False):
        is_continued = (
            is_wrapped and next_line and len(line) in WRAPPED_LINE_LENGTHS and not _SENTENCE_END_PATTERN.search(line)
        )
        parts += [line, " " if is_continued else "\n"] if line else []
    return AnalysisInput(name, title, "".join(parts).rstrip())


def _parse_json_line(line_number: int, line: str) -> AnalysisInput:
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"it is not JSON ({error.msg.removesuffix(' at')} at column {error.colno}). "
            "Write one whole object on each line."
        ) from None
    except RecursionError:
        raise ValueError("it is nested too deeply. Write one flat object on each line.") from None
    if not isinstance(record, dict):
        raise ValueError("it is not an object. Write one on each line.")
    title, text, html, language, published, source, url = (
        _get_text_field(record, field) for field in ("title", "text", "html", "language", "published", "source", "url")
    )
    # An empty `text` may be omitted, but if the record has unknown fields, it was more likely misnamed.
    if not record.keys() & {"text", "html"} and (
        unknown_fields := sorted(record.keys() - AnalysisInput.__match_args__)
    ):
        raise ValueError(
            f"it has no `text` or `html`. Rename the field that holds it: {', '.join(unknown_fields)[:200]}."
        )
    identifier = record.get("id", line_number)
    if not (type(identifier) is int and abs(identifier) < 2**63):
        identifier = _get_text_field(record, "id") or ""
    return AnalysisInput(
        identifier, title or "", text, html, language, _parse_timestamp(published), source or None, url
    )


def _get_text_field(record: dict[str, Any], field: str) -> str | None:
    value = record.get(field)
    if value is None or (isinstance(value, float) and math.isnan(value)):  # as pandas writes a missing value
        return None
    if isinstance(value, bool | list | dict):
        raise ValueError(f"`{field}` should be a string.")
    text = str(value).encode(errors="replace").decode()  # JSON can hold a lone surrogate
    return text if field == "id" else unicodedata.normalize("NFC", text)


def _parse_timestamp(text: str | None) -> datetime | None:
    if not text or not text.strip():
        return None
    try:
        timestamp = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError(f"`published` is {text[:40]!r}. Write it like 2025-03-31T08:00:00+00:00.") from None
    return timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
