"""Trains the default summariser: python -m training.summaries DATA

It reads DATA/summaries/train. With --hold-out it holds out a quarter, reports ROUGE on that and writes nothing.
"""

import argparse
import warnings
from collections import Counter
from functools import cache
from itertools import islice
from pathlib import Path
from statistics import mean

import numpy as np
from nltk.stem import PorterStemmer
from numpy.typing import NDArray
from rouge_score.tokenize import tokenize
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from db.analysis.summary_sentences import DEFAULT_SUMMARY_LENGTH
from db.text.term_statistics import load_prior_statistics
from ir.summary.learned import SUMMARY_MODEL_PATH, SummaryModel, select_sentences_with_model
from ir.summary.scoring.features import SummaryDraft, TermMatrix, compute_stem_features
from ir.summary.scoring.network import RegressionNetwork
from nlp.vectors import FloatArray
from preprocess.pipeline import preprocess_article
from training.datasets import DatasetRow, read_datasets

# An extra word lowers F1 unless it matches with this probability: about half the F1 that summaries reach.
WORD_PENALTY = 0.2
BIGRAM_WEIGHT = 0.5
TYPICAL_SUMMARY_WORD_COUNT = 70
NO_LANGUAGE = "zxx"  # has no tagger, stop words, stemmer or prior

type NgramCounts = Counter[tuple[str, ...]]


class _Stemmer:
    stem = staticmethod(cache(PorterStemmer().stem))


def _count_ngrams(text: str, ngram_size: int) -> NgramCounts:
    words = tokenize(text, _Stemmer)
    return Counter(zip(*(words[start:] for start in range(ngram_size)), strict=False))


class SummaryExample:
    """An article and its human-written reference summary, with n-grams counted as in ROUGE."""

    def __init__(self, title: str, text: str, reference: str, language: str) -> None:
        self.matrix = TermMatrix(preprocess_article(title, text, language), load_prior_statistics(language))
        self.reference_stems = set(preprocess_article("", reference, language).stem_spellings)
        self.reference_ngrams = {ngram_size: _count_ngrams(reference, ngram_size) for ngram_size in (1, 2)}
        self.sentence_ngrams = {
            ngram_size: [_count_ngrams(text, ngram_size) for text in self.matrix.texts] for ngram_size in (1, 2)
        }
        self.sentence_lengths = np.array([unigrams.total() for unigrams in self.sentence_ngrams[1]])

    def compute_gains(self, selected_indices: list[int]) -> NDArray[np.float64]:
        """Estimates the ROUGE points that each sentence would add to the sentences at `selected_indices`."""
        match_counts = self._count_new_matches(selected_indices, 1) + BIGRAM_WEIGHT * self._count_new_matches(
            selected_indices, 2
        )
        return (
            200
            * (match_counts - WORD_PENALTY * self.sentence_lengths)
            / (self.reference_ngrams[1].total() + TYPICAL_SUMMARY_WORD_COUNT)
        )

    def compute_rouge(self, selected_indices: list[int], ngram_size: int) -> float:
        summary_ngrams = self._count_summary_ngrams(selected_indices, ngram_size)
        return (
            200
            * (summary_ngrams & self.reference_ngrams[ngram_size]).total()
            / (summary_ngrams.total() + self.reference_ngrams[ngram_size].total() or 1)
        )

    def _count_new_matches(self, selected_indices: list[int], ngram_size: int) -> NDArray[np.int64]:
        uncovered_ngrams = self.reference_ngrams[ngram_size] - self._count_summary_ngrams(selected_indices, ngram_size)
        return np.array([(ngrams & uncovered_ngrams).total() for ngrams in self.sentence_ngrams[ngram_size]])

    def _count_summary_ngrams(self, selected_indices: list[int], ngram_size: int) -> NgramCounts:
        return sum((self.sentence_ngrams[ngram_size][position] for position in selected_indices), Counter())


def build_summary_examples(rows: list[DatasetRow]) -> list[SummaryExample]:
    """Builds training examples. As in production, some have no title; some are repeated with NO_LANGUAGE."""
    return [
        SummaryExample(row["title"] if index % 4 else "", row["text"], row["references"][0], language)
        for index, row in enumerate(rows)
        for language in [row["language"], NO_LANGUAGE][: 2 if index % 9 == 0 else 1]
    ]


def fit_summary_network(
    features: FloatArray, targets: FloatArray, *, hidden_size: int, weight_decay: float, ensemble_size: int
) -> RegressionNetwork:
    """Fits an ensemble and returns its mean as one wider network, with input standardisation in its weights."""
    feature_mean, feature_std, target_std = features.mean(axis=0), features.std(axis=0) + 1e-6, targets.std()
    networks = [
        MLPRegressor(
            hidden_layer_sizes=[hidden_size], alpha=weight_decay, batch_size=512, learning_rate_init=0.002, max_iter=10,
            random_state=seed,
        ).fit((features - feature_mean) / feature_std, targets / target_std)
        for seed in range(ensemble_size)
    ]  # fmt: skip
    hidden_weights = np.hstack([network.coefs_[0] for network in networks]) / feature_std[:, None]
    parameters = (
        hidden_weights,
        np.hstack([network.intercepts_[0] for network in networks]) - feature_mean @ hidden_weights,
        np.hstack([network.coefs_[1][:, 0] for network in networks]) * target_std / ensemble_size,
        np.mean([network.intercepts_[1] for network in networks], axis=0) * target_std,
    )
    return RegressionNetwork(*(parameter.astype(np.float32) for parameter in parameters))


def train_summary_model(training_examples: list[SummaryExample]) -> SummaryModel:
    stem_labels = [stem in example.reference_stems for example in training_examples for stem in example.matrix.stems]
    stem_network = fit_summary_network(
        np.vstack([compute_stem_features(example.matrix) for example in training_examples]),
        np.array(stem_labels, np.float32),
        hidden_size=24, weight_decay=0.007, ensemble_size=2,
    )  # fmt: skip
    features, targets = [], []
    for example in training_examples:
        draft = SummaryDraft(example.matrix, stem_network)
        for _ in range(min(DEFAULT_SUMMARY_LENGTH, len(example.sentence_lengths) - 1)):
            gains = np.delete(example.compute_gains(draft.selected_rows), draft.selected_rows)
            features.append(np.delete(draft.compute_features(), draft.selected_rows, axis=0))
            targets.append(gains - gains.mean())  # only the order within an article matters
            # Training drafts are extended greedily, from the stem probabilities alone.
            heuristic_scores = (
                example.matrix.incidence @ draft.uncovered_probabilities - 0.05 * example.sentence_lengths
            )
            heuristic_scores[draft.selected_rows] = -np.inf
            draft.add_sentence(int(heuristic_scores.argmax()))
    sentence_network = fit_summary_network(
        np.vstack(features), np.hstack(targets).astype(np.float32), hidden_size=32, weight_decay=0.1, ensemble_size=3
    )
    return SummaryModel(stem_network, sentence_network)


def print_rouge_scores(model: SummaryModel, dataset_name: str, rows: list[DatasetRow]) -> None:
    held_out_examples = [
        SummaryExample(row["title"], row["text"], row["references"][0], row["language"]) for row in rows
    ]
    summaries_by_method = {
        "learned": [
            [
                sentence.position
                for sentence in islice(select_sentences_with_model(model, example.matrix), DEFAULT_SUMMARY_LENGTH)
            ]
            for example in held_out_examples
        ],
        "lead": [list(range(len(example.sentence_lengths)))[:DEFAULT_SUMMARY_LENGTH] for example in held_out_examples],
    }
    for method, summaries in summaries_by_method.items():
        rouge_1, rouge_2 = (
            mean(
                example.compute_rouge(selected_indices, ngram_size)
                for example, selected_indices in zip(held_out_examples, summaries, strict=True)
            )
            for ngram_size in (1, 2)
        )
        print(f"{dataset_name}, {method}: ROUGE-1 {rouge_1:.1f}, ROUGE-2 {rouge_2:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--hold-out", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # early stopping prevents overfitting
    corpora = read_datasets(args.data / "summaries/train")
    held_out_counts = {name: len(rows) // 4 if args.hold_out else 0 for name, rows in corpora.items()}
    model = train_summary_model(
        [example for name, rows in corpora.items() for example in build_summary_examples(rows[held_out_counts[name] :])]
    )
    if args.hold_out:
        for name, rows in corpora.items():
            print_rouge_scores(model, name, rows[: held_out_counts[name]])
    else:
        arrays = {
            f"{name} {parameter_name}": array
            for name, network in model._asdict().items()
            for parameter_name, array in network._asdict().items()
        }
        np.savez_compressed(SUMMARY_MODEL_PATH, **arrays)


if __name__ == "__main__":
    main()
