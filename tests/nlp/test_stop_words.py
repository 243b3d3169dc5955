import pytest

from preprocess.pipeline import preprocess_article


@pytest.mark.parametrize(
    ("language", "text", "topic", "stop_words"),
    [
        (
            "ar",
            "أعلنت الحكومة عن خطة من أجل الطاقة في البلاد. الطاقة هي التي في الخطة.",
            "الطاقة",
            {"في", "من", "التي"},
        ),
        ("he", "הממשלה דנה על התקציב של העיר. זה התקציב של השנה.", "התקציב", {"של", "על", "זה"}),
        (
            "pl",
            "Rząd ogłosił plan, który obniży ceny energii. Jednak ceny energii rosną.",
            "energii",
            {"który", "Jednak"},
        ),
    ],
)
def test_stop_words_are_not_key_phrases_in_language_without_tagger(language, text, topic, stop_words):
    phrases = preprocess_article("", text, language).phrases
    assert topic in phrases
    assert stop_words.isdisjoint(phrases)
