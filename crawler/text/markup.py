"""Converts untrusted markup to safe HTML and plain text."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import ftfy
import nh3
from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_body_declared_encoding, html_to_unicode

from crawler.text.elements import simplify_elements
from crawler.url_normalization import resolve_url
from db.text.plain_text import BLOCK_LEVEL_TAGS, convert_html_to_text, strip_tags

MAX_ARTICLE_TITLE_LENGTH = 500
MAX_MARKUP_LENGTH = 1_000_000  # characters
MAX_EMPTY_ELEMENT_DEPTH = 3  # for example, a removed picture inside a link inside a paragraph

_INLINE_TAGS = {
    "a", "abbr", "b", "cite", "code", "del", "em", "i", "ins", "kbd", "mark", "q", "s", "strong", "sub", "sup",
}  # fmt: skip
_TABLE_TAGS = {"table", "caption", "tbody", "td", "th", "thead", "tr"}
_MEDIA_TAGS = {"figure", "figcaption", "img", "video", "audio"}
_MATH_TAGS = {
    "math", "mi", "mn", "mo", "mtext", "mrow", "mfrac", "msqrt", "mroot", "msub", "msup", "msubsup", "semantics",
    "mover", "munder", "munderover", "mstyle", "mtable", "mtr", "mtd",
}  # fmt: skip
_ALLOWED_ATTRIBUTES = {
    "*": set(),
    "a": {"href"},
    "img": {"src", "alt", "title"},
    "video": {"src", "poster"},
    "audio": {"src"},
    "td": {"colspan", "rowspan"},
    "th": {"colspan", "rowspan"},
    "ol": {"start"},
    "math": {"display"},
}
_NON_CONTENT_TAGS = {
    "script", "style", "iframe", "noscript", "object", "svg", "template", "title", "annotation", "button",
}  # fmt: skip

_DOUBLE_ENCODING_PATTERN = re.compile("Ã|â€|Ð")
_INVALID_CHARACTER_PATTERN = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\xad\ud800-\udfff\ufeff\ufffe\uffff]")
_CHARACTER_REFERENCE_PATTERN = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]\w{1,30});")
_SURROGATE_PAIR_PATTERN = re.compile(r"(?:&#(?:5[5-7]\d{3}|[xX][dD][89a-fA-F][0-9a-fA-F]{2});){2}")
_CONTAINER_TAG_PATTERN = re.compile(
    r"<(/?)(?:(h1)|div|section|article|header|footer|center|main|aside|details|summary)\b[^<>]*>", re.IGNORECASE
)
_TAG_PATTERN = re.compile(r"</?([a-zA-Z][\w:-]*)(?:\s[^<>]*)?/?>")
_VOID_TAG_PATTERN = re.compile(r"(?<=\S)<br>|<br>(?=\w)|<br ?/>|<img\s[^<>]*>", re.IGNORECASE)
# These match only sanitiser output, in which no attribute value contains an angle bracket.
_EMPTY_ELEMENT_PATTERN = re.compile(r"<(?!t[dh]|video|audio|mrow|mtd)(\w+)(?: [^<>]*)?>((?:\s|<br>|&nbsp;)*+)</\1>")
_PARAGRAPH_PATTERN = re.compile(r"<p>(?:[^<]++|<(?!/?p>))*+</p>|^<h2>(?:[^<]++|<(?!/?h2>))*+</h2>")
_TRAILING_HEADING_PATTERN = re.compile(r"<h\d>(?:[^<]++|<(?!/?h\d))*+</h\d>\s*+$")
_IMG_TAG_PATTERN = re.compile(r"<img [^<>]*>")
_ATTRIBUTE_PATTERN = re.compile(r'(\w+)="([^"]*)"')
_MEDIA_TAG_PATTERN = re.compile("<(?:img|video|audio|figure)")


@dataclass(frozen=True, slots=True)
class SanitizedBody:
    text: str = ""  # one paragraph per line
    html: str = ""
    is_truncated: bool = False  # the input exceeded `MAX_MARKUP_LENGTH`


def decode_markup(data: bytes, content_type: str | None = None) -> str:
    """Decodes a feed or page.

    An encoding declared in `data` overrides `content_type`, because servers often send one charset for all files.
    """
    return html_to_unicode(None if html_body_declared_encoding(data) else content_type, data)[1]


def strip_invalid_characters(text: str) -> str:
    """Removes control characters, soft hyphens, and other characters that Postgres or XML rejects."""
    return _INVALID_CHARACTER_PATTERN.sub("", text)


def decode_surrogate_pairs(text: str) -> str:
    """Decodes the characters that were escaped as UTF-16 surrogate pairs."""

    def decode_pair(match: re.Match[str]) -> str:
        code_units = (int(code[1:], 16) if code[0] in "xX" else int(code) for code in match[0][2:-1].split(";&#"))
        return "".join(map(chr, code_units)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    return _SURROGATE_PAIR_PATTERN.sub(decode_pair, text) if "&#" in text else text


def unescape_references(text: str) -> str:
    """Decodes only the character references that end in a semicolon, so that `&copy=2` in a URL is preserved."""
    return _CHARACTER_REFERENCE_PATTERN.sub(lambda reference: html.unescape(reference[0]), decode_surrogate_pairs(text))


def convert_to_plain_line(value: str, max_length: int = MAX_ARTICLE_TITLE_LENGTH) -> str:
    """Converts a title or name to a plain line. Only closed tags are removed: "the <dialog> element" stays."""
    value = value[: 10 * max_length]
    if "<" in value or "&" in value:
        value = unescape_references(
            unescape_references(_VOID_TAG_PATTERN.sub(" ", value.replace("<![CDATA[", "").replace("]]>", "")))
        )
        closed_tags = {name.lower() for name in _TAG_PATTERN.findall(value) if f"</{name}>" in value}
        value = _TAG_PATTERN.sub(lambda tag: "" if tag[1].lower() in closed_tags else tag[0], value)
    if not value.isascii():
        value = ftfy.fix_text(value, unescape_html=False, uncurl_quotes=False, fix_character_width=False)
    return truncate_line(" ".join(strip_invalid_characters(value).split()), max_length)


def truncate_line(line: str, max_length: int) -> str:
    if len(line) <= max_length:
        return line
    return (line[:max_length].rpartition(" ")[0] or line[: max_length - 1]).rstrip(",;: ") + "…"


def build_body_from_text(text: str) -> SanitizedBody:
    lines = filter(str.strip, _repair_encoding(text[:MAX_MARKUP_LENGTH]).splitlines())
    body = build_body_from_safe_html("".join(f"<p>{html.escape(line, quote=False)}</p>" for line in lines))
    return replace(body, is_truncated=len(text) > MAX_MARKUP_LENGTH)


def build_body_without_parsing(markup: str) -> SanitizedBody:
    """Reduces `markup` to lines of text without parsing it, for input that is too expensive to parse."""
    return build_body_from_text(unescape_references(strip_tags(markup)))


def build_body_from_html(markup: str, base_url: str = "") -> SanitizedBody:
    """Sanitises `markup`. Pictures and media keep their original URLs, which must be rewritten before display."""
    simplified_html = simplify_elements(
        strip_invalid_characters(_repair_encoding(decode_surrogate_pairs(markup[:MAX_MARKUP_LENGTH]))), base_url
    )
    safe_html = nh3.clean(
        "<p>" + _CONTAINER_TAG_PATTERN.sub(lambda match: f"<{match[1]}{'h2' if match[2] else 'p'}>", simplified_html),
        tags=_INLINE_TAGS | BLOCK_LEVEL_TAGS | _TABLE_TAGS | _MEDIA_TAGS | _MATH_TAGS,
        clean_content_tags=_NON_CONTENT_TAGS,
        attributes=_ALLOWED_ATTRIBUTES,
        attribute_filter=partial(_sanitize_attribute, base_url),
        link_rel="noopener noreferrer nofollow",
    )
    if len(safe_html) > 2 * MAX_MARKUP_LENGTH:  # unclosed tags are opened again in every paragraph
        return build_body_without_parsing(markup)
    return replace(build_body_from_safe_html(safe_html), is_truncated=len(markup) > MAX_MARKUP_LENGTH)


def _repair_encoding(text: str) -> str:
    """Repairs double-encoded text (mojibake), such as "CafÃ©"."""
    return ftfy.fix_encoding(text) if _DOUBLE_ENCODING_PATTERN.search(text) else text


def _sanitize_attribute(base_url: str, tag: str, name: str, value: str) -> str | None:
    if name in ("href", "src", "poster"):
        # A fragment-only or query-only link would reveal the feed URL, which may contain a secret.
        return None if value.strip()[:1] in "#?" else resolve_url(value, base_url)
    return " ".join(value.replace("<", "‹").replace(">", "›").split())


def build_body_from_safe_html(safe_html: str) -> SanitizedBody:
    """Removes empty elements from `safe_html` and derives its text.

    The HTML is not Unicode-normalised, which could merge a tag's ">" with a combining character.
    """
    safe_html = strip_invalid_characters(safe_html)
    for _ in range(MAX_EMPTY_ELEMENT_DEPTH):
        safe_html, removed_count = _EMPTY_ELEMENT_PATTERN.subn(lambda element: " " if element[2] else "", safe_html)
        if not removed_count:
            break
    text = convert_html_to_text(safe_html)
    return SanitizedBody(text, safe_html.strip()) if text or _MEDIA_TAG_PATTERN.search(safe_html) else SanitizedBody()


def extract_picture_attributes(safe_html: str) -> list[dict[str, str]]:
    """Returns the attributes of each picture in sanitised HTML."""
    return [
        {key: html.unescape(value) for key, value in _ATTRIBUTE_PATTERN.findall(tag)}
        for tag in _IMG_TAG_PATTERN.findall(safe_html)
    ]


def remove_paragraphs(body: SanitizedBody, should_remove: Callable[[str], object]) -> SanitizedBody:
    """Removes the paragraphs whose text satisfies `should_remove`, and a trailing heading left without content."""
    remaining_html = _PARAGRAPH_PATTERN.sub(
        lambda match: (
            "".join(_IMG_TAG_PATTERN.findall(match[0])) if should_remove(convert_html_to_text(match[0])) else match[0]
        ),
        body.html,
    )
    return (
        body
        if remaining_html == body.html
        else build_body_from_safe_html(_TRAILING_HEADING_PATTERN.sub("", remaining_html))
    )


def parse_html(page_html: str) -> LexborHTMLParser:
    return LexborHTMLParser(page_html)


def get_document_base_url(tree: LexborHTMLParser, url: str) -> str:
    base_element = tree.head and tree.head.css_first("base[href]")
    return (base_element and resolve_url(base_element.attributes["href"], url)) or url
