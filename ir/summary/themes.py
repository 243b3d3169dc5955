"""The sentence graph and its themes (Kumar et al., 3.2)."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations
from pathlib import Path

from db.text.document_records import Document
from ir.summary.selection import ScoredSentence, compute_dice_similarity, rank_sentences

SYNONYM_DIRECTORY = Path(__file__).with_name("data") / "synonyms"
SENTENCE_SIMILARITY_THRESHOLD = 0.3
MAX_GRAPH_SENTENCE_COUNT = 300  # the edge count is quadratic in this

type StemSet = frozenset[str]
type Theme = tuple[int, ...]  # the positions of its sentences


def build_stem_sets(document: Document) -> list[StemSet]:
    """Returns each sentence's stems, with synonyms replaced by one canonical stem."""
    canonical_stems = _load_synonyms(document.language)
    return [
        frozenset(canonical_stems.get(stem, stem) for stem in sentence.stems)
        for sentence in document.sentences[:MAX_GRAPH_SENTENCE_COUNT]
    ]


@cache
def _load_synonyms(language: str) -> dict[str, str]:
    path = SYNONYM_DIRECTORY / f"{language}.txt"
    groups = map(str.split, path.read_text("utf-8").splitlines() if path.exists() else [])
    return {stem: group[0] for group in groups for stem in group}


def cluster_sentences(stem_sets: Sequence[StemSet]) -> list[Theme]:
    """Clusters similar sentences into themes. A sentence that is similar to no other is a singleton theme."""
    nodes: dict[Theme, StemSet] = {(position,): stems for position, stems in enumerate(stem_sets)}
    edges = {
        (first, second): weight
        for first, second in combinations(nodes, 2)
        if (weight := compute_dice_similarity(nodes[first], nodes[second])) >= SENTENCE_SIMILARITY_THRESHOLD
    }
    while edges:
        pair = max(edges, key=edges.__getitem__)
        pair_stems = nodes[pair[0]] & nodes[pair[1]]
        merged_nodes = {
            *pair,
            *(
                node
                for node, stems in nodes.items()
                if compute_dice_similarity(stems, pair_stems) >= SENTENCE_SIMILARITY_THRESHOLD
            ),
        }
        theme = tuple(sorted(position for node in merged_nodes for position in node))
        theme_stems = frozenset.intersection(*(nodes.pop(node) for node in merged_nodes))
        edges = {edge: weight for edge, weight in edges.items() if merged_nodes.isdisjoint(edge)}
        for node, stems in nodes.items():
            if (weight := compute_dice_similarity(stems, theme_stems)) >= SENTENCE_SIMILARITY_THRESHOLD:
                edges[node, theme] = weight
        nodes[theme] = theme_stems
    return sorted(nodes)


def rank_sentences_by_theme(themes: Sequence[Theme], scores: Sequence[float]) -> list[ScoredSentence]:
    """Ranks the top sentence of each theme first, and then the rest, both by descending score."""
    top_positions = {max(theme, key=scores.__getitem__) for theme in themes}
    return sorted(rank_sentences(scores), key=lambda sentence: sentence.position not in top_positions)
