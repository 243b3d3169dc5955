"""The interface and helpers that all summary methods share."""

from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import starmap
from typing import NamedTuple, Protocol

from db.text.document_records import Document
from db.text.term_statistics import TermStatistics

# The k3 weight (Bouras and Tsogkas) of each stem in the article's category. A missing stem has weight 1.
type CategoryWeights = Mapping[str, float]


class SentenceReferences(NamedTuple):
    """A sentence's references to text outside itself."""

    needs_previous: bool  # whether it depends on the previous sentence
    assumed_stems: list[str]  # entities that it assumes were introduced, and that are not in the headline


class ScoredSentence(NamedTuple):
    position: int  # the sentence's index in the document
    score: float  # from 0 to 1
    references: SentenceReferences | None = None  # set if the method has already computed them


class SummaryMethod(Protocol):
    def __call__(
        self, document: Document, statistics: TermStatistics, category_weights: CategoryWeights
    ) -> Iterable[ScoredSentence]:
        """Returns sentences in selection order. `document` has at least one sentence."""


def scale_min_max(scores: Sequence[float]) -> list[float]:
    """Scales scores from 0 for the lowest to 1 for the highest. Equal scores all become 0."""
    min_score, max_score = min(scores), max(scores)
    return [(score - min_score) / ((max_score - min_score) or 1) for score in scores]


def rank_sentences(scores: Sequence[float]) -> list[ScoredSentence]:
    """Ranks sentences by score. In a tie, the earlier comes first."""
    return sorted(starmap(ScoredSentence, enumerate(scale_min_max(scores))), key=lambda sentence: -sentence.score)


def compute_dice_similarity(first: Set[str], second: Set[str]) -> float:
    """Returns the Dice coefficient: twice the intersection's size over the sum of the sizes (Kumar et al., 3.2)."""
    return 2 * len(first & second) / (len(first) + len(second) or 1)
