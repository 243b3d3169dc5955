"""The record types of an article's analysis."""

from dataclasses import dataclass
from datetime import datetime

from db.analysis.summary_sentences import SummarySentence
from db.item_kinds import ItemKind
from nlp.vectors import FloatArray

ANALYSIS_VERSION = 1  # increment when a release changes the contents of an analysis


@dataclass(slots=True)
class Fingerprint:
    """The features by which articles are compared. They are stored so that comparison need not load the text."""

    title: str
    word_count: int
    keywords: dict[str, float]  # stem to TF-IDF weight, highest first, normalised to unit length
    title_stems: list[str]
    sentence_hashes: list[int]  # hashes of its first sentences
    stem_hashes: list[int]  # hashes of its first stems
    language: str
    # Capitalised words and numbers in a language-independent form, weighted like `keywords`.
    entity_weights: dict[str, float]
    title_entities: list[str]  # the title's stems that are capitalised in the text
    vector: FloatArray  # zeros for a text with no words


@dataclass(slots=True)
class Analysis:
    fingerprint: Fingerprint
    category: str | None
    sentences: list[SummarySentence]


@dataclass(slots=True, eq=False)
class StoryArticle:
    """An article's inputs to story clustering, and its resulting role in the story."""

    id: int
    fingerprint: Fingerprint
    published: datetime
    source: int | str | None = None  # identifies its feed
    scope: int = 0
    partial: bool = False
    story_id: int | None = None
    reprint: bool = False
    is_development: bool = True
    centrality: float = 1
    kind: ItemKind = "report"
