"""Splits a sentence into word and punctuation tokens."""

import re
from functools import cache

from nltk.tokenize import RegexpTokenizer

_HAN_RANGES = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_HIRAGANA_RANGES = "\u3041-\u309f"
_KATAKANA_RANGES = "\u30a1-\u30fa\u30fc-\u30ff\uff66-\uff9f"
_SOUTHEAST_ASIAN_RANGES = "\u0e01-\u0eff\u1000-\u1049\u1050-\u109f\u1780-\u17d3"  # Thai, Lao, Burmese, Khmer
_UNSPACED_RANGES = _HAN_RANGES + _HIRAGANA_RANGES + _KATAKANA_RANGES + _SOUTHEAST_ASIAN_RANGES

DASH_TOKEN = " -"  # a hyphen between spaces
HIRAGANA_PATTERN = re.compile(f"[{_HIRAGANA_RANGES}]")
UNSPACED_SCRIPT_PATTERN = re.compile(f"[{_UNSPACED_RANGES}]")
_SCRIPT_RUN_PATTERN = re.compile(
    f"([{_HAN_RANGES}]+)|([{_SOUTHEAST_ASIAN_RANGES}]+)|[{_HIRAGANA_RANGES}]+|[{_KATAKANA_RANGES}]+|[^{_UNSPACED_RANGES}]+"
)

_INITIALS_PATTERN = r"(?:\p{L}\.){2,12}"
_NUMBER_PATTERN = r"\d+(?:[.,:]\d+)+"
_WORD_PATTERN = r"\w[\w\xad]*"  # a soft hyphen does not split a word
# "Obama's" is two tokens; "don't" and "O'Brien" are one.
_ENGLISH_WORD_PATTERN = (
    rf"{_WORD_PATTERN}(?:['’](?!(?i:s|re|ve|ll|d|m)\b)\w+|&\w+)?|(?<=[\w.])['’](?i:s|re|ve|ll|d|m)\b"
)
# "l'État" and "dell'anno" are two tokens.
_ELISION_WORD_PATTERN = rf"(?i:aujourd['’]hui)|{_WORD_PATTERN}(?:['’](?=\w))?"
_WORD_PATTERNS = {
    "en": _ENGLISH_WORD_PATTERN,
    "fr": _ELISION_WORD_PATTERN,
    "it": _ELISION_WORD_PATTERN,
    "ca": _ELISION_WORD_PATTERN,
}


@cache
def _get_tokenizer(language: str) -> RegexpTokenizer:
    return RegexpTokenizer(
        "|".join([_INITIALS_PATTERN, _NUMBER_PATTERN, _WORD_PATTERNS.get(language, _WORD_PATTERN), r"\S"])
    )


def tokenize_sentence(sentence: str, language: str) -> list[str]:
    tokenize_by_pattern = _get_tokenizer(language).tokenize
    if not sentence.isascii() and UNSPACED_SCRIPT_PATTERN.search(sentence):
        return [ngram for token in tokenize_by_pattern(sentence) for ngram in _split_into_ngrams(token)]
    tokens = []
    for chunk in sentence.split():
        if chunk.isalpha():  # fast path: most chunks are one word, at most with a comma or a full stop
            tokens.append(chunk)
        elif chunk[-1] in ",." and chunk[:-1].isalpha():
            tokens += chunk[:-1], chunk[-1]
        else:
            tokens += [DASH_TOKEN] if chunk == "-" else tokenize_by_pattern(chunk)
    return tokens


def _split_into_ngrams(token: str) -> list[str]:
    """Splits text in scripts without spaces into overlapping character n-grams, which substitute for words."""
    ngrams = []
    for match in _SCRIPT_RUN_PATTERN.finditer(token):
        run = match[0]
        ngram_length = 2 if match[1] else 4 if match[2] else len(run)
        ngrams += [run[start : start + ngram_length] for start in range(max(1, len(run) - ngram_length + 1))]
    return ngrams
