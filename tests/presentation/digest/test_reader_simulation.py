import itertools
import random
from datetime import UTC, datetime

import numpy as np

from db.analysis.vectors import pack_vector
from db.reading.profile_signals import ProfileSignal
from ir.embedder import embed_text
from presentation.profile.article_matrix import ArticleMatrix, SparseKeywordMatrix
from presentation.profile.reader_profile import build_reader_profile, compute_affinity
from tests.support.analysis_harness import (
    BANK_ARTICLE,
    CUP_FINAL_ARTICLE,
    FERRY_ARTICLE,
    FERRY_GERMAN_ARTICLE,
    FERRY_RUSSIAN_ARTICLE,
)
from tests.support.reader_simulation import SimulatedReader, build_category_predicate, simulate_readers

VOCABULARY = {
    "sports": "striker goalkeeper league referee stadium penalty coach tournament midfielder championship trophy match",
    "health": "vaccine hospital surgeon patients cancer clinic nurses infection therapy diabetes virus doctors",
    "business": "shares profits investors bank merger revenue inflation bonds exports retailer earnings shareholders",
    "entertainment": "album actress film festival singer cinema concert director comedy orchestra sequel theatre",
}


def generate_article(category, rng):
    """Generates an article with random proper names, so that it clusters into a separate story."""
    syllables = ["".join(pair) for pair in itertools.product("bdgklmnprstv", "aeiou")]
    person, city, company = ("".join(rng.sample(syllables, 3)).capitalize() for _ in range(3))
    first, second, third = rng.sample(VOCABULARY[category].split(), 3)
    text = (
        f"{person} of {company} is in {city} for the {first}. "
        f"{person} and {company} have the {second} and the {third} in {city}."
    )
    return {"category": category, "title": f"{person} of {company} on the {first} in {city}", "text": text}


def test_digests_adapt_to_clicks_and_interest_changes_without_repeats(conn):
    rng = random.Random(0)
    articles_by_day = [[generate_article(category, rng) for category in [*VOCABULARY] * 4] for _ in range(14)]
    stable_reader, switching_reader, mark_read_reader, inactive_reader = readers = [
        SimulatedReader("steady", build_category_predicate("sports")),
        SimulatedReader("fickle", build_category_predicate("health"), build_category_predicate("business")),
        SimulatedReader("skimmer", build_category_predicate("sports"), behaviour="marks all read"),
        SimulatedReader("absent", build_category_predicate("sports"), behaviour="does nothing"),
    ]
    simulate_readers(conn, articles_by_day, readers, digest_length=6)

    assert (
        stable_reader.compute_relevant_share(slice(4, None))
        > inactive_reader.compute_relevant_share(slice(4, None)) + 0.2
    )
    assert switching_reader.compute_relevant_share(slice(4, 7)) > 0.45
    assert (
        switching_reader.compute_relevant_share(slice(11, None))
        > switching_reader.compute_relevant_share(slice(7, 9)) + 0.25
    )
    assert [reader.count_repeats() for reader in readers] == [0, 0, 0, 0]
    assert [digest.sections for digest in mark_read_reader.digests] == [
        digest.sections for digest in inactive_reader.digests
    ]


def test_profile_generalizes_across_languages():
    now, vector = datetime(2026, 3, 2, tzinfo=UTC), pack_vector(embed_text(*FERRY_ARTICLE))
    vectors = np.array(
        [
            embed_text(*article)
            for article in (FERRY_GERMAN_ARTICLE, FERRY_RUSSIAN_ARTICLE, BANK_ARTICLE, CUP_FINAL_ARTICLE)
        ]
    )
    matrix = ArticleMatrix(vectors, [None] * 4, SparseKeywordMatrix([{}] * 4))
    profile = build_reader_profile([ProfileSignal(1, "star", now, 1, "", None, vector, {}, {})], matrix, now)
    scores = compute_affinity(profile, matrix).scores
    assert min(scores[:2]) > max(scores[2:]) + 0.2
