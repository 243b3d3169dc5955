"""The registry of summary methods, and the entry point that runs one."""

from db.analysis.summary_sentences import SummarySentence
from db.item_kinds import ItemKind
from db.text.document_records import Document
from db.text.term_statistics import TermStatistics
from ir.summary.hybrid import select_hybrid_sentences
from ir.summary.lead import select_lead_sentences
from ir.summary.learned import select_learned_sentences
from ir.summary.notes import select_note_sentences
from ir.summary.perssonal import select_perssonal_sentences
from ir.summary.popularity import select_popular_sentences
from ir.summary.prefixes import skip_sentence_prefix
from ir.summary.scoring.references import find_sentence_references
from ir.summary.selection import CategoryWeights, SummaryMethod, compute_dice_similarity
from ir.summary.weight import select_edmundson_sentences

SUMMARY_METHODS: dict[str, SummaryMethod] = {
    "learned": select_learned_sentences,
    "perssonal": select_perssonal_sentences,
    "weight": select_edmundson_sentences,
    "popularity": select_popular_sentences,
    "hybrid": select_hybrid_sentences,
    "lead": select_lead_sentences,
}
DEFAULT_SUMMARY_METHOD = "learned"
KINDS_WITH_NOTES = ("release", "episode", "video")
SUMMARY_CANDIDATE_COUNT = 6
DUPLICATE_SENTENCE_THRESHOLD = 0.75  # Dice similarity to a selected sentence at which a sentence is dropped


def summarise_document(
    document: Document,
    statistics: TermStatistics,
    method: str = DEFAULT_SUMMARY_METHOD,
    category_weights: CategoryWeights | None = None,
    max_sentence_count: int = SUMMARY_CANDIDATE_COUNT,
    kind: ItemKind = "report",
) -> list[SummarySentence]:
    """Returns up to `max_sentence_count` sentences, best first: the first n are the summary of length n."""
    candidates: list[SummarySentence] = []
    selected_stem_sets: list[set[str]] = []
    score_cap = 1.0
    select_sentences = (
        select_note_sentences
        if method == DEFAULT_SUMMARY_METHOD and kind in KINDS_WITH_NOTES
        else SUMMARY_METHODS[method]
    )
    for position, score, precomputed_references in (
        select_sentences(document, statistics, category_weights or {}) if document.sentences else ()
    ):
        sentence = document.sentences[position]
        start = skip_sentence_prefix(document.text, sentence.start, sentence.end)
        text = " ".join(map(str.strip, document.text[start : sentence.end].split("\n")))  # joins wrapped lines
        stem_set = set(sentence.stems) or {text}
        if any(
            compute_dice_similarity(stem_set, earlier_stem_set) >= DUPLICATE_SENTENCE_THRESHOLD
            for earlier_stem_set in selected_stem_sets
        ):
            continue
        selected_stem_sets.append(stem_set)
        score_cap = min(score_cap, round(score, 3))  # so that sorting by score keeps this order
        stems = list(dict.fromkeys(sentence.stems))
        candidate = SummarySentence(text=text, start=start, end=sentence.end, score=score_cap, stems=stems)
        sentence_references = precomputed_references or find_sentence_references(document, position)
        if sentence_references.needs_previous:
            candidate["after"] = document.sentences[position - 1].end
        if sentence_references.assumed_stems:
            candidate["assumes"] = sentence_references.assumed_stems
        candidates.append(candidate)
        if len(candidates) >= max_sentence_count:
            break
    return candidates
