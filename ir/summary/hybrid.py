"""Kumar et al., "An Improved Approach to Extract Document Summaries Based on Popularity", 4.2."""

from collections.abc import Sequence

from db.text.document_records import Document
from db.text.term_statistics import TermStatistics
from ir.summary.popularity import compute_popularity_scores
from ir.summary.selection import CategoryWeights, ScoredSentence, scale_min_max
from ir.summary.themes import build_stem_sets, cluster_sentences, rank_sentences_by_theme
from ir.summary.weight import compute_edmundson_scores

HYBRID_EDMUNDSON_WEIGHT, HYBRID_POPULARITY_WEIGHT = 0.4, 0.6


def select_hybrid_sentences(
    document: Document, statistics: TermStatistics, category_weights: CategoryWeights
) -> list[ScoredSentence]:
    stem_sets = build_stem_sets(document)
    combined_scores = combine_hybrid_scores(
        compute_edmundson_scores(document, statistics)[: len(stem_sets)],
        compute_popularity_scores(stem_sets),
    )
    return rank_sentences_by_theme(cluster_sentences(stem_sets), combined_scores)


def combine_hybrid_scores(edmundson_scores: Sequence[float], popularity_scores: Sequence[float]) -> list[float]:
    return [
        HYBRID_EDMUNDSON_WEIGHT * edmundson_score + HYBRID_POPULARITY_WEIGHT * popularity_score
        for edmundson_score, popularity_score in zip(
            scale_min_max(edmundson_scores), scale_min_max(popularity_scores), strict=True
        )
    ]
