"""The preprocessed form of an article, which the preprocess tier writes and the ir tier reads."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain


@dataclass(slots=True)
class Sentence:
    start: int  # offsets into the article's text
    end: int
    paragraph_index: int
    word_count: int  # including stop words
    stems: list[str]  # in order, without stop words


@dataclass
class Document:
    title: str
    text: str
    language: str
    sentences: list[Sentence]
    title_stems: list[str]
    stem_spellings: dict[str, str]  # each stem of the body, in order of first use, to its most frequent spelling
    nouns: set[str]  # the stems that are nouns
    phrases: list[str]  # noun phrases as written, the most important first

    @cached_property
    def stem_frequencies(self) -> Counter[str]:
        return Counter(chain.from_iterable(sentence.stems for sentence in self.sentences))

    def iter_sentence_indices(self, stem: str) -> Iterator[int]:
        """Yields the index of each sentence that contains `stem`."""
        return (index for index, sentence in enumerate(self.sentences) if stem in sentence.stems)
