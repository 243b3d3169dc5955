"""Summarises release notes and the notes of an episode or a video, which are lists and not prose."""

import re
from collections.abc import Iterator

from db.text.document_records import Document
from db.text.term_statistics import TermStatistics
from ir.summary.scoring.boilerplate import is_boilerplate_sentence
from ir.summary.selection import CategoryWeights, ScoredSentence

MIN_NOTE_WORD_COUNT = 4  # a shorter line is a heading, such as "What's changed"

_HANDLE_OR_URL_PATTERN = re.compile(r"\(@|https?://\S+")  # a change names its author and links to its discussion
_ROUTINE_LINE_PATTERN = re.compile(
    r"\W*(?:\d+:\d\d|full changelog|(?:build|chore)\(deps|bump \S+ from)|.*(?:made their first contribution|:$)"
)


def select_note_sentences(
    document: Document, statistics: TermStatistics, category_weights: CategoryWeights
) -> Iterator[ScoredSentence]:
    """Yields lines in order, except headings, chapter timestamps, sponsor messages and routine changes."""
    for position, sentence in enumerate(document.sentences):
        text = _HANDLE_OR_URL_PATTERN.sub("", document.text[sentence.start : sentence.end].lower()).strip()
        is_heading = sentence.word_count < MIN_NOTE_WORD_COUNT or sentence.stems == document.title_stems
        if not (is_heading or _ROUTINE_LINE_PATTERN.match(text) or is_boilerplate_sentence(text)):
            yield ScoredSentence(position, 1 / (1 + position))
