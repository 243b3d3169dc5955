"""Rebuilds the category model and its prototypes in ir/data.

    python -m training.categories DATA

DATA/categories/train contains records with `title`, `text` and `category`. It takes about a minute on one core.
"""

import argparse
import random
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from db.text.document_records import Document
from db.text.term_statistics import load_prior_statistics
from ir.categories.centroid import count_category_nouns
from ir.categories.fine_tuning import PROTOTYPES_PATH
from ir.categories.linear import DENSE_TERMS, build_dense_features
from ir.categories.model import PRETRAINED_MODEL_LANGUAGE, PRETRAINED_MODEL_PATH, CategoryModel
from ir.categories.term_table import TermTable, pack_words
from ir.embedder import embed_text
from ir.keywords import compute_keyword_weights, select_top_keywords
from nlp.vectors import FloatArray, normalise_vectors
from preprocess.pipeline import preprocess_article
from training.datasets import read_datasets
from training.least_squares import SparseTermMatrix, fit_ridge_regression

SUBJECTS_PATH = Path(__file__).with_name("subjects.toml")
EXAMPLES_PER_SUBJECT = 40
WORDS_PER_EXAMPLE = 6
DENSE_PENALTY = 100
TERM_PENALTY = 8
MIN_KEYWORD_FREQUENCY = 2  # the weights of a keyword in fewer articles are dropped
GROUP_SMOOTHING = 100  # added to each group's size, so that a small group weighs less than a large one
PROTOTYPES_PER_GROUP = 12
PROTOTYPE_KEYWORD_COUNT = 100
MIN_CLUSTER_SIZE = 5


class TrainingArticle(NamedTuple):
    publisher: str
    category: str
    document: Document
    keywords: dict[str, float]
    vector: FloatArray


def build_training_article(publisher: str, category: str, title: str, text: str) -> TrainingArticle:
    document = preprocess_article(title, text, PRETRAINED_MODEL_LANGUAGE)
    return TrainingArticle(
        publisher,
        category,
        document,
        compute_keyword_weights(document, load_prior_statistics(PRETRAINED_MODEL_LANGUAGE)),
        embed_text(title, text),
    )


def read_training_articles(directory: Path) -> Iterator[TrainingArticle]:
    for publisher, rows in read_datasets(directory).items():
        yield from (build_training_article(publisher, row["category"], row["title"], row["text"]) for row in rows)


def generate_subject_articles(path: Path) -> Iterator[TrainingArticle]:
    """Generates synthetic examples by sampling words from each category's subjects in `path`."""
    rng = random.Random(0)
    for category, subjects in tomllib.loads(path.read_text()).items():
        for subject in subjects * EXAMPLES_PER_SUBJECT:
            yield build_training_article(
                path.stem, category, "", " ".join(rng.sample(subject.split(), WORDS_PER_EXAMPLE))
            )


def compute_sample_weights(articles: Sequence[TrainingArticle]) -> FloatArray:
    """Weights `articles` so that categories have equal weight and, within one, publishers about equal weight."""
    group_sizes = Counter((article.category, article.publisher) for article in articles)
    weights = np.array(
        [1 / (group_sizes[article.category, article.publisher] + GROUP_SMOOTHING) for article in articles], np.float32
    )
    category_indices = np.unique([article.category for article in articles], return_inverse=True)[1]
    weights /= np.bincount(category_indices, weights)[category_indices]
    return weights / weights.mean()


def fit_category_weights(
    real_articles: Sequence[TrainingArticle], synthetic_articles: Sequence[TrainingArticle], category_names: list[str]
) -> TermTable:
    """Fits the dense weights alone, as other languages have only those, and then keyword weights to the residuals."""
    articles = [*real_articles, *synthetic_articles]
    sample_weights = np.concatenate(
        [
            compute_sample_weights(real_articles),
            compute_sample_weights(synthetic_articles) * len(real_articles) / len(synthetic_articles),
        ]
    )
    targets = np.array([[article.category == name for name in category_names] for article in articles], np.float32)
    dense_matrix = build_dense_features(np.array([article.vector for article in articles]))
    weighted_transpose = dense_matrix.T * sample_weights
    dense_weights = np.linalg.solve(
        weighted_transpose @ dense_matrix + DENSE_PENALTY * np.eye(len(weighted_transpose), dtype="f4"),
        weighted_transpose @ targets,
    )
    features = SparseTermMatrix((PRETRAINED_MODEL_LANGUAGE, article.keywords) for article in articles)
    term_weights = fit_ridge_regression(features, targets - dense_matrix @ dense_weights, sample_weights, TERM_PENALTY)
    frequent_term_indices = np.flatnonzero(np.bincount(features.columns) >= MIN_KEYWORD_FREQUENCY)
    terms = list(features.terms)
    return TermTable(
        [*DENSE_TERMS, *(terms[index] for index in frequent_term_indices)],
        np.vstack([dense_weights, term_weights[frequent_term_indices]]),
    )


def cluster_training_articles(articles: Sequence[TrainingArticle]) -> Iterator[list[TrainingArticle]]:
    """Clusters the embeddings by k-means, within each pair of publisher and category."""
    groups = defaultdict(list)
    for article in articles:
        groups[article.publisher, article.category].append(article)
    for group in groups.values():
        vectors = np.array([article.vector for article in group])
        centroids = vectors[np.random.default_rng(0).choice(len(group), PROTOTYPES_PER_GROUP)]
        for _ in range(10):
            assignments = (vectors @ centroids.T).argmax(axis=1)
            centroids = normalise_vectors(np.eye(len(centroids), dtype=np.float32)[assignments].T @ vectors)
        for cluster_index in range(len(centroids)):
            if len(member_indices := np.flatnonzero(assignments == cluster_index)) >= MIN_CLUSTER_SIZE:
                yield [group[index] for index in member_indices]


def save_prototypes(articles: Sequence[TrainingArticle]) -> None:
    stems, weights, vectors = [], [], []
    for cluster in cluster_training_articles(articles):
        keyword_totals: Counter[str] = Counter()
        for article in cluster:
            keyword_totals.update(article.keywords)
        keywords = select_top_keywords(dict(keyword_totals), PROTOTYPE_KEYWORD_COUNT)
        stems.append(" ".join(keywords))
        weights.append(np.pad(list(keywords.values()), (0, PROTOTYPE_KEYWORD_COUNT - len(keywords))))
        vectors.append(normalise_vectors(np.mean([article.vector for article in cluster], axis=0)))
    np.savez_compressed(
        PROTOTYPES_PATH, stems=pack_words(stems), weights=np.array(weights, "f2"), vectors=np.array(vectors, "f2")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    articles = list(read_training_articles(parser.parse_args().data / "categories/train"))
    synthetic_articles = list(generate_subject_articles(SUBJECTS_PATH))
    category_names = sorted({article.category for article in articles})
    weights = fit_category_weights(articles, synthetic_articles, category_names)
    noun_counts = count_category_nouns(((article.document, article.category) for article in articles), category_names)
    PRETRAINED_MODEL_PATH.write_bytes(CategoryModel(category_names, weights, noun_counts).to_bytes())
    save_prototypes(articles + synthetic_articles)
    print(f"{len(articles)} articles, {len(weights.terms)} weights for each of {len(category_names)} categories")


if __name__ == "__main__":
    main()
