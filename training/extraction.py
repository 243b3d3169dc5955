"""Fits the networks that score a page's blocks, and writes `crawler/text/data/blocks.npz`.

    python -m training.extraction PAGES/train

Each line of a `.jsonl.gz` file has a page's `html` and its reference `text`.
"""

import argparse
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crawler.text.block_scoring import BLOCK_WEIGHTS_PATH, BlockFeatures, Float32Array, run_block_network
from crawler.text.extract import remove_non_content_elements, split_page_into_blocks
from crawler.text.markup import parse_html
from crawler.text.metadata import extract_page_metadata
from training.datasets import DatasetRow, read_datasets

HIDDEN_SIZE = 24
ENSEMBLE_SIZE = 10  # networks that are averaged into one
EPOCH_COUNT = 14
BATCH_SIZE = 256
LEARNING_RATE = 0.004
WEIGHT_DECAY = 0.3
FOLD_COUNT = 3
MIN_REFERENCE_COVERAGE = 0.8  # of the reference text by the page's blocks; below it, the page is mislabelled


class PageExample(NamedTuple):
    features: BlockFeatures
    labels: Float32Array  # the share of each block that is in the reference text
    weights: Float32Array


def build_page_example(row: DatasetRow) -> PageExample | None:
    tree = parse_html(row["html"])
    page_metadata = extract_page_metadata(tree, "")
    if not tree.body:
        return None
    remove_non_content_elements(tree.body)
    if not (page := split_page_into_blocks(tree.body, page_metadata)).blocks:
        return None
    reference_text = "".join(re.findall(r"\w+", row["text"].lower()))
    reference_lines = {"".join(re.findall(r"\w+", line.lower())) for line in row["text"].split("\n")}
    labels = np.array(
        [_compute_overlap(block.text, reference_text, reference_lines) for block in page.blocks], dtype=np.float32
    )
    features = BlockFeatures(page, page_metadata.description)
    if labels @ features.block_sizes < MIN_REFERENCE_COVERAGE * len(row["text"]):
        return None
    # As in the evaluation metric, pages have equal weight, and blocks are weighted by length.
    weights = np.minimum((features.block_sizes + 20) / (labels @ features.block_sizes + 500), 0.1) * (
        features.block_sizes > 0
    )
    return PageExample(features, labels, weights)


def _compute_overlap(text: str, reference_text: str, reference_lines: set[str]) -> float:
    normalised_text = "".join(re.findall(r"\w+", text.lower()))
    if len(normalised_text) < 25:
        return float(normalised_text in reference_lines and bool(normalised_text))
    chunks = [normalised_text[start : start + 20] for start in range(0, len(normalised_text) - 19, 20)]
    return sum(chunk in reference_text for chunk in chunks) / len(chunks)


def _fit_network(
    feature_matrix: Float32Array, labels: Float32Array, weights: Float32Array, rng: np.random.Generator
) -> list[Float32Array]:
    """Fits one network with AdamW, sampling blocks in proportion to the square root of `weights`."""
    shapes = [(feature_matrix.shape[1], HIDDEN_SIZE), (HIDDEN_SIZE,), (HIDDEN_SIZE,), (1,)]
    parameters = [rng.normal(0, 0.1, shape).astype(np.float32) for shape in shapes]
    first_moments, second_moments = ([np.zeros_like(parameter) for parameter in parameters] for _ in range(2))
    sqrt_weights = np.sqrt(weights, dtype=float)
    step_count = EPOCH_COUNT * len(feature_matrix) // BATCH_SIZE
    for step, batch in enumerate(
        rng.choice(len(feature_matrix), (step_count, BATCH_SIZE), p=sqrt_weights / sqrt_weights.sum())
    ):
        hidden_weights, hidden_bias, output_weights, output_bias = parameters
        inputs = feature_matrix[batch]
        hidden = np.maximum(inputs @ hidden_weights + hidden_bias, 0)
        error = (0.5 + 0.5 * np.tanh((hidden @ output_weights + output_bias) / 2) - labels[batch]) * np.sqrt(
            weights[batch]
        )
        hidden_error = np.outer(error, output_weights) * (hidden > 0)
        gradients = [inputs.T @ hidden_error, hidden_error.sum(axis=0), error @ hidden, error.sum(keepdims=True)]
        learning_rate = LEARNING_RATE * min((step + 1) / 50, 1 - step / step_count)
        for parameter, first_moment, second_moment, gradient in zip(
            parameters, first_moments, second_moments, gradients, strict=True
        ):
            first_moment += 0.1 * (gradient - first_moment)
            second_moment += 0.01 * (gradient**2 - second_moment)
            parameter -= learning_rate * (first_moment / (np.sqrt(second_moment) + 1e-8) + WEIGHT_DECAY * parameter)
    return parameters


def _fit_ensemble(
    name: str, page_matrices: list[Float32Array], examples: list[PageExample], ensemble_size: int
) -> dict[str, Float32Array]:
    labels = np.concatenate([example.labels for example in examples])
    weights = np.concatenate([example.weights for example in examples])
    rng, feature_matrix = np.random.default_rng(0), np.concatenate(page_matrices)
    hidden_weights, hidden_bias, output_weights, output_bias = zip(
        *(_fit_network(feature_matrix, labels, weights, rng) for _ in range(ensemble_size)), strict=True
    )
    return {
        f"{name}_hidden": np.hstack(hidden_weights),
        f"{name}_bias": np.hstack(hidden_bias),
        f"{name}_output": np.hstack(output_weights) / ensemble_size,
        f"{name}_offset": np.mean(output_bias, axis=0),
    }


def fit_block_networks(examples: list[PageExample]) -> dict[str, Float32Array]:
    """Fits both stages. The second is fitted on the first stage's out-of-fold predictions."""
    second_stage_features = {}
    for fold in range(FOLD_COUNT):
        training_examples = [example for index, example in enumerate(examples) if index % FOLD_COUNT != fold]
        first_stage_weights = _fit_ensemble(
            "first", [example.features.first_stage_inputs for example in training_examples], training_examples, 1
        )
        for index in range(fold, len(examples), FOLD_COUNT):
            features = examples[index].features
            second_stage_features[index] = features.build_second_stage_inputs(
                run_block_network(first_stage_weights, "first", features.first_stage_inputs)
            )
    first_stage_weights = _fit_ensemble(
        "first", [example.features.first_stage_inputs for example in examples], examples, ENSEMBLE_SIZE
    )
    return first_stage_weights | _fit_ensemble(
        "second", [second_stage_features[index] for index in range(len(examples))], examples, ENSEMBLE_SIZE
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", type=Path)
    examples = []
    for rows in read_datasets(parser.parse_args().pages).values():
        scale = np.float32(len(rows) ** -0.5)  # so that a large dataset does not dominate a small one
        examples += [
            example._replace(weights=example.weights * scale) for example in map(build_page_example, rows) if example
        ]
    np.savez_compressed(BLOCK_WEIGHTS_PATH, allow_pickle=False, **fit_block_networks(examples))
    print(f"Fitted on {len(examples)} pages.")


if __name__ == "__main__":
    main()
