"""Builds the table of English synonyms from WordNet: python -m training.synonyms /usr/share/wordnet

Two stems are synonyms if the most frequent sense of each is the same. Any shared sense would join "bank" and "trust".
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from db.text.term_statistics import load_prior_statistics
from ir.summary.themes import SYNONYM_DIRECTORY
from nlp.stemming import get_stem_cache

PARTS_OF_SPEECH = {"1": "noun", "2": "verb", "3": "adj", "4": "adv", "5": "adj"}


def iter_first_senses(wordnet_directory: Path) -> Iterator[tuple[str, str, int]]:
    """Yields each word, its first sense per part of speech, and that sense's frequency in WordNet's corpus."""
    sense_counts: Counter[tuple[str, str]] = Counter()
    for sense_key, sense_number, count in map(str.split, (wordnet_directory / "cntlist.rev").read_text().splitlines()):
        word, lexical_sense = sense_key.split("%")
        if sense_number == "1":
            sense_counts[word, PARTS_OF_SPEECH[lexical_sense[0]]] = int(count)
    for part_of_speech in dict.fromkeys(PARTS_OF_SPEECH.values()):
        for line in (wordnet_directory / f"index.{part_of_speech}").read_text().splitlines():
            word, *fields = line.split()
            if word.isalpha():  # the lines of the licence begin with numbers
                yield word, f"{part_of_speech} {fields[-int(fields[1])]}", sense_counts[word, part_of_speech]


def main(wordnet_directory: Path) -> None:
    news_frequencies = load_prior_statistics("en").document_frequencies
    sense_counts_by_stem: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for word, sense, count in iter_first_senses(wordnet_directory):
        if (stem := get_stem_cache("en")[word]) and stem in news_frequencies and len(word) > 2:
            sense_counts_by_stem[stem][sense] += count
    groups = defaultdict(list)
    for stem, counts in sorted(sense_counts_by_stem.items()):
        groups[counts.most_common(1)[0][0]].append(stem)
    lines = sorted(" ".join(group) for group in groups.values() if len(group) > 1)
    (SYNONYM_DIRECTORY / "en.txt").write_text("\n".join(lines) + "\n")
    print(f"{len(lines)} groups")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
