"""Argument types and option handling that the briefing and watch commands share."""

from typing import Annotated, Any

import typer

OwnerArgument = Annotated[str, typer.Argument(metavar="EMAIL", help="The owner's address.", show_default=False)]
RepeatedStrings = list[str] | None


def drop_unset_options(options: dict[str, Any]) -> dict[str, Any]:
    """Returns the `options` that are not None. An empty value, as in `--topic ''`, becomes an empty list."""
    return {name: [] if value == [""] else value for name, value in options.items() if value is not None}
