"""Builds a digest's notice. A day is reported as quiet only if no failure or delay is known."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from db.digests.pipeline_status import FeedStatus
from db.messages import Message
from presentation.digest.eligibility import MAX_DIGEST_WINDOW, DigestRequest
from presentation.digest.pipeline_health import PipelineStatus
from presentation.i18n.messages import MessageCode

MAX_NAMED_FEED_COUNT = 3
FAILING_FEED_RATIO_THRESHOLD = 1 / 5


def build_digest_notice(
    request: DigestRequest,
    story_count: int,
    is_exhausted: bool,
    followed_feeds: Sequence[FeedStatus],
    pipeline_status: PipelineStatus,
    window_start: datetime,
) -> list[Message]:
    if not request.reader.feed_ids:
        return [Message(MessageCode.NO_FEEDS)]
    is_truncated = window_start > request.window_start
    messages = [_describe_truncation(request, window_start)] if is_truncated else _describe_missed_days(request)
    is_quiet_day = is_exhausted and not is_truncated and story_count < request.reader.preferences.length / 2
    warnings = _describe_pipeline_delay(request, pipeline_status) + _describe_failing_feeds(
        request, followed_feeds, is_quiet_day
    )
    if warnings:
        return [*messages, *warnings, Message(MessageCode.NEWS_DEFERRED)]
    return messages + _describe_quiet_day(request, story_count) if is_quiet_day else messages


def _describe_truncation(request: DigestRequest, window_start: datetime) -> Message:
    hour_count = max(1, round((request.opened_at - window_start) / timedelta(hours=1)))
    return Message(MessageCode.WINDOW_TRUNCATED, {"count": hour_count})


def _describe_missed_days(request: DigestRequest) -> list[Message]:
    if request.digest_type != "catch-up":
        return []
    day_count = round(min(request.opened_at - request.window_start, MAX_DIGEST_WINDOW) / timedelta(days=1))
    return [Message(MessageCode.CATCH_UP, {"count": day_count})] if day_count > 1 else []


def _describe_pipeline_delay(request: DigestRequest, pipeline_status: PipelineStatus) -> list[Message]:
    if pipeline_status.is_paused and pipeline_status.is_busy:
        return [Message(MessageCode.PIPELINE_PAUSED)]
    # An initial import keeps the tiers busy for a long time, and the first digest is updated meanwhile.
    if pipeline_status.is_lagging and request.digest_type != "first":
        return [Message(MessageCode.PIPELINE_LAGGING)]
    return []


def _describe_failing_feeds(
    request: DigestRequest, followed_feeds: Sequence[FeedStatus], is_quiet_day: bool
) -> list[Message]:
    """Names the failing feeds that may explain missing news.

    Among hundreds of feeds some always fail. So all are named only on a quiet day or at `FAILING_FEED_RATIO_THRESHOLD`;
    otherwise, only those that began to fail repeatedly within the digest's window.
    """
    failing_feeds = [feed for feed in followed_feeds if feed.failures]
    if not is_quiet_day and len(failing_feeds) < FAILING_FEED_RATIO_THRESHOLD * len(followed_feeds):
        failing_feeds = [
            feed
            for feed in failing_feeds
            if feed.failures > 1 and feed.succeeded_at and feed.succeeded_at >= request.window_start
        ]
    names = sorted(feed.name for feed in failing_feeds)
    if len(names) <= MAX_NAMED_FEED_COUNT:
        return [Message(MessageCode.FEEDS_FAILING, {"names": names})] if names else []
    first_name, second_name, *other_names = names
    return [
        Message(
            MessageCode.MANY_FEEDS_FAILING,
            {"first_name": first_name, "second_name": second_name, "count": len(other_names)},
        )
    ]


def _describe_quiet_day(request: DigestRequest, story_count: int) -> list[Message]:
    if request.digest_type == "first":
        return [] if story_count else [Message(MessageCode.FIRST_DIGEST_EMPTY)]
    return [Message(MessageCode.QUIET_DAY if story_count else MessageCode.EMPTY_DAY)]
