"""Counts the document frequencies that ship as each language's prior: python -m training.priors DATA"""

import gzip
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import orjson

from db.text.term_statistics import PRIORS_DIRECTORY, TermStatistics
from preprocess.pipeline import preprocess_article
from training.datasets import read_dataset

MIN_JOINED_ARTICLE_LENGTH = 2500  # characters
MAX_POLITICAL_ARTICLE_COUNT = 765  # more would inflate the frequencies of American political terms


def join_into_articles(texts: Iterable[str]) -> Iterator[str]:
    """Concatenates short `texts` to article length, so that document frequencies approximate those of articles."""
    article = ""
    for text in texts:
        article += text + "\n"
        if len(article) > MIN_JOINED_ARTICLE_LENGTH:
            yield article
            article = ""


def read_corpora(data_directory: Path) -> dict[str, list[str]]:
    def read_texts(name: str) -> list[str]:
        return [row["text"] for row in read_dataset(data_directory / f"{name}.jsonl.gz")]

    teaser_rows = [
        row
        for name in ("huffpost", "arise")
        for row in read_dataset(data_directory / f"categories/train/{name}.jsonl.gz")
    ]
    return {
        "en": [
            *read_texts("summaries/train/cnn"),
            *read_texts("categories/train/allsides")[:MAX_POLITICAL_ARTICLE_COUNT],
            *join_into_articles(f"{row['title']}\n{row['text']}" for row in teaser_rows),
        ],
        "fr": read_texts("summaries/train/french"),
    } | {
        language: list(join_into_articles(read_texts(f"nouns/train/{language}")))
        for language in ("de", "es", "it", "pt")
    }


def main(data_directory: Path) -> None:
    for language, articles in read_corpora(data_directory).items():
        statistics = TermStatistics().with_documents(
            preprocess_article("", text, language).stem_spellings for text in articles
        )
        frequencies = {stem: count for stem, count in sorted(statistics.document_frequencies.items()) if count > 1}
        json_bytes = orjson.dumps({"documents": statistics.document_count, "frequencies": frequencies})
        (PRIORS_DIRECTORY / f"{language}.json.gz").write_bytes(gzip.compress(json_bytes, mtime=0))
        print(f"{language}: {statistics.document_count} documents, {len(frequencies)} stems")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
