"""Measures the noun taggers on held-out treebanks: python -m benchmarks.nouns DATA"""

import re
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from preprocess.pipeline import iter_nouns
from training.datasets import read_datasets


def count_word_fragments(tokens: Iterable[str]) -> Counter[str]:
    """Counts runs of 3 or more word characters, so that the tokenisation of "Jean-Luc" or "l'eau" does not matter."""
    return Counter(re.findall(r"\w{3,}", " ".join(tokens).lower()))


def main(data_directory: Path) -> None:
    print("| Language | Sentences | Precision | Recall | F1 |\n|---|---|---|---|---|")
    for language, rows in read_datasets(data_directory / "nouns/test").items():
        correct_count = expected_count = actual_count = 0
        for row in rows:
            expected_nouns = count_word_fragments(
                token for token, tag in zip(row["tokens"], row["upos"], strict=True) if tag in ("NOUN", "PROPN")
            )
            actual_nouns = count_word_fragments(iter_nouns(row["text"], language))
            correct_count += (expected_nouns & actual_nouns).total()
            expected_count += expected_nouns.total()
            actual_count += actual_nouns.total()
        f1 = 2 * correct_count / (expected_count + actual_count)
        precision, recall = correct_count / actual_count, correct_count / expected_count
        print(f"| {language} | {len(rows)} | {precision:.3f} | {recall:.3f} | {f1:.3f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
