"""Checks the stored term statistics against a recount."""

from db.connection import Connection, fetch_column


def list_term_count_mismatches(conn: Connection) -> list[str]:
    """Describes each stored count that, with its pending deltas, differs from a recount of the shared documents."""
    return fetch_column(
        conn,
        """
        WITH changes AS (
            SELECT language, sign, stems FROM term_deltas
            UNION ALL SELECT language, -1, stems FROM documents JOIN articles a ON a.id = article_id
            WHERE a.scope = 0 AND stems IS NOT NULL
        ), counts AS (
            SELECT language COLLATE "C", stem COLLATE "C", document_count FROM terms
            UNION ALL SELECT language, '(documents)', document_count FROM languages
            UNION ALL SELECT language, '(documents)', sign FROM changes
            UNION ALL SELECT language, stem, sign FROM changes, string_to_table(stems, ' ') AS stem
        )
        SELECT format('%s %s is off by %s', language, stem, sum(document_count)) FROM counts
        GROUP BY language, stem HAVING sum(document_count) <> 0 ORDER BY language, stem
        """,
    )
