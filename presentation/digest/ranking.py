"""Scores stories for one reader by explicit interests, learned profile, outlet coverage and freshness."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from db.reading.interests import ReaderInterests
from nlp.vectors import FloatArray
from presentation.digest.candidate_articles import CandidateArticles
from presentation.digest.eligibility import Eligibility
from presentation.profile.article_matrix import BoolArray, IntArray
from presentation.profile.reader_profile import ReaderProfile, compute_affinity

PROFILE_WEIGHT = 4.0
TOPIC_WEIGHT = 1.5
TOPIC_MENTION_WEIGHT = 0.5
FOLLOWED_CATEGORY_WEIGHT = 0.8
ALWAYS_OR_RARE_BONUS = 0.3
COVERAGE_WEIGHT = 0.15  # per doubling of the outlet count
FRESHNESS_WEIGHT = 0.3
FRESHNESS_HALF_LIFE = timedelta(hours=24)
STUB_ARTICLE_PENALTY = 0.3


@dataclass(frozen=True, slots=True)
class StoryRanking:
    """Arrays with one value per eligible story."""

    lead_rows: IntArray  # rows of `CandidateArticles`
    outlet_counts: IntArray
    article_counts: IntArray  # including reprints
    is_always_feed: BoolArray
    is_rare_post: BoolArray  # from a rare feed, and covered by no other outlet
    topic_indices: IntArray  # an index into the reader's topics, or -1
    theme_indices: IntArray  # index of the nearest liked theme, or -1 if none is near
    theme_similarities: FloatArray
    # Score components.
    topic_scores: FloatArray
    category_scores: FloatArray
    profile_scores: FloatArray
    base_scores: FloatArray  # identical for all readers of the same feeds

    @property
    def total_scores(self) -> FloatArray:
        total: FloatArray = self.topic_scores + self.category_scores + self.profile_scores + self.base_scores
        total[self.is_always_feed | self.is_rare_post] += ALWAYS_OR_RARE_BONUS
        return total


def rank_stories(
    candidates: CandidateArticles,
    eligibility: Eligibility,
    interests: ReaderInterests,
    profile: ReaderProfile,
    now: datetime,
    language: str | None = None,
) -> StoryRanking:
    lead_rows = _select_lead_rows(candidates, eligibility, language)
    story_indices = candidates.story_indices[lead_rows]
    outlet_counts = candidates.count_story_outlets(eligibility.feed_ids * eligibility.is_readable)[story_indices]
    ages_in_half_lives = (
        np.maximum(now.timestamp() - candidates.published_timestamps[lead_rows], 0)
        / FRESHNESS_HALF_LIFE.total_seconds()
    )
    topic_scores, topic_indices = _score_topics(candidates, eligibility, interests.topics)
    profile_affinity = compute_affinity(profile, candidates.matrix)
    return StoryRanking(
        lead_rows=lead_rows,
        outlet_counts=outlet_counts,
        article_counts=np.bincount(candidates.story_indices[eligibility.is_readable], minlength=candidates.story_count)[
            story_indices
        ],
        is_always_feed=eligibility.is_always_feed[lead_rows],
        is_rare_post=eligibility.is_rare_feed[lead_rows]
        & ~eligibility.is_always_feed[lead_rows]
        & (outlet_counts == 1),
        topic_indices=topic_indices[story_indices],
        theme_indices=profile_affinity.theme_indices[lead_rows],
        theme_similarities=profile_affinity.theme_similarities[lead_rows],
        topic_scores=topic_scores[story_indices],
        category_scores=np.float32(FOLLOWED_CATEGORY_WEIGHT)
        * candidates.get_category_mask(interests.categories)[lead_rows],
        profile_scores=PROFILE_WEIGHT * profile_affinity.scores[lead_rows],
        base_scores=COVERAGE_WEIGHT * np.log2(outlet_counts)
        + FRESHNESS_WEIGHT * 0.5**ages_in_half_lives
        - STUB_ARTICLE_PENALTY * candidates.is_stub[lead_rows],
    )


def _select_lead_rows(candidates: CandidateArticles, eligibility: Eligibility, language: str | None) -> IntArray:
    """Returns the row of each story's lead.

    Prefers, in order: an "always" feed, `language`, full text, and an article that is not a poor lead.
    """
    rows: IntArray = np.flatnonzero(eligibility.can_lead)
    penalties = (
        candidates.is_poor_lead,
        candidates.is_stub,
        candidates.languages != language,
        ~eligibility.is_always_feed,
    )  # `lexsort` treats the last key as the most significant
    rows = rows[np.lexsort([sort_key[rows] for sort_key in (*penalties, candidates.story_indices)])]
    return rows[np.diff(candidates.story_indices[rows], prepend=-1) > 0]


def _score_topics(
    candidates: CandidateArticles, eligibility: Eligibility, topics: list[str]
) -> tuple[FloatArray, IntArray]:
    """Returns, for each story, the score of its best-matching topic and that topic's index in `topics` (or -1)."""
    scores, topic_indices = np.zeros(candidates.story_count, np.float32), np.full(candidates.story_count, -1)
    for weight, get_mask in (
        (TOPIC_MENTION_WEIGHT, lambda topic: candidates.get_mention_mask([topic])),
        (TOPIC_WEIGHT, candidates.get_topic_mask),
    ):
        for topic_index, topic in enumerate(topics):
            story_indices = candidates.story_indices[get_mask(topic) & eligibility.is_readable]
            scores[story_indices], topic_indices[story_indices] = weight, topic_index
    return scores, topic_indices
