"""Extracts an article's names and numbers, normalised so that they mostly match across languages."""

import math
import re
import unicodedata
from collections import defaultdict
from functools import lru_cache

from db.text.document_records import Document
from ir.keywords import select_top_keywords

MAX_ENTITY_COUNT = 24
ENTITY_PREFIX_LENGTH = 6  # languages inflect and adapt the ends of names


def extract_named_entities(document: Document, keywords: dict[str, float]) -> dict[str, float]:
    """Returns the weights of the capitalised and numeric `keywords`, as a unit-length sparse vector."""
    entity_weights: dict[str, float] = defaultdict(float)
    for stem, weight in keywords.items():
        if (
            (word := document.stem_spellings.get(stem))
            and not word[0].islower()
            and (entity := _normalise_entity(word))
        ):
            entity_weights[entity] = math.hypot(entity_weights[entity], weight)
    return select_top_keywords(entity_weights, MAX_ENTITY_COUNT)


@lru_cache(maxsize=2000)
def _normalise_entity(word: str) -> str:
    if word[0].isdigit():
        return re.sub(r"\D", "", word)[:ENTITY_PREFIX_LENGTH]
    if not word[0].isupper():
        return ""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", word.lower())))[:ENTITY_PREFIX_LENGTH]
