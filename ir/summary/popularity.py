"""Kumar et al., "An Improved Approach to Extract Document Summaries Based on Popularity", 4.1."""

from collections.abc import Sequence
from itertools import combinations

from db.text.document_records import Document
from db.text.term_statistics import TermStatistics
from ir.summary.selection import CategoryWeights, ScoredSentence, compute_dice_similarity
from ir.summary.themes import (
    SENTENCE_SIMILARITY_THRESHOLD,
    StemSet,
    build_stem_sets,
    cluster_sentences,
    rank_sentences_by_theme,
)


def select_popular_sentences(
    document: Document, statistics: TermStatistics, category_weights: CategoryWeights
) -> list[ScoredSentence]:
    stem_sets = build_stem_sets(document)
    return rank_sentences_by_theme(cluster_sentences(stem_sets), compute_popularity_scores(stem_sets))


def compute_popularity_scores(stem_sets: Sequence[StemSet]) -> list[int]:
    """Counts, for each sentence, the other sentences whose similarity reaches SENTENCE_SIMILARITY_THRESHOLD."""
    similar_counts = [0] * len(stem_sets)
    for first_index, second_index in combinations(range(len(stem_sets)), 2):
        if compute_dice_similarity(stem_sets[first_index], stem_sets[second_index]) >= SENTENCE_SIMILARITY_THRESHOLD:
            similar_counts[first_index] += 1
            similar_counts[second_index] += 1
    return similar_counts
