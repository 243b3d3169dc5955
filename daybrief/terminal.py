"""Results go to standard output; progress and logs go to standard error."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import orjson
import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

# Much of the output is untrusted feed text, so markup is disabled.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]

_CONTROL_CHAR_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def strip_control_chars(text: str) -> str:
    """Removes control characters, so that text cannot inject terminal escapes."""
    return _CONTROL_CHAR_PATTERN.sub("", text)


def print_json_lines(records: Iterable[Any]) -> None:
    for record in records:
        sys.stdout.buffer.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
    sys.stdout.buffer.flush()


def build_terminal_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    rich_table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        rich_table.add_column(heading, overflow="fold")
    for row in rows:
        rich_table.add_row(*(strip_control_chars(str(cell)) for cell in row))
    return rich_table


def create_progress_bars(*, auto_refresh: bool = True) -> Progress:
    """Creates progress bars that are shown only on a terminal.

    With `auto_refresh`, a background thread redraws them. Without it, the caller must call `refresh`.
    """
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    return Progress(
        *columns,
        console=stderr,
        auto_refresh=auto_refresh,
        transient=True,
        redirect_stdout=False,
        disable=not stderr.is_terminal,
    )
