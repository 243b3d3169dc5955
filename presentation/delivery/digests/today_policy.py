"""The policy for a reader's personal briefing: one digest a day, a provisional first digest, and rebuilds."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Self

from db.connection import Connection
from db.digests.deferrals import set_reader_deferred_since
from db.digests.digest_records import DigestSection, DigestType
from db.digests.digests import (
    DigestHistory,
    DigestListItem,
    clear_seen_stories,
    list_digests,
    load_digest_history,
    load_digests_by_id,
    mark_postdated_digests,
    upsert_digest,
)
from db.digests.mail_preferences import enqueue_digest_mail
from db.digests.pipeline_status import has_pending_article_jobs
from db.digests.subscribers import (
    Subscriber,
    clear_provisional_state,
    find_latest_feed_creation_time,
    has_analysed_articles,
    load_subscribers,
    set_provisional_deadline,
)
from db.feeds.pictures import prefetch_pictures
from db.reading.reactions import load_story_reactions
from db.users.reader_lock import lock_reader
from db.users.readers import set_digest_rebuild_requested
from presentation.delivery.digests.policy import BuildResult, DigestPolicy
from presentation.digest.digest_schedule import ONE_DAY, compute_next_digest_time, get_local_day, select_digest_day
from presentation.digest.eligibility import HISTORY_DIGEST_COUNT, DigestRequest

# How long a first digest keeps updating after its first story, or after an import ends.
PROVISIONAL_DURATION = timedelta(hours=1)
MAX_IMPORT_DURATION = timedelta(hours=6)


class TodayPolicy(DigestPolicy):
    accepts_stale_result = True  # an import re-enqueues a first digest faster than it can be built

    def __init__(self, conn: Connection, reader: Subscriber, now: datetime) -> None:
        self._conn, self._reader, self._now = conn, reader, now
        latest_digest = reader.latest_digest
        self.due_at = compute_next_digest_time(latest_digest.day, reader.preferences) if latest_digest else None
        self.deferred_since = reader.deferred_since

    @classmethod
    def load(cls, conn: Connection, subject_ids: list[int], now: datetime) -> dict[int, Self]:
        return {reader.id: cls(conn, reader, now) for reader in load_subscribers(conn, subject_ids, now).values()}

    def create_request(self, is_due: bool) -> DigestRequest | None:
        reader, latest_digest = self._reader, self._reader.latest_digest
        if not latest_digest or (reader.first_sign_in_at and latest_digest.created_at < reader.first_sign_in_at):
            return self._create_first_request() if has_analysed_articles(self._conn, reader) else None
        if is_due:
            day = select_digest_day(reader.preferences, self._now)
            digest_type: DigestType = "catch-up" if day - latest_digest.day > ONE_DAY else "daily"
            history = load_digest_history(self._conn, reader.id, HISTORY_DIGEST_COUNT)
            return DigestRequest(reader, history, day, digest_type, self._now)
        has_free_slots = len(latest_digest.seen_story_ids) < reader.preferences.length
        if reader.is_rebuild_requested or (reader.is_provisional and has_free_slots):
            return self._create_rebuild_request(latest_digest)
        return None

    def _create_first_request(self) -> DigestRequest:
        """It replaces a digest of the same day that was built before the reader first signed in."""
        day, replaced_digest_id = get_local_day(self._now, self._reader.preferences), 0
        if (latest_digest := self._reader.latest_digest) and latest_digest.day >= day:
            day, replaced_digest_id = latest_digest.day, latest_digest.id
        return DigestRequest(self._reader, DigestHistory(), day, "first", self._now, replaced_digest_id)

    def _create_rebuild_request(self, digest: DigestListItem) -> DigestRequest:
        conn, reader, day = self._conn, self._reader, digest.day
        if digest.kind == "first":
            history = DigestHistory()
            # Initial setup may set the reader's time zone after their first digest was built.
            local_day = get_local_day(digest.created_at, reader.preferences)
            if not any(previous.day >= local_day for previous in list_digests(conn, reader.id, digest.day, 1)):
                day = local_day
        else:
            history = load_digest_history(conn, reader.id, HISTORY_DIGEST_COUNT, digest.id)
        pinned_sections = [] if reader.is_rebuild_requested else self._load_pinned_sections(digest)
        return DigestRequest(reader, history, day, digest.kind, digest.created_at, digest.id, pinned_sections)

    def _load_pinned_sections(self, list_item: DigestListItem) -> list[DigestSection]:
        """Loads the digest's sections, keeping only the stories that the reader has seen or reacted to."""
        [digest] = load_digests_by_id(self._conn, self._reader.id, list_item.id)
        pinned_story_ids = {
            *list_item.seen_story_ids,
            *load_story_reactions(self._conn, self._reader.id, [story.id for story in digest.stories]),
        }
        sections = [
            replace(section, stories=[story for story in section.stories if story.id in pinned_story_ids])
            for section in digest.sections
        ]
        return [section for section in sections if section.stories]

    def lock(self) -> None:
        lock_reader(self._conn, self._reader.id)

    def set_deferred_since(self, deferred_since: datetime | None) -> None:
        set_reader_deferred_since(self._conn, self._reader.id, deferred_since)

    def store(self, result: BuildResult) -> int:
        conn, reader, digest = self._conn, self._reader, result.digest
        mark_postdated_digests(conn, reader.id)
        digest_id = upsert_digest(conn, digest, result.history, result.request.opened_at)
        prefetch_pictures(
            conn,
            [article_id for story in digest.stories for article_id in (story.lead.id, story.picture_id) if article_id],
        )
        if reader.is_rebuild_requested:
            clear_seen_stories(conn, digest_id)
            set_digest_rebuild_requested(conn, reader.id, False)
        if _is_scheduled(result.request):
            clear_provisional_state(conn, reader.id)
        elif digest.kind == "first" and (digest.stories or digest.compact):
            should_extend = reader.is_provisional and self._is_importing()
            set_provisional_deadline(conn, reader.id, self._now + PROVISIONAL_DURATION, should_extend=should_extend)
        return digest_id

    def _is_importing(self) -> bool:
        feed_added_at = find_latest_feed_creation_time(self._conn, self._reader)
        is_feed_new = feed_added_at is not None and self._now - feed_added_at < MAX_IMPORT_DURATION
        return is_feed_new and has_pending_article_jobs(self._conn)

    def deliver(self, result: BuildResult | None) -> None:
        if result and _is_scheduled(result.request):
            enqueue_digest_mail(self._conn, self._reader.id, result.digest.id, result.digest.day)

    def reschedule(self, result: BuildResult | None) -> datetime:
        preferences = self._reader.preferences
        if result:
            return compute_next_digest_time(result.digest.day, preferences)
        return self.due_at or compute_next_digest_time(get_local_day(self._now, preferences), preferences)


def _is_scheduled(request: DigestRequest) -> bool:
    return request.digest_type != "first" and not request.replaced_digest_id
