"""Simulates readers with hidden interests, who get a daily digest from the real workers on a simulated clock."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from db.connection import Connection
from db.digests.digest_records import Digest
from db.reading.reactions import record_reaction
from presentation.digest.digest_views import get_latest_digest
from presentation.services.accounts.user_accounts import create_account
from presentation.services.reading.article_lists import EMPTY_ARTICLE_FILTER
from tests.support.database_clock import DatabaseClock
from tests.support.reader_actions import change_preferences, mark_list_read
from tests.support.temporary_instance import create_queued_article, create_test_feeds, run_tiers
from training.datasets import DatasetRow

InterestPredicate = Callable[[DatasetRow], bool]

SIMULATION_START_TIME = datetime(2026, 3, 15, tzinfo=UTC)  # two weeks before Berlin's DST transition
TIME_ZONE = "Europe/Berlin"
FEED_COUNT = 8
RELEVANT_OPEN_PROBABILITY, IRRELEVANT_OPEN_PROBABILITY = 0.7, 0.03


@dataclass
class SimulatedReader:
    name: str
    interest: InterestPredicate
    later_interest: InterestPredicate | None = None  # replaces `interest` for the second half of the days
    behaviour: str = "opens"  # or "marks all read", or "does nothing"
    digests: list[Digest] = field(default_factory=list)
    daily_relevance: list[list[bool]] = field(default_factory=list)  # per day, per story outside the top section

    def compute_relevant_share(self, days: slice) -> float:
        relevance_flags = [is_relevant for day in self.daily_relevance[days] for is_relevant in day]
        return sum(relevance_flags) / len(relevance_flags)

    def count_repeats(self) -> int:
        """Counts repeated articles, plus repeated stories that are not marked as updates."""
        stories = [story for digest in self.digests for story in digest.stories]
        article_ids = [article.id for story in stories for article in story.articles]
        non_update_story_ids = [story.id for story in stories if not story.update]
        return len(article_ids) - len(set(article_ids)) + len(non_update_story_ids) - len(set(non_update_story_ids))


def build_category_predicate(*categories: str) -> InterestPredicate:
    return lambda article: article["category"] in categories


def build_pattern_predicate(pattern: str) -> InterestPredicate:
    return lambda article: len(re.findall(pattern, article["text"], re.IGNORECASE)) >= 2


def simulate_readers(
    conn: Connection,
    daily_articles: list[list[DatasetRow]],
    readers: list[SimulatedReader],
    digest_length: int,
    seed: int = 0,
) -> None:
    rng = random.Random(seed)
    clock = DatabaseClock(conn, SIMULATION_START_TIME)
    feed_ids = create_test_feeds(conn, FEED_COUNT)
    user_ids = [create_account(conn, f"reader{index}@example.org").id for index in range(len(readers))]
    for user_id in user_ids:
        change_preferences(conn, user_id, zone=TIME_ZONE, length=digest_length)
    articles_by_id: dict[int, DatasetRow] = {}
    for day, new_articles in enumerate(daily_articles):
        clock.set_time(SIMULATION_START_TIME + timedelta(days=day, hours=2))
        articles_by_id |= {
            create_queued_article(conn, rng.choice(feed_ids), article): article for article in new_articles
        }
        run_tiers(conn, "preprocess", "ir")
        clock.set_time(now := SIMULATION_START_TIME + timedelta(days=day, hours=6))
        run_tiers(conn, "presentation")
        for user_id, reader in zip(user_ids, readers, strict=True):
            digest = get_latest_digest(conn, user_id)
            assert digest, f"Reader {reader.name!r} has no digest on day {day + 1}"
            assert digest.day == now.date(), f"Reader {reader.name!r} has the digest of {digest.day} on {now.date()}"
            is_relevant = (
                reader.later_interest if reader.later_interest and day >= len(daily_articles) / 2 else reader.interest
            )
            personalised_stories = [
                story for section in digest.sections if not section.top for story in section.stories
            ]
            reader.digests.append(digest)
            reader.daily_relevance.append(
                [is_relevant(articles_by_id[story.lead.id]) for story in personalised_stories]
            )
            if reader.behaviour == "marks all read":
                assert mark_list_read(conn, user_id, EMPTY_ARTICLE_FILTER, shown_at=now + timedelta(minutes=1), now=now)
            for story in digest.stories if reader.behaviour == "opens" else ():
                is_story_relevant = is_relevant(articles_by_id[story.lead.id])
                if rng.random() < (RELEVANT_OPEN_PROBABILITY if is_story_relevant else IRRELEVANT_OPEN_PROBABILITY):
                    record_reaction(conn, user_id, story.lead.id, "open", now)
