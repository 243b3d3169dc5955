"""Highlights a summary's sentences in an article's HTML."""

import html
import re
from collections.abc import Iterator, Sequence

from markupsafe import Markup

# In sanitized HTML, every "<" outside an attribute starts a tag, and every attribute is in double quotes.
_TAG_PATTERN = re.compile(r'(<(?:[^>"]|"[^"]*")*>)')


def highlight_sentences(body_html: str, sentences: Sequence[str]) -> Markup:
    """Wraps `sentences` in <mark> in the sanitized `body_html`. A sentence may span inline elements."""
    parts = _TAG_PATTERN.split(body_html)
    text_nodes = [html.unescape(part) for part in parts[::2]]
    spans = _find_sentence_spans("".join(text_nodes), sentences)
    offset = 0
    for index, text_node in enumerate(text_nodes):
        parts[2 * index] = "".join(_mark_spans(text_node, [(start - offset, end - offset) for start, end in spans]))
        offset += len(text_node)
    return Markup("".join(parts))


def _find_sentence_spans(text: str, sentences: Sequence[str]) -> list[tuple[int, int]]:
    """Returns the offsets of `sentences`, which must be in document order, in `text`. Whitespace may differ."""
    spans, start = [], 0
    for sentence in sentences:
        pattern = re.compile(r"\s*".join(map(re.escape, sentence.split())))
        if match := pattern.search(text, start):
            spans.append(match.span())
            start = match.end()
    return spans


def _mark_spans(text_node: str, spans: list[tuple[int, int]]) -> Iterator[str]:
    cursor = 0
    for start, end in spans:
        start, end = max(start, 0), min(end, len(text_node))
        if start < end:
            yield f"{html.escape(text_node[cursor:start])}<mark>{html.escape(text_node[start:end])}</mark>"
            cursor = end
    yield html.escape(text_node[cursor:])
