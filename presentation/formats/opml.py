"""Parses and renders OPML, the format in which feed readers exchange subscriptions.

Real files have unescaped ampersands, quotation marks and even tags inside attributes, which make both XML and HTML
parsers lose feeds. The parser therefore splits a file at `outline` tags and extracts attributes with regexes.
"""

import html
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from xml.sax.saxutils import quoteattr

from w3lib.encoding import html_to_unicode

from db.errors import DaybriefError
from db.feeds.folders import FOLDER_SEPARATOR
from presentation.formats.xml_text import replace_invalid_xml_chars

MAX_OPML_BYTES = 10_000_000
MAX_OPML_FEED_COUNT = 10_000
MAX_OPML_DEPTH = 100
MAX_FOLDER_NAME_LENGTH = 200
OPML_NAMESPACE = "urn:daybrief"  # OPML allows custom attributes only in a namespace

_COMMENT_PATTERN = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_OUTLINE_PATTERN = re.compile(r"<(/?)outline\b", re.IGNORECASE)
# A quotation mark ends a value only if another attribute or the end of the tag follows.
_ATTRIBUTE_PATTERN = re.compile(
    r"""(?<![\w:-])([\w:-]{1,40})\s*=\s*(?:["“”](.{0,20000}?)["“”]|'(.{0,20000}?)')(?=\s*+(?:[\w:-]{1,40}\s*=|/?>|\Z))""",
    re.DOTALL,
)
_XML_URL_PATTERN = re.compile(r"""\bxmlurl\s*=\s*(?:["“”]([^"“”]*)|'([^']*)|((?:[^\s>/]|/(?!>))*+))""", re.IGNORECASE)
_CHARACTER_REFERENCE_PATTERN = re.compile(r"&(?:#\d{1,7}|#x[0-9a-f]{1,6}|\w{1,30});", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class OpmlOutline:
    url: str
    title: str = ""
    folder: str = ""
    settings: dict[str, str] = field(default_factory=dict)  # the `daybrief:` attributes
    site_url: str = ""  # rendered, but not parsed: the feed supplies it


def parse_opml(data: bytes) -> list[OpmlOutline]:
    """Returns one outline per feed URL. A URL that is listed repeatedly keeps its first folder."""
    if len(data) > MAX_OPML_BYTES:
        raise DaybriefError(f"The file is larger than {MAX_OPML_BYTES // 10**6} MB. Split it and import the parts.")
    _, *fragments = _OUTLINE_PATTERN.split(_COMMENT_PATTERN.sub("", html_to_unicode(None, data)[1]))
    outlines_by_url: dict[str, OpmlOutline] = {}
    open_outlines: list[str] = []
    for closing_slash, tag, next_closing_slash in zip_longest(
        fragments[::2], fragments[1::2], fragments[2::2], fillvalue=""
    ):
        if closing_slash:
            del open_outlines[-1:]
            continue
        attributes, url_match = _parse_attributes(tag), _XML_URL_PATTERN.search(tag)
        title = " ".join((attributes.get("text") or attributes.get("title", "")).split())
        if url_match and (url := _unescape_references("".join(url_match.groups(""))).strip()):
            folder = FOLDER_SEPARATOR.join(filter(None, open_outlines))
            settings = {
                name.partition(":")[2]: value for name, value in attributes.items() if name.startswith("daybrief:")
            }
            outlines_by_url.setdefault(url, OpmlOutline(url, "" if title == url else title, folder, settings))
        if not tag.rstrip().endswith("/>") and (not url_match or next_closing_slash):
            open_outlines.append("" if url_match else title[:MAX_FOLDER_NAME_LENGTH])
        if len(outlines_by_url) > MAX_OPML_FEED_COUNT:
            raise DaybriefError(
                f"The file lists more than {MAX_OPML_FEED_COUNT:,} feeds. Split it and import the parts."
            )
        if len(open_outlines) > MAX_OPML_DEPTH:
            raise DaybriefError(f"The file's folders are nested more than {MAX_OPML_DEPTH} deep. Export it again.")
    if not outlines_by_url:
        raise DaybriefError("The file lists no feeds. Export your subscriptions as OPML, and import that file.")
    return list(outlines_by_url.values())


def _parse_attributes(tag: str) -> dict[str, str]:
    return {
        name.lower(): _unescape_references(double_quoted or single_quoted)
        for name, double_quoted, single_quoted in reversed(_ATTRIBUTE_PATTERN.findall(tag))
    }


def _unescape_references(value: str) -> str:
    """Unescapes only references that end in a semicolon, so that `&copy=2` in a URL is preserved."""
    return _CHARACTER_REFERENCE_PATTERN.sub(lambda reference: html.unescape(reference[0]), value)


def render_opml(outlines: Sequence[OpmlOutline], withheld_names: Sequence[str] = ()) -> str:
    """Renders `outlines` in nested folders. `withheld_names` are the feeds left out, which `<head>` lists."""
    body_lines = _render_outlines(
        [(outline.folder.split(FOLDER_SEPARATOR) if outline.folder else [], outline) for outline in outlines]
    )
    root_tag = f'<opml version="2.0" xmlns:daybrief="{OPML_NAMESPACE}">'
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', root_tag, "<head><title>Daybrief</title>"]
    lines += [f"  <daybrief:withheld name={quoteattr(name)}/>" for name in withheld_names]
    return replace_invalid_xml_chars("\n".join([*lines, "</head>", "<body>", *body_lines, "</body>", "</opml>", ""]))


def _render_outlines(outlines_with_paths: list[tuple[list[str], OpmlOutline]]) -> list[str]:
    lines, children_by_folder = [], defaultdict(list)
    for path, outline in outlines_with_paths:
        if path:
            children_by_folder[path[0]].append((path[1:], outline))
        else:
            site_attribute = f" htmlUrl={quoteattr(outline.site_url)}" if outline.site_url else ""
            custom_attributes = "".join(
                f" daybrief:{name}={quoteattr(value)}" for name, value in outline.settings.items()
            )
            name, url = quoteattr(outline.title), quoteattr(outline.url)
            lines.append(
                f'<outline type="rss" text={name} title={name} xmlUrl={url}{site_attribute}{custom_attributes}/>'
            )
    for folder, children in children_by_folder.items():
        lines += [f"<outline text={quoteattr(folder)}>", *_render_outlines(children), "</outline>"]
    return [f"  {line}" for line in lines]
