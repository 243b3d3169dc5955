"""Parses a search query: words, "phrases", -exclusions and OR."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from db.errors import DaybriefError
from db.reading.article_lists import TokenLookup
from nlp.phrase_matching import CompiledPhrase, compile_phrase

MAX_QUERY_LENGTH = 300
MAX_QUERY_WORD_COUNT = 30

_QUOTE_TRANSLATION = str.maketrans(dict.fromkeys("“”„«»", '"'))  # phone keyboards insert curly quotes
_TERM_PATTERN = re.compile(r'(?P<minus>-?)(?:"(?P<quoted>[^"]*)"?|(?P<word>[^\s"]+))')


class QueryClause(NamedTuple):
    """One operand of an OR, compiled for one language."""

    required_phrases: list[CompiledPhrase]
    excluded_phrases: list[CompiledPhrase]

    def matches(self, tokens: str) -> bool:
        return all(phrase.matches(tokens) for phrase in self.required_phrases) and not any(
            phrase.matches(tokens) for phrase in self.excluded_phrases
        )


class SearchQuery:
    def __init__(self, raw_query: str) -> None:
        if len(raw_query) > MAX_QUERY_LENGTH or len(re.findall(r"\w+", raw_query)) > MAX_QUERY_WORD_COUNT:
            raise DaybriefError(
                f"A search can have {MAX_QUERY_WORD_COUNT} words and {MAX_QUERY_LENGTH} characters at most. Shorten it."
            )
        if not compile_phrase(raw_query, "und").keys:
            raise DaybriefError("Type a word to search for.")
        self._terms = list(
            _TERM_PATTERN.finditer(unicodedata.normalize("NFC", raw_query).translate(_QUOTE_TRANSLATION))
        )
        self.get_clauses = cache(self._parse_clauses)

    def _parse_clauses(self, language: str) -> list[QueryClause]:
        """Returns the clauses that have a required phrase. A stop word is ignored unless quoted or in upper case."""
        clauses = [QueryClause([], [])]
        for term in self._terms:
            word, phrase = term["word"] or "", compile_phrase(term["word"] or term["quoted"], language)
            if term[0].lower() == "or":
                clauses.append(QueryClause([], []))
            elif phrase.keys and not (word and phrase.has_only_stop_words and not (word.isupper() and len(word) > 1)):
                (clauses[-1].excluded_phrases if term["minus"] else clauses[-1].required_phrases).append(phrase)
        return [clause for clause in clauses if clause.required_phrases]

    def matches(self, tokens: str, language: str) -> bool:
        return any(clause.matches(tokens) for clause in self.get_clauses(language))

    def get_required_phrases(self, language: str) -> list[CompiledPhrase]:
        return [phrase for clause in self.get_clauses(language) for phrase in clause.required_phrases]

    def build_index_lookups(self, languages: Iterable[str]) -> list[TokenLookup]:
        """Builds one index lookup per distinct set of keys, shared by all `languages` that produce that set."""
        languages_by_keys = defaultdict(list)
        for language in languages:
            for clause in self.get_clauses(language):
                keys = frozenset(key for phrase in clause.required_phrases for key in phrase.keys)
                languages_by_keys[keys].append(language)
        return [TokenLookup(sorted(keys), language_group) for keys, language_group in languages_by_keys.items()]
