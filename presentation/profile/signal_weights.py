"""Weights a reader's signals, and aggregates the weights by category and by term."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from heapq import nlargest

from db.reading.profile_signals import ProfileSignal

SIGNAL_WEIGHTS = {"open": 1.0, "star": 2.0, "more": 3.0, "less": -3.0}
# Opens are frequent and weak, so they decay fast and track short-term interest. Explicit reactions decay slowly.
OPEN_SIGNAL_HALF_LIFE = timedelta(days=3)
SIGNAL_HALF_LIFE = timedelta(days=30)


@dataclass(frozen=True, slots=True)
class ProfileTerm:
    stem: str
    word: str
    strength: float  # from 0 to 1, relative to the strongest term in its list


@dataclass(frozen=True, slots=True)
class ProfileSummary:
    """A profile as displayed to its reader. Each list is sorted by descending strength."""

    category_shares: list[tuple[str, float]]  # shares of the total positive category weight
    liked_terms: list[ProfileTerm]
    disliked_terms: list[ProfileTerm]
    article_count: int  # distinct articles among the signals


def compute_signal_weights(signals: Sequence[ProfileSignal], now: datetime) -> list[float]:
    """Returns each signal's weight, decayed by age. A "less" signal zeroes the other signals for its article."""
    disliked_article_ids = {signal.article_id for signal in signals if signal.reaction_type == "less"}
    return [
        SIGNAL_WEIGHTS[signal.reaction_type]
        * _compute_decay(signal, now, OPEN_SIGNAL_HALF_LIFE if signal.reaction_type == "open" else SIGNAL_HALF_LIFE)
        if signal.reaction_type == "less" or signal.article_id not in disliked_article_ids
        else 0
        for signal in signals
    ]


def compute_evidence_weight(signals: Sequence[ProfileSignal], now: datetime) -> float:
    """Sums the absolute signal weights, which determine the profile's confidence.

    All decay by `SIGNAL_HALF_LIFE`, including opens, so that a few weeks of inactivity do not reset the profile.
    """
    return sum(
        abs(SIGNAL_WEIGHTS[signal.reaction_type]) * _compute_decay(signal, now, SIGNAL_HALF_LIFE) for signal in signals
    )


def _compute_decay(signal: ProfileSignal, now: datetime, half_life: timedelta) -> float:
    return math.exp2(min(0, (signal.created_at - now) / half_life))


def compute_category_weights(signals: Sequence[ProfileSignal], weights: Sequence[float]) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for signal, weight in zip(signals, weights, strict=True):
        if signal.category:
            totals[signal.category] += weight
    return totals


def compute_profile_term_weights(signals: Sequence[ProfileSignal], weights: Sequence[float]) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for signal, weight in zip(signals, weights, strict=True):
        for stem, strength in signal.keywords.items():
            totals[stem] += weight * strength
    return totals


def find_keyword_spelling(signal: ProfileSignal, stem: str) -> str:
    """Returns the article's spelling of `stem`.

    A keyword that occurs only in the headline has no stored spelling, so the title is searched for it.
    """
    if (word := signal.keyword_spellings.get(stem, stem)) != stem:
        return word
    prefix_matches = (
        word for word in re.findall(r"\w+", signal.title) if word.lower().startswith(stem.removesuffix("i"))
    )
    return min(prefix_matches, key=len, default=stem).lower()


def summarize_profile(signals: Sequence[ProfileSignal], now: datetime, max_term_count: int = 24) -> ProfileSummary:
    weights = compute_signal_weights(signals, now)
    words_by_stem = {
        stem: find_keyword_spelling(signal, stem) for signal in reversed(signals) for stem in signal.keywords
    }
    weights_by_stem = compute_profile_term_weights(signals, weights)

    def select_top_terms(sign: int) -> list[ProfileTerm]:
        stems = [
            stem
            for stem in nlargest(max_term_count, weights_by_stem, key=lambda stem: sign * weights_by_stem[stem])
            if sign * weights_by_stem[stem] > 0
        ]
        return [
            ProfileTerm(stem, words_by_stem[stem], weights_by_stem[stem] / weights_by_stem[stems[0]]) for stem in stems
        ]

    positive_weights = {
        name: weight for name, weight in compute_category_weights(signals, weights).items() if weight > 0
    }
    category_shares = [
        (name, weight / sum(positive_weights.values()))
        for name, weight in nlargest(len(positive_weights), positive_weights.items(), key=lambda item: item[1])
    ]
    return ProfileSummary(
        category_shares, select_top_terms(1), select_top_terms(-1), len({signal.article_id for signal in signals})
    )
