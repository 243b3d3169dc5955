"""Selects a digest's stories greedily, penalizing each for its overlap with those already selected."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from db.users.readers import ReaderPreferences
from nlp.vectors import FloatArray
from presentation.digest.candidate_articles import CandidateArticles
from presentation.digest.eligibility import Eligibility
from presentation.digest.ranking import StoryRanking
from presentation.profile.article_matrix import BoolArray, IntArray

MAX_TOP_STORY_COUNT = 5
MAX_COMPARISONS_PER_SLOT = 24  # stories whose embeddings are compared with the selection, per slot
REDUNDANCY_THRESHOLD = 0.35  # cosine similarity above which two stories count as redundant
REDUNDANCY_WEIGHT = 3.0
OVER_QUOTA_PENALTY = 100.0  # exceeds any score, so a group over its quota ranks below all other stories
MIN_FEED_COUNT_FOR_LIMIT = 3
SLOTS_PER_RARE_POST = 5
SLOTS_PER_EXPLORATION_STORY = 6
CATEGORY_SIZE_WEIGHT = 0.1  # per doubling of the category's story count


@dataclass(frozen=True, slots=True)
class StorySelection:
    """Indices into a `StoryRanking`."""

    top_indices: list[int]
    personal_indices: list[int]


@dataclass(frozen=True, slots=True)
class DiversityConstraint:
    """Limits how much of a digest one group of stories (a feed, category, topic and so on) may take."""

    group_ids: IntArray  # per story; -1 for no group
    penalty_per_story: float  # added to the cost of a group's stories each time one is selected
    quota_share: float  # share of the slots at which `over_quota_penalty` applies
    max_share: float = 1  # hard limit, enforced even if slots stay empty
    over_quota_penalty: float = OVER_QUOTA_PENALTY


def count_top_story_slots(preferences: ReaderPreferences) -> int:
    return min(MAX_TOP_STORY_COUNT, preferences.length // 3) if preferences.top_stories else 0


def select_stories(
    ranking: StoryRanking, candidates: CandidateArticles, eligibility: Eligibility, slot_count: int, top_count: int
) -> StorySelection:
    lead_rows = ranking.lead_rows
    # A story with several outlets counts toward no feed's quota.
    feed_ids = np.where(ranking.outlet_counts > 1, -1, eligibility.feed_ids[lead_rows])
    has_enough_feeds = (
        np.count_nonzero(np.bincount(eligibility.feed_ids[eligibility.can_lead])) >= MIN_FEED_COUNT_FOR_LIMIT
    )
    feed_constraint = DiversityConstraint(
        feed_ids, penalty_per_story=0.08, quota_share=1 / 4, max_share=1 / 2 if has_enough_feeds else 1
    )
    rare_share = max(1, slot_count // SLOTS_PER_RARE_POST) / slot_count if slot_count else 1
    constraints = [
        feed_constraint,
        DiversityConstraint(
            np.where(ranking.is_rare_post, 0, -1),
            penalty_per_story=0.1,
            quota_share=rare_share,
            over_quota_penalty=10_000,
        ),
        DiversityConstraint(
            candidates.matrix.categories[lead_rows], penalty_per_story=1.3 / max(slot_count, 1), quota_share=3 / 5
        ),
        DiversityConstraint(ranking.topic_indices, penalty_per_story=0.2, quota_share=1 / 3),
        DiversityConstraint(ranking.theme_indices, penalty_per_story=0.15, quota_share=1 / 2),
        DiversityConstraint(candidates.main_keyword_ids[lead_rows], penalty_per_story=0.25, quota_share=1 / 4),
    ]
    selector = GreedyStorySelector(candidates, lead_rows, constraints, slot_count)

    top_coverage_indices = np.lexsort((-ranking.base_scores, -ranking.article_counts, -ranking.outlet_counts))[
        :top_count
    ]
    top_indices = top_coverage_indices[ranking.outlet_counts[top_coverage_indices] > 1].tolist()
    for story_index in top_indices:
        selector.mark_selected(story_index)
    always_indices = selector.select_best(
        math.ceil(slot_count / 3), _compute_round_robin_scores(ranking, candidates, eligibility), ranking.is_always_feed
    )
    full_mask = np.ones(len(lead_rows), bool)
    # Reserve slots that ignore the profile: a reader can signal a new interest only in stories that are shown.
    exploration_count = slot_count // SLOTS_PER_EXPLORATION_STORY if ranking.profile_scores.any() else 0
    personal_indices = always_indices + selector.select_best(
        slot_count - len(top_indices) - len(always_indices) - exploration_count, ranking.total_scores, full_mask
    )
    category_ids = candidates.matrix.categories[lead_rows]
    # A larger category is more likely to contain a new interest.
    exploration_scores = ranking.total_scores - np.maximum(ranking.profile_scores, 0)
    exploration_scores += CATEGORY_SIZE_WEIGHT * np.log2(np.bincount(category_ids)[category_ids])
    exploration_indices: list[int] = []
    for _ in range(exploration_count):
        is_new_category = (
            np.bincount(
                category_ids[personal_indices + exploration_indices], minlength=len(candidates.matrix.category_ids)
            )[category_ids]
            == 0
        )
        exploration_indices += selector.select_best(1, exploration_scores, is_new_category)
    personal_indices += exploration_indices + selector.select_best(
        exploration_count - len(exploration_indices), ranking.total_scores, full_mask
    )
    return StorySelection(top_indices, personal_indices)


def _compute_round_robin_scores(
    ranking: StoryRanking, candidates: CandidateArticles, eligibility: Eligibility
) -> FloatArray:
    """Returns scores that order "always" stories round-robin by feed, so that no busy feed displaces others."""
    story_indices = np.flatnonzero(ranking.is_always_feed)
    story_indices = story_indices[
        np.argsort(candidates.analysed_timestamps[ranking.lead_rows[story_indices]], kind="stable")
    ]
    scores = np.zeros(len(ranking.lead_rows), np.float32)
    counts_by_feed: dict[int, int] = {}
    for position, (story_index, feed_id) in enumerate(
        zip(story_indices.tolist(), eligibility.feed_ids[ranking.lead_rows[story_indices]].tolist(), strict=True)
    ):
        counts_by_feed[feed_id] = counts_by_feed.get(feed_id, 0) + 1
        scores[story_index] = -10 * OVER_QUOTA_PENALTY * (counts_by_feed[feed_id] * len(story_indices) + position)
    return scores


class GreedyStorySelector:
    def __init__(
        self,
        candidates: CandidateArticles,
        lead_rows: IntArray,
        constraints: list[DiversityConstraint],
        slot_count: int,
    ) -> None:
        self._unit_vectors = candidates.matrix.unit_vectors
        self._lead_rows = lead_rows
        self._constraints = constraints
        self._slot_count = slot_count
        self._costs = np.zeros(len(lead_rows))
        self._group_counts: Counter[tuple[int, int]] = Counter()
        self._selected_vectors = np.zeros((slot_count, self._unit_vectors.shape[1]), np.float32)
        self._selected_count = 0

    def select_best(self, max_count: int, scores: FloatArray, allowed_mask: BoolArray) -> list[int]:
        """Selects up to `max_count` more stories within `allowed_mask`, and returns their indices, best first."""
        gains = np.where(allowed_mask, scores, -np.inf)
        story_indices: list[int] = []
        while (
            len(story_indices) < max_count
            and (story_index := self._find_min_cost_story(self._costs - gains)) is not None
        ):
            self.mark_selected(story_index)
            story_indices.append(story_index)
        return story_indices

    def _find_min_cost_story(self, costs: NDArray[np.float64]) -> int | None:
        """Returns the index of the story with the lowest cost including redundancy, or None. Overwrites `costs`.

        Redundancy only increases a cost, so the search stops at the first story whose base cost cannot beat the best.
        """
        best_index, min_cost = None, np.inf
        for _ in range(min(MAX_COMPARISONS_PER_SLOT, len(costs))):
            story_index = int(costs.argmin())
            if costs[story_index] >= min_cost:
                break
            similarity = (self._selected_vectors @ self._unit_vectors[self._lead_rows[story_index]]).max()
            cost = costs[story_index] + REDUNDANCY_WEIGHT * max(similarity - REDUNDANCY_THRESHOLD, 0)
            if cost < min_cost:
                best_index, min_cost = story_index, cost
            costs[story_index] = np.inf
        return best_index

    def mark_selected(self, story_index: int) -> None:
        """Adds a story to the selection, and raises the costs of the stories that share a group with it."""
        self._selected_vectors[self._selected_count] = self._unit_vectors[self._lead_rows[story_index]]
        self._selected_count += 1
        self._costs[story_index] = np.inf
        for constraint_index, constraint in enumerate(self._constraints):
            if (group_id := int(constraint.group_ids[story_index])) >= 0:
                self._group_counts[constraint_index, group_id] += 1
                share = self._group_counts[constraint_index, group_id] / self._slot_count
                cost = np.inf if share >= constraint.max_share else constraint.penalty_per_story
                cost += constraint.over_quota_penalty * (share >= constraint.quota_share)
                self._costs[(constraint.group_ids == group_id).nonzero()] += cost
