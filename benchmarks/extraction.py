"""Compares the accuracy and speed of article extraction with trafilatura's defaults.

    python -m benchmarks.extraction PAGES

PAGES is a directory with a `.jsonl.gz` file for each dataset. A line has a page's `html` and its expected `text`.
Precision and recall are computed on word 4-grams, and averaged over pages.
"""

import argparse
import re
import time
from collections import Counter
from pathlib import Path
from statistics import harmonic_mean, mean

import trafilatura

from crawler.text.extract import extract_page
from training.datasets import read_datasets

EXTRACTORS = {
    "Daybrief": lambda page: extract_page(page).text,
    "trafilatura": lambda page: trafilatura.extract(page, include_comments=False) or "",
}


def count_four_grams(text: str) -> Counter[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return Counter(tuple(words[index : index + 4]) for index in range(max(1, len(words) - 3)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", type=Path)
    print("| Set | Method | Precision | Recall | F1 | CPU, ms a page |\n|---|---|--:|--:|--:|--:|")
    for name, pages in read_datasets(parser.parse_args().pages).items():
        for method, extract_text in EXTRACTORS.items():
            start_time = time.process_time()
            texts = [extract_text(page["html"].encode()) for page in pages]
            ms_per_page = 1000 * (time.process_time() - start_time) / len(pages)
            pairs = [
                (count_four_grams(page["text"]), count_four_grams(text))
                for page, text in zip(pages, texts, strict=True)
            ]
            precision = mean((expected & actual).total() / actual.total() for expected, actual in pairs)
            recall = mean((expected & actual).total() / expected.total() for expected, actual in pairs)
            f1 = harmonic_mean([precision, recall])
            print(
                f"| {name}, {len(pages)} pages | {method} "
                f"| {precision:.3f} | {recall:.3f} | {f1:.3f} | {ms_per_page:.1f} |"
            )


if __name__ == "__main__":
    main()
