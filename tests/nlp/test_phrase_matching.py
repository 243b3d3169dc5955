import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from nlp import memo
from nlp.memo import Memo
from nlp.phrase_matching import PhraseMatcher, compile_phrase, iter_phrase_spans
from nlp.search_tokens import SEARCH_WORD_PATTERN, build_search_token, build_search_tokens

language_strategy = st.sampled_from(["en", "de", "fr", "es", "tr", "ru", "ja", "hi", "und"])
words_strategy = st.lists(st.text("abcdeéñöçZÉ19", min_size=1, max_size=9), min_size=1, max_size=4)


@given(st.text(max_size=30), words_strategy, st.text(max_size=30), language_strategy, st.sampled_from(" -\xa0–"))
def test_phrase_matches_at_its_offset_regardless_of_accents_and_hyphens(prefix, words, suffix, language, separator):
    raw_phrase = unicodedata.normalize("NFKD", " ".join(words)).encode("ascii", "ignore").decode()
    text = f"{prefix} {separator.join(words)} {suffix}"
    for absent_count in (1, 40):
        assert PhraseMatcher([raw_phrase, *(f"absent{index}" for index in range(absent_count))]).find_in_text(
            text, language
        ) == [raw_phrase]
    assert (len(prefix) + 1, len(text) - len(suffix) - 1) in iter_phrase_spans(
        [compile_phrase(raw_phrase, language)], text, language
    )


@given(st.text(), language_strategy)
def test_text_matches_each_of_its_lines_that_has_a_word(text, language):
    for line in filter(str.isprintable, text.split("\n")):
        phrase = compile_phrase(line, language)
        assert phrase.matches(build_search_tokens(text, language)) == bool(phrase.keys)


def test_phrase_does_not_match_across_lines():
    assert PhraseMatcher(["sea wall"]).find_in_text("By the sea\nWall Street fell", "en") == []


stop_words_strategy = st.lists(
    st.sampled_from(["the", "The", "who", "WHO", "of", "sea", "Seas", "&", "\n", "!"]), max_size=30
)


@given(
    st.lists(stop_words_strategy.map(lambda words: " ".join(words[:3])), min_size=20, max_size=40), stop_words_strategy
)
def test_batch_matching_equals_matching_each_phrase(raw_phrases, words):
    tokens = build_search_tokens(" ".join(words), "en")
    expected = [phrase for phrase in raw_phrases if compile_phrase(phrase, "en").matches(tokens)]
    assert sorted(PhraseMatcher(raw_phrases).find_in_tokens(tokens, "en")) == sorted(expected)


@given(st.text("ab AU.S,:(“+&é\u0301北\n\t-", max_size=40), language_strategy)
def test_per_word_tokenisation_equals_whole_text_tokenisation(text, language):
    expected_tokens = [build_search_token(language, word) for word in SEARCH_WORD_PATTERN.findall(text)]
    assert build_search_tokens(text, language) == f" {' '.join(expected_tokens)} "


def test_memo_size_is_bounded(monkeypatch):
    monkeypatch.setattr(memo, "MAX_MEMO_ENTRIES", 2)
    lengths = Memo(len)
    assert [lengths[word] for word in ("a", "bb", "ccc", "d" * 1000)] == [1, 2, 3, 1000]
    assert lengths == {"ccc": 3}


def test_word_does_not_match_stop_word_with_same_stem():
    matcher = PhraseMatcher(["NASA", "willing"])
    assert matcher.find_in_text("Chuva nas cidades", "pt") == []
    assert matcher.find_in_text("It will rain", "en") == []
    assert matcher.find_in_text("Um foguete da Nasa", "pt") == ["NASA"]
