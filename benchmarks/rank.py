"""Replays clicks through the profile: `python -m benchmarks.rank ARTICLES IMPRESSIONS`.

Both files are JSON Lines, gzipped or not. Articles have `id`, `title` and `category`. Impressions have `id`, `history`
(oldest first) and `candidates`. It prints each impression's `id` and `scores`. Where impressions also have `clicked`,
the mean AUC of each signal goes to standard error.
"""

import argparse
import gzip
import json
import math
import sys
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from db.analysis.vectors import pack_vector
from db.reading.profile_signals import MAX_KEYWORDS_PER_SIGNAL, MAX_PROFILE_SIGNALS, ProfileSignal
from db.text.term_statistics import load_prior_statistics
from ir.embedder import embed_text
from nlp.vectors import FloatArray
from preprocess.pipeline import preprocess_article
from presentation.profile.article_matrix import ArticleMatrix, SparseKeywordMatrix
from presentation.profile.reader_profile import ReaderProfile, ThemeClusters, build_reader_profile, compute_affinity

NOW = datetime(2020, 1, 1, tzinfo=UTC)
CLICK_INTERVAL = timedelta(hours=6)  # histories have an order but no times


def read_json_lines(path: Path) -> list[dict[str, Any]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def compute_title_keywords(titles: list[str]) -> list[dict[str, float]]:
    stems = [set(preprocess_article(title, "", "en").title_stems) for title in titles]
    statistics = load_prior_statistics("en").with_documents(stems)
    idf_weights = [
        {
            stem: statistics.compute_idf(stem)
            for stem in sorted(row, key=lambda stem: (-statistics.compute_idf(stem), stem))
        }
        for row in stems
    ]
    return [{stem: weight / math.hypot(*row.values()) for stem, weight in row.items()} for row in idf_weights]


def build_profile_ablations(profile: ReaderProfile) -> dict[str, ReaderProfile]:
    empty_themes = ThemeClusters(profile.liked_themes.centroids[:0], profile.liked_themes.weights[:0])
    return {
        "categories alone": replace(profile, liked_themes=empty_themes, term_weights={}),
        "keywords alone": replace(profile, liked_themes=empty_themes, category_weights={}),
        "keywords and categories": replace(profile, liked_themes=empty_themes),
        "themes alone": replace(profile, term_weights={}, category_weights={}),
        "all three": profile,
    }


def compute_auc(scores: FloatArray, click_labels: list[bool]) -> float:
    click_mask = np.array(click_labels)
    return float((np.sign(scores[click_mask][:, None] - scores[~click_mask]).mean() + 1) / 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("articles", type=Path)
    parser.add_argument("impressions", type=Path)
    arguments = parser.parse_args()
    articles, impressions = read_json_lines(arguments.articles), read_json_lines(arguments.impressions)

    titles = [article["title"] for article in articles]
    embeddings, keywords = np.array([embed_text(title) for title in titles]), compute_title_keywords(titles)
    matrix = ArticleMatrix(
        embeddings.copy(), [article["category"] for article in articles], SparseKeywordMatrix(keywords)
    )
    row_by_id = {article["id"]: row for row, article in enumerate(articles)}

    def build_signal(row: int, click_age: int) -> ProfileSignal:
        top_keywords = dict(islice(keywords[row].items(), MAX_KEYWORDS_PER_SIGNAL))
        created_at, vector = NOW - click_age * CLICK_INTERVAL, pack_vector(embeddings[row])
        return ProfileSignal(
            row, "open", created_at, row, titles[row], articles[row]["category"], vector, top_keywords, {}
        )

    auc_scores = defaultdict(list)
    for impression in impressions:
        history = [row_by_id[click] for click in reversed(impression["history"]) if click in row_by_id][
            :MAX_PROFILE_SIGNALS
        ]
        profile = build_reader_profile(
            [build_signal(row, click_age) for click_age, row in enumerate(history)], matrix, NOW
        )
        rows = np.array([row_by_id[candidate] for candidate in impression["candidates"]], np.intp)
        print(json.dumps({"id": impression["id"], "scores": compute_affinity(profile, matrix, rows).scores.tolist()}))
        click_labels = [candidate in impression.get("clicked", ()) for candidate in impression["candidates"]]
        if any(click_labels) and not all(click_labels):
            for name, ablated_profile in build_profile_ablations(profile).items():
                auc_scores[name].append(
                    compute_auc(compute_affinity(ablated_profile, matrix, rows).scores, click_labels)
                )
    for name, values in auc_scores.items():
        print(f"{name:<24} AUC {mean(values):.3f} over {len(values)} impressions", file=sys.stderr)


if __name__ == "__main__":
    main()
