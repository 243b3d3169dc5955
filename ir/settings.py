"""The ir tier's settings."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from db.settings import Settings


class IrSettings(Settings):
    model_folder: Path | None = Field(
        None,
        description="A folder that holds `sentencepiece.bpe.model` of "
        "`sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2`, for a machine that cannot download it.",
    )
    category_method: Literal["linear", "centroid"] = Field(
        "linear",
        description="How articles get their category: `linear`, or `centroid` for the method of Bouras and Tsogkas.",
    )
    summary_method: Literal["learned", "perssonal", "weight", "popularity", "hybrid", "lead"] = Field(
        "learned",
        description="How a summary's sentences are chosen: `learned`, `perssonal`, `weight`, `popularity`, `hybrid` "
        "or `lead`. `daybrief reprocess` applies a change to the articles already stored.",
    )
