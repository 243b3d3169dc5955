"""Extracts an article's key phrases: its main names and noun phrases, in their original spelling."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice
from operator import getitem
from typing import NamedTuple

from nltk import Tree
from nltk.chunk import RegexpParser

from db.text.document_records import Document
from db.text.term_statistics import load_prior_statistics
from nlp.memo import Memo
from nlp.stemming import get_stem_cache
from nlp.tokenization import HIRAGANA_PATTERN, UNSPACED_SCRIPT_PATTERN

MAX_KEY_PHRASE_COUNT = 10
MAX_PHRASE_WORD_COUNT = 5
MAX_CHUNKED_SENTENCE_COUNT = 20  # an article's topics appear within its first sentences
MAX_SHORT_TEXT_SENTENCE_COUNT = 8  # in a longer text, a word that occurs once is not a topic
UNSPACED_SAMPLE_LENGTH = 5000
MAX_UNSPACED_WORD_LENGTH = 12
MAX_UNIT_LENGTH = 3  # letters in a unit of measurement, such as "GB"
TITLE_BOOST = 2
MAX_NOUN_IDF = 7.0  # the cap on IDF: rarer words are no more informative

# Token symbols: N noun, P capitalised noun, A adjective, Q capitalised adjective, 9 number, H hyphen,
# L linking preposition.
_NAME_FIRST_GRAMMAR = """
    {<P|Q>*<P><L><Q>?<P>+}
    {(<P|Q>(<H><A|N>)*<H>?)*<P>(<H><N|9>)?}
    {(<A|Q|N><H>)*<A|Q>?(<N><H>?)*<N>}
"""
_NOUN_FIRST_GRAMMAR = """
    {(<P><H|L>?)*<P>(<H><N|9>)?<Q>?}
    {<N>(<H><N|A>)*(<A|Q>|<L><N>)?}
"""
_GERMAN_GRAMMAR = "{<A|Q>?(<P|Q|N><H>?)*<P|N>(<H><9>)?}"  # every noun is capitalised
CHUNK_GRAMMARS = {"en": _NAME_FIRST_GRAMMAR, "de": _GERMAN_GRAMMAR} | dict.fromkeys(
    ["es", "fr", "it", "pt"], _NOUN_FIRST_GRAMMAR
)
LINKING_PREPOSITIONS = {
    "en": {"of"},
    "es": {"de", "del"},
    "fr": {"de", "du"},
    "it": {"di", "del"},
    "pt": {"de", "da", "do"},
}

# Stems that are frequent in news but are never its topic.
NON_TOPIC_STEMS = {
    "afp", "ap", "cnn", "reuter", "the", "www", "http", "https",
    "cent", "percent", "peopl", "thing", "year", "month", "week", "day", "today",
}  # fmt: skip
WEEKDAY_WORDS = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday",
    "montag", "dienstag", "mittwoch", "donnerstag", "freitag", "samstag", "sonntag",
    "lundi", "mardi", "mercredi", "jeudi", "vendredi", "samedi", "dimanche",
    "lunes", "martes", "miércoles", "jueves", "viernes", "sábado", "domingo", "feira",
    "lunedì", "martedì", "mercoledì", "giovedì", "venerdì", "sabato", "domenica",
}  # fmt: skip

_SYMBOL_RUN_PATTERN = re.compile(r"[NPAQ][NPAQHL9]{1,11}")


class TaggedSentence(NamedTuple):
    """A sentence as parallel sequences, with one element per token."""

    tokens: list[str]
    tags: bytes
    stems: list[str | None]


class _NounPhrase(NamedTuple):
    sentence_index: int
    tokens: list[str]
    stems: tuple[str, ...]
    symbols: str


def extract_key_phrases(document: Document, sentences: Sequence[TaggedSentence]) -> list[str]:
    """Returns the article's key phrases by descending weight. No two share a stem."""
    top_stems = _select_top_nouns(document)
    standalone_stems = (stem for stem in top_stems if not _is_word_fragment(document, stem, sentences))
    if document.language not in CHUNK_GRAMMARS:
        # In an unspaced script, an n-gram that occurs only once may span a word boundary.
        words = (
            document.stem_spellings[stem]
            for stem in standalone_stems
            if document.stem_frequencies[stem] > 1 or not UNSPACED_SCRIPT_PATTERN.match(stem)
        )
        return list(dict.fromkeys(_expand_unspaced_word(word, document.text) for word in words))[:MAX_KEY_PHRASE_COUNT]

    phrases_by_stem: dict[str, list[_NounPhrase]] = {stem: [] for stem in top_stems}
    for noun_phrase in _iter_noun_phrases(sentences[:MAX_CHUNKED_SENTENCE_COUNT], document.language):
        for stem in phrases_by_stem.keys() & noun_phrase.stems:
            phrases_by_stem[stem].append(noun_phrase)
    phrases: list[str] = []
    used_stems: set[str] = set()
    for stem in islice((stem for stem in standalone_stems if stem not in used_stems), MAX_KEY_PHRASE_COUNT):
        unused_phrases = [phrase for phrase in phrases_by_stem[stem] if used_stems.isdisjoint(phrase.stems)]
        best_phrase = _find_canonical_phrase(document, stem, unused_phrases) if unused_phrases else None
        phrases.append(
            " ".join(best_phrase.tokens).replace(" - ", "-") if best_phrase else document.stem_spellings[stem]
        )
        used_stems.update(best_phrase.stems if best_phrase else [stem])
    return phrases


def _select_top_nouns(document: Document) -> list[str]:
    idf = load_prior_statistics(document.language).compute_idf
    title_stems = set(document.title_stems)
    min_frequency = 1 if len(document.sentences) <= MAX_SHORT_TEXT_SENTENCE_COUNT else 2
    weights = {
        stem: frequency * min(idf(stem), MAX_NOUN_IDF) * (TITLE_BOOST if stem in title_stems else 1)
        for stem, frequency in document.stem_frequencies.items()
        if (frequency >= min_frequency or stem in title_stems)
        and (
            stem in document.nouns
            if document.language in CHUNK_GRAMMARS
            else _is_possible_noun(document.stem_spellings[stem])
        )
        and (word := document.stem_spellings[stem])[0].isalpha()
        and stem not in NON_TOPIC_STEMS
        and word.lower() not in WEEKDAY_WORDS
    }
    return sorted(weights, key=weights.__getitem__, reverse=True)[: 2 * MAX_KEY_PHRASE_COUNT]


def _is_word_fragment(document: Document, stem: str, sentences: Sequence[TaggedSentence]) -> bool:
    """Returns whether `stem` mostly occurs as a fragment: "com" of a domain, "GB" of a size, "Sen" of a name."""

    def is_fragment_in(sentence: TaggedSentence) -> bool:
        index = sentence.stems.index(stem)
        previous_token = "".join(sentence.tokens[index - 1 : index])
        word = sentence.tokens[index]
        next_tokens = sentence.tokens[index + 1 : index + 3]
        return (
            (previous_token in (".", "@") and word.islower())
            or (len(next_tokens) == 2 and next_tokens[0] in (".", "@") and next_tokens[1].isalnum())
            or (
                previous_token[:1].isdigit()
                and len(word) <= MAX_UNIT_LENGTH
                and not UNSPACED_SCRIPT_PATTERN.match(word)
            )
        )

    first_positions = list(islice(document.iter_sentence_indices(stem), min(document.stem_frequencies[stem], 3)))
    return 2 * sum(is_fragment_in(sentences[position]) for position in first_positions) > len(first_positions)


def _is_possible_noun(word: str) -> bool:
    """Approximates a tagger: in most languages, short lower-case words are function words."""
    return len(word) > 4 or not word.islower()


def _expand_unspaced_word(fragment: str, text: str) -> str:
    """Extends `fragment`, in an unspaced script, by the characters adjacent to at least 3/4 of its occurrences."""
    sample = text[:UNSPACED_SAMPLE_LENGTH]
    while (
        UNSPACED_SCRIPT_PATTERN.match(fragment)
        and len(fragment) < MAX_UNSPACED_WORD_LENGTH
        and (occurrence_count := sample.count(fragment)) > 1
    ):
        start = sample.index(fragment)
        expansions = [sample[max(0, start - 1) : start + len(fragment)], sample[start : start + len(fragment) + 1]]
        frequent_expansions = [
            word
            for word in expansions
            if word != fragment and all(map(UNSPACED_SCRIPT_PATTERN.match, word)) and not HIRAGANA_PATTERN.search(word)
            if 4 * sample.count(word) >= 3 * occurrence_count
        ]
        if not frequent_expansions:
            break
        fragment = frequent_expansions[0]
    return fragment


def _find_canonical_phrase(document: Document, stem: str, noun_phrases: list[_NounPhrase]) -> _NounPhrase | None:
    """Returns the phrase that `stem` is usually part of or short for, or None if the noun is best used alone."""
    phrases_by_stems: dict[tuple[str, ...], list[_NounPhrase]] = {}
    for noun_phrase in noun_phrases:
        phrases_by_stems.setdefault(noun_phrase.stems, []).append(noun_phrase)
    title_stems, first_position = set(document.title_stems), next(document.iter_sentence_indices(stem))
    occurrence_count = sum(
        sentence.stems.count(stem) for sentence in document.sentences[first_position:MAX_CHUNKED_SENTENCE_COUNT]
    )

    def compute_support(phrase: _NounPhrase) -> int:
        repeat_count = len(phrases_by_stems[phrase.stems]) + title_stems.issuperset(phrase.stems)
        if phrase.symbols[0] in "PQ" and phrase.symbols[-1] in "P9":
            # A name appears in full at its first occurrence, and is shortened afterwards.
            return repeat_count * (repeat_count > 1 or phrase.sentence_index == first_position)
        if repeat_count == 1:
            return occurrence_count == 1 and "A" not in phrase.symbols
        return repeat_count * (3 * repeat_count >= occurrence_count)

    best_phrase = max((group[0] for group in phrases_by_stems.values()), key=compute_support)
    return best_phrase if compute_support(best_phrase) else None


def _iter_noun_phrases(sentences: Sequence[TaggedSentence], language: str) -> Iterator[_NounPhrase]:
    """Yields the noun phrases that have 2 to MAX_PHRASE_WORD_COUNT stems."""
    get_symbols_by_tag = _get_symbol_cache(language).__getitem__
    for position, (tokens, tags, stems) in enumerate(sentences):
        symbols = "".join(map(getitem, map(get_symbols_by_tag, tokens), tags, strict=False))
        for run in _SYMBOL_RUN_PATTERN.finditer(symbols):
            for start, end in _find_chunk_spans(run[0], language):
                chunk = slice(run.start() + start, run.start() + end)
                if 1 < len(phrase_stems := tuple(filter(None, stems[chunk]))) <= MAX_PHRASE_WORD_COUNT:
                    yield _NounPhrase(position, tokens[chunk], phrase_stems, symbols[chunk])


@cache
def _get_symbol_cache(language: str) -> Memo[str]:
    """Returns the memo that maps a token to its three symbols, indexed by OTHER_TAG, NOUN_TAG and ADJECTIVE_TAG."""

    def compute_symbols(token: str) -> str:
        if not get_stem_cache(language)[token]:
            return "HHH" if token == "-" else "LLL" if token in LINKING_PREPOSITIONS.get(language, ()) else "   "
        return "999" if token[0].isdigit() else " NA" if token.islower() else " PQ"

    return Memo(compute_symbols)


@lru_cache(maxsize=10_000)
def _find_chunk_spans(symbols: str, language: str) -> list[tuple[int, int]]:
    """Returns the chunks' spans in `symbols`. Cached, as chunking is slow and the same few sequences recur."""
    tree = _get_chunker(language).parse(list(enumerate(symbols)))
    return [(chunk[0][0], chunk[-1][0] + 1) for chunk in tree if isinstance(chunk, Tree)]


@cache
def _get_chunker(language: str) -> RegexpParser:
    return RegexpParser(f"phrase: {CHUNK_GRAMMARS[language]}")
