"""Builds search excerpts as plain-text segments, with the matches flagged."""

from typing import NamedTuple

from db.reading.visible_articles import ArticleListItem
from nlp.phrase_matching import CompiledPhrase, iter_phrase_spans
from nlp.search_tokens import build_search_tokens

MAX_EXCERPT_LENGTH = 360  # characters
EXCERPT_CONTEXT_LENGTH = 100  # characters before the first match


class TextSegment(NamedTuple):
    text: str  # plain text, never markup
    match: bool


class SearchHit(NamedTuple):
    article: ArticleListItem
    title: list[TextSegment]
    excerpt: list[TextSegment]


def build_search_hit(article: ArticleListItem, text: str, phrases: list[CompiledPhrase]) -> SearchHit:
    title_segments = _split_segments(
        article.title,
        sorted(iter_phrase_spans(phrases, article.title, article.language)),
        0,
        len(article.title),
    )
    return SearchHit(
        article,
        title_segments,
        build_excerpt(_find_best_paragraph(text, article.language, phrases), article.language, phrases),
    )


def _find_best_paragraph(text: str, language: str, phrases: list[CompiledPhrase]) -> str:
    """Returns the first paragraph of `text` that matches the most `phrases`."""
    best_paragraph, max_match_count = "", -1
    for paragraph in text.split("\n"):
        tokens = build_search_tokens(paragraph, language)
        if (match_count := sum(phrase.matches(tokens) for phrase in phrases)) > max_match_count:
            best_paragraph, max_match_count = paragraph, match_count
        if max_match_count == len(phrases):
            break
    return best_paragraph


def build_excerpt(
    text: str, language: str, phrases: list[CompiledPhrase], max_length: int = MAX_EXCERPT_LENGTH
) -> list[TextSegment]:
    """Returns up to `max_length` characters around the first match, cut at spaces if the script has them."""
    spans = sorted(iter_phrase_spans(phrases, text, language))
    start = max(0, min((spans[0][0] if spans else 0) - EXCERPT_CONTEXT_LENGTH, len(text) - max_length))
    end = start + max_length
    if start and (space_index := text.find(" ", start, start + EXCERPT_CONTEXT_LENGTH // 2)) >= 0:
        start = space_index + 1
    if end < len(text) and (space_index := text.rfind(" ", end - EXCERPT_CONTEXT_LENGTH, end)) >= 0:
        end = space_index
    prefix, suffix = [TextSegment("… ", False)] * (start > 0), [TextSegment(" …", False)] * (end < len(text))
    return prefix + _split_segments(text, spans, start, end) + suffix


def _split_segments(text: str, spans: list[tuple[int, int]], offset: int, end: int) -> list[TextSegment]:
    segments = []
    for match_start, match_end in spans:
        if (clipped_start := max(match_start, offset)) < (clipped_end := min(match_end, end)):
            segments += [
                TextSegment(text[offset:clipped_start], False),
                TextSegment(text[clipped_start:clipped_end], True),
            ]
            offset = clipped_end
    return [segment for segment in (*segments, TextSegment(text[offset:end], False)) if segment.text]
