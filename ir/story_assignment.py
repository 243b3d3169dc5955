"""Assigns a batch of articles to stored stories, and detects assignments that concurrent commits made stale."""

from collections.abc import Collection, Sequence

from db.analysis.analysis_records import StoryArticle
from db.analysis.stories import load_story_ids_by_article, merge_stories
from db.analysis.story_articles import (
    list_candidate_story_articles,
    list_story_articles_after,
    list_vectors_after,
    reserve_story_ids,
    update_story_roles,
)
from db.analysis.vectors import unpack_vectors
from db.connection import Connection
from ir.stories.clustering import StoryIndex
from ir.stories.neighbours import MAX_RECENT_VECTOR_COUNT, RecentVectorIndex


class StoryAssignment:
    """Sets the story and role of each of `batch_articles` from the stored stories. Only `store` writes them."""

    def __init__(
        self, conn: Connection, batch_articles: Sequence[StoryArticle], recent_vectors: RecentVectorIndex
    ) -> None:
        self._conn = conn
        self._recent_vectors = _refresh_recent_vectors(conn, recent_vectors)
        self._batch_articles = batch_articles
        self._last_vector_number = recent_vectors.last_vector_number
        self._unassigned_articles = [article for article in batch_articles if article.story_id is None]
        stored_articles = list_candidate_story_articles(
            conn, batch_articles, recent_vectors.find_neighbour_ids(self._unassigned_articles)
        )
        self._initial_story_ids = {article.id: article.story_id for article in stored_articles}
        reserved_story_ids = iter(reserve_story_ids(conn, len(self._unassigned_articles)))
        index = StoryIndex(stored_articles, reserved_story_ids.__next__, recent_vectors.count_in_window)
        index.assign_stories(batch_articles)
        affected_story_ids = sorted({article.story_id for article in batch_articles if article.story_id is not None})
        self._members = [
            article for story_id in affected_story_ids for article in index.compute_story_centralities(story_id)
        ]
        self._merges = index.merges

    def find_stale_story_ids(self) -> set[int | None]:
        """Returns the ids of the stories whose batch articles must be reassigned. The caller holds `lock_stories`.

        A story is stale if it has gained or lost an article, or if one of its batch articles matches an article that
        was stored concurrently.
        """
        stored_members = [article for article in self._members if article.id in self._initial_story_ids]
        current_story_ids = load_story_ids_by_article(self._conn, [article.id for article in stored_members])
        stale_story_ids = {
            article.story_id
            for article in stored_members
            if current_story_ids.get(article.id) != self._initial_story_ids[article.id]
        }
        if concurrent_articles := list_story_articles_after(self._conn, self._last_vector_number):
            index = StoryIndex(concurrent_articles, count_in_window=self._recent_vectors.count_in_window)
            stale_story_ids |= {self._merges.get(story_id, story_id) for story_id in index.articles_by_story}
            stale_story_ids |= {
                article.story_id
                for article in self._unassigned_articles
                if article.story_id not in stale_story_ids and index.has_match(article)
            }
        return stale_story_ids

    def store(self, excluded_story_ids: Collection[int | None] = ()) -> None:
        """Stores merges and updated roles. The caller holds `lock_stories`, and has stored the batch's analyses."""
        merges = {
            merged_id: target_id for merged_id, target_id in self._merges.items() if target_id not in excluded_story_ids
        }
        merge_stories(self._conn, merges)
        members = [article for article in self._members if article.story_id not in excluded_story_ids]
        update_story_roles(self._conn, [member for member in members if member not in self._batch_articles or merges])


def _refresh_recent_vectors(conn: Connection, recent_vectors: RecentVectorIndex) -> RecentVectorIndex:
    """Adds the vectors that any worker has stored since the last batch."""
    for row in list_vectors_after(conn, recent_vectors.last_vector_number, MAX_RECENT_VECTOR_COUNT):
        recent_vectors.add(row.article_id, row.scope, row.published, unpack_vectors([row.vector])[0])
        recent_vectors.last_vector_number = max(recent_vectors.last_vector_number, row.vector_number)
    return recent_vectors
