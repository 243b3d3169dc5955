import textwrap
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from db.text.term_statistics import TermStatistics, load_prior_statistics
from nlp.tokenization import tokenize_sentence
from preprocess.language_detection import detect_language
from preprocess.noun_tagger import (
    NOUN_TAG,
    TAGGER_MODEL_DIRECTORY,
    TAGGER_WINDOW_SIZE,
    extract_token_features,
    flatten_sentences,
    load_tagger,
)
from preprocess.pipeline import MAX_PREPROCESSED_TEXT_LENGTH, iter_nouns, preprocess_article
from preprocess.sentence_splitting import MAX_SENTENCE_LENGTH, split_sentences

RATES_TEXT = (
    "The Bank of England raised interest rates on Thursday for the third time this year. "
    "Governor Mara Quill said that higher interest rates were needed to bring inflation down.\n"
    "Lenders warned that interest rates would push up mortgage costs. Quill expects inflation to fall."
)
EDGE_CASE_TEXTS = st.lists(
    st.sampled_from(["Word", "the", "U.S.", "l'eau", "北京", "の", "ไทย", "½", "İ", "-", *' .?!"“”(\n\r\t\xa0\u2028'])
    | st.text(max_size=4),
    max_size=60,
).map("".join)


def split_sentence_texts(text, language="en"):
    return [text[start:end] for start, end, _ in split_sentences(text, language)]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "They plan to vote, and the plan may lose the vote in Ohio.", "plan vote Ohio"),
        ("de", "Gestern hat die Regierung ein neues Gesetz in Berlin beschlossen.", "Regierung Gesetz Berlin"),
        ("fr", "L'État a voté une nouvelle loi sur le logement à Lyon.", "État loi logement Lyon"),
        ("es", "El gobierno aprobó una nueva ley de vivienda en Madrid.", "gobierno ley vivienda Madrid"),
        ("pt", "O governo aprovou uma nova lei de habitação em Lisboa.", "governo lei habitação Lisboa"),
        ("it", "Il governo ha approvato la riforma dell'istruzione a Roma.", "governo riforma istruzione Roma"),
        ("pl", "Rząd przyjął nową ustawę.", ""),
    ],
)
def test_language_is_detected_and_nouns_are_tagged(language, text, expected):
    assert detect_language("", text) == language
    assert list(iter_nouns(text, language)) == expected.split()


def test_cached_token_scores_match_svm_decision():
    tagger, tokens = (
        load_tagger("en"),
        [tokenize_sentence(sentence, "en") for sentence in split_sentence_texts(RATES_TEXT)],
    )
    with np.load(TAGGER_MODEL_DIRECTORY / "en.npz") as model:
        weights = dict(zip(model["names"].tobytes().decode().split("\0"), model["weights"].astype(float), strict=True))
    for sentence, tags in zip(tokens, tagger.tag(tokens), strict=True):
        assert len(tags) == len(sentence)
        padded_tokens = flatten_sentences([sentence])
        for position, tag in enumerate(tags):
            window = extract_token_features(padded_tokens[position : position + TAGGER_WINDOW_SIZE]).items()
            features = ((prefix + value, offset) for prefix, values in window for offset, value in enumerate(values))
            score = sum(weights[name][offset, 0] for name, offset in features if name in weights)
            assert (tag == NOUN_TAG) == (score > 0)


def test_keywords_have_stem_spelling_noun_flag_and_positions():
    document = preprocess_article("Rates rise again", RATES_TEXT)
    assert (document.stem_spellings["rate"], document.stem_frequencies["rate"]) == ("rates", 3)
    assert list(document.iter_sentence_indices("rate")) == [0, 1, 2]
    assert document.nouns & {"rate", "rais"} == {"rate"}
    assert "the" not in document.stem_spellings
    assert document.title_stems == ["rate", "rise"]
    assert [(sentence.paragraph_index, sentence.word_count) for sentence in document.sentences[2:]] == [(1, 10), (1, 5)]


def test_acronyms_and_case_sensitive_names_are_not_stop_words():
    stems = (
        preprocess_article("", "The U.S. and the EU told us that the WHO, who met in May, may vote on Iran.")
        .sentences[0]
        .stems
    )
    assert stems == ["us", "eu", "who", "met", "may", "vote", "iran"]


def test_key_phrases_keep_original_spelling():
    phrases = preprocess_article("Bank raises interest rates", RATES_TEXT).phrases
    assert phrases[0] == "interest rates"
    assert {"Bank of England", "Governor Mara Quill", "inflation"} <= set(phrases)
    assert "Thursday" not in phrases


def test_chinese_has_sentences_keywords_and_whole_words_as_phrases():
    document = preprocess_article(
        "人工智能法案通过", "议会今天通过了人工智能法案。企业必须公开人工智能的用途！专家对此表示欢迎。"
    )
    assert (document.language, len(document.sentences)) == ("zh", 3)
    assert list(document.iter_sentence_indices("智能")) == [0, 1]
    assert document.phrases[0] == "人工智能"


def test_explicit_language_overrides_detection_and_feed_language_is_hint():
    assert preprocess_article("", RATES_TEXT, "pt_BR").language == "pt"
    assert preprocess_article("", RATES_TEXT, feed_language="pt-BR").language == "en"
    assert preprocess_article("", RATES_TEXT, "../../nonsense").language == "en"
    assert preprocess_article("Tesla Model 3", "", feed_language="de").language == "de"
    assert preprocess_article("Tesla Model 3", "").language == "en"
    assert preprocess_article("12:30", "").language == "und"


def test_sentences_end_at_line_breaks_but_not_at_abbreviations():
    text = "A heading\nDr. Lee met the U.S. team at 3.30 p.m. on Monday. It rained.\n\n  The end"
    assert split_sentence_texts(text) == [
        "A heading",
        "Dr. Lee met the U.S. team at 3.30 p.m. on Monday.",
        "It rained.",
        "The end",
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_hard_wrapped_text_has_same_sentences(newline):
    wrapped = "\n\n".join(textwrap.fill(paragraph, 50) for paragraph in RATES_TEXT.split("\n")).replace("\n", newline)
    assert [" ".join(sentence.split()) for sentence in split_sentence_texts(wrapped)] == split_sentence_texts(
        RATES_TEXT
    )


def test_decomposed_accents_give_the_same_stems():
    text = "Le président a été élu à Genève après les élections."
    decomposed = unicodedata.normalize("NFD", text)
    assert list(preprocess_article("", decomposed, "fr").stem_spellings) == list(
        preprocess_article("", text, "fr").stem_spellings
    )


def test_paragraph_longer_than_segmenter_window_keeps_all_sentences():
    expected = [f"Sentence number {number} is here." for number in range(2000)]
    assert split_sentence_texts(" ".join(expected)) == expected


@pytest.mark.parametrize("unit", ["A short sentence. ", "word ", "x", '"Open (quote. ', "北", "a.", "line\n", " "])
def test_very_long_text_is_truncated(unit):
    document = preprocess_article("", "Start. " + unit * (2_000_000 // len(unit)))
    assert 0 < document.sentences[-1].end <= MAX_PREPROCESSED_TEXT_LENGTH
    assert max(sentence.end - sentence.start for sentence in document.sentences) <= MAX_SENTENCE_LENGTH


@given(EDGE_CASE_TEXTS, st.sampled_from(["en", "fr", "de", "ru", "ar", "ja", "xx"]))
def test_sentences_cover_any_text_in_order_and_agree_with_the_keywords(text, language):
    document = preprocess_article(text[:20], text, language)
    sentence_texts = [text[sentence.start : sentence.end] for sentence in document.sentences]
    assert "".join("".join(sentence_texts).split()) == "".join(text.split())
    assert all(sentence_texts)
    assert sentence_texts == [sentence_text.strip() for sentence_text in sentence_texts]
    assert list(document.stem_spellings) == list(document.stem_frequencies)
    assert document.nouns <= document.stem_spellings.keys()
    assert not any(" " in stem for stem in document.stem_spellings)  # the database separates them by spaces


def test_idf_matches_manual_calculation():
    statistics = TermStatistics().with_documents([["dam", "dam", "river"], ["river"], ["river"]])
    assert statistics.compute_idf("river") == 1
    assert statistics.compute_idfs(["dam", "unseen"]) == pytest.approx(
        [statistics.compute_idf("dam"), statistics.compute_idf("unseen")]
    )
    assert statistics.compute_idf("dam") == pytest.approx(1.693, abs=0.001)  # 1 + ln(4 / 2)
    assert statistics.compute_idf("unseen") == pytest.approx(2.386, abs=0.001)  # 1 + ln(4 / 1)


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("en", "year volcano"),
        ("de", "Jahr Vulkan"),
        ("fr", "année volcan"),
        ("es", "año volcán"),
        ("pt", "ano vulcão"),
        ("it", "anno vulcano"),
    ],
)
def test_prior_gives_rare_word_higher_idf_than_common_word(language, words):
    common, rare = preprocess_article("", words, language).stem_spellings
    assert load_prior_statistics(language).compute_idf(common) + 1 < load_prior_statistics(language).compute_idf(rare)


def test_domain_fragment_unit_and_weekday_are_not_key_phrases():
    text = (
        "The Tern phone has 12 GB of memory and 256 GB of storage, says ternphones.com in a note. "
        "A model with 512 GB is sold at ternshop.com and at quaystore.com from Monday."
    )
    phrases = set(preprocess_article("Tern phone gets 512 GB", text).phrases)
    assert {"Tern", "memory"} <= phrases
    assert not phrases & {"GB", "com", "Monday"}
    assert (
        "martedì" not in preprocess_article("", "Il ponte chiude martedì. Martedì partono i traghetti.", "it").phrases
    )


@pytest.mark.parametrize(
    ("language", "first_sentence"),
    [
        ("de", "Die Brücke stammt aus dem 16. Jahrhundert."),
        ("pt", "A guerra entre os E.U.A. e a China continua."),
        ("en", "Rep. Ada Marsh, R-W.Va., visited the bridge."),
        ("en", "Futures were down at 7:18 a.m. ET on Monday."),
        ("en", "No checks were made from 10:30 p.m. Aug. 9 until dawn."),
        ("en", "The bridge was made in the U.S."),
    ],
)
def test_abbreviation_or_ordinal_does_not_end_sentence(language, first_sentence):
    text = f"{first_sentence} It is."
    assert split_sentence_texts(text, language) == [first_sentence, "It is."]
