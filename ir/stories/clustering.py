"""Assigns each new article to a recent story or a new one, and merges recent stories about the same event."""

import math
from bisect import bisect, insort
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from itertools import count, islice
from operator import attrgetter
from statistics import geometric_mean, mean
from typing import NamedTuple

from db.analysis.analysis_records import StoryArticle
from db.analysis.story_articles import (
    MAX_CANDIDATE_STORIES,
    MAX_COMPARED_ARTICLES_PER_STORY,
    MAX_NEIGHBOURS_PER_KEY,
    STORY_MATCH_WINDOW,
    compute_story_keys,
)
from ir.stories.article_roles import compute_centralities, is_development, is_reprint
from ir.stories.neighbours import RecentVectorIndex
from ir.stories.recurring_titles import has_shared_subject, is_same_series, is_separate_issue, is_separate_publication
from ir.stories.similarity import compute_article_similarities

STORY_MATCH_THRESHOLD = 0.25
CONFIDENT_MATCH_THRESHOLD = 0.45
# Chance similarity grows with news volume, so the discount on match scores grows between these article counts.
LOW_VOLUME_ARTICLE_COUNT, HIGH_VOLUME_ARTICLE_COUNT = 10, 1000
HIGH_VOLUME_DISCOUNT = 0.8
MAX_MERGE_AGE = timedelta(days=2)
MAX_MERGED_ARTICLE_COUNT = 12  # the maximum size of a story that is merged into another
SIMILARITY_FLOOR = 0.01

_get_published = attrgetter("published")


class _StoryMatch(NamedTuple):
    score: float
    story_id: int


class StoryIndex:
    """An in-memory index of stories by keyword, embedding and time, loaded from Postgres or the input of `analyze`."""

    def __init__(
        self,
        initial_articles: Iterable[StoryArticle] = (),
        generate_story_id: Callable[[], int] | None = None,
        count_in_window: Callable[[StoryArticle], int] | None = None,
        threshold: float = STORY_MATCH_THRESHOLD,
    ) -> None:
        """Indexes `initial_articles`.

        `count_in_window` returns the article count within STORY_MATCH_WINDOW of an article. Pass it when
        `initial_articles` is only a subset of the stored articles.
        """
        self.articles_by_story: dict[int, list[StoryArticle]] = defaultdict(list)
        self._inverted_index: dict[int, list[StoryArticle]] = defaultdict(list)
        self.merges: dict[int, int] = {}  # merged story id -> surviving story id
        self._indexed_articles: list[StoryArticle] = []
        self._vectors = RecentVectorIndex()
        self._generate_story_id = generate_story_id or count(1).__next__
        self._count_in_window = count_in_window or self._vectors.count_in_window
        self._threshold = threshold
        for member in initial_articles:
            self._index_article(member)

    def assign_stories(self, articles: Sequence[StoryArticle]) -> None:
        """Sets each article's `story_id`, `reprint` and `is_development`. An existing `story_id` is kept.

        Ambiguous matches are assigned last, because a later article in the batch may create a better matching story.
        """
        ambiguous_articles = []
        for article in sorted(articles, key=lambda article: article.story_id is None):
            if article.story_id is not None:
                self._index_article(article)
                continue
            matches = self._find_matches(article)
            if matches and self._threshold <= matches[0].score < CONFIDENT_MATCH_THRESHOLD:
                ambiguous_articles.append(article)
            else:
                self._assign_article(article, matches)
        for article in ambiguous_articles:
            self._assign_article(article, self._find_matches(article))

    def has_match(self, article: StoryArticle) -> bool:
        """Returns whether any indexed article is similar enough to `article` for its story to be a candidate."""
        return bool(self._find_matches(article))

    def _assign_article(self, article: StoryArticle, matches: list[_StoryMatch]) -> None:
        if not matches or matches[0].score < self._threshold:
            article.story_id = self._generate_story_id()
            self._index_article(article)
            return
        self._join_story(article, story_id := matches[0].story_id)
        self._index_article(article)
        for score, other_id in matches[1:]:  # an article that matches two stories may link them
            older_id, newer_id = sorted((story_id, other_id))
            if score >= self._threshold and self._should_merge(older_id, newer_id, article):
                self._merge_stories(newer_id, story_id := older_id)

    def _join_story(self, article: StoryArticle, story_id: int) -> None:
        earlier_articles = self._select_comparison_articles(story_id)
        article.story_id = story_id
        article.reprint = any(is_reprint(article, other) for other in earlier_articles)
        article.is_development = not article.reprint and is_development(article, earlier_articles)

    def _should_merge(self, older_id: int, newer_id: int, linking_article: StoryArticle) -> bool:
        """Returns whether both stories are recent, and the newer one is small and on average matches the older."""
        newer_members, older_members = self.articles_by_story[newer_id], self._select_comparison_articles(older_id)
        if len(newer_members) > MAX_MERGED_ARTICLE_COUNT or any(
            abs(linking_article.published - member.published) > MAX_MERGE_AGE
            for member in newer_members + older_members
        ):
            return False
        scores = [
            _compute_match_score(
                article,
                older_members,
                dict(zip(older_members, compute_article_similarities(article, older_members), strict=True)),
            )
            for article in newer_members
        ]
        return self._compute_volume_discount(linking_article) * mean(scores) >= self._threshold

    def _merge_stories(self, newer_id: int, older_id: int) -> None:
        for member in self.articles_by_story.pop(newer_id):
            self._join_story(member, older_id)
            self.articles_by_story[older_id].append(member)
        self.merges = {
            merged_id: older_id if target_id == newer_id else target_id for merged_id, target_id in self.merges.items()
        } | {newer_id: older_id}

    def compute_story_centralities(self, story_id: int) -> list[StoryArticle]:
        """Sets the centrality of the story's articles, and returns them."""
        members = self.articles_by_story[story_id]
        for member, centrality in zip(members, compute_centralities(members), strict=True):
            member.centrality = centrality
        return members

    def _index_article(self, member: StoryArticle) -> None:
        assert member.story_id is not None
        self.articles_by_story[member.story_id].append(member)
        for key in compute_story_keys(member):
            insort(self._inverted_index[key], member, key=_get_published)
        self._vectors.add(len(self._indexed_articles), member.scope, member.published, member.fingerprint.vector)
        self._indexed_articles.append(member)

    def _select_comparison_articles(self, story_id: int) -> list[StoryArticle]:
        """Returns the story's articles to compare with: the latest, originals before reprints."""
        latest_articles = list(islice(reversed(self.articles_by_story[story_id]), 10 * MAX_COMPARED_ARTICLES_PER_STORY))
        return sorted(latest_articles, key=attrgetter("reprint"))[:MAX_COMPARED_ARTICLES_PER_STORY]

    def _find_candidate_stories(self, article: StoryArticle) -> list[int]:
        """Returns the stories in the time window that share the most keys with `article` or are nearest to it."""
        votes: Counter[int] = Counter()
        for key in compute_story_keys(article):
            postings = self._inverted_index.get(key, [])
            insertion_index = bisect(postings, article.published, key=_get_published)
            nearby_articles = postings[
                max(insertion_index - MAX_NEIGHBOURS_PER_KEY, 0) : insertion_index + MAX_NEIGHBOURS_PER_KEY
            ]
            votes.update(
                {
                    member.story_id
                    for member in nearby_articles
                    if member.story_id and abs(member.published - article.published) <= STORY_MATCH_WINDOW
                }
            )
        key_story_ids = sorted(votes, key=lambda story_id: (-votes[story_id], -story_id))[:MAX_CANDIDATE_STORIES]
        embedding_story_ids = (
            self._indexed_articles[index].story_id for index in self._vectors.find_neighbour_ids([article])
        )
        return list(dict.fromkeys([*key_story_ids, *filter(None, embedding_story_ids)]))

    def _find_matches(self, article: StoryArticle) -> list[_StoryMatch]:
        """Returns the stories that `article` might join, by descending score."""
        members_by_story = {
            story_id: self._select_comparison_articles(story_id) for story_id in self._find_candidate_stories(article)
        }
        others = [member for members in members_by_story.values() for member in members]
        similarity_by_article = dict(zip(others, compute_article_similarities(article, others), strict=True))
        discount = self._compute_volume_discount(article)
        matches = [
            _StoryMatch(discount * _compute_match_score(article, members, similarity_by_article), story_id)
            for story_id, members in members_by_story.items()
            if discount * max(map(similarity_by_article.__getitem__, members)) >= self._threshold
        ]
        return sorted(matches, reverse=True)

    def _compute_volume_discount(self, article: StoryArticle) -> float:
        relative_volume = math.log(
            min(max(self._count_in_window(article), LOW_VOLUME_ARTICLE_COUNT), HIGH_VOLUME_ARTICLE_COUNT)
            / LOW_VOLUME_ARTICLE_COUNT,
            HIGH_VOLUME_ARTICLE_COUNT / LOW_VOLUME_ARTICLE_COUNT,
        )
        return 1 - (1 - HIGH_VOLUME_DISCOUNT) * relative_volume


def _compute_match_score(
    article: StoryArticle, members: list[StoryArticle], similarity_by_article: dict[StoryArticle, float]
) -> float:
    """Scores an article against a story by mean similarity. The mean is geometric, so one close match is not enough."""
    if any(is_separate_issue(article, other) or is_separate_publication(article, other) for other in members):
        return 0
    non_series_members = [other for other in members if not is_same_series(article, other)]
    reposts = [other for other in members if other.fingerprint.title == article.fingerprint.title]
    if any(is_reprint(article, other) and has_shared_subject(article, other) for other in non_series_members + reposts):
        return 1
    if not any(has_shared_subject(article, other) for other in non_series_members):
        return 0
    originals = [other for other in non_series_members if not other.reprint] or non_series_members
    return geometric_mean(max(similarity_by_article[other], SIMILARITY_FLOOR) for other in originals)
