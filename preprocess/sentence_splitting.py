"""Splits text into sentence spans. Each line is a paragraph, unless the text is hard-wrapped."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import sentencex

MAX_SENTENCE_LENGTH = 1000  # characters; a longer span is text without punctuation, and is split
SEGMENTER_WINDOW_LENGTH = 20_000  # maximum input per call: sentencex takes quadratic time on unclosed quotes
MAX_WRAP_WIDTH = 130

_LINE_PATTERN = re.compile(r"\S[^\n]*")
_BLOCK_PATTERN = re.compile(r"\S[^\n]*(?:\n[^\S\n]*\S[^\n]*)*")
_MID_SENTENCE_BREAK_PATTERN = re.compile(r"[\w,] ?\r?\n *[a-zà-ÿа-я]")
_ABBREVIATION_PATTERN = re.compile(
    r"(?:^|[\s(])(?:[A-HJ-UWYZ]|(?!U\.[KNS]|D\.C)[A-Z]\.[A-Z]|[DR]-[A-Z]|EE|Sts?|M[rs]s?|Dr|Mme|Sra?|Dra|[Pp]rof|[Dd]ott|Gov|Lt)\.$"
)
_ORDINAL_PATTERN = re.compile(r"(?:^|\s)\d\d?\.$")
_TIME_SUFFIX_PATTERN = r"[a-z(]|[A-Z]{1,2}T\b|[A-Z][a-z]{2,8}\.? \d|[A-Z][a-z]{2,5}day\b"  # a time zone or a date
_CONTINUATION_PATTERN = re.compile(rf" ?[,;]|- |[ªº]|[A-Z]\.|(?<=[ap]\.m\.) (?:{_TIME_SUFFIX_PATTERN})")


class SentenceSpan(NamedTuple):
    start: int
    end: int
    paragraph_index: int


def split_sentences(text: str, language: str) -> Iterator[SentenceSpan]:
    paragraph_pattern = _BLOCK_PATTERN if _is_hard_wrapped(text) else _LINE_PATTERN
    for paragraph_index, paragraph in enumerate(paragraph_pattern.finditer(text)):
        line = paragraph[0].replace("\n", " ")
        for start, end in _merge_false_splits(line, _split_paragraph(line, language), language):
            for span in _split_long_span(line, start, end):
                yield SentenceSpan(paragraph.start() + span[0], paragraph.start() + span[1], paragraph_index)


def _is_hard_wrapped(text: str) -> bool:
    sample = text[:SEGMENTER_WINDOW_LENGTH]
    line_lengths = [len(line) for line in sample.split("\n") if line.strip()]
    if max(line_lengths, default=0) > MAX_WRAP_WIDTH:
        return False
    return 4 * len(_MID_SENTENCE_BREAK_PATTERN.findall(sample)) >= len(line_lengths)


def _split_paragraph(paragraph: str, language: str) -> Iterator[tuple[int, int]]:
    offset = 0
    while offset < len(paragraph):
        segments: list[str] = sentencex.segment(language, paragraph[offset : offset + SEGMENTER_WINDOW_LENGTH])
        is_last_window = offset + SEGMENTER_WINDOW_LENGTH >= len(paragraph)
        if not is_last_window and len(segments) > 1:
            segments.pop()  # the window truncated the last segment
        for segment in segments:
            if sentence := segment.strip():
                start = paragraph.index(sentence, offset)
                yield start, start + len(sentence)
                offset = start + len(sentence)
        if is_last_window:
            return
        if not "".join(segments).strip():
            offset += SEGMENTER_WINDOW_LENGTH


def _merge_false_splits(paragraph: str, spans: Iterator[tuple[int, int]], language: str) -> Iterator[tuple[int, int]]:
    """Merges `spans` that were split after an initial, an honorific or a German ordinal, or inside a word."""
    start, end = next(spans, (0, 0))
    for next_start, next_end in spans:
        suffix = paragraph[max(start, end - 8) : end]
        if not (
            _ABBREVIATION_PATTERN.search(suffix)
            or (language == "de" and _ORDINAL_PATTERN.search(suffix))
            or (suffix[-1] == "." and _CONTINUATION_PATTERN.match(paragraph, end))
        ):
            yield start, end
            start = next_start
        end = next_end
    if end:
        yield start, end


def _split_long_span(paragraph: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while end - start > MAX_SENTENCE_LENGTH:
        space_offset = paragraph.rfind(" ", start + 1, start + MAX_SENTENCE_LENGTH // 2)
        split_offset = space_offset if space_offset > 0 else start + MAX_SENTENCE_LENGTH // 2
        yield start, start + len(paragraph[start:split_offset].rstrip())
        start = end - len(paragraph[split_offset:end].lstrip())
    yield start, end
