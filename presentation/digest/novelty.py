"""Finds sentences with new information: supplements from other outlets, and the changes in a story update."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from db.analysis.summary_sentences import SummarySentence, build_summary, has_required_context
from db.text.term_statistics import load_prior_statistics
from presentation.digest.outlets import AnyArticle, deduplicate_by_outlet
from presentation.i18n.formatting import is_sentence

MAX_SUPPLEMENT_COUNT = 4
MAX_COMPARED_OUTLET_COUNT = 12  # outlets whose sentences are considered
MAX_SUPPLEMENTS_PER_ARTICLE = 2
MAX_NOVELTY_IDF = 7.0  # the cap on IDF: rarer words are no more informative
MAX_SUPPLEMENT_LENGTH = 320  # characters

# Minimum share of a sentence's IDF sum that comes from stems the reader has not seen.
SUPPLEMENT_NOVELTY_THRESHOLD = 0.7
UPDATE_NOVELTY_THRESHOLD = 0.5
# Minimum IDF sums for a supplement.
MIN_NOVEL_IDF_SUM = 30.0  # over unseen stems
MIN_SHARED_IDF_SUM = 8.0  # over seen stems

NUMBER_BONUS = 0.25
SENTENCE_RANK_PENALTY = 0.05  # per higher-ranked sentence of the same article

_ACCENT_PATTERN = re.compile("[\u0300-\u036f]")
_DIGIT_PATTERN = re.compile(r"\d")


@dataclass(frozen=True, slots=True)
class SupplementarySentence[ArticleT: AnyArticle]:
    article: ArticleT
    sentence: str


@dataclass(frozen=True, slots=True)
class StoryUpdate[ArticleT: AnyArticle]:
    article: ArticleT
    summary: list[str]


class _SeenText:
    """Text that a reader has been shown. Digests store no stems, so stems are matched as prefixes in the text."""

    def __init__(self, texts: Iterable[str], language: str) -> None:
        self._idf = load_prior_statistics(language).compute_idf
        self._normalized_text = ""
        for text in texts:
            self.add(text)

    def add(self, text: str) -> None:
        self._normalized_text += " " + " ".join(
            re.findall(r"\w+(?:[.,:]\d+)*", _normalize_text(text).replace("u.s.", "us"))
        )

    def __contains__(self, stem: str) -> bool:
        prefix = " " if stem < "\u0e00" else ""  # scripts from Thai (U+0E00) upward are treated as having no spaces
        # A final "i" is dropped because the stemmer turns "ferry" into "ferri".
        return prefix + _normalize_text(stem).removesuffix("i") in self._normalized_text

    def sum_idf(self, stems: Iterable[str]) -> float:
        return sum(min(self._idf(stem), MAX_NOVELTY_IDF) for stem in stems)

    def find_novel_stems(self, sentence: SummarySentence) -> list[str]:
        return [stem for stem in sentence["stems"] if stem not in self]

    def compute_novelty(self, sentence: SummarySentence) -> float:
        return self.sum_idf(self.find_novel_stems(sentence)) / (self.sum_idf(sentence["stems"]) or 1)

    def has_context_for(self, sentence: SummarySentence) -> bool:
        return "after" not in sentence and all(stem in self for stem in sentence.get("assumes", ()))


def _normalize_text(text: str) -> str:
    return _ACCENT_PATTERN.sub("", unicodedata.normalize("NFD", text.casefold()))


def select_other_outlet_articles[ArticleT: AnyArticle](lead: ArticleT, articles: Iterable[ArticleT]) -> list[ArticleT]:
    """Returns one article per other outlet, excluding reprints.

    Only articles in the language of `lead` qualify, since stems are not comparable across languages.
    """
    comparable_articles = (article for article in articles if not article.reprint and article.language == lead.language)
    return deduplicate_by_outlet([lead, *comparable_articles])[1 : 1 + MAX_COMPARED_OUTLET_COUNT]


def select_supplementary_sentences[ArticleT: AnyArticle](
    lead: ArticleT,
    summary: Sequence[str],
    articles: Iterable[ArticleT],
    sentences_by_article: Mapping[int, Sequence[SummarySentence]],
    limit: int = MAX_SUPPLEMENT_COUNT,
) -> list[SupplementarySentence[ArticleT]]:
    """Selects up to `limit` sentences of other outlets with facts missing from the headline and `summary`, best first.

    `articles` are the story's articles that the reader may see. `sentences_by_article` must cover those that
    `select_other_outlet_articles` returns.
    """
    seen_text = _SeenText([lead.title, *summary], lead.language)
    other_articles = select_other_outlet_articles(lead, articles)
    available_sentences = {article.id: sentences_by_article.get(article.id, ()) for article in other_articles}
    outlet_counts_by_stem = Counter(
        stem
        for sentences in available_sentences.values()
        for stem in {stem for sentence in sentences for stem in sentence["stems"]}
    )
    remaining_options = [
        (article, index, sentence)
        for article in other_articles
        for index, sentence in enumerate(available_sentences[article.id])
        if index > 0  # the first sentence only paraphrases the event itself
        and _can_supplement(sentence, seen_text, _SeenText([article.title], article.language))
    ]

    def is_novel(sentence: SummarySentence) -> bool:
        return (
            seen_text.compute_novelty(sentence) >= SUPPLEMENT_NOVELTY_THRESHOLD
            and seen_text.sum_idf(seen_text.find_novel_stems(sentence)) >= MIN_NOVEL_IDF_SUM
        )

    def score_option(option: tuple[ArticleT, int, SummarySentence]) -> float:
        """Scores higher a sentence with numbers, or with new stems that several outlets use."""
        _, index, sentence = option
        novel_stems = seen_text.find_novel_stems(sentence)
        corroborated_share = seen_text.sum_idf(
            stem for stem in novel_stems if outlet_counts_by_stem[stem] > 1
        ) / seen_text.sum_idf(novel_stems)
        return (
            corroborated_share
            + NUMBER_BONUS * any(map(_DIGIT_PATTERN.match, novel_stems))
            - SENTENCE_RANK_PENALTY * index
        )

    supplements: list[SupplementarySentence[ArticleT]] = []
    quote_counts: Counter[int] = Counter()
    while len(supplements) < limit:
        remaining_options = [
            (article, index, sentence)
            for article, index, sentence in remaining_options
            if quote_counts[article.id] < MAX_SUPPLEMENTS_PER_ARTICLE and is_novel(sentence)
        ]
        if not remaining_options:
            break
        article, _, sentence = max(
            remaining_options, key=lambda option: (-quote_counts[option[0].id], score_option(option))
        )
        supplements.append(SupplementarySentence(article, sentence["text"]))
        quote_counts[article.id] += 1
        seen_text.add(sentence["text"])
    return supplements


def _can_supplement(sentence: SummarySentence, seen_text: _SeenText, headline_text: _SeenText) -> bool:
    """Returns whether `sentence` is complete, is on the summary's subject, and needs no context from its article."""
    text = sentence["text"]
    return (
        seen_text.has_context_for(sentence)
        # Rejects an opening that refers back to its own headline, as in "The tweet came after".
        and all(stem in seen_text for stem in sentence["stems"][:1] if stem in headline_text)
        and is_sentence(text)
        and len(text) <= MAX_SUPPLEMENT_LENGTH
        and seen_text.sum_idf(stem for stem in sentence["stems"] if stem in seen_text) >= MIN_SHARED_IDF_SUM
    )


def find_story_update[ArticleT: AnyArticle](
    articles: Iterable[ArticleT],
    sentences_by_article: Mapping[int, Sequence[SummarySentence]],
    previous_texts: Sequence[str],
    sentence_count: int,
) -> StoryUpdate[ArticleT] | None:
    """Returns the first of `articles` with sentences that add to `previous_texts`, and up to `sentence_count` of them.

    The sentences come from one article, so that one outlet can be credited. Returns None if no article adds anything.
    The caller decides whether the story has a development at all.
    """
    for article in articles:
        seen_text = _SeenText(previous_texts, article.language)
        headline_text = _SeenText([article.title], article.language)
        selected_sentences: list[SummarySentence] = []
        for index, sentence in enumerate(sentences_by_article.get(article.id, ())):
            # The new fact may be one word, as in "withdraws its bid"; then the title and first sentence both have it.
            is_headline_news = index == 0 and any(
                stem in headline_text for stem in seen_text.find_novel_stems(sentence)
            )
            is_novel = is_headline_news or seen_text.compute_novelty(sentence) >= UPDATE_NOVELTY_THRESHOLD
            if is_novel and (seen_text.has_context_for(sentence) or has_required_context(sentence, selected_sentences)):
                selected_sentences.append(sentence)
                seen_text.add(sentence["text"])
        if selected_sentences:
            return StoryUpdate(article, build_summary(selected_sentences, sentence_count))
    return None
