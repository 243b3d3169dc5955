"""Simulates a month on the workers' own code, with a fake clock: `python -m benchmarks.month DATA`.

Each day adds a thirtieth of DATA/categories/test. Each reader has a hidden interest, in some of the publisher's
sections or in a subject within one, and sets no preferences: they only open stories. For each five-day period, it
prints the share of each reader's personalised stories that matched their interest on that day.
"""

import argparse
import random
from pathlib import Path

from tests.support.reader_simulation import (
    SimulatedReader,
    build_category_predicate,
    build_pattern_predicate,
    simulate_readers,
)
from tests.support.temporary_instance import create_temporary_database
from training.datasets import read_datasets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    articles = [row for rows in read_datasets(arguments.data / "categories/test").values() for row in rows]
    random.Random(arguments.seed).shuffle(articles)
    readers = [
        SimulatedReader("Sports", build_category_predicate("sports")),
        SimulatedReader("Technology and entertainment", build_category_predicate("technology", "entertainment")),
        SimulatedReader("Films", build_pattern_predicate(r"\bfilms?\b")),
        SimulatedReader(
            "Business, then technology", build_category_predicate("business"), build_category_predicate("technology")
        ),
        SimulatedReader(
            "Politics, then sports", build_category_predicate("politics"), build_category_predicate("sports")
        ),
        SimulatedReader("Sports, marks all read", build_category_predicate("sports"), behaviour="marks all read"),
        SimulatedReader("Sports, does nothing", build_category_predicate("sports"), behaviour="does nothing"),
    ]
    with create_temporary_database() as conn:
        simulate_readers(conn, [articles[day::30] for day in range(30)], readers, digest_length=12, seed=arguments.seed)
    day_ranges = [slice(first_day, first_day + 5) for first_day in range(0, 30, 5)]
    print(
        f"{'':<30}{'of all':>8}",
        *(f"{f'{day_range.start + 1}-{day_range.stop}':>6}" for day_range in day_ranges),
        "repeats",
    )
    for reader in readers:
        base_rate = sum(map(reader.later_interest or reader.interest, articles)) / len(articles)
        print(
            f"{reader.name:<30}{base_rate:>8.0%}",
            *(f"{reader.compute_relevant_share(day_range):>6.0%}" for day_range in day_ranges),
            f"{reader.count_repeats():>7}",
        )


if __name__ == "__main__":
    main()
