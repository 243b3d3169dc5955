"""Classifies an article within its story: reprint, development and centrality."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from db.analysis.analysis_records import StoryArticle
from ir.keywords import compute_dot_product
from ir.stories.event_terms import extract_event_terms
from ir.stories.fingerprint import hash_stem
from ir.stories.recurring_titles import MIN_FULL_TEXT_WORD_COUNT

REPRINT_OVERLAP_THRESHOLD = 0.6
FULL_LENGTH_WORD_COUNT = 120
MIN_DEVELOPMENT_INTERVAL = timedelta(hours=1)
NOVELTY_THRESHOLD = 0.35


def is_reprint(article: StoryArticle, other: StoryArticle) -> bool:
    """Returns whether `article` and `other` are the same text, possibly retitled, trimmed or lightly edited."""
    fingerprint, other_fingerprint = article.fingerprint, other.fingerprint
    shared_count = len(set(fingerprint.sentence_hashes).intersection(other_fingerprint.sentence_hashes))
    min_passage_count = min(len(fingerprint.sentence_hashes), len(other_fingerprint.sentence_hashes))
    if shared_count < REPRINT_OVERLAP_THRESHOLD * min_passage_count:
        return False
    # One sentence in common may be a quotation.
    return shared_count > 1 or (
        fingerprint.title_stems == other_fingerprint.title_stems
        and (shared_count == 1 or fingerprint.sentence_hashes == other_fingerprint.sentence_hashes)
    )


def is_development(article: StoryArticle, earlier_articles: Sequence[StoryArticle]) -> bool:
    """Returns whether the title has a new event term, or is novel and well after the story's last development."""
    earlier_event_terms = set().union(*(extract_event_terms(member.fingerprint.title) for member in earlier_articles))
    if extract_event_terms(article.fingerprint.title) - earlier_event_terms:
        return article.published >= min(member.published for member in earlier_articles) + MIN_DEVELOPMENT_INTERVAL
    last_development_at = max(
        member.published for member in earlier_articles if member.is_development or member is earlier_articles[0]
    )
    if article.published < last_development_at + MIN_DEVELOPMENT_INTERVAL:
        return False
    # Every word of a translation is new, so novelty is measured only against articles in the same language.
    same_language_articles = [
        member for member in earlier_articles if member.fingerprint.language == article.fingerprint.language
    ]
    return bool(same_language_articles) and compute_novelty(article, same_language_articles) >= NOVELTY_THRESHOLD


def compute_novelty(article: StoryArticle, earlier_articles: Sequence[StoryArticle]) -> float:
    """Returns the share of the title's weight in stems new to the story, or 0 for a single stem (a rewording)."""
    story_vocabulary = set().union(*(member.fingerprint.stem_hashes for member in earlier_articles))
    weights = {stem: article.fingerprint.keywords.get(stem, 0) ** 2 for stem in article.fingerprint.title_stems}
    novel_weights = [weight for stem, weight in weights.items() if weight and hash_stem(stem) not in story_vocabulary]
    return sum(novel_weights) / sum(weights.values()) if len(novel_weights) > 1 else 0


def compute_centralities(members: Sequence[StoryArticle]) -> list[float]:
    """Scores how well each article represents its story, from 0 to 1. Teasers and reprints score lower."""
    centroid: dict[str, float] = defaultdict(float)
    originals = [member for member in members if not member.reprint] or members
    for member in originals:
        for stem, weight in member.fingerprint.keywords.items():
            centroid[stem] += weight / len(originals)
    scores = []
    for member in members:
        word_count = member.fingerprint.word_count
        is_full_text = not member.partial and word_count >= MIN_FULL_TEXT_WORD_COUNT
        # In a story of two articles both are equally central, so the length breaks the tie.
        length_factor = 0.9 * min(word_count / FULL_LENGTH_WORD_COUNT, 1) + 0.1 * word_count / (
            word_count + FULL_LENGTH_WORD_COUNT
        )
        centrality = (
            compute_dot_product(member.fingerprint.keywords, centroid) * length_factor * (0.9 if member.reprint else 1)
        )
        scores.append((is_full_text + min(centrality, 1)) / 2)
    return scores
