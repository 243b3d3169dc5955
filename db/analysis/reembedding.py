"""Replaces the vectors of an earlier embedding model."""

from collections.abc import Mapping, Sequence

from db.analysis.analysis_records import Fingerprint
from db.analysis.story_articles import STORY_MATCH_WINDOW, pack_fingerprint
from db.analysis.vectors import pack_vector
from db.connection import Connection
from nlp.vectors import FloatArray


def load_signal_texts(conn: Connection, article_ids: Sequence[int]) -> dict[int, tuple[str, str]]:
    """Loads the title and keyword spellings that `profile_signals` retains for each of `article_ids`."""
    query = t"""
        SELECT DISTINCT ON (article_id) article_id, title, keyword_spellings FROM profile_signals
        WHERE article_id = ANY({list(article_ids):b}::bigint[])
    """
    return {row.article_id: (row.title, " ".join(row.keyword_spellings.values())) for row in conn.execute(query)}


def update_signal_vectors(conn: Connection, vectors_by_article_id: Mapping[int, FloatArray]) -> None:
    conn.cursor().executemany(
        "UPDATE profile_signals SET vector = %b WHERE article_id = %s",
        [(pack_vector(vector), article_id) for article_id, vector in vectors_by_article_id.items()],
    )


def update_analysis_fingerprints(
    conn: Connection, fingerprints_by_revision: Mapping[tuple[int, int], Fingerprint]
) -> None:
    """Stores fingerprints keyed by (article id, revision). The caller must hold `lock_stories`."""
    # Only recent articles get a `vector_number`, so that old ones do not evict them from the workers' vector caches.
    query = """
        UPDATE analyses SET vector = %b, fingerprint = %b,
            vector_number = CASE WHEN analysed_at > now() - %s THEN nextval('vector_numbers') END
        WHERE (article_id, revision) = (%s, %s)
    """
    conn.cursor().executemany(
        query,
        [
            (pack_vector(fingerprint.vector), pack_fingerprint(fingerprint), STORY_MATCH_WINDOW, article_id, revision)
            for (article_id, revision), fingerprint in fingerprints_by_revision.items()
        ],
    )
