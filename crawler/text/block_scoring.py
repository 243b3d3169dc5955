"""Estimates the probability that each block of a page belongs to its article.

Two small neural networks, trained by `training/extraction.py`, run in sequence. The first takes the features of a
block, its neighbours and its containers. The second also takes the first's probabilities for those, so that related
blocks get consistent scores.
"""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crawler.text.blocks import BLOCK_FLAG_COUNT, HEADING_TAGS, BlockFlag, SegmentedPage
from crawler.text.boilerplate_patterns import is_promotional

type Float32Array = NDArray[np.float32]
type IndexArray = NDArray[np.intp]

BLOCK_WEIGHTS_PATH = Path(__file__).parent / "data" / "blocks.npz"
CONTAINER_LEVEL_COUNT = 4  # ancestor containers per block
BLOCK_WINDOW_SIZE = 6  # blocks on each side

_TAG_CODES = {"p": 0, "": 1, "div": 1, "ul": 2, "ol": 2, "dl": 2, "li": 3, "pre": 4, "table": 5, "h1": 6, "h2": 7}
_TAG_CODES |= dict.fromkeys(HEADING_TAGS - {"h1", "h2"}, 8)
_SENTENCE_TERMINATORS = tuple(".!?。！？।؟…")
_CLOSING_PUNCTUATION = "\"'”’»«“」)]"
OTHER_TAG_CODE = 9
_NEIGHBOUR_OFFSETS = np.array([[-2], [-1], [1], [2]])
_CJK_PATTERN = re.compile("[\u3040-\u9fff\uac00-\ud7af]")


def compute_weighted_length(text: str) -> int:
    """Returns the length of `text`, tripled if its middle character is Chinese, Japanese or Korean."""
    return 3 * len(text) if not text.isascii() and _CJK_PATTERN.match(text, len(text) // 2) else len(text)


def has_sentence_terminator(text: str) -> bool:
    return text.rstrip(_CLOSING_PUNCTUATION).endswith(_SENTENCE_TERMINATORS)


class BlockFeatures:
    """The networks' inputs for one page. In `base_features`, each row is a feature and each column a block."""

    def __init__(self, page: SegmentedPage, description: str) -> None:
        matrix = _build_feature_matrix(page, description[:50])
        self.block_sizes, link_density, has_terminator, has_media, has_number, is_promo = matrix[3:9]
        tag_codes, flags, self.style_ids = matrix[:3].astype(np.intp)
        self.indexes = indexes = np.arange(len(tag_codes))
        self.flags = (flags >> np.arange(BLOCK_FLAG_COUNT)[:, None] & 1).astype(np.float32)
        is_heading = (tag_codes >= _TAG_CODES["h1"]) & (tag_codes <= _TAG_CODES["h3"])
        self.span_starts, self.span_ends = _compute_spans(page, is_heading)
        self.span_sizes = self._sum_over_spans(self.block_sizes) + 1
        self.style_sizes = np.bincount(self.style_ids, self.block_sizes)[self.style_ids] + 1
        self.parent_ids = np.unique(
            self.span_starts[0] * (len(tag_codes) + 1) + self.span_ends[0], return_inverse=True
        )[1]
        log_size, is_off_topic = np.log1p(self.block_sizes) / 4, flags >= BlockFlag.FOOTER
        neighbour_features = np.array(
            [log_size, link_density, has_terminator, is_heading, has_media, is_off_topic, has_number, is_promo]
        )
        headline_distance = (indexes - page.headline_index) * (page.headline_index >= 0)
        container_starts = self.span_starts[:CONTAINER_LEVEL_COUNT]
        container_ends = self.span_ends[:CONTAINER_LEVEL_COUNT]
        self.base_features = np.concatenate(
            [
                matrix[4:],
                tag_codes == np.arange(OTHER_TAG_CODE + 1)[:, None],
                self.flags,
                self._get_neighbour_values(neighbour_features)[:, 1:3].reshape(-1, len(tag_codes)),
                [
                    log_size,
                    is_promo[self.span_starts[-1]],
                    np.sign(headline_distance),
                    np.log1p(abs(headline_distance)) / 4,
                ],
                self._sum_over_spans(link_density * self.block_sizes)[:CONTAINER_LEVEL_COUNT]
                / self.span_sizes[:CONTAINER_LEVEL_COUNT],
                np.log(container_ends - container_starts) / 4,
                (container_starts <= page.headline_index) & (page.headline_index < container_ends),
            ],
            dtype=np.float32,
        )
        prose_sizes = (
            self.block_sizes * (1 - link_density) * np.minimum(self.block_sizes / 100, 1) * (0.4 + 0.6 * has_terminator)
        )
        self.first_stage_inputs = self._add_context_features(
            self.base_features, prose_sizes * (1 - 0.9 * is_off_topic) / (self.block_sizes + 1)
        )

    def build_second_stage_inputs(self, probabilities: Float32Array) -> Float32Array:
        return self._add_context_features(self.first_stage_inputs.T, probabilities)

    def _add_context_features(self, features: Float32Array, probabilities: Float32Array) -> Float32Array:
        """Appends features for the distribution of expected article text around each block, given `probabilities`.

        They cover the text before and after the block, its neighbours, its containers and the blocks of its style. The
        result has a row for each block.
        """
        expected_sizes = probabilities * self.block_sizes
        total_size, preceding_sizes = expected_sizes.sum() + 1, expected_sizes.cumsum() - expected_sizes
        surrounding_sizes = np.array([preceding_sizes, np.maximum(total_size - preceding_sizes - expected_sizes, 0)])
        style_totals = np.bincount(self.style_ids, expected_sizes)[self.style_ids]
        span_totals = self._sum_over_spans(expected_sizes)
        flag_ratios = (self.flags @ expected_sizes / total_size)[:, None]
        # The core is the container whose direct children have the most expected text. Its ancestors widen it by level.
        core_index = np.bincount(self.parent_ids, expected_sizes)[self.parent_ids].argmax()
        rows: list[ArrayLike] = [
            features,
            [
                probabilities,
                probabilities[self.span_starts[-1]],
                style_totals / total_size,
                style_totals / self.style_sizes,
            ],
            [self.parent_ids == self.parent_ids[core_index], (self.flags[8:] * (1 - flag_ratios[8:])).max(axis=0)],
            (1 - self.flags[:2]) * flag_ratios[:2],
            surrounding_sizes / total_size,
            np.log1p(surrounding_sizes) / 8,
            self._get_neighbour_values(probabilities),
            (self.span_starts[:CONTAINER_LEVEL_COUNT, core_index, None] <= self.indexes)
            & (self.indexes < self.span_ends[:CONTAINER_LEVEL_COUNT, core_index, None]),
            span_totals / total_size,
            span_totals / self.span_sizes,
        ]
        return np.concatenate(rows, dtype=np.float32).T

    def _sum_over_spans(self, values: Float32Array) -> Float32Array:
        """Sums `values` over each span of each block, using prefix sums."""
        prefix_sums = np.zeros(len(values) + 1, np.float32)
        values.cumsum(out=prefix_sums[1:])
        return prefix_sums[self.span_ends] - prefix_sums[self.span_starts]

    def _get_neighbour_values(self, values: Float32Array) -> Float32Array:
        """Returns `values` for the two blocks before and the two after each block, padded with 0 at the page's ends."""
        neighbour_indexes = self.indexes + _NEIGHBOUR_OFFSETS
        return np.where(
            (neighbour_indexes >= 0) & (neighbour_indexes < len(self.indexes)),
            values.take(neighbour_indexes, axis=-1, mode="clip"),
            0,
        )


def _build_feature_matrix(page: SegmentedPage, description_prefix: str) -> Float32Array:
    """Returns a column for each block: its tag code, flags, style id and size, then its other local features."""
    text_counts = Counter([block.text for block in page.blocks])
    style_ids: dict[tuple[str, ...], int] = {}
    rows = [
        (
            _TAG_CODES.get(block.container.tag, OTHER_TAG_CODE),
            block.container.flags,
            style_ids.setdefault(block.container.style_key, len(style_ids)),
            compute_weighted_length(text := block.text),
            block.link_text_length / (len(text) or 1),
            has_sentence_terminator(text),
            block.has_media,
            len(text) < 60 and any(map(str.isdigit, text)),
            is_promotional(text[:300].lower()),
            text.endswith(":"),
            text.endswith(("…", "...")),
            text.endswith("?"),
            text_counts[text] > 1,
            block.has_external_link,
            block.link_text_length > 0.8 * len(text) and not block.has_external_link,
            len(description_prefix) > 20 and description_prefix in text,
            "©" in text or "@" in text or "|" in text,
        )
        for block in page.blocks
    ]
    return np.fromiter(chain.from_iterable(rows), np.float32).reshape(len(rows), -1).T


def _compute_spans(page: SegmentedPage, is_heading: NDArray[np.bool_]) -> tuple[IndexArray, IndexArray]:
    """Returns the start and end indexes of the spans around each block.

    The spans are its containers by level (skipping wrappers that add no block), a window on each side, and its section,
    which runs from one heading to the next.
    """
    container_indexes = {container: index for index, container in enumerate(page.containers)}
    enclosing_indexes = [0]
    for container in page.containers[1:]:
        assert container.parent
        is_wrapper = container.parent.end - container.parent.start == container.end - container.start
        enclosing_indexes.append(
            enclosing_indexes[container_indexes[container.parent]]
            if is_wrapper
            else container_indexes[container.parent]
        )
    parent_indexes, starts, ends = np.array(
        [
            enclosing_indexes,
            [container.start for container in container_indexes],
            [container.end for container in container_indexes],
        ]
    )
    levels = [parent_indexes[[container_indexes[block.container] for block in page.blocks]]]
    while len(levels) < CONTAINER_LEVEL_COUNT:
        levels.append(parent_indexes[levels[-1]])
    block_count = len(is_heading)
    indexes, section_boundaries = np.arange(block_count), np.array([0, *is_heading.nonzero()[0], block_count])
    section_indexes = is_heading.cumsum()
    return (
        np.concatenate(
            [
                starts.take(levels),
                [np.maximum(indexes - BLOCK_WINDOW_SIZE, 0), indexes + 1, section_boundaries[section_indexes]],
            ]
        ),
        np.concatenate(
            [
                ends.take(levels),
                [
                    indexes,
                    np.minimum(indexes + 1 + BLOCK_WINDOW_SIZE, block_count),
                    section_boundaries[section_indexes + 1],
                ],
            ]
        ),
    )


def run_block_network(weights: Mapping[str, Float32Array], stage: str, inputs: Float32Array) -> Float32Array:
    hidden = np.maximum(inputs @ weights[f"{stage}_hidden"] + weights[f"{stage}_bias"], 0)
    logits = hidden @ weights[f"{stage}_output"] + weights[f"{stage}_offset"]
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2), dtype=np.float32)


@cache
def load_block_weights() -> dict[str, Float32Array]:
    with np.load(BLOCK_WEIGHTS_PATH) as archive:
        return dict(archive)


def score_blocks(features: BlockFeatures, weights: Mapping[str, Float32Array]) -> Float32Array:
    first_stage_probabilities = run_block_network(weights, "first", features.first_stage_inputs)
    return run_block_network(weights, "second", features.build_second_stage_inputs(first_stage_probabilities))
