"""Maps tokens to stems, with sentinel values for stop words and punctuation."""

import unicodedata
from functools import cache

from Stemmer import Stemmer

from nlp.memo import Memo
from nlp.stop_words import load_stop_words
from nlp.tokenization import HIRAGANA_PATTERN, UNSPACED_SCRIPT_PATTERN

# Each language's Snowball stemmer. Stems are stored, so a change here needs a migration.
SNOWBALL_ALGORITHMS = {
    code: code for code in ("ar", "da", "de", "en", "es", "fi", "fr", "hu", "it", "no", "pt", "ro", "ru", "sv")
} | {"nl": "dutch_porter"}
CASE_SENSITIVE_NAMES = {"US", "WHO", "IT", "May"}  # stop words in any other case
MAX_STEMMED_TOKEN_LENGTH = 40

STOP_WORD_STEM = ""
PUNCTUATION_STEM = None


class StemCache(Memo[str | None]):
    """Maps a token to its stem, to STOP_WORD_STEM or to PUNCTUATION_STEM."""

    def __init__(self, language: str) -> None:
        super().__init__(self._compute_stem)
        self.stop_words = load_stop_words(language)
        self.case_sensitive_names = CASE_SENSITIVE_NAMES if language == "en" else set()
        self.stem_word = Stemmer(SNOWBALL_ALGORITHMS[language], 0).stemWord if language in SNOWBALL_ALGORITHMS else str

    def _compute_stem(self, token: str) -> str | None:
        if len(token) > MAX_STEMMED_TOKEN_LENGTH:
            return STOP_WORD_STEM
        if not token[0].isalnum():
            return PUNCTUATION_STEM
        word = token.lower()
        if not word.isascii():
            word = unicodedata.normalize("NFKC", word).replace("’", "'").replace("\xad", "").replace(" ", "")
            if UNSPACED_SCRIPT_PATTERN.match(word):
                return STOP_WORD_STEM if HIRAGANA_PATTERN.match(word) else word  # hiragana are suffixes and particles
        if token in self.case_sensitive_names:
            return word
        if len(word) < 2 or word in self.stop_words:
            return STOP_WORD_STEM
        if word.endswith("."):
            return word.replace(".", "")  # "U.S." is "US"
        return str(self.stem_word(word) or word) if word[0].isalpha() else word


@cache
def get_stem_cache(language: str) -> StemCache:
    return StemCache(language)
