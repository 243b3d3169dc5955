"""Computes the similarity of articles from their fingerprints, sources and publication times."""

import math
from collections.abc import Sequence
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

import numpy as np

from db.analysis.analysis_records import Fingerprint, StoryArticle
from ir.keywords import compute_dot_product
from ir.stories.recurring_titles import is_same_source
from nlp.embedding import sharpen_vectors


class SimilarityWeights(NamedTuple):
    """The weight of each component of the similarity score."""

    embedding: float
    entities: float = 0
    keywords: float = 0
    headlines: float = 0


SAME_LANGUAGE_WEIGHTS = SimilarityWeights(embedding=0.16, entities=0.06, keywords=0.33, headlines=0.21)
LATIN_SCRIPT_WEIGHTS = SimilarityWeights(embedding=0.35, entities=0.41)
# Across scripts, numbers are spelled alike but few names are.
CROSS_SCRIPT_WEIGHTS = SimilarityWeights(embedding=0.56, entities=0.24)
# Two causes of spurious similarity are discounted: one feed's house style, and a shared subject with no shared entity.
SAME_SOURCE_DISCOUNT = 0.75
NO_SHARED_ENTITY_DISCOUNT = 0.75
MIN_ENTITY_COUNT = 2  # per article, for NO_SHARED_ENTITY_DISCOUNT to apply; across scripts, only numbers count
SIMILARITY_HALF_LIFE = timedelta(days=2.5)


def compute_article_similarities(article: StoryArticle, others: Sequence[StoryArticle]) -> list[float]:
    """Scores `article` against each of `others`, from about 0 to 1, decayed by the time between them."""
    vectors = sharpen_vectors(np.array([member.fingerprint.vector for member in (article, *others)]))
    return [
        _compute_weighted_similarity(article.fingerprint, other.fingerprint, cosine)
        * (SAME_SOURCE_DISCOUNT if is_same_source(article, other) else 1)
        * 0.5 ** (abs(article.published - other.published) / SIMILARITY_HALF_LIFE)
        for other, cosine in zip(others, (vectors[1:] @ vectors[0]).tolist(), strict=True)
    ]


def _compute_weighted_similarity(fingerprint: Fingerprint, other: Fingerprint, cosine: float) -> float:
    entity_score = compute_dot_product(fingerprint.entity_weights, other.entity_weights)
    keyword_score = headline_score = 0.0
    if fingerprint.language == other.language:
        weights, keyword_score = SAME_LANGUAGE_WEIGHTS, compute_dot_product(fingerprint.keywords, other.keywords)
        headline_score = (coverage := _compute_headline_coverage(fingerprint, other)) and math.sqrt(
            coverage * _compute_headline_coverage(other, fingerprint)
        )
    else:
        weights = (
            LATIN_SCRIPT_WEIGHTS if _is_latin_script(fingerprint) and _is_latin_script(other) else CROSS_SCRIPT_WEIGHTS
        )
    score = (
        weights.embedding * cosine
        + weights.entities * entity_score
        + weights.keywords * keyword_score
        + weights.headlines * headline_score
    )
    if entity_score:
        return score
    entity_counts = [
        sum(map(str.isdigit, operand.entity_weights))
        if weights is CROSS_SCRIPT_WEIGHTS
        else len(operand.entity_weights)
        for operand in (fingerprint, other)
    ]
    return score if min(entity_counts) < MIN_ENTITY_COUNT else NO_SHARED_ENTITY_DISCOUNT * score


def _compute_headline_coverage(fingerprint: Fingerprint, other: Fingerprint) -> float:
    """Returns the weighted share of the title stems of `fingerprint` that are keywords of `other`.

    Reports of two different sports matches differ only in this.
    """
    if other.keywords.keys().isdisjoint(fingerprint.title_stems):
        return 0
    weights = {stem: fingerprint.keywords.get(stem, 0) ** 2 for stem in fingerprint.title_stems}
    return sum(weight for stem, weight in weights.items() if stem in other.keywords) / (sum(weights.values()) or 1)


def _is_latin_script(fingerprint: Fingerprint) -> bool:
    """Returns whether at least half of the top nine keywords are in the Latin script."""
    return sum(stem < "\u0250" for stem in islice(fingerprint.keywords, 9)) >= min(len(fingerprint.keywords), 9) / 2
