"""Runs the presentation tier's worker against a database clock that the test controls."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from db.clock import load_database_time
from db.digests.digests import DigestHistory, list_digests, upsert_digest
from presentation import tier
from presentation.digest.builder import build_standalone_digest
from presentation.digest.digest_views import get_latest_digest
from tests.support.database_clock import DatabaseClock
from tests.support.factories import create_test_article, create_test_feed, create_test_user

START_TIME = datetime(2026, 3, 2, 12, tzinfo=UTC)


class DigestHarness:
    """Starts at `START_TIME` (noon on a Monday) with one feed and one reader, whose digest is due at 07:00."""

    def __init__(self, conn, session_factory):
        self.conn, self._session_factory = conn, session_factory
        self.clock = DatabaseClock(conn, START_TIME)
        self.user_id = create_test_user(conn)
        self.feed_id = create_test_feed(conn, "The Daily")

    def publish_article(self, *args, feed=None, **kwargs):
        return create_test_article(self.conn, feed or self.feed_id, *args, **kwargs)

    def run_worker(self, at=None, **time_offset):
        """Sets the clock to `at` (default: now) plus `time_offset`, runs due jobs and returns the latest digest."""
        self.clock.set_time((at or load_database_time(self.conn)) + timedelta(**time_offset))
        tier.run_jobs(self._session_factory("presentation"))
        assert not self.conn.execute(
            "SELECT error FROM jobs WHERE job_type = 'digest' AND error IS NOT NULL"
        ).fetchall()
        return get_latest_digest(self.conn, self.user_id)

    def advance_to_next_morning(self):
        last_morning = (load_database_time(self.conn) - timedelta(hours=7)).replace(hour=7, minute=0, second=0)
        return self.run_worker(last_morning, days=1)

    def complete_first_digest(self):
        """Builds the first digest and advances the clock past its provisional period."""
        self.publish_article()
        self.run_worker()
        self.run_worker(hours=2)

    def list_digest_days(self):
        return [digest.day.day for digest in reversed(list_digests(self.conn, self.user_id))]


def store_digest_preview(conn, user_id):
    """Builds a digest of the last 24 hours and stores it as a daily one. Returns its id."""
    digest = build_standalone_digest(conn, user_id, load_database_time(conn))
    return upsert_digest(conn, replace(digest, kind="daily"), DigestHistory())


def get_lead_ids(digest):
    return [story.lead.id for story in digest.stories]
