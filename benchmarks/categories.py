"""Measures category accuracy with the pretrained model, and after fine-tuning on labelled articles.

    python -m benchmarks.categories DATA

DATA/categories/test holds files of `title`, `text` and `category`.
In a dataset with no `world` label, predictions of `world` and `crime` count as `politics`.
"""

import argparse
import random
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from db.analysis.summary_sentences import DEFAULT_SUMMARY_LENGTH, SummarySentence
from db.text.document_records import Document
from db.text.term_statistics import TermStatistics, load_prior_statistics
from ir.analyser import CATEGORY_METHODS, ArticleAnalyser
from ir.categories.centroid import count_category_nouns
from ir.categories.fine_tuning import CategoryExample, train_weight_deltas
from ir.categories.model import CategoryModel, load_pretrained_category_model
from ir.embedder import embed_text
from ir.keywords import compute_keyword_weights
from ir.summary.methods import summarise_document
from preprocess.pipeline import preprocess_article
from training.datasets import DatasetRow, read_datasets

TRAINING_SET_SIZE = 1500
UNKNOWN_LANGUAGE = "sw"  # a language with no stop words, stemmer, prior statistics or pretrained keywords


class LabelledArticle(NamedTuple):
    document: Document
    example: CategoryExample
    statistics: TermStatistics
    summary: list[SummarySentence]


def prepare_labelled_articles(rows: Sequence[DatasetRow], language: str) -> list[LabelledArticle]:
    documents = [preprocess_article(row["title"], row["text"], language) for row in rows]
    statistics = load_prior_statistics(language).with_documents(document.stem_spellings for document in documents)
    return [
        LabelledArticle(
            document,
            CategoryExample(
                language,
                compute_keyword_weights(document, statistics),
                embed_text(document.title, document.text),
                row["category"],
            ),
            statistics,
            summarise_document(document, statistics, max_sentence_count=DEFAULT_SUMMARY_LENGTH),
        )
        for document, row in zip(documents, rows, strict=True)
    ]


def train_model(base_model: CategoryModel, articles: Sequence[LabelledArticle]) -> CategoryModel:
    weights = train_weight_deltas(base_model, [article.example for article in articles])
    nouns = count_category_nouns(
        ((article.document, article.example.category) for article in articles if article.example.category),
        base_model.category_names,
    )
    return base_model + CategoryModel.from_bytes(CategoryModel(base_model.category_names, weights, nouns).to_bytes())


def format_accuracy(model: CategoryModel, articles: Sequence[LabelledArticle], method: str = "linear") -> str:
    analyser = ArticleAnalyser(model, method)
    category_aliases = (
        {}
        if any(article.example.category == "world" for article in articles)
        else {"world": "politics", "crime": "politics"}
    )
    predictions = [
        analyser.categorise(document, statistics, example.keywords, example.vector, summary)
        for document, example, statistics, summary in articles
    ]
    accuracy = mean(
        category_aliases.get(prediction, prediction) == article.example.category
        for prediction, article in zip(predictions, articles, strict=True)
    )
    return f"{accuracy:.3f}"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def print_learning_curve(
    articles: Sequence[LabelledArticle], unknown_language_articles: Sequence[LabelledArticle]
) -> None:
    base_model, test_articles = load_pretrained_category_model(), articles[TRAINING_SET_SIZE:]
    print_row("Labelled", "Measured on", *CATEGORY_METHODS)
    print_row(*["---"] * 4)
    print_row("None", len(articles), *(format_accuracy(base_model, articles, method) for method in CATEGORY_METHODS))
    for training_count in (100, 500, TRAINING_SET_SIZE):
        model = train_model(base_model, articles[:training_count])
        print_row(
            training_count,
            len(test_articles),
            *(format_accuracy(model, test_articles, method) for method in CATEGORY_METHODS),
        )
    model = train_model(base_model, unknown_language_articles[:TRAINING_SET_SIZE])
    accuracies = [
        format_accuracy(model, unknown_language_articles[TRAINING_SET_SIZE:], method) for method in CATEGORY_METHODS
    ]
    print_row(f"{TRAINING_SET_SIZE}, as an unknown language", len(test_articles), *accuracies)


def print_single_category_results(articles: Sequence[LabelledArticle]) -> None:
    base_model, test_articles = load_pretrained_category_model(), articles[TRAINING_SET_SIZE:]
    print_row(
        "Only this is labelled",
        "It, before",
        "After",
        "As an added category",
        "Others, before",
        "After",
        "With anchors",
    )
    print_row(*["---"] * 7)
    for category in sorted({article.example.category or "" for article in articles}):
        training_articles = [
            article for article in articles[:TRAINING_SET_SIZE] if article.example.category == category
        ]
        in_category_articles, other_articles = (
            [article for article in test_articles if (article.example.category == category) is is_in_category]
            for is_in_category in (True, False)
        )
        model = train_model(base_model, training_articles)
        reset_model = base_model.with_categories(
            [name for name in base_model.category_names if name != category]
        ).with_categories(base_model.category_names)
        trials = [
            (base_model, in_category_articles),
            (model, in_category_articles),
            (train_model(reset_model, training_articles), in_category_articles),
            (base_model, other_articles),
            (model, other_articles),
        ]
        # As on an instance that also has unlabelled feeds.
        unlabelled_articles = [
            article._replace(example=article.example._replace(category=None))
            for article in articles[:TRAINING_SET_SIZE]
        ]
        anchors = [
            unlabelled_article
            for unlabelled_article, article in zip(unlabelled_articles, articles, strict=False)
            if article.example.category != category
        ]
        trials.append((train_model(base_model, training_articles + anchors), other_articles))
        print_row(category, *(format_accuracy(*trial) for trial in trials))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    for name, rows in read_datasets(parser.parse_args().data / "categories/test").items():
        random.Random(0).shuffle(rows)
        articles = prepare_labelled_articles(rows, "en")
        print(f"{name}\n")
        print_learning_curve(articles, prepare_labelled_articles(rows, UNKNOWN_LANGUAGE))
        print()
        print_single_category_results(articles)


if __name__ == "__main__":
    main()
