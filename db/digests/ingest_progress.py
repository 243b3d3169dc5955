"""Reports the progress of polling and analysing a new reader's feeds."""

from dataclasses import dataclass

from db.connection import Connection, fetch_records


@dataclass(frozen=True, slots=True)
class IngestProgress:
    feed_count: int  # followed feeds that are not paused
    polled_count: int
    failing_count: int
    analysed_count: int  # articles analysed in the last day
    pending_count: int

    @property
    def is_in_progress(self) -> bool:
        return self.polled_count < self.feed_count or self.pending_count > 0


def load_ingest_progress(conn: Connection, user_id: int) -> IngestProgress:
    query = t"""
        WITH followed AS (SELECT f.id, polled_at, failures FROM followed_feeds({user_id}) JOIN feeds f ON f.id = feed_id
            WHERE NOT f.paused)
        SELECT count(*) AS feed_count, count(polled_at) AS polled_count,
            count(*) FILTER (WHERE failures > 0) AS failing_count,
            (SELECT count(*) FROM analyses n WHERE n.analysed_at > now() - interval '1 day'
                AND EXISTS (
                    SELECT FROM items i JOIN followed ON followed.id = i.feed_id WHERE i.article_id = n.article_id
                )
            ) AS analysed_count,
            (SELECT count(*) FROM jobs w WHERE w.job_type IN ('page', 'words', 'analyse') AND w.dead_lettered_at IS NULL
                AND EXISTS (
                    SELECT FROM items i JOIN followed ON followed.id = i.feed_id WHERE i.article_id = w.subject_id
                )
            ) AS pending_count
        FROM followed
    """
    return fetch_records(conn, IngestProgress, query)[0]
