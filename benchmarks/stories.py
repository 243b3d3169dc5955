"""Measures story clustering by B-cubed precision, recall and F1.

    python -m benchmarks.stories DATA [--split train] [--thresholds 0.22 0.26 0.3]

DATA/stories/SPLIT holds files of `title`, `text`, `published`, `source` and `story`. Choose thresholds on `train` only.
"""

import argparse
import random
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import batched
from pathlib import Path

from daybrief.analysis_inputs import AnalysisInput
from daybrief.in_memory_analysis import analyse_inputs
from db.analysis.analysis_records import StoryArticle
from ir.analyser import ArticleAnalyser
from ir.categories.model import load_pretrained_category_model
from ir.stories.clustering import STORY_MATCH_THRESHOLD, StoryIndex
from ir.tier import ANALYSIS_BATCH_SIZE
from tests.support.quality_metrics import compute_b_cubed
from training.datasets import DatasetRow, read_datasets

SHUFFLE_COUNT = 10


def build_story_articles(rows: Sequence[DatasetRow], language: str | None = None) -> list[StoryArticle]:
    inputs = [
        AnalysisInput(
            row["id"], row["title"], row["text"], None, language, _parse_date(row["published"]), row["source"] or None
        )
        for row in rows
    ]
    return [
        result.article
        for result in analyse_inputs(inputs, ArticleAnalyser(load_pretrained_category_model(), summary_method="lead"))
    ]


def _parse_date(published: str | None) -> datetime | None:
    return datetime.fromisoformat(published[:10]).replace(tzinfo=UTC) if published else None


def cluster_articles(articles: Sequence[StoryArticle], threshold: float = STORY_MATCH_THRESHOLD) -> list[int | None]:
    """Clusters `articles` in the given order, in a worker's batches. Returns their story ids, sorted by article id."""
    unassigned_articles = [replace(article, story_id=None, reprint=False, is_development=True) for article in articles]
    story_index = StoryIndex(threshold=threshold)
    for batch in batched(unassigned_articles, ANALYSIS_BATCH_SIZE, strict=False):
        story_index.assign_stories(batch)
    return [article.story_id for article in sorted(unassigned_articles, key=lambda article: article.id)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--thresholds", type=float, nargs="+", default=[STORY_MATCH_THRESHOLD])
    parser.add_argument("--language", help="override the articles' language: `sw` has no stems or prior")
    args = parser.parse_args()
    print(f"| Set | Threshold | Precision | Recall | F1 | F1 in {SHUFFLE_COUNT} random orders |")
    print("|---|---|---|---|---|---|")
    for name, rows in read_datasets(args.data / "stories" / args.split).items():
        random.Random(0).shuffle(rows)
        rows.sort(key=lambda row: row["published"] or "")
        expected, articles = [row["story"] for row in rows], build_story_articles(rows, args.language)
        for threshold in args.thresholds:
            cells = " | ".join(
                f"{score:.3f}" for score in compute_b_cubed(expected, cluster_articles(articles, threshold))
            )
            permutations = [random.Random(seed).sample(articles, len(articles)) for seed in range(SHUFFLE_COUNT)]
            shuffled_f1_scores = [
                compute_b_cubed(expected, cluster_articles(permutation, threshold))[2] for permutation in permutations
            ]
            print(
                f"| {name} | {threshold} | {cells} | {min(shuffled_f1_scores):.3f} to {max(shuffled_f1_scores):.3f} |"
            )


if __name__ == "__main__":
    main()
