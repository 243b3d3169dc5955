"""Selects summary sentences for a reader's summary length, biased toward their interests."""

from collections.abc import Mapping, Sequence

from db.analysis.summary_sentences import SummarySentence, build_summary, has_required_context
from nlp.phrase_matching import PhraseMatcher

# Maximum number of ranks by which a sentence can move up.
TOPIC_RANK_BOOST = 6.5
PROFILE_RANK_BOOST = 2.5
FULL_BOOST_TERM_WEIGHT = 0.3  # sum of a sentence's profile term weights that earns the full boost


def build_personal_summary(
    sentences: Sequence[SummarySentence],
    sentence_count: int,
    topics: PhraseMatcher,
    language: str,
    term_weights: Mapping[str, float],
) -> list[str]:
    """Selects up to `sentence_count` of `sentences`. The top-ranked one is always kept, since it states the event."""

    def compute_adjusted_rank(ranked_sentence: tuple[int, SummarySentence]) -> float:
        index, sentence = ranked_sentence
        stems = set(sentence["stems"])
        profile_score = sum(term_weights[stem] for stem in stems & term_weights.keys()) / FULL_BOOST_TERM_WEIGHT
        is_on_topic = bool(topics.find_in_text(sentence["text"], language))
        return index - TOPIC_RANK_BOOST * is_on_topic - PROFILE_RANK_BOOST * min(max(profile_score, 0), 1)

    selected_sentences = list(sentences[:1])
    remaining_sentences = sorted(enumerate(sentences[1:], 1), key=compute_adjusted_rank)

    def can_select(ranked_sentence: tuple[int, SummarySentence]) -> bool:
        """Returns False while a higher-ranked sentence that this one depends on is not selected."""
        index, sentence = ranked_sentence
        return has_required_context(sentence, selected_sentences) or not has_required_context(
            sentence, sentences[:index]
        )

    while remaining_sentences and len(selected_sentences) < sentence_count:
        remaining_sentences.remove(best_entry := next(filter(can_select, remaining_sentences)))
        selected_sentences.append(best_entry[1])
    return build_summary(selected_sentences, sentence_count)
