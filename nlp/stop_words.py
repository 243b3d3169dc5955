"""Loads each language's stop words, such as "the" and "of"."""

from functools import cache
from pathlib import Path

STOP_WORDS_DIRECTORY = Path(__file__).with_name("stopwords")


@cache
def load_stop_words(language: str) -> frozenset[str]:
    path = STOP_WORDS_DIRECTORY / f"{language}.txt"
    return frozenset(path.read_text("utf-8").split() if path.exists() else ())
