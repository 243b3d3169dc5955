"""Document frequencies of stems: a bundled prior plus the instance's own counts."""

import gzip
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from db.connection import Connection

PRIORS_DIRECTORY = Path(__file__).with_name("priors")
MAX_CACHED_TERMS = 50_000  # per language and worker; rarer terms count as unseen in this instance
RELOAD_GROWTH_FACTOR = 1.25
RELOAD_INTERVAL_SECONDS = 3600
MIN_URGENT_DELTA_COUNT = 20


class TermStatistics:
    """The document frequency of each stem in one language."""

    def __init__(self, document_count: int = 0, document_frequencies: Mapping[str, int] | None = None) -> None:
        self.document_count = document_count
        self.document_frequencies = document_frequencies or {}

    def compute_idf(self, stem: str) -> float:
        """Computes the smoothed IDF of `stem`. It is at least 1, and exactly 1 if there are no documents."""
        return 1 + math.log((1 + self.document_count) / (1 + self.document_frequencies.get(stem, 0)))

    def compute_idfs(self, stems: Iterable[str]) -> NDArray[np.float64]:
        """Computes `compute_idf` for all of `stems`, vectorised."""
        frequencies = np.fromiter(map(self.document_frequencies.get, stems, repeat(0)), np.float64)
        return 1 + np.log((1 + self.document_count) / (1 + frequencies))

    def with_counts(self, document_count: int, document_frequencies: Iterable[tuple[str, int]]) -> TermStatistics:
        total_frequencies = dict(self.document_frequencies)
        for stem, count in document_frequencies:
            total_frequencies[stem] = total_frequencies.get(stem, 0) + count
        return TermStatistics(self.document_count + document_count, total_frequencies)

    def with_documents(self, documents: Iterable[Iterable[str]]) -> TermStatistics:
        """Returns a copy that also counts `documents`, each given as its stems."""
        stem_sets = [set(stems) for stems in documents]
        return self.with_counts(len(stem_sets), Counter(stem for stems in stem_sets for stem in stems).items())


@cache
def load_prior_statistics(language: str) -> TermStatistics:
    """Loads the bundled statistics for `language`, or empty ones if it has none."""
    if not (path := PRIORS_DIRECTORY / f"{language}.json.gz").exists():
        return TermStatistics()
    data = orjson.loads(gzip.decompress(path.read_bytes()))
    return TermStatistics(data["documents"], data["frequencies"])


class _CachedStatistics(NamedTuple):
    document_count: int
    merged_at: datetime
    statistics: TermStatistics


_statistics_cache: dict[tuple[str, str], _CachedStatistics] = {}


def load_term_statistics(conn: Connection, languages: Iterable[str]) -> dict[str, TermStatistics]:
    """Loads the statistics for each of `languages`.

    They change slowly, so they are cached until the document count changes by `RELOAD_GROWTH_FACTOR`, or a merge is
    more than `RELOAD_INTERVAL_SECONDS` newer than the cached one.
    """
    statistics = {language: load_prior_statistics(language) for language in languages}
    query = t"SELECT language, document_count, merged_at FROM languages WHERE language = ANY({list(statistics)})"
    rows = conn.execute(query).fetchall()
    for language, document_count, merged_at in rows:
        cached = _statistics_cache.get(cache_key := (conn.info.dbname, language))
        if (
            cached is None
            or not cached.document_count / RELOAD_GROWTH_FACTOR
            <= document_count
            <= cached.document_count * RELOAD_GROWTH_FACTOR
            or (merged_at - cached.merged_at).total_seconds() > RELOAD_INTERVAL_SECONDS
        ):
            cached = _statistics_cache[cache_key] = _CachedStatistics(
                document_count, merged_at, _query_term_statistics(conn, language)
            )
        statistics[language] = cached.statistics
    return statistics


def _query_term_statistics(conn: Connection, language: str) -> TermStatistics:
    document_count, frequencies = conn.execute(
        t"""
        SELECT (SELECT document_count FROM languages WHERE language = {language}) AS document_count,
            coalesce(json_object_agg(stem, document_count), '{{}}') AS frequencies
        FROM (
            SELECT stem, document_count FROM terms WHERE language = {language}
            ORDER BY document_count DESC LIMIT {MAX_CACHED_TERMS}
        ) AS most_frequent
        """
    ).fetchall()[0]
    return load_prior_statistics(language).with_counts(document_count, frequencies.items())


def is_delta_merge_urgent(conn: Connection, languages: Iterable[str]) -> bool:
    """Returns whether pending deltas would add at least 50% to the document count of any of `languages`."""
    rows = conn.execute(
        t"""
        SELECT language, count(*) AS pending_count,
            coalesce((SELECT document_count FROM languages l WHERE l.language = d.language), 0) AS merged_count
        FROM term_deltas d WHERE language = ANY({list(languages)}) GROUP BY language
        """
    )
    return any(
        row.pending_count
        >= max(MIN_URGENT_DELTA_COUNT, (row.merged_count + load_prior_statistics(row.language).document_count) / 2)
        for row in rows
    )


def merge_term_deltas(conn: Connection, limit: int) -> bool:
    """Merges up to `limit` of the oldest deltas, in the caller's transaction. Returns whether more may be pending."""
    conn.execute("SELECT pg_advisory_xact_lock(hashtext('daybrief terms'))")
    merged_count, languages, stems = conn.execute(
        t"""
        WITH deltas AS (
            DELETE FROM term_deltas WHERE id IN (SELECT id FROM term_deltas ORDER BY id LIMIT {limit}) RETURNING *
        ), totals AS (
            INSERT INTO languages AS l (language, document_count)
            SELECT language, sum(sign) FROM deltas GROUP BY language
            ON CONFLICT (language) DO UPDATE
            SET document_count = l.document_count + excluded.document_count, merged_at = now()
        ), counts AS (
            INSERT INTO terms AS t (language, stem, document_count)
            SELECT language, stem, sum(sign) FROM deltas, string_to_table(stems, ' ') AS stem
            GROUP BY language, stem HAVING sum(sign) <> 0
            ON CONFLICT (language, stem) DO UPDATE SET document_count = t.document_count + excluded.document_count
            RETURNING *
        )
        SELECT (SELECT count(*) FROM deltas) AS deltas, array_agg(language) AS languages, array_agg(stem) AS stems
        FROM counts WHERE document_count = 0
        """
    ).fetchall()[0]
    if stems:
        conn.execute(
            t"DELETE FROM terms WHERE (language, stem) IN (SELECT * FROM unnest({languages}::text[], {stems}::text[]))"
        )
    return bool(merged_count == limit)
