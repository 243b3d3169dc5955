"""Nearest-neighbour search over recent articles' embeddings, which finds candidate stories across languages."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from db.analysis.analysis_records import StoryArticle
from db.analysis.story_articles import STORY_MATCH_WINDOW
from nlp.vectors import EMBEDDING_DIMENSIONS, FloatArray

MAX_RECENT_VECTOR_COUNT = 10_000  # 10 MB, which bounds the cost of a search too
NEIGHBOUR_COUNT = 4
MIN_NEIGHBOUR_COSINE = 0.4


class RecentVectorIndex:
    """The embeddings of the MAX_RECENT_VECTOR_COUNT most recently published articles."""

    def __init__(self) -> None:
        self.last_vector_number = 0  # the highest `vector_number` loaded from the database
        self._vectors = np.empty((MAX_RECENT_VECTOR_COUNT, EMBEDDING_DIMENSIONS), np.float32)
        self._ids, self._scopes = np.empty((2, MAX_RECENT_VECTOR_COUNT), np.int64)
        self._timestamps = np.empty(MAX_RECENT_VECTOR_COUNT)
        self._size = 0

    def add(self, article_id: int, scope: int, published: datetime, vector: FloatArray) -> None:
        if self._size < MAX_RECENT_VECTOR_COUNT:
            row, self._size = self._size, self._size + 1
        elif self._timestamps[row := int(self._timestamps.argmin())] > published.timestamp():
            return
        self._vectors[row], self._timestamps[row] = vector, published.timestamp()
        self._ids[row], self._scopes[row] = article_id, scope

    def find_neighbour_ids(self, articles: Sequence[StoryArticle]) -> list[int]:
        """Returns the ids of each article's nearest neighbours in its scope and within STORY_MATCH_WINDOW."""
        query_vectors = np.array([article.fingerprint.vector for article in articles], np.float32).reshape(
            -1, EMBEDDING_DIMENSIONS
        )
        neighbour_ids: list[int] = []
        for article, cosines in zip(articles, query_vectors @ self._vectors[: self._size].T, strict=True):
            rows = np.flatnonzero(cosines >= MIN_NEIGHBOUR_COSINE)
            rows = rows[self._compute_window_mask(article, rows)]
            neighbour_ids += self._ids[rows[np.argsort(-cosines[rows], kind="stable")[:NEIGHBOUR_COUNT]]].tolist()
        return neighbour_ids

    def count_in_window(self, article: StoryArticle) -> int:
        return int(np.count_nonzero(self._compute_window_mask(article, slice(self._size))))

    def _compute_window_mask(self, article: StoryArticle, rows: NDArray[np.intp] | slice) -> NDArray[np.bool_]:
        time_differences = np.abs(self._timestamps[rows] - article.published.timestamp())
        return np.asarray(
            (self._scopes[rows] == article.scope) & (time_differences <= STORY_MATCH_WINDOW.total_seconds())
        )
