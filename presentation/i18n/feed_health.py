"""Reports a feed's health as a state name and as a description."""

from db.feeds.feeds import Feed
from presentation.i18n.formatting import pluralize
from presentation.i18n.messages import render_message

LEAKED_SECRET_MESSAGE = "Its items repeat a part of its address that could be a secret"


def get_feed_state(feed: Feed) -> str:
    if feed.state in ("stopped", "suspended"):
        return "stopped"
    return "paused" if feed.paused else feed.state


def describe_feed_health(feed: Feed) -> str:
    if feed.source_type == "saved":
        description = "It holds imported stars, and is never polled."
    elif feed.state == "suspended":
        description = "Stopped while its owner's account is disabled."
    elif get_feed_state(feed) == "paused":
        description = "Paused."
    elif feed.state == "waiting":
        description = f"Waiting for its {'next' if feed.polled_at else 'first'} poll."
    else:
        description = render_message(feed.health)
    if feed.previous_visibility:
        return f"{description} {LEAKED_SECRET_MESSAGE}, so it was made private."
    if feed.withheld_count:
        return (
            f"{description} Only its owner sees {pluralize(feed.withheld_count, 'item')} in which a part of its "
            "address that could be a secret is repeated. Declare the address public to share everything."
        )
    return description
