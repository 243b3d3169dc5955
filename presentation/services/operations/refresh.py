"""Polls all feeds on demand, and reports the result."""

from dataclasses import dataclass

from db.connection import Connection
from db.feeds.articles import count_articles_after, load_max_article_id
from db.feeds.feeds import enqueue_all_feed_polls, list_failing_feeds
from db.messages import Message
from db.queue.queue_admin import load_queue_snapshot
from db.queue.scheduling import is_scheduler_running
from presentation.services.actors import Actor, require_role


@dataclass(frozen=True)
class Refresh:
    feed_ids: list[int]
    previous_max_article_id: int
    is_scheduler_running: bool


@dataclass(frozen=True)
class RefreshReport:
    new_article_count: int
    failing_feeds: list[tuple[str, Message]]  # name and health
    failed_job_count: int


def start_refresh(conn: Connection, actor: Actor) -> Refresh:
    """Enqueues a poll of every feed."""
    require_role(actor, "admin")
    max_article_id = load_max_article_id(conn)
    return Refresh(enqueue_all_feed_polls(conn), max_article_id, is_scheduler_running(conn))


def build_refresh_report(conn: Connection, actor: Actor, refresh: Refresh) -> RefreshReport:
    require_role(actor, "admin")
    return RefreshReport(
        count_articles_after(conn, refresh.previous_max_article_id),
        list_failing_feeds(conn, refresh.feed_ids),
        sum(queue.retrying_count + queue.dead_letter_count for queue in load_queue_snapshot(conn).queues),
    )
