"""Reduces an article to the features that story clustering compares."""

from itertools import chain, islice
from zlib import crc32

from db.analysis.analysis_records import Fingerprint
from db.text.document_records import Document
from ir.keywords import select_top_keywords
from ir.stories.named_entities import extract_named_entities
from nlp.vectors import FloatArray

MAX_FINGERPRINT_KEYWORD_COUNT = 64
MAX_PASSAGE_COUNT = 24
MIN_PASSAGE_STEM_COUNT = 4
MAX_VOCABULARY_SIZE = 200
MAX_HEADLINE_STEM_COUNT = 20
MAX_FINGERPRINT_TITLE_LENGTH = 200


def build_fingerprint(document: Document, keywords: dict[str, float], vector: FloatArray) -> Fingerprint:
    # For a post without a title, the first sentence is the headline.
    headline_stems = document.sentences[0].stems if document.sentences and not document.title else document.title_stems
    headline_stems = list(dict.fromkeys(headline_stems))[:MAX_HEADLINE_STEM_COUNT]
    passages = (sentence.stems for sentence in document.sentences if len(sentence.stems) >= MIN_PASSAGE_STEM_COUNT)
    return Fingerprint(
        title=document.title[:MAX_FINGERPRINT_TITLE_LENGTH],
        word_count=sum(sentence.word_count for sentence in document.sentences),
        keywords=select_top_keywords(keywords, MAX_FINGERPRINT_KEYWORD_COUNT),
        title_stems=headline_stems,
        sentence_hashes=[crc32(" ".join(stems).encode()) for stems in islice(passages, MAX_PASSAGE_COUNT)],
        stem_hashes=[
            hash_stem(stem) for stem in islice(chain(headline_stems, document.stem_spellings), MAX_VOCABULARY_SIZE)
        ],
        language=document.language,
        entity_weights=extract_named_entities(document, keywords),
        title_entities=[stem for stem in headline_stems if document.stem_spellings.get(stem, "")[:1].isupper()],
        vector=vector,
    )


def hash_stem(stem: str) -> int:
    return crc32(stem.encode()) & 0xFFFF
