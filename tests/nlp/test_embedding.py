import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from db.analysis.vectors import pack_vector, unpack_vectors
from ir.embedder import embed_text
from tests.support.analysis_harness import (
    BANK_ARTICLE,
    FERRY_ARTICLE,
    FERRY_GERMAN_ARTICLE,
    FERRY_PARAPHRASE_ARTICLE,
    FERRY_RUSSIAN_ARTICLE,
)


@pytest.mark.parametrize(
    "ferry_article", [FERRY_PARAPHRASE_ARTICLE, FERRY_GERMAN_ARTICLE, FERRY_RUSSIAN_ARTICLE], ids=["en", "de", "ru"]
)
def test_same_event_has_similar_embedding_in_any_language(ferry_article):
    assert embed_text(*ferry_article) @ embed_text(*FERRY_ARTICLE) > 0.55
    assert embed_text(*ferry_article) @ embed_text(*BANK_ARTICLE) < 0.15


def test_shared_language_does_not_raise_similarity():
    assert embed_text("Die Einkommensteuer steigt im nächsten Jahr") @ embed_text(*FERRY_GERMAN_ARTICLE) < 0.15


@given(st.text(), st.text())
def test_embedding_has_unit_length_unless_text_has_no_letter(title, text):
    assert np.linalg.norm(embed_text(title, text)) == pytest.approx(int(any(map(str.isalpha, title + text))), abs=1e-4)


def test_embedding_depends_only_on_text_prefix():
    prefix = "The ferry sank in a storm. " * 100
    assert np.array_equal(embed_text("", prefix), embed_text("", prefix + "Taxes rise. " * 100_000))


def test_packed_vectors_round_trip_and_other_model_unpacks_to_zeros():
    vectors = np.array([embed_text("A ferry sank"), embed_text("")])
    assert pack_vector(vectors[1]) is None
    assert unpack_vectors(map(pack_vector, vectors)) == pytest.approx(vectors, abs=1e-3)
    assert not unpack_vectors([np.ones(384, "<f2").tobytes()]).any()
