"""Sends a reader immediate alerts for new articles that match their watches."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from db.clock import load_database_time
from db.connection import Connection
from db.digests.alerts import PendingAlert, list_pending_alerts, load_notified_story_ids, resolve_pending_alerts
from db.digests.deliveries import enqueue_deliveries
from db.queue.jobs import Claim, JobType, enqueue_jobs
from db.queue.worker_session import JobHandler, WorkerSession
from db.reading.visible_articles import ArticleListItem
from db.users.readers import ReaderPreferences, load_preferences_by_user
from db.users.watches import Watch, load_watches
from presentation.delivery.webhook_payloads import build_alert_posts
from presentation.digest.watch_matching import FollowedArticles, WatchMention, match_watches
from presentation.settings import SiteSettings

ALERT_BATCH_SIZE = 200  # readers per batch


class WatchAlert(NamedTuple):
    user_id: int
    watch: Watch
    mentions: list[WatchMention]

    @property
    def article_ids(self) -> list[int]:
        return [mention.article.id for mention in self.mentions]


def compute_quiet_hours_end(preferences: ReaderPreferences, now: datetime) -> datetime | None:
    """Returns the end of the reader's quiet hours, or None if `now` is outside them."""
    local_now = now.astimezone(ZoneInfo(preferences.zone))
    start_hour = preferences.quiet_from
    end_hour = preferences.quiet_until
    if (local_now.hour - start_hour) % 24 >= (end_hour - start_hour) % 24:
        return None
    return local_now.replace(hour=end_hour, minute=0, second=0, microsecond=0) + timedelta(
        days=local_now.hour >= end_hour
    )


def run_alert_jobs(session: WorkerSession, claims: list[Claim]) -> None:
    """Matches the pending alerts of a batch of readers, then commits all their deliveries in one transaction."""
    conn, site_url, now = session.conn, SiteSettings.load().public_url, load_database_time(session.conn)
    pending_alerts = list_pending_alerts(conn, [claim.subject_id for claim in claims])
    preferences_by_user = load_preferences_by_user(conn, [alert.user_id for alert in pending_alerts])
    quiet_end_by_user = {
        user_id: quiet_end
        for user_id, preferences in preferences_by_user.items()
        if (quiet_end := compute_quiet_hours_end(preferences, now))
    }
    pending_alerts = [alert for alert in pending_alerts if alert.user_id not in quiet_end_by_user]
    watch_alerts = list(_build_alerts(conn, [alert for alert in pending_alerts if alert.is_user_enabled]))
    with session.commit(claims, include_stale=True) as owned_claims:
        user_ids = {claim.subject_id for claim in owned_claims}
        for user_id in user_ids & quiet_end_by_user.keys():
            enqueue_jobs(conn, JobType.ALERT, [user_id], not_before=quiet_end_by_user[user_id], has_input_changed=False)
        notified_ids_by_watch = {alert.watch.id: set(alert.article_ids) for alert in watch_alerts}
        existing_watch_ids = resolve_pending_alerts(
            conn, [alert for alert in pending_alerts if alert.user_id in user_ids], notified_ids_by_watch
        )
        delivery_rows = [
            row
            for alert in watch_alerts
            if alert.watch.id in existing_watch_ids
            for row in _build_deliveries(alert, site_url)
        ]
        enqueue_deliveries(conn, "alert", delivery_rows)


def _build_alerts(conn: Connection, pending_alerts: list[PendingAlert]) -> Iterator[WatchAlert]:
    watches_by_id = load_watches(conn, [pending_alert.watch_id for pending_alert in pending_alerts])
    alert_watch_pairs = [
        (pending_alert, watch)
        for pending_alert in pending_alerts
        if (watch := watches_by_id.get(pending_alert.watch_id)) and watch.has_alerts
    ]
    matches_by_rule = match_watches(
        conn, ((watch, pending_alert.article_ids) for pending_alert, watch in alert_watch_pairs)
    )
    watch_matches_by_user = defaultdict(list)
    for pending_alert, watch in alert_watch_pairs:
        matches_by_article = matches_by_rule[watch.rule_key]
        watch_matches_by_user[pending_alert.user_id].append(
            (
                watch,
                {
                    article_id: matches_by_article[article_id].prominence
                    for article_id in pending_alert.article_ids
                    if article_id in matches_by_article
                },
            )
        )
    for user_id, watch_matches in watch_matches_by_user.items():
        followed_articles = FollowedArticles(
            conn,
            user_id,
            {article_id for _, prominence_by_article in watch_matches for article_id in prominence_by_article},
        )
        for watch, prominence_by_article in watch_matches:
            if matched_articles := _exclude_repeated_reprints(
                conn, watch, followed_articles.select_visible_matches(watch, prominence_by_article)
            ):
                yield WatchAlert(
                    user_id,
                    watch,
                    [
                        WatchMention(article, matches_by_rule[watch.rule_key][article.id].sentence or article.title)
                        for article in matched_articles
                    ],
                )


def _build_deliveries(alert: WatchAlert, site_url: str) -> Iterator[dict[str, object]]:
    watch, common_fields = alert.watch, {"user_id": alert.user_id, "watch_id": alert.watch.id}
    if watch.alert_by_mail:
        yield {**common_fields, "article_ids": alert.article_ids}
    for post in build_alert_posts(watch.webhook, watch, alert.mentions, site_url) if watch.webhook else ():
        yield {**common_fields, "webhook_request": post}


def _exclude_repeated_reprints(
    conn: Connection, watch: Watch, matched_articles: list[ArticleListItem]
) -> list[ArticleListItem]:
    """Drops each reprint whose story the watch has already notified, in an earlier alert or in this one."""
    reprint_story_ids = [article.story_id for article in matched_articles if article.reprint]
    notified_story_ids = load_notified_story_ids(conn, watch.id, reprint_story_ids) if reprint_story_ids else set()
    notified_story_ids |= {article.story_id for article in matched_articles if not article.reprint}
    new_articles = []
    for article in matched_articles:
        if not (article.reprint and article.story_id in notified_story_ids):
            new_articles.append(article)
            notified_story_ids.add(article.story_id)
    return new_articles


ALERT_JOB_HANDLER = JobHandler(JobType.ALERT, ALERT_BATCH_SIZE, run_alert_jobs)
