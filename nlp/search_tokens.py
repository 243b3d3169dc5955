"""Converts text to the search tokens that search, mutes, topics and watches match on.

A token is a word's stem without accents. Each article's tokens are stored, so a change to how they are built needs a
migration.
"""

import re
import unicodedata
from functools import cache, partial
from itertools import repeat

import Stemmer

from nlp.memo import Memo
from nlp.stop_words import load_stop_words

MAX_SEARCH_TOKEN_LENGTH = 60
SEARCH_STEMMER_LANGUAGES = frozenset({
    "ar", "ca", "cs", "da", "de", "el", "en", "es", "fi", "fr", "hi", "hu", "id", "it", "lt", "nl", "no", "pl", "pt",
    "ro", "ru", "sr", "sv", "tr",
})  # fmt: skip
# These stemmers recognise some suffixes only by an accent, and leave a trailing vowel once accents are stripped.
ACCENTED_SUFFIX_LANGUAGES = frozenset({"ca", "es", "fr", "it", "pt"})

# Each character of these scripts is a token: they have no spaces or, like Korean, join particles to their words.
_UNSPACED_SCRIPT_CHARS = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff"
)
_UNSPACED_SCRIPT_CHARS += "\U00020000-\U0003ffff"
_SYMBOL_CHARS = "+#&\u2600-\u27bf\U0001f300-\U0001faff"  # as in C++, AT&T and emoji
_COMBINING_MARK_CHARS = (
    "\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652\u0900-\u0963\u0981-\u0df3"  # \w excludes these
)
_LETTER_CLASS = rf"[^\W_{_UNSPACED_SCRIPT_CHARS}]"
SEARCH_WORD_PATTERN = re.compile(
    r"[A-Za-z](?:\.[A-Za-z])+\b"  # "U.S." is one word
    rf"|{_LETTER_CLASS}+(?:[{_COMBINING_MARK_CHARS}]+{_LETTER_CLASS}*)*"
    rf"|[{_UNSPACED_SCRIPT_CHARS}{_SYMBOL_CHARS}\n]"
)
_PUNCTUATION_CHARS = '.,:;!?()"“”'  # stripped before the memo lookup, only so that a word has one entry
# U+0300 to U+036F are stripped only after a Latin or Greek letter, which keeps the breve of й.
_IGNORED_CHARS_PATTERN = re.compile("(?<=[a-zα-ω])[\u0300-\u036f]+|[\u0591-\u05c7\u064b-\u0652. ]")
_TRANSLITERATION_TABLE = str.maketrans(
    {"ß": "ss", "æ": "ae", "œ": "oe", "þ": "th", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "ς": "σ"}
)


def normalise_search_word(word: str) -> str:
    if word.isascii():
        return word.lower().replace(".", "")
    return unicodedata.normalize(
        "NFC",
        _IGNORED_CHARS_PATTERN.sub("", unicodedata.normalize("NFKD", word).lower().translate(_TRANSLITERATION_TABLE)),
    )


def _stem_word(normalised_word: str, language: str) -> str:
    if language in SEARCH_STEMMER_LANGUAGES:
        # A Stemmer is not thread-safe, so each call creates its own.
        normalised_word = Stemmer.Stemmer(language, 0).stemWord(normalised_word) or normalised_word
    return (
        normalised_word[:4] + normalised_word[4:].rstrip("aeiou")
        if language in ACCENTED_SUFFIX_LANGUAGES
        else normalised_word
    )


def build_search_token(language: str, word: str) -> str:
    token = _stem_word(normalised_word := normalise_search_word(word[:MAX_SEARCH_TOKEN_LENGTH]), language)
    if token in _get_stop_word_stems(language) and normalised_word not in get_normalised_stop_words(language):
        token += "_"  # otherwise "NASA" would match the Portuguese stop word "nas"
    if not (token.isascii() and word[0].isupper()):
        return token
    return token.upper() if word.isupper() else token.capitalize()  # case distinguishes "WHO" from "who"


def build_search_tokens(text: str, language: str) -> str:
    """Returns the tokens of `text`, delimited by spaces. A newline is a token too, so that no phrase spans one."""
    chunks = map(str.strip, text.replace("\n", " \n ").split(" "), repeat(_PUNCTUATION_CHARS))
    return f" {' '.join(filter(None, map(_get_token_memo(language).__getitem__, chunks)))} "


@cache
def _get_token_memo(language: str) -> Memo[str]:
    """Returns the memo that maps a space-delimited chunk of text to its tokens."""
    build_token = partial(build_search_token, language)
    return Memo(lambda chunk: " ".join(map(build_token, SEARCH_WORD_PATTERN.findall(chunk))))


@cache
def get_normalised_stop_words(language: str) -> frozenset[str]:
    return frozenset(map(normalise_search_word, load_stop_words(language)))


@cache
def _get_stop_word_stems(language: str) -> frozenset[str]:
    return frozenset(_stem_word(word, language) for word in get_normalised_stop_words(language))
