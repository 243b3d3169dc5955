"""Measures the summarisers and repeats the papers' experiments.

    python -m benchmarks.summaries DATA [--plots DIRECTORY]

It needs rouge-score and matplotlib. The tables are printed as Markdown.
"""

import argparse
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import mean, stdev

from rouge_score.rouge_scorer import RougeScorer

from benchmarks.support.plots import plot_noun_weight, plot_relevancy
from db.analysis.summary_sentences import DEFAULT_SUMMARY_LENGTH, SummarySentence, build_summary
from db.text.document_records import Document
from db.text.term_statistics import load_prior_statistics
from ir.analyser import ArticleAnalyser
from ir.categories.model import load_pretrained_category_model
from ir.summary.methods import SUMMARY_METHODS, summarise_document
from ir.summary.perssonal import PERSSONAL_MIN_WORD_LENGTHS, PERSSONAL_NOUN_WEIGHT, compute_perssonal_scores
from ir.summary.selection import CategoryWeights, rank_sentences
from preprocess.pipeline import preprocess_article
from tests.support.quality_metrics import compute_precision_recall, compute_relevancy
from training.datasets import DatasetRow, read_datasets

NOUN_WEIGHTS = [step / 10 for step in range(16)]  # the paper's L
KUMAR_REPORTED_SCORES = {"weight": 0.47, "popularity": 0.56, "hybrid": 0.743}
ROUGE_SCORER = RougeScorer(["rouge1", "rouge2"], use_stemmer=True)


@dataclass
class CorpusArticle:
    row: DatasetRow

    @cached_property
    def document(self) -> Document:
        return preprocess_article(self.row["title"], self.row["text"], self.row["language"])

    @cached_property
    def extracts(self) -> list[set[int]]:
        """Each reference extract, as the indexes of the sentences that contain the midpoints of its sentences."""
        index_sets = []
        for extract in self.row["extracts"]:
            midpoints = [offset + len(text) // 2 for text in extract if (offset := self.document.text.find(text)) >= 0]
            index_sets.append(self.find_sentence_indexes(midpoints))
        return [indexes for indexes in index_sets if indexes]

    @cached_property
    def category_weights(self) -> CategoryWeights:
        """The paper's k3, for the category that its own classifier gives."""
        analyser = ArticleAnalyser(load_pretrained_category_model(), "centroid", "perssonal")
        category = analyser.analyse(self.document, load_prior_statistics(self.document.language)).category
        return load_pretrained_category_model().k3_weights[category] if category else {}

    def summarise(self, method: str, sentence_count: int) -> list[SummarySentence]:
        return summarise_document(
            self.document, load_prior_statistics(self.document.language), method, self.category_weights, sentence_count
        )

    def find_sentence_indexes(self, offsets: Sequence[int]) -> set[int]:
        return {
            index
            for index, sentence in enumerate(self.document.sentences)
            for offset in offsets
            if sentence.start <= offset < sentence.end
        }

    def compute_rouge(self, method: str) -> tuple[float, float]:
        summary = " ".join(build_summary(self.summarise(method, DEFAULT_SUMMARY_LENGTH)))
        scores = [ROUGE_SCORER.score(reference, summary) for reference in self.row["references"]]
        return 100 * mean(score["rouge1"].fmeasure for score in scores), 100 * mean(
            score["rouge2"].fmeasure for score in scores
        )

    def score_relevancy(self, method: str) -> float:
        """Returns the mean relevancy of `method`. As in the paper, it selects as many sentences as each extract has."""
        max_sentence_count = max(map(len, self.extracts))
        start_offsets = [sentence["start"] for sentence in self.summarise(method, max_sentence_count)]
        return mean(
            compute_relevancy(expected, self.find_sentence_indexes(start_offsets[: len(expected)]))
            for expected in self.extracts
        )

    def score_precision_recall(self, noun_weight: float) -> tuple[float, ...]:
        min_word_length = PERSSONAL_MIN_WORD_LENGTHS[self.document.language]
        scores = compute_perssonal_scores(
            self.document, self.category_weights, min_word_length=min_word_length, noun_weight=noun_weight
        )
        actual = {choice.position for choice in rank_sentences(scores)[:DEFAULT_SUMMARY_LENGTH]}
        return compute_column_means(compute_precision_recall(expected, actual) for expected in self.extracts)


type Corpora = dict[str, list[CorpusArticle]]


def compute_column_means(rows: Iterable[Sequence[float]]) -> tuple[float, ...]:
    return tuple(map(mean, zip(*rows, strict=True)))


def format_confidence_interval(values: list[float], sign: str = "") -> str:
    """Formats the mean of `values` and its 95% confidence interval."""
    return f"{mean(values):{sign}.3f} ± {1.96 * stdev(values) / len(values) ** 0.5:.3f}"


def print_table(title: str, corpora: Corpora, rows: Iterable[str], format_cell: Callable[[str, str], str]) -> None:
    print(f"| {title} |", " | ".join(f"{name} ({len(articles)})" for name, articles in corpora.items()), "|")
    print("|---" * (1 + len(corpora)) + "|")
    for row in rows:
        print(f"| {row} |", " | ".join(format_cell(row, name) for name in corpora), "|")
    print()


def compare_by_rouge(corpora: Corpora) -> None:
    def format_cell(method: str, name: str) -> str:
        return "{:.1f} / {:.1f}".format(
            *compute_column_means(article.compute_rouge(method) for article in corpora[name])
        )

    print_table("ROUGE-1 / ROUGE-2", corpora, SUMMARY_METHODS, format_cell)


def evaluate_noun_weights(corpora: Corpora, output_directory: Path | None) -> None:
    """Reproduces figures 2 and 3 of Bouras and Tsogkas."""
    scores = {
        name: {weight: [article.score_precision_recall(weight) for article in articles] for weight in NOUN_WEIGHTS}
        for name, articles in corpora.items()
    }
    curves = {
        name: [compute_column_means(article_scores) for article_scores in by_weight.values()]
        for name, by_weight in scores.items()
    }

    def format_cell(row: str, name: str) -> str:
        if row.startswith("L = "):
            return "{:.3f} / {:.3f}".format(*compute_column_means(scores[name][float(row.removeprefix("L = "))]))
        pairs = zip(scores[name][PERSSONAL_NOUN_WEIGHT], scores[name][0], strict=True)
        return format_confidence_interval(
            [weighted_scores[0] - baseline_scores[0] for weighted_scores, baseline_scores in pairs], "+"
        )

    print_table("Precision / recall", corpora, ["L = 0", "L = 0.6", "L = 1.5", "Precision, 0.6 less 0"], format_cell)
    if output_directory:
        plot_noun_weight(NOUN_WEIGHTS, curves, PERSSONAL_NOUN_WEIGHT, output_directory / "noun-weight.png")


def compare_by_relevancy(corpora: Corpora, output_directory: Path | None) -> None:
    """Reproduces table 1 of Kumar et al."""
    scores = {
        name: {method: [article.score_relevancy(method) for article in articles] for method in SUMMARY_METHODS}
        for name, articles in corpora.items()
    }
    print_table(
        "Relevancy", corpora, SUMMARY_METHODS, lambda method, name: format_confidence_interval(scores[name][method])
    )
    if output_directory:
        mean_scores = {
            name: {method: mean(article_scores) for method, article_scores in by_method.items()}
            for name, by_method in scores.items()
        }
        plot_relevancy(
            {"as the paper reports": KUMAR_REPORTED_SCORES} | mean_scores, output_directory / "relevancy.png"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--plots", type=Path, help="the output directory for the plots")
    args = parser.parse_args()
    test_corpora, extract_corpora = (
        {name: list(map(CorpusArticle, rows)) for name, rows in read_datasets(args.data / "summaries" / split).items()}
        for split in ("test", "extracts")
    )
    annotated_corpora = {
        name: [article for article in articles if article.extracts]
        for name, articles in (extract_corpora | test_corpora).items()
        if "extracts" in articles[0].row
    }
    compare_by_rouge(test_corpora)
    evaluate_noun_weights(annotated_corpora, args.plots)
    compare_by_relevancy(annotated_corpora, args.plots)


if __name__ == "__main__":
    main()
