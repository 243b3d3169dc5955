"""Phrase matching for search, mutes, topics and watches.

A text matches a phrase if it contains the phrase's search tokens consecutively.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate, compress, count

from nlp.search_tokens import (
    SEARCH_WORD_PATTERN,
    build_search_token,
    build_search_tokens,
    get_normalised_stop_words,
    normalise_search_word,
)

MAX_LINEAR_SCAN_PHRASES = 15  # up to this count, a substring search per phrase is faster than splitting the text


@dataclass(frozen=True, slots=True)
class CompiledPhrase:
    """A phrase converted to the search tokens of one language."""

    tokens: str
    keys: tuple[str, ...]  # lower-case tokens for the index lookup; empty if the phrase has no words
    has_only_stop_words: bool
    exact_case: bool

    @property
    def is_key_match_sufficient(self) -> bool:
        """Whether every text that contains `keys` matches, as for a single case-insensitive word."""
        return not self.exact_case and self.tokens.split() == list(self.keys[:1])

    def matches(self, text_tokens: str, lowercase_tokens: str = "") -> bool:
        return bool(self.keys) and self.tokens in (
            text_tokens if self.exact_case else lowercase_tokens or text_tokens.lower()
        )


@lru_cache(20_000)
def compile_phrase(raw_phrase: str, language: str) -> CompiledPhrase:
    """Converts `raw_phrase` to the search tokens of `language`.

    Matching is case-sensitive only if the phrase consists of stop words and has capitals, like "WHO" or "The Who".
    """
    words = SEARCH_WORD_PATTERN.findall(raw_phrase := " ".join(raw_phrase.split()))
    content_words = [word for word in words if normalise_search_word(word) not in get_normalised_stop_words(language)]
    keys = tuple(build_search_token(language, word).lower() for word in content_words or words)
    exact_case = not content_words and not raw_phrase.islower()
    tokens = build_search_tokens(raw_phrase, language)
    return CompiledPhrase(tokens if exact_case else tokens.lower(), keys, not content_words, exact_case)


class _PhraseIndex:
    """Maps token sequences to raw phrases. Every prefix is a key too, so `find` knows when to extend a match."""

    def __init__(self) -> None:
        self.entries: dict[str, tuple[str, ...]] = {}

    def add(self, raw_phrase: str, phrase_tokens: str) -> None:
        for prefix in accumulate(phrase_tokens[1:-1].split(" "), "{} {}".format):
            self.entries.setdefault(prefix, ())
        self.entries[prefix] += (raw_phrase,)

    def find(self, text_tokens: str) -> list[str]:
        entries, words = self.entries, text_tokens.split(" ")
        matched_prefixes = set()
        for start in compress(count(), map(entries.__contains__, words)):
            prefix, end = words[start], start + 1
            matched_prefixes.add(prefix)
            while end < len(words) and (prefix := f"{prefix} {words[end]}") in entries:
                matched_prefixes.add(prefix)
                end += 1
        return [raw_phrase for prefix in matched_prefixes for raw_phrase in entries[prefix]]


class PhraseMatcher:
    """Matches many phrases in one pass over a text, regardless of their count and frequency."""

    def __init__(self, raw_phrases: Iterable[str]) -> None:
        self.raw_phrases = list(raw_phrases)
        self._get_indexes = cache(self._build_indexes)

    def _build_indexes(self, language: str) -> tuple[_PhraseIndex, _PhraseIndex]:
        any_case_index, exact_case_index = _PhraseIndex(), _PhraseIndex()
        for raw_phrase in self.raw_phrases:
            if (phrase := compile_phrase(raw_phrase, language)).keys:
                (exact_case_index if phrase.exact_case else any_case_index).add(raw_phrase, phrase.tokens)
        return any_case_index, exact_case_index

    def find_in_tokens(self, text_tokens: str, language: str) -> list[str]:
        """Returns the raw phrases that occur in `text_tokens`, in unspecified order."""
        lowercase_tokens = text_tokens.lower()
        if len(self.raw_phrases) <= MAX_LINEAR_SCAN_PHRASES:
            return [
                raw_phrase
                for raw_phrase in self.raw_phrases
                if compile_phrase(raw_phrase, language).matches(text_tokens, lowercase_tokens)
            ]
        any_case_index, exact_case_index = self._get_indexes(language)
        exact_case_matches = exact_case_index.find(text_tokens) if exact_case_index.entries else []
        return any_case_index.find(lowercase_tokens) + exact_case_matches

    def find_in_text(self, text: str, language: str) -> list[str]:
        return self.find_in_tokens(build_search_tokens(text, language), language) if self.raw_phrases else []


def iter_phrase_spans(phrases: Iterable[CompiledPhrase], text: str, language: str) -> Iterator[tuple[int, int]]:
    """Yields the start and end offsets in `text` of each occurrence of `phrases`."""
    words, text_tokens = list(SEARCH_WORD_PATTERN.finditer(text)), build_search_tokens(text, language)
    for phrase in phrases:
        searched_tokens = text_tokens if phrase.exact_case else text_tokens.lower()
        word_count = phrase.tokens.count(" ") - 1
        word_index = scanned_offset = 0
        offset = searched_tokens.find(phrase.tokens) if phrase.keys else -1
        while offset >= 0:
            word_index += searched_tokens.count(" ", scanned_offset, offset)
            scanned_offset = offset
            yield words[word_index].start(), words[word_index + word_count - 1].end()
            offset = searched_tokens.find(phrase.tokens, offset + 1)
