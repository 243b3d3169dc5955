"""Edmundson's method, as in Kumar et al., "An Improved Approach to Extract Document Summaries...", 3.1.

    W = a * cue and stigma words + b * thematic terms + c * location + d * title words

The paper gives no constants or word lists, so these are Daybrief's. Each term is scaled to a maximum magnitude of 1.
"""

import re
from heapq import nlargest

from db.text.document_records import Document
from db.text.term_statistics import TermStatistics
from ir.summary.selection import CategoryWeights, ScoredSentence, rank_sentences

CUE_WORD_WEIGHT, THEMATIC_TERM_WEIGHT, LOCATION_WEIGHT, TITLE_WORD_WEIGHT = 0.5, 1.0, 1.0, 1.0  # a, b, c, d
THEMATIC_TERM_COUNT = 10

# English only. Other languages are scored by the other three terms.
_CUE_PATTERN = re.compile(
    r"\b(?:in (?:conclusion|short|summary)|conclu(?:de[ds]?|sion)|concisely|as a result|for the first time"
    r"|announce[ds]|confirm(?:ed|s)|reveal(?:ed|s)|found that|significant(?:ly)?|important(?:ly)?|major|key"
    r"|biggest|largest|worst)\b",
    re.IGNORECASE,
)
_STIGMA_PATTERN = re.compile(
    r"\b(?:hardly|scarcely|perhaps|maybe|possibly|impossible|unclear|incidentally|by the way|anyway"
    r"|for (?:example|instance)|declined to comment)\b",
    re.IGNORECASE,
)


def select_edmundson_sentences(
    document: Document, statistics: TermStatistics, category_weights: CategoryWeights
) -> list[ScoredSentence]:
    return rank_sentences(compute_edmundson_scores(document, statistics))


def compute_edmundson_scores(document: Document, statistics: TermStatistics) -> list[float]:
    sentences = document.sentences
    texts = [document.text[sentence.start : sentence.end] for sentence in sentences]
    term_weights = _select_thematic_terms(document, statistics)
    title_stems = set(document.title_stems)
    cue_scores = _scale_by_max([len(_CUE_PATTERN.findall(text)) - len(_STIGMA_PATTERN.findall(text)) for text in texts])
    thematic_scores = _scale_by_max(
        [sum(term_weights.get(stem, 0) for stem in set(sentence.stems)) for sentence in sentences]
    )
    location_scores = [1 / (1 + position) for position in range(len(sentences))]
    title_scores = _scale_by_max([len(title_stems.intersection(sentence.stems)) for sentence in sentences])
    return [
        CUE_WORD_WEIGHT * cue_scores[index]
        + THEMATIC_TERM_WEIGHT * thematic_scores[index]
        + LOCATION_WEIGHT * location_scores[index]
        + TITLE_WORD_WEIGHT * title_scores[index]
        for index in range(len(sentences))
    ]


def _select_thematic_terms(document: Document, statistics: TermStatistics) -> dict[str, float]:
    """Returns the THEMATIC_TERM_COUNT repeated stems with the highest TF-IDF."""
    tf_idf_by_stem = {
        stem: count * statistics.compute_idf(stem) for stem, count in document.stem_frequencies.items() if count > 1
    }
    return {
        stem: tf_idf_by_stem[stem]
        for stem in nlargest(THEMATIC_TERM_COUNT, tf_idf_by_stem, key=tf_idf_by_stem.__getitem__)
    }


def _scale_by_max(values: list[float]) -> list[float]:
    max_magnitude = max(map(abs, values)) or 1
    return [value / max_magnitude for value in values]
