import pytest

from nlp.tokenization import tokenize_sentence


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "O'Brien's firm didn't pay $1,200.50.", "O'Brien|'s|firm|didn't|pay|$|1,200.50|."),
        ("en", "AT&T - a U.S.-based firm", "AT&T| -|a|U.S.|-|based|firm"),
        ("fr", "Aujourd'hui, l’État", "Aujourd'hui|,|l’|État"),
        ("hi", "भारत सरकार।", "भारत|सरकार|।"),
        ("ja", "東京都のロボットはAI", "東京|京都|の|ロボット|は|AI"),
    ],
)
def test_sentence_is_split_into_tokens(language, text, expected):
    assert tokenize_sentence(text, language) == expected.split("|")
