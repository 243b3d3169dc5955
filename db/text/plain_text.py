"""Converts an article's HTML to plain text.

A compacted article may store only its HTML, so a change to the conversion changes that article's text.
"""

import html
import re
import unicodedata
from string.templatelib import Template

BLOCK_LEVEL_TAGS = {
    "blockquote", "br", "dd", "dl", "dt", "hr", "li", "ol", "p", "pre", "ul", "h2", "h3", "h4", "h5", "h6",
}  # fmt: skip

_PREFORMATTED_PATTERN = re.compile(r"(<pre>.*?</pre>)", re.DOTALL)
_CAPTION_PATTERN = re.compile(r"<figcaption>.*?</figcaption>", re.DOTALL)
_BLOCK_BOUNDARY_PATTERN = re.compile(rf"</?(?:{'|'.join(sorted(BLOCK_LEVEL_TAGS))}|tr|caption|figure)\b[^<>]*>")
_CELL_END_PATTERN = re.compile("</t[dh]>")
_TAG_PATTERN = re.compile("<[^<>]*>")


def convert_html_to_text(sanitised_html: str) -> str:
    """Returns the text of `sanitised_html`, one paragraph per line and without captions."""
    segments = _PREFORMATTED_PATTERN.split(_CAPTION_PATTERN.sub("", sanitised_html))
    segments[::2] = [segment.replace("\n", " ") for segment in segments[::2]]
    text = html.unescape(strip_tags(_CELL_END_PATTERN.sub(" ", "".join(segments))))
    return "\n".join(filter(None, (" ".join(line.split()) for line in unicodedata.normalize("NFC", text).split("\n"))))


def strip_tags(markup: str) -> str:
    """Removes all tags from `markup`, replacing each block-level tag with a line break."""
    return _TAG_PATTERN.sub("", _BLOCK_BOUNDARY_PATTERN.sub("\n", markup))


def build_article_text_columns(article_alias: str) -> Template:
    """Builds the `text` and `html` columns for `resolve_article_text`. `html` is read only if `text` is NULL."""
    return t"{article_alias:i}.text, CASE WHEN {article_alias:i}.text IS NULL THEN {article_alias:i}.html END AS html"


def resolve_article_text(text: str | None, sanitised_html: str) -> str:
    """Returns `text`, or derives it from `sanitised_html` if compaction has dropped it."""
    return convert_html_to_text(sanitised_html) if text is None else text
