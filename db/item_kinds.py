"""Item kinds. A kind is inferred from the item's structure, and determines how it is summarised and displayed."""

from typing import Literal

ItemKind = Literal["report", "post", "release", "episode", "video", "picture", "paper", "link"]
