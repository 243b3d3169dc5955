"""Defines stored messages and their codes. `presentation.i18n.messages` has the text for each code."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

# A parameter whose name ends in `_at` is an ISO 8601 timestamp.
type MessageParam = str | int | float | list[str] | Message


class MessageCode(StrEnum):
    """Values are stored, so none may be changed or removed."""

    LITERAL = "literal"

    NEW_IN_FEEDS = "reason.new_in_feeds"
    COVERAGE = "reason.coverage"
    COVERAGE_WITH_REPRINTS = "reason.coverage_with_reprints"
    ALWAYS_FEED = "reason.always_feed"
    RARE_FEED = "reason.rare_feed"
    FOLLOWED_INTEREST = "reason.followed_interest"
    BRIEFING_TOPIC = "reason.briefing_topic"
    LEARNED_TERM = "reason.learned_term"
    LEARNED_THEME = "reason.learned_theme"
    LEARNED_CATEGORY = "reason.learned_category"

    NO_FEEDS = "notice.no_feeds"
    WINDOW_TRUNCATED = "notice.window_truncated"
    CATCH_UP = "notice.catch_up"
    PIPELINE_PAUSED = "notice.pipeline_paused"
    PIPELINE_LAGGING = "notice.pipeline_lagging"
    FEEDS_FAILING = "notice.feeds_failing"
    MANY_FEEDS_FAILING = "notice.many_feeds_failing"
    NEWS_DEFERRED = "notice.news_deferred"
    FIRST_DIGEST_EMPTY = "notice.first_digest_empty"
    QUIET_DAY = "notice.quiet_day"
    EMPTY_DAY = "notice.empty_day"
    ALL_STORIES_HIDDEN = "notice.all_stories_hidden"

    AWAITING_FIRST_POLL = "health.awaiting_first_poll"
    WORKING = "health.working"
    FEED_EMPTY = "health.feed_empty"
    FEED_TRUNCATED = "health.feed_truncated"
    FEED_INACTIVE = "health.feed_inactive"
    POLL_FAILED = "health.poll_failed"
    FEED_GONE = "health.feed_gone"
    DUPLICATE_FEED = "health.duplicate_feed"
    DUPLICATE_PRIVATE_FEED = "health.duplicate_private_feed"

    MALFORMED_URL = "fetch.malformed_url"
    UNSUPPORTED_SCHEME = "fetch.unsupported_scheme"
    TOO_MANY_REDIRECTS = "fetch.too_many_redirects"
    PRIVATE_NETWORK = "fetch.private_network"
    UNKNOWN_HOST = "fetch.unknown_host"
    INVALID_PROXY = "fetch.invalid_proxy"
    UNREADABLE_CA_FILE = "fetch.unreadable_ca_file"
    UNTRUSTED_CERTIFICATE = "fetch.untrusted_certificate"
    CONNECTION_FAILED = "fetch.connection_failed"
    PROXY_CONNECTION_FAILED = "fetch.proxy_connection_failed"
    CONNECTION_LOST = "fetch.connection_lost"
    TIMEOUT = "fetch.timeout"
    INVALID_COMPRESSION = "fetch.invalid_compression"
    RESPONSE_TOO_LARGE = "fetch.response_too_large"
    HTTP_ERROR = "fetch.http_error"
    HTTP_UNAUTHORIZED = "fetch.http_unauthorized"
    HTTP_FORBIDDEN = "fetch.http_forbidden"
    HTTP_NOT_FOUND = "fetch.http_not_found"
    HTTP_TOO_MANY_REQUESTS = "fetch.http_too_many_requests"
    HTTP_SERVER_ERROR = "fetch.http_server_error"
    HOST_THROTTLED = "fetch.host_throttled"
    HOST_IN_COOLDOWN = "fetch.host_in_cooldown"
    DISALLOWED_BY_ROBOTS = "fetch.disallowed_by_robots"
    UNEXPECTED_NOT_MODIFIED = "fetch.unexpected_not_modified"
    NO_FEED_FOUND = "fetch.no_feed_found"
    DISCOVERY_THROTTLED = "fetch.discovery_throttled"
    DECLARED_FEED_FAILED = "fetch.declared_feed_failed"
    JOB_ATTEMPTS_EXHAUSTED = "fetch.job_attempts_exhausted"

    NOT_A_FEED = "parse.not_a_feed"
    NOT_A_PAGE = "parse.not_a_page"
    EXTRACTION_FAILED = "parse.extraction_failed"
    UNUSABLE_PICTURE = "parse.unusable_picture"
    SANDBOX_LIMIT = "parse.sandbox_limit"
    TOO_MANY_SANDBOX_LIMITS = "parse.too_many_sandbox_limits"

    ADDRESS_REJECTED = "delivery.address_rejected"
    MESSAGE_REJECTED = "delivery.message_rejected"
    DELIVERY_EXPIRED = "delivery.expired"


@dataclass(frozen=True, slots=True)
class Message:
    """A code with parameters, rendered when it is displayed. Stored as JSON: the field names must not change."""

    code: str
    params: dict[str, MessageParam] = field(default_factory=dict)

    def __str__(self) -> str:
        """Returns the form for logs, such as `fetch.timeout seconds=30`."""
        return " ".join([self.code, *(f"{name}={value}" for name, value in self.params.items())])


def parse_message(stored: dict[str, Any]) -> Message:
    """Builds a message, and those among its parameters, from its stored JSON."""
    params = stored["params"].items()
    return Message(
        stored["code"], {name: parse_message(value) if isinstance(value, dict) else value for name, value in params}
    )


def parse_message_column(row: dict[str, Any], column_name: str) -> dict[str, Any]:
    """Returns `row` with the message in `column_name` parsed. NULL stays None."""
    return row | {column_name: row[column_name] and parse_message(row[column_name])}
