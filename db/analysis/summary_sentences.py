"""The candidate summary sentences that the ir tier stores and the presentation tier selects from."""

from collections.abc import Iterable, Sequence
from typing import NotRequired, TypedDict

DEFAULT_SUMMARY_LENGTH = 3


class SummarySentence(TypedDict):
    text: str
    start: int  # offsets into the article's text
    end: int
    score: float  # from 0 to 1
    stems: list[str]
    after: NotRequired[int]  # the end offset of the sentence that must precede it, as for "He added"
    assumes: NotRequired[list[str]]  # stems that must be introduced earlier, such as a surname or "the plan"


def has_required_context(sentence: SummarySentence, other_sentences: Iterable[SummarySentence]) -> bool:
    """Returns whether `other_sentences`, of the same article, supply the context that `sentence` depends on."""
    preceding_sentences = [other for other in other_sentences if other["start"] < sentence["start"]]
    if "after" in sentence and all(other["end"] != sentence["after"] for other in preceding_sentences):
        return False
    return not set(sentence.get("assumes", ())).difference(*(other["stems"] for other in preceding_sentences))


def build_summary(sentences: Sequence[SummarySentence], sentence_count: int = DEFAULT_SUMMARY_LENGTH) -> list[str]:
    """Returns the text of the first `sentence_count` of `sentences`, sorted into article order."""
    return [sentence["text"] for sentence in sorted(sentences[:sentence_count], key=lambda sentence: sentence["start"])]
