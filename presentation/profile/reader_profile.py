"""Builds a reader's profile from their own signals only, and scores articles against it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from db.analysis.vectors import unpack_vectors
from db.reading.profile_signals import ProfileSignal
from nlp.vectors import FloatArray, normalise_vectors
from presentation.profile.article_matrix import ArticleMatrix, IntArray
from presentation.profile.signal_weights import (
    compute_category_weights,
    compute_evidence_weight,
    compute_profile_term_weights,
    compute_signal_weights,
)

MAX_THEME_COUNT = 16
THEME_SIMILARITY_THRESHOLD = 0.35  # a cosine; unrelated articles are near 0
THEME_SOFTMAX_SCALE = 4  # higher values weight an article's nearest theme more, relative to the others
MAX_LIKED_TERM_COUNT = 60
MAX_DISLIKED_TERM_COUNT = 20
PROFILE_TERM_WEIGHT = 0.6
PROFILE_CATEGORY_WEIGHT = 0.2
HALF_CONFIDENCE_WEIGHT = 1  # total signal weight at which confidence is 0.5


@dataclass(frozen=True, slots=True)
class ThemeClusters:
    """A reader's distinct interests, each a unit centroid in the space of `ArticleMatrix.unit_vectors`."""

    centroids: FloatArray
    weights: FloatArray


@dataclass(frozen=True, slots=True)
class ReaderProfile:
    liked_themes: ThemeClusters
    disliked_themes: ThemeClusters
    term_weights: dict[str, float]  # by stem; negative if disliked
    category_weights: dict[str, float]  # by category; negative if disliked
    confidence: float  # from 0 to 1


@dataclass(frozen=True, slots=True)
class ProfileAffinity:
    """Arrays with one value per row of an `ArticleMatrix`."""

    scores: FloatArray
    theme_similarities: FloatArray  # the cosine to the nearest liked theme
    theme_indices: IntArray  # index of that theme, or -1 if none exceeds `THEME_SIMILARITY_THRESHOLD`


def build_reader_profile(signals: Sequence[ProfileSignal], matrix: ArticleMatrix, now: datetime) -> ReaderProfile:
    weights = compute_signal_weights(signals, now)
    signed_weights = np.array(weights, np.float32)
    unit_vectors = matrix.normalize_vectors(unpack_vectors(signal.vector for signal in signals))
    has_vector = unit_vectors.any(axis=1)
    is_liked, is_disliked = has_vector & (signed_weights > 0), has_vector & (signed_weights < 0)
    total_weight = float(np.abs(signed_weights).sum())

    weights_by_stem = compute_profile_term_weights(signals, weights)
    stems = sorted(weights_by_stem, key=weights_by_stem.__getitem__)
    selected_stems = stems[:MAX_DISLIKED_TERM_COUNT] + stems[-MAX_LIKED_TERM_COUNT:]
    scaled_weights = {
        stem: math.copysign(abs(weights_by_stem[stem]) ** 0.5, weights_by_stem[stem]) for stem in selected_stems
    }
    norm = math.hypot(*scaled_weights.values()) or 1
    return ReaderProfile(
        liked_themes=cluster_themes(unit_vectors[is_liked], signed_weights[is_liked]),
        disliked_themes=cluster_themes(unit_vectors[is_disliked], -signed_weights[is_disliked]),
        term_weights={stem: weight / norm for stem, weight in scaled_weights.items()},
        category_weights={
            name: weight / (total_weight or 1) for name, weight in compute_category_weights(signals, weights).items()
        },
        confidence=1 - HALF_CONFIDENCE_WEIGHT / (compute_evidence_weight(signals, now) + HALF_CONFIDENCE_WEIGHT),
    )


def cluster_themes(unit_vectors: FloatArray, weights: FloatArray) -> ThemeClusters:
    """Clusters `unit_vectors` into at most `MAX_THEME_COUNT` themes.

    Each seed is the vector with the highest weight that is not similar to an earlier seed. Every vector is then
    assigned to its nearest seed.
    """
    if not len(unit_vectors):
        return ThemeClusters(unit_vectors, weights)
    similarities: list[FloatArray] = []
    unassigned_weights = weights.copy()
    while len(similarities) < MAX_THEME_COUNT and unassigned_weights.any():
        similarities.append(unit_vectors @ unit_vectors[unassigned_weights.argmax()])
        unassigned_weights[similarities[-1] > THEME_SIMILARITY_THRESHOLD] = 0
    membership_weights = np.eye(len(similarities), dtype=np.float32)[np.argmax(similarities, axis=0)].T * weights
    return ThemeClusters(normalise_vectors(membership_weights @ unit_vectors), membership_weights.sum(axis=1))


def compute_affinity(
    profile: ReaderProfile, matrix: ArticleMatrix, rows: IntArray | slice = slice(None)
) -> ProfileAffinity:
    # One matrix product for liked and disliked themes, since reading `unit_vectors` dominates the cost.
    centroids = np.concatenate([profile.liked_themes.centroids, profile.disliked_themes.centroids])
    liked_cosines, disliked_cosines = np.split(
        (matrix.unit_vectors[rows] @ centroids.T).T.copy(), [len(profile.liked_themes.weights)]
    )
    # As for terms and themes, the square root keeps a large interest from dominating a small or new one.
    row_category_weights = matrix.map_category_values(profile.category_weights)[rows]
    scores = np.asarray(
        PROFILE_CATEGORY_WEIGHT * np.sign(row_category_weights) * np.sqrt(np.abs(row_category_weights)), np.float32
    )
    scores += PROFILE_TERM_WEIGHT * matrix.keywords.compute_dot_products(profile.term_weights)[rows]
    theme_similarities, theme_indices = np.zeros_like(scores), np.full(len(scores), -1)
    if len(profile.liked_themes.weights):
        theme_weights = np.sqrt(profile.liked_themes.weights)
        scores += (
            np.log(theme_weights / theme_weights.sum() @ np.exp(THEME_SOFTMAX_SCALE * liked_cosines))
            / THEME_SOFTMAX_SCALE
        )
        theme_similarities = liked_cosines.max(axis=0)
        theme_indices = np.where(theme_similarities > THEME_SIMILARITY_THRESHOLD, liked_cosines.argmax(axis=0), -1)
    scores *= profile.confidence
    if len(profile.disliked_themes.weights):
        strengths = profile.disliked_themes.weights / (profile.disliked_themes.weights + HALF_CONFIDENCE_WEIGHT)
        excess_similarities = np.maximum(disliked_cosines - THEME_SIMILARITY_THRESHOLD / 2, 0)
        scores -= (strengths[:, None] * excess_similarities).max(axis=0)
    return ProfileAffinity(scores, theme_similarities, theme_indices)
