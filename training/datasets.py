"""Reads the datasets in the data directory."""

import gzip
import json
from pathlib import Path
from typing import Any

type DatasetRow = dict[str, Any]


def read_dataset(path: Path) -> list[DatasetRow]:
    """Reads the records of a gzipped JSON Lines file."""
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def read_datasets(directory: Path) -> dict[str, list[DatasetRow]]:
    """Reads every .jsonl.gz file in `directory`, keyed by its name without the suffix."""
    if not (paths := sorted(directory.glob("*.jsonl.gz"))):
        raise SystemExit(f"There are no .jsonl.gz files in {directory}. Pass the path of the data directory.")
    return {path.name.removesuffix(".jsonl.gz"): read_dataset(path) for path in paths}
