"""Generates deterministic synthetic articles from the demo's sentences."""

import random
import re
from datetime import UTC, datetime
from functools import cache

from daybrief.demo.outlet_sites import iter_demo_outlets


@cache
def _load_demo_sentences():
    paragraphs = [
        paragraph
        for outlet in iter_demo_outlets(datetime.now(UTC))
        for article in outlet.articles
        for paragraph in article.paragraphs
    ]
    return [sentence for paragraph in paragraphs for sentence in re.split(r"(?<=\.) (?=[A-Z])", paragraph)]


def generate_synthetic_article(seed):
    """Returns a title and a text that are unique to `seed`, sampled from the demo's sentences."""
    rng = random.Random(seed)
    title = " ".join(rng.choice(_load_demo_sentences()).split()[:8]).rstrip(".,")
    return f"{title} ({seed})", "\n".join(" ".join(rng.sample(_load_demo_sentences(), 4)) for _ in range(6))
