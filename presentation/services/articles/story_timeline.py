"""Finds a story's related stories: earlier events on the same subject."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from db.connection import Connection
from db.reading.mutes import Mutes
from db.reading.related_stories import ArticleKeywords, list_related_story_ids, load_article_keywords
from db.reading.visible_articles import ArticleListItem, list_story_articles

RELATED_STORY_WINDOW = timedelta(weeks=6)
SAME_EVENT_WINDOW = timedelta(hours=18)  # stories that start closer together may report the same event
MAX_RELATED_STORY_COUNT = 5
MAX_COMPARED_ARTICLE_COUNT = 6  # per story, the most central first
RELATED_STORY_KINDS = ("report", "post")  # a series of releases or episodes is not a developing story

# Thresholds on the cosine similarity of two stories' keywords.
RELATED_THRESHOLD = 0.3
RELATED_WITHOUT_NAME_THRESHOLD = 0.45  # if they share no proper name
SAME_EVENT_THRESHOLD, SAME_EVENT_NEXT_DAY_THRESHOLD = 0.7, 0.45
# Counts of a story's highest-weighted keywords.
TOP_KEYWORD_COUNT, MIN_SHARED_TOP_KEYWORD_COUNT = 8, 2
PRIMARY_KEYWORD_COUNT = 3


@dataclass(frozen=True, slots=True)
class RelatedStory:
    """An earlier story on the same subject."""

    started_at: datetime
    lead: ArticleListItem


@dataclass(frozen=True, slots=True)
class StoryKeywords:
    """A story's keyword vector, summed over its articles."""

    story_id: int
    started_at: datetime
    keywords: dict[str, float]  # by descending weight, normalized to unit length
    name_stems: set[str]  # keywords spelled with a capital, or in a caseless script

    @classmethod
    def from_articles(
        cls, story_id: int, started_at: datetime, article_keywords: Sequence[ArticleKeywords]
    ) -> StoryKeywords:
        weights: dict[str, float] = defaultdict(float)
        for article in article_keywords:
            for stem, weight in article.keywords.items():
                weights[stem] += weight
        norm = math.hypot(*weights.values()) or 1
        keywords = {stem: weights[stem] / norm for stem in sorted(weights, key=weights.__getitem__, reverse=True)}
        spellings = (pair for article in article_keywords for pair in article.keyword_spellings.items())
        return cls(
            story_id, started_at, keywords, {stem for stem, word in spellings if word.isalpha() and not word.islower()}
        )

    def get_top_stems(self, count: int) -> set[str]:
        return set(list(self.keywords)[:count])

    def compute_similarity(self, other: StoryKeywords) -> float:
        return sum(self.keywords[stem] * other.keywords[stem] for stem in self.keywords.keys() & other.keywords.keys())

    def has_distinct_topic(self, other: StoryKeywords) -> bool:
        """Returns whether any of this story's primary keywords is absent from `other`."""
        return bool(self.get_top_stems(PRIMARY_KEYWORD_COUNT) - other.keywords.keys())


def is_related_story(story: StoryKeywords, other: StoryKeywords) -> bool:
    """Returns whether two stories have the same subject.

    Similarity is not enough: two hurricanes, or two disputes about one politician, share many keywords, but each has a
    distinct topic.
    """
    shared_stems = story.get_top_stems(TOP_KEYWORD_COUNT) & other.get_top_stems(TOP_KEYWORD_COUNT)
    return (
        len(shared_stems) >= MIN_SHARED_TOP_KEYWORD_COUNT
        and story.compute_similarity(other)
        >= (RELATED_THRESHOLD if shared_stems & story.name_stems & other.name_stems else RELATED_WITHOUT_NAME_THRESHOLD)
        and not (story.has_distinct_topic(other) and other.has_distinct_topic(story))
    )


def select_related_stories(story: StoryKeywords, other_stories: Iterable[StoryKeywords]) -> list[StoryKeywords]:
    """Returns the most similar earlier related stories, oldest first, with at most one per event."""
    timeline = [story]
    for other in sorted(other_stories, key=story.compute_similarity, reverse=True):
        if (
            other.started_at < story.started_at
            and is_related_story(story, other)
            and not any(_is_same_event(other, selected_story) for selected_story in timeline)
        ):
            timeline.append(other)
    return sorted(timeline[1 : 1 + MAX_RELATED_STORY_COUNT], key=lambda related_story: related_story.started_at)


def _is_same_event(story: StoryKeywords, other: StoryKeywords) -> bool:
    time_gap = abs(story.started_at - other.started_at)
    return time_gap < SAME_EVENT_WINDOW or story.compute_similarity(other) >= (
        SAME_EVENT_NEXT_DAY_THRESHOLD if time_gap < 2 * SAME_EVENT_WINDOW else SAME_EVENT_THRESHOLD
    )


def get_related_stories(
    conn: Connection, viewer_id: int, active_mutes: Mutes, story_articles: Sequence[ArticleListItem]
) -> list[RelatedStory]:
    """Loads the related stories of `story_articles` (lead first), using only unmuted articles visible to the viewer."""
    lead, started_at = story_articles[0], min(article.published for article in story_articles)
    if lead.kind not in RELATED_STORY_KINDS:
        return []
    similar_story_ids = list_related_story_ids(
        conn,
        [article.id for article in story_articles],
        started_at - RELATED_STORY_WINDOW,
        started_at - SAME_EVENT_WINDOW,
    )
    articles_by_story = defaultdict(list)
    for article in [
        *story_articles,
        *active_mutes.exclude_muted(conn, list_story_articles(conn, viewer_id, similar_story_ids)),
    ]:
        articles_by_story[article.story_id].append(article)
    compared_by_story = {  # stems are comparable only within a language
        story_id: [
            candidate
            for candidate in article_group
            if candidate.language == lead.language and candidate.kind in RELATED_STORY_KINDS
        ][:MAX_COMPARED_ARTICLE_COUNT]
        for story_id, article_group in articles_by_story.items()
    }
    keywords_by_article = load_article_keywords(
        conn, [article.id for article_group in compared_by_story.values() for article in article_group]
    )
    story, *other_stories = (
        StoryKeywords.from_articles(
            story_id,
            min(article.published for article in articles_by_story[story_id]),
            [keywords_by_article[article.id] for article in article_group if article.id in keywords_by_article],
        )
        for story_id, article_group in compared_by_story.items()
    )
    return [
        RelatedStory(related_story.started_at, compared_by_story[related_story.story_id][0])
        for related_story in select_related_stories(story, other_stories)
    ]
