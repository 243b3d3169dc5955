"""Computes an article's keyword weights, which categories, stories and readers' profiles share."""

import math

import numpy as np
from numpy.typing import NDArray

from db.text.document_records import Document
from db.text.term_statistics import TermStatistics

MAX_KEYWORD_COUNT = 128
TITLE_KEYWORD_WEIGHT = 3  # a title word counts as this many occurrences in the first sentence
HALF_WEIGHT_SENTENCE_POSITION = 10  # weights decay with position, because news puts the main event first
IDF_EXPONENT = 0.8
MIN_IDF_DOCUMENT_COUNT = 30  # per language; with fewer, rarity is also estimated from stem length
RARE_STEM_LENGTH = 7


def compute_keyword_weights(document: Document, statistics: TermStatistics) -> dict[str, float]:
    """Returns the top MAX_KEYWORD_COUNT stems by descending TF-IDF weight, as a unit-length sparse vector."""
    weighted_counts = dict.fromkeys(document.stem_spellings, 0.0)
    for position, sentence in enumerate(document.sentences):
        position_weight = 1 / (1 + position / HALF_WEIGHT_SENTENCE_POSITION)
        for stem in sentence.stems:
            weighted_counts[stem] += position_weight
    for stem in dict.fromkeys(document.title_stems):
        weighted_counts[stem] = weighted_counts.get(stem, 0) + TITLE_KEYWORD_WEIGHT
    weights = (
        np.sqrt(np.fromiter(weighted_counts.values(), float)) * statistics.compute_idfs(weighted_counts) ** IDF_EXPONENT
    )
    if statistics.document_count < MIN_IDF_DOCUMENT_COUNT:
        weights *= list(map(_estimate_rarity, weighted_counts))
    return _normalise_top_weights(list(weighted_counts), weights, MAX_KEYWORD_COUNT)


def _estimate_rarity(stem: str) -> float:
    """Estimates a stem's rarity from its length, for a language with too few documents for IDF."""
    is_alphabetic = stem[0] < "\u0e00"  # scripts from U+0E00 (Thai) upwards are unspaced or syllabic
    return min(len(stem) / RARE_STEM_LENGTH, 1) ** 2 if is_alphabetic else 1


def select_top_keywords(weights: dict[str, float], count: int) -> dict[str, float]:
    """Returns the `count` largest `weights` in descending order, scaled to unit length."""
    return _normalise_top_weights(list(weights), np.fromiter(weights.values(), float), count)


def _normalise_top_weights(stems: list[str], weights: NDArray[np.float64], count: int) -> dict[str, float]:
    top_indices = (-weights).argsort(kind="stable")[:count]
    top_weights = weights[top_indices]
    rounded_weights = np.maximum((top_weights / math.sqrt(top_weights @ top_weights or 1)).round(4), 0.0001)
    return dict(zip([stems[index] for index in top_indices.tolist()], rounded_weights.tolist(), strict=True))


def compute_dot_product(first: dict[str, float], second: dict[str, float]) -> float:
    return math.fsum([first[stem] * second[stem] for stem in first.keys() & second.keys()])
