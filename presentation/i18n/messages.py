"""The catalogue of stored messages.

Each entry is a whole sentence with named placeholders, in the form that gettext extracts: one text, or a singular and
a plural that the parameter `count` selects.
"""

from datetime import datetime

from db.messages import Message, MessageCode, MessageParam
from presentation.i18n.formatting import join_with_conjunction

__all__ = ["Message", "MessageCode", "create_literal_message", "render_message"]

CATALOGUE: dict[str, str | tuple[str, str]] = {
    MessageCode.LITERAL: "{text}",
    MessageCode.NEW_IN_FEEDS: "New in your feeds",
    MessageCode.COVERAGE: ("Covered by {count:,} outlet", "Covered by {count:,} outlets"),
    MessageCode.COVERAGE_WITH_REPRINTS: (
        "Covered by {count:,} outlet and reprinted by {reprint_count}",
        "Covered by {count:,} outlets and reprinted by {reprint_count}",
    ),
    MessageCode.ALWAYS_FEED: "You marked this feed “always”",
    MessageCode.RARE_FEED: "From a feed that rarely publishes",
    MessageCode.FOLLOWED_INTEREST: "You follow {name}",
    MessageCode.BRIEFING_TOPIC: "On {name}",
    MessageCode.LEARNED_TERM: "You have shown interest in “{term}”",
    MessageCode.LEARNED_THEME: "Like other stories that interested you",
    MessageCode.LEARNED_CATEGORY: "You have shown interest in {name}",
    MessageCode.NO_FEEDS: "You follow no feeds yet.",
    MessageCode.WINDOW_TRUNCATED: (
        "There was too much news to go through, so this digest covers only the last {count:,} hour.",
        "There was too much news to go through, so this digest covers only the last {count:,} hours.",
    ),
    MessageCode.CATCH_UP: (
        "This digest catches up on the last day.",
        "This digest catches up on the last {count} days.",
    ),
    MessageCode.PIPELINE_PAUSED: "Daybrief has been paused, so some news has not come in.",
    MessageCode.PIPELINE_LAGGING: "Daybrief is running behind, so some news has not come in.",
    MessageCode.FEEDS_FAILING: "{names} could not be read.",
    MessageCode.MANY_FEEDS_FAILING: (
        "{first_name}, {second_name} and {count} other feed could not be read.",
        "{first_name}, {second_name} and {count} other feeds could not be read.",
    ),
    MessageCode.NEWS_DEFERRED: "What was missed will be in a later digest.",
    MessageCode.FIRST_DIGEST_EMPTY: "Your feeds have nothing new yet. Their older posts are under Latest.",
    MessageCode.QUIET_DAY: "A quiet day: this is all that is new.",
    MessageCode.EMPTY_DAY: "A quiet day: there is nothing new in your feeds.",
    MessageCode.ALL_STORIES_HIDDEN: "Every story in this digest has since been muted or made private.",
    MessageCode.AWAITING_FIRST_POLL: "Waiting for its first poll.",
    MessageCode.WORKING: "Working.",
    MessageCode.FEED_EMPTY: "Working, but it lists no items.",
    MessageCode.FEED_TRUNCATED: (
        "Working. It lists {item_count:,} items, of which the newest {max_item_count:,} are read."
    ),
    MessageCode.FEED_INACTIVE: "Working, but it has published nothing since {published_at:%B %Y}.",
    MessageCode.POLL_FAILED: (
        "{error} Daybrief will try again.",
        "{error} That is {count} failures in a row. Daybrief will try again.",
    ),
    MessageCode.FEED_GONE: (
        "Stopped: the server says that the feed is gone for good (410). Resume it to try again, or remove it."
    ),
    MessageCode.DUPLICATE_FEED: "Stopped: it leads to “{name}”, which is here already. This one can be removed.",
    MessageCode.DUPLICATE_PRIVATE_FEED: (
        "Stopped: its items repeat a secret of its address, and it is here as a private feed too. This one can be "
        "removed."
    ),
    MessageCode.MALFORMED_URL: "The address is malformed.",
    MessageCode.UNSUPPORTED_SCHEME: "The address leads to something other than http or https.",
    MessageCode.TOO_MANY_REDIRECTS: "The address redirects in a loop, or more than {max_redirects} times.",
    MessageCode.PRIVATE_NETWORK: (
        "The address is on a private network. To let Daybrief in, add the range to DAYBRIEF_ALLOW_NETWORKS."
    ),
    MessageCode.UNKNOWN_HOST: "The host's name could not be found. Check its spelling, and this machine's network.",
    MessageCode.INVALID_PROXY: "The proxy that HTTPS_PROXY or a like variable names is not a valid address.",
    MessageCode.UNREADABLE_CA_FILE: "The certificates that SSL_CERT_FILE or a like variable names cannot be read.",
    MessageCode.UNTRUSTED_CERTIFICATE: "The server's certificate is not trusted: {reason}.",
    MessageCode.CONNECTION_FAILED: "No connection could be made.",
    MessageCode.PROXY_CONNECTION_FAILED: "No connection could be made through the proxy.",
    MessageCode.CONNECTION_LOST: "The connection broke before the whole answer had come.",
    MessageCode.TIMEOUT: "The server took longer than {seconds:g} seconds to answer.",
    MessageCode.INVALID_COMPRESSION: "The server's answer is compressed wrongly.",
    MessageCode.RESPONSE_TOO_LARGE: "The answer is larger than {megabytes:g} MB (DAYBRIEF_FETCH_MEGABYTES).",
    MessageCode.HTTP_ERROR: "The server answered {status}.",
    MessageCode.HTTP_UNAUTHORIZED: (
        "The server answered {status}: it wants a user name and password, which go in the address as "
        "https://name:password@host/."
    ),
    MessageCode.HTTP_FORBIDDEN: "The server answered {status}: it does not let Daybrief in.",
    MessageCode.HTTP_NOT_FOUND: "The server answered {status}: the address may be wrong, or have changed.",
    MessageCode.HTTP_TOO_MANY_REQUESTS: "The server answered {status}: it asks Daybrief to slow down.",
    MessageCode.HTTP_SERVER_ERROR: "The server answered {status}: it has trouble of its own.",
    MessageCode.HOST_THROTTLED: "The host has asked to be left alone.",
    MessageCode.HOST_IN_COOLDOWN: (
        "Its host has refused Daybrief {refusal_count} times in a row (403), and is left alone for an hour."
    ),
    MessageCode.DISALLOWED_BY_ROBOTS: "The site's robots.txt forbids the page.",
    MessageCode.UNEXPECTED_NOT_MODIFIED: "The server says that the feed has not changed, but has never sent it.",
    MessageCode.NO_FEED_FOUND: (
        "The address is not a feed, and no feed was found on its site. Give the feed's own address."
    ),
    MessageCode.DISCOVERY_THROTTLED: (
        "The site allows too few requests to look for its feed. Give the feed's own address."
    ),
    MessageCode.DECLARED_FEED_FAILED: "The site names a feed, which fails. {error}",
    MessageCode.JOB_ATTEMPTS_EXHAUSTED: "Daybrief itself keeps failing on it. The crawler's log says why.",
    MessageCode.NOT_A_FEED: (
        "The server sent something other than the feed, perhaps an error page or a check for browsers."
    ),
    MessageCode.NOT_A_PAGE: "The link is not to a web page.",
    MessageCode.EXTRACTION_FAILED: "The page could not be read.",
    MessageCode.UNUSABLE_PICTURE: "The address holds no picture of a usable kind and size.",
    MessageCode.SANDBOX_LIMIT: "It takes more than {seconds} seconds or {megabytes} MB to read.",
    MessageCode.TOO_MANY_SANDBOX_LIMITS: "Too many of the feed's items take too much time or memory to read.",
    MessageCode.ADDRESS_REJECTED: "The mail server refused the address: {reply}",
    MessageCode.MESSAGE_REJECTED: "The mail server refused the message: {reply}",
    MessageCode.DELIVERY_EXPIRED: "Daybrief was not running until this was out of date.",
}


def create_literal_message(text: str) -> Message:
    """Returns a message that renders as `text` in every language."""
    return Message(MessageCode.LITERAL, {"text": text})


def render_message(message: Message) -> str:
    """Returns `message` as plain text."""
    template = CATALOGUE[message.code]
    if isinstance(template, tuple):
        singular, plural = template
        template = singular if message.params["count"] == 1 else plural
    return template.format_map({name: _convert_param(name, value) for name, value in message.params.items()})


def _convert_param(name: str, value: MessageParam) -> str | float | datetime:
    match value:
        case Message():
            return render_message(value)
        case list():
            return join_with_conjunction(value, "and")
        case str() if name.endswith("_at"):
            return datetime.fromisoformat(value)
    return value
