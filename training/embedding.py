"""Rebuilds the embedding table in nlp/data.

    python -m training.embedding DATA [--cache DIRECTORY]

1. A multilingual encoder encodes each subword in isolation, so that translations get similar rows.
2. A small network maps those rows so that their sums match a better English encoder on DATA/categories/train.
3. Language-specific components are removed, rare subwords are weighted up, and each value is quantised to four bits.

The encoders take about ten minutes on one core, and `--cache` stores their output. The rest takes one minute.
A new table needs a new `EMBEDDING_MODEL_ID` in db/analysis/vectors.py, and `training.categories` must run after it.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from py3langid.langid import MODEL_FILE, LanguageIdentifier
from scipy import sparse
from tokenizers import Tokenizer

from ir.embedder import load_tokenizer
from ir.tokenizer_download import MODEL_REPOSITORY, MODEL_REVISION
from nlp.embedding import (
    EMBEDDING_AXES_PATH,
    EMBEDDING_ROW_DTYPE,
    EMBEDDING_TABLE_PATH,
    QUANTISATION_ZERO_POINT,
    encode_subwords,
)
from nlp.vectors import EMBEDDING_DIMENSIONS, FloatArray, normalise_vectors
from training.datasets import read_datasets
from training.row_network import fit_row_network
from training.teacher import TeacherEncoder

ENGLISH_TEACHER = "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
PREFIX_WORD_COUNT = 20  # of each training text, for the English teacher
SPECIAL_SUBWORD_COUNT = 3  # unknown, start and end
INPUT_DIMENSIONS = 320
LANGUAGE_AXIS_COUNT = 4
TYPICAL_SUBWORD_COUNT = 300  # per document
WHITENING_EXPONENT = 0.6  # 1 would give every axis the same variance
QUANTISATION_STEP = 0.335  # in standard deviations: optimal for 16 uniform levels over a normal distribution


def encode_vocabulary() -> FloatArray:
    """Encodes each subword in isolation. The teacher's ids are sentencepiece's plus 1; 0 is start and 2 is end."""
    teacher = TeacherEncoder(MODEL_REPOSITORY, MODEL_REVISION)
    return teacher.encode([(0, subword + 1, 2) for subword in range(len(load_tokenizer()))])


def encode_english_texts(texts: Sequence[str]) -> FloatArray:
    repository, revision = ENGLISH_TEACHER
    tokenizer_config = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json", revision=revision))
    tokenizer_config.padding = tokenizer_config.truncation = None
    english_tokenizer = tokenizer_config.compile()
    return TeacherEncoder(repository, revision).encode([english_tokenizer.encode(text).ids for text in texts])


def load_or_compute(cache_directory: Path | None, name: str, compute: Callable[[], FloatArray]) -> FloatArray:
    if not cache_directory:
        return compute()
    if not (path := cache_directory / f"{name}.npy").exists():
        cache_directory.mkdir(parents=True, exist_ok=True)
        np.save(path, compute())
    return np.load(path)


def build_subword_matrix(texts: Sequence[str]) -> sparse.csr_array:
    """Builds a sparse matrix of subword weights, with a row for each text and a column for each subword."""
    ids, weights = zip(*(encode_subwords(load_tokenizer(), text) for text in texts), strict=True)
    row_offsets = np.cumsum([0, *map(len, ids)])
    return sparse.csr_array(
        (np.concatenate(weights), np.concatenate(ids), row_offsets), (len(texts), len(load_tokenizer()))
    )


def compute_principal_axes(points: FloatArray, axis_count: int) -> tuple[FloatArray, FloatArray]:
    """Returns the top `axis_count` principal axes, as columns, and the standard deviation along each."""
    variances, axes = np.linalg.eigh(points.T @ points / len(points))
    return axes[:, ::-1][:, :axis_count], np.sqrt(variances[::-1][:axis_count])


def compute_subword_frequencies() -> FloatArray:
    """Returns each subword's unigram probability in the tokenizer, which was trained on a hundred languages."""
    probabilities = np.exp(
        [load_tokenizer().get_score(subword) for subword in range(len(load_tokenizer()))], dtype=np.float32
    )
    probabilities[:SPECIAL_SUBWORD_COUNT] = 0
    return probabilities / probabilities.sum()


def compute_language_probabilities() -> FloatArray:
    """Returns each language's probability for each subword, from py3langid's byte n-gram model."""
    model = LanguageIdentifier.from_pickled_model(MODEL_FILE)
    scores = np.zeros((len(load_tokenizer()), len(model.nb_classes)), np.float32)
    for subword, row in enumerate(scores):
        state, features = 0, []
        for byte in load_tokenizer().id_to_piece(subword).replace("▁", " ").lower().encode():
            state = model.tk_nextmove[(state << 8) + byte]
            features += model.tk_output.get(state, ())
        row += model.nb_ptc[features].sum(axis=0)
    likelihoods = np.exp(scores - scores.max(axis=1, keepdims=True))
    return likelihoods / likelihoods.sum(axis=1, keepdims=True)


def remove_language_components(rows: FloatArray, subword_weights: FloatArray) -> FloatArray:
    """Subtracts from each row the mean of its languages, and then the axes along which those means differ most.

    Otherwise articles cluster by language. `subword_weights` is each subword's total weight in a corpus.
    """
    probabilities = compute_language_probabilities()
    language_weights = probabilities * subword_weights[:, None]
    language_means = (language_weights / language_weights.sum(axis=0)).T @ rows
    axes, _ = compute_principal_axes(
        language_means * np.sqrt(language_weights.sum(axis=0))[:, None], LANGUAGE_AXIS_COUNT
    )
    centred = rows - probabilities @ language_means
    return centred - centred @ axes @ axes.T


def save_embedding_table(rows: FloatArray, standard_deviations: FloatArray) -> None:
    axis_scales = normalise_vectors(rows).std(axis=0)
    standardised_rows = rows / axis_scales
    table = np.zeros(len(rows), EMBEDDING_ROW_DTYPE)
    table["scale"] = QUANTISATION_STEP * np.sqrt((standardised_rows * standardised_rows).mean(axis=1))
    scaled_rows = standardised_rows / np.maximum(table["scale"].astype(np.float32), 1e-9)[:, None]
    codes = np.clip(np.round(scaled_rows + QUANTISATION_ZERO_POINT), 0, 15).astype(np.uint8)
    table["codes"] = codes[:, ::2] * 16 + codes[:, 1::2]
    np.save(EMBEDDING_TABLE_PATH, table)
    np.savez(EMBEDDING_AXES_PATH, scale=axis_scales, sharpening=standard_deviations**-WHITENING_EXPONENT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path)
    args = parser.parse_args()
    texts = [
        f"{row['title']}\n{row['text']}"
        for rows in read_datasets(args.data / "categories/train").values()
        for row in rows
    ]
    prefixes = [" ".join(text.split()[:PREFIX_WORD_COUNT]) for text in texts]

    inputs = load_or_compute(args.cache, "rows", encode_vocabulary)
    inputs -= inputs.mean(axis=0)
    axes, standard_deviations = compute_principal_axes(inputs, INPUT_DIMENSIONS)
    inputs = inputs @ (axes / np.sqrt(standard_deviations))
    inputs /= inputs.std()
    targets = normalise_vectors(load_or_compute(args.cache, "targets", lambda: encode_english_texts(prefixes)))
    targets -= targets.mean(axis=0)
    targets = normalise_vectors(
        targets @ compute_principal_axes(targets, EMBEDDING_DIMENSIONS + LANGUAGE_AXIS_COUNT)[0]
    )

    subword_frequencies = compute_subword_frequencies()
    idf = np.log1p(1 / (TYPICAL_SUBWORD_COUNT * subword_frequencies + 1e-4))
    idf_weights = np.sqrt(idf) * (subword_frequencies > 0)
    network = fit_row_network(inputs, (build_subword_matrix(prefixes) * idf_weights).tocsr(), targets)
    rows = np.vstack([network.apply(batch) for batch in np.array_split(inputs, 50)])
    rows = remove_language_components(rows, subword_frequencies * idf_weights) * idf_weights[:, None]
    axes, standard_deviations = compute_principal_axes(
        normalise_vectors(build_subword_matrix(texts) @ rows), EMBEDDING_DIMENSIONS
    )
    save_embedding_table(rows @ axes, standard_deviations)
    print(f"{len(rows)} subwords, {EMBEDDING_TABLE_PATH.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
