"""Finds the paragraphs that a site repeats across articles, such as donation requests and subscription prompts."""

from collections import Counter
from collections.abc import Collection, Sequence
from zlib import crc32

from crawler.text.markup import SanitizedBody, remove_paragraphs

RECENT_SITE_ARTICLE_COUNT = 10  # stored articles to compare with
MIN_REPEAT_COUNT = 3
EDGE_PARAGRAPH_COUNT = 20  # only this many paragraphs at each end of an article are hashed
ALWAYS_REMOVABLE_LENGTH = 600  # characters


def _hash_paragraph(paragraph: str) -> int:
    return len(paragraph) << 32 | crc32(paragraph.encode())


def compute_paragraph_hashes(text: str) -> list[int]:
    lines = text.split("\n")
    return sorted(
        {_hash_paragraph(line) for line in lines[:EDGE_PARAGRAPH_COUNT] + lines[-EDGE_PARAGRAPH_COUNT:] if line}
    )


def find_repeated_paragraphs(hashes_per_article: Sequence[Collection[int]]) -> set[int]:
    counts = Counter(paragraph_hash for article_hashes in hashes_per_article for paragraph_hash in article_hashes)
    return {
        paragraph_hash
        for paragraph_hash, count in counts.items()
        if count >= max(MIN_REPEAT_COUNT, len(hashes_per_article) / 2)
    }


def remove_repeated_paragraphs(body: SanitizedBody, boilerplate_hashes: Collection[int]) -> SanitizedBody:
    """Removes repeated paragraphs, unless they are most of the text, as in several versions of one report."""
    remaining_body = remove_paragraphs(body, lambda paragraph: _hash_paragraph(paragraph) in boilerplate_hashes)
    return (
        remaining_body
        if remaining_body.text
        and len(body.text) - len(remaining_body.text) <= max(len(remaining_body.text), ALWAYS_REMOVABLE_LENGTH)
        else body
    )
