"""The policy for a briefing other than Today: each digest is a draft first, and then goes to its recipients."""

from dataclasses import replace
from datetime import datetime
from typing import Self

from db.connection import Connection
from db.digests.briefings import (
    Briefing,
    BriefingIssue,
    find_briefing,
    find_briefing_draft,
    insert_briefing_draft,
    lock_briefing,
    set_briefing_due_at,
    update_briefing_issue,
)
from db.digests.deferrals import find_briefing_deferred_since, set_briefing_deferred_since
from db.digests.deliveries import enqueue_delivery
from db.digests.recipients import list_briefing_recipients
from db.users.accounts import find_user
from presentation.delivery.digests.policy import BuildResult, DigestPolicy
from presentation.delivery.mail.settings import MailSettings
from presentation.delivery.webhook_payloads import build_digest_post
from presentation.digest.briefing_access import can_share_briefing
from presentation.digest.briefing_drafts import create_briefing_request, create_draft_issue
from presentation.digest.briefing_schedule import get_briefing_schedule
from presentation.digest.digest_views import get_briefing_digest
from presentation.digest.eligibility import DigestRequest
from presentation.settings import SiteSettings


class BriefingPolicy(DigestPolicy):
    accepts_stale_result = False  # its sources or audience may have changed

    def __init__(self, conn: Connection, briefing: Briefing, now: datetime) -> None:
        self._conn, self._briefing, self._now = conn, briefing, now
        schedule, owner = get_briefing_schedule(briefing), find_user(conn, briefing.owner_id)
        self._is_owner_active = bool(owner and not owner.disabled_at)
        self._next_scheduled_at = schedule.compute_next_time(now)
        # The stored time is later than the next scheduled one only after the clock was set back.
        self._next_digest_at = min(briefing.due_at or now, self._next_scheduled_at)
        can_build = self._is_owner_active and not find_briefing_draft(conn, briefing.id)
        # The owner requests a digest by setting `due_at` to the current time, which is not on the schedule.
        is_scheduled = schedule.includes(self._next_digest_at)
        self._is_requested = can_build and not is_scheduled and self._next_digest_at <= now
        self.due_at = self._next_digest_at if can_build and is_scheduled else None
        self.deferred_since = find_briefing_deferred_since(conn, briefing.id)

    @classmethod
    def load(cls, conn: Connection, subject_ids: list[int], now: datetime) -> dict[int, Self]:
        briefings = (find_briefing(conn, briefing_id) for briefing_id in subject_ids)
        return {briefing.id: cls(conn, briefing, now) for briefing in briefings if briefing}

    def create_request(self, is_due: bool) -> DigestRequest | None:
        return create_briefing_request(self._conn, self._briefing, self._now) if is_due or self._is_requested else None

    def lock(self) -> None:
        lock_briefing(self._conn, self._briefing.id)

    def set_deferred_since(self, deferred_since: datetime | None) -> None:
        set_briefing_deferred_since(self._conn, self._briefing.id, deferred_since)

    def store(self, result: BuildResult) -> int:
        draft = create_draft_issue(self._briefing, result.request, result.digest)
        return insert_briefing_draft(self._conn, draft, result.history)

    def deliver(self, result: BuildResult | None) -> None:
        conn, briefing = self._conn, self._briefing
        if result and briefing.reviewed and MailSettings.load().is_configured:
            enqueue_delivery(conn, briefing.owner_id, "draft", digest_id=result.digest.id)
        if (draft := find_briefing_draft(conn, briefing.id)) and draft.send_at and draft.send_at <= self._now:
            self._publish_draft(draft)

    def _publish_draft(self, draft: BriefingIssue) -> None:
        """Publishes `draft` and enqueues a delivery for each recipient. An empty digest is not delivered."""
        conn, briefing = self._conn, self._briefing
        update_briefing_issue(conn, replace(draft, draft=False, send_at=None))
        digest, site_url = get_briefing_digest(conn, briefing, draft), SiteSettings.load().public_url
        if digest.is_empty:
            return
        can_send_to_others = draft.for_team and can_share_briefing(conn, briefing)
        for recipient in list_briefing_recipients(conn, briefing.id):
            is_active = not (recipient.has_unsubscribed or recipient.is_disabled)
            if is_active and (can_send_to_others or recipient.user_id == briefing.owner_id):
                digest_url = f"{site_url}/shared/{recipient.secret}/digests/{digest.id}"
                post = recipient.webhook and build_digest_post(recipient.webhook, digest, digest_url, site_url)
                enqueue_delivery(
                    conn,
                    briefing.owner_id,
                    "digest",
                    webhook_request=post,
                    digest_id=digest.id,
                    recipient_id=recipient.id,
                )

    def reschedule(self, result: BuildResult | None) -> datetime | None:
        due_at = self._next_scheduled_at if result or not self._is_owner_active else self._next_digest_at
        set_briefing_due_at(self._conn, self._briefing.id, due_at)
        # No new draft is built while one is pending.
        draft = find_briefing_draft(self._conn, self._briefing.id)
        return draft.send_at if draft else due_at
