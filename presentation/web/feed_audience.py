"""Says whom a change to a feed affects."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from presentation.i18n.formatting import pluralize
from presentation.services.feeds.feed_queries import Feed


def describe_audience(feed: Feed) -> Literal["everyone", "you"]:
    """Names whom it affects if the viewer of `feed` edits, pauses or removes it."""
    return "everyone" if feed.can_manage and feed.visibility in ("shared", "opt-in") else "you"


def describe_feed_audiences(feeds: Iterable[Feed]) -> str:
    """Counts `feeds` by audience, as in "2 feeds for everyone and 1 feed for you"."""
    counts = sorted(Counter(map(describe_audience, feeds)).items())
    return " and ".join(f"{pluralize(count, 'feed')} for {audience}" for audience, count in counts)
