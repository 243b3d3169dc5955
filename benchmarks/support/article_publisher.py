"""Loopback sites that publish any number of distinct articles on demand."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle

import numpy as np

from benchmarks.support.archive import (
    ARTICLES_PER_STORY,
    SYNTHETIC_VOCABULARY,
    WORDS_PER_TOPIC,
    sample_topic_words,
    sample_zipf_ranks,
)
from db.connection import Connection
from db.feeds.feeds import enqueue_feed_poll
from tests.support.feed_actions import add_feed
from tests.support.mock_sites import MockSite
from tests.support.synthetic_articles import generate_synthetic_article

SITE_COUNT = 20
LONG_WORD_PATTERN = re.compile(r"\b[a-z]{5,}\b")


def generate_unique_article(article_number: int) -> tuple[str, str]:
    """Returns an English title and text mixed with archive, topic and new words, so the vocabulary keeps growing."""
    story_number, rng = article_number // ARTICLES_PER_STORY, np.random.default_rng([4, article_number])
    # Odd story numbers use the archive's seed, so half of the stories already exist there.
    topic = sample_topic_words(np.random.default_rng([1 if story_number % 2 else 3, story_number]))

    def replace_word(match: re.Match[str]) -> str:
        random_value = rng.random()
        if random_value < 0.03:
            return "".join(rng.choice(SYNTHETIC_VOCABULARY, 2)).capitalize()
        if random_value < 0.15:
            return str(topic[rng.integers(WORDS_PER_TOPIC)])
        return (
            str(SYNTHETIC_VOCABULARY[sample_zipf_ranks(rng, len(SYNTHETIC_VOCABULARY), 1)[0]])
            if random_value < 0.35
            else match[0]
        )

    title, text = generate_synthetic_article(article_number)
    return f"{topic[0].capitalize()} and {topic[1]}: {title}", LONG_WORD_PATTERN.sub(replace_word, text)


class ArticlePublisher:
    def __init__(self, sites: list[MockSite]) -> None:
        self.sites = sites

    def publish_articles(self, conn: Connection, article_numbers: range) -> None:
        """Replaces the sites' items with the articles in `article_numbers`, and enqueues a poll of each feed."""
        for site in self.sites:
            site.items.clear()
        for article_number, site in zip(article_numbers, cycle(self.sites)):
            site.publish_article(*generate_unique_article(article_number))
        for site in self.sites:
            enqueue_feed_poll(conn, add_feed(conn, site.feed_url).feed.id)


@contextmanager
def start_article_publisher() -> Iterator[ArticlePublisher]:
    with ExitStack() as stack:
        yield ArticlePublisher([stack.enter_context(MockSite(f"Gazette {index}")) for index in range(SITE_COUNT)])
