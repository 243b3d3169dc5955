"""`daybrief backup` and `restore`."""

from pathlib import Path
from typing import Annotated

import typer

from daybrief.commands import open_database
from daybrief.terminal import create_progress_bars, stderr
from db.errors import DaybriefError

app = typer.Typer()
HELP_PANEL = "Look after"


@app.command("backup", rich_help_panel=HELP_PANEL)
def run_backup(
    file: Annotated[Path, typer.Argument(help="The new file, or a folder in which to name it by the time.")] = Path(),
) -> None:
    """Write everything to one file, while Daybrief runs. Prints the file's path.

    The file holds password hashes and feeds' secrets, so only you can read it.
    """
    from db.backup import build_backup_filename, write_backup

    path = file / build_backup_filename("daybrief") if file.is_dir() else file
    if path.exists():
        raise DaybriefError(f"{path} already exists. Choose another name, or give a folder.")
    with open_database() as conn, create_progress_bars() as bars:
        write_backup(conn, path, lambda tables: bars.track(tables, description="Backing up"))
    print(path)


@app.command("restore", rich_help_panel=HELP_PANEL)
def run_restore(
    file: Annotated[Path, typer.Argument(help="What `daybrief backup` wrote.")],
    replace: Annotated[bool, typer.Option("--replace", help="Replace the accounts and feeds that are there.")] = False,
) -> None:
    """Load a backup into an empty instance. If it fails, nothing changes.

    This is also the way to move to an outside Postgres, or to a new major version of it.
    """
    from daybrief.instance import open_unmigrated_instance
    from db.backup import has_user_data, restore_backup
    from db.queue.scheduling import is_scheduler_running

    with open_unmigrated_instance() as instance, instance.connect() as conn:
        if is_scheduler_running(conn):
            raise DaybriefError("Daybrief is running on this database. Stop it, restore, and start it again.")
        if has_user_data(conn):
            if not replace:
                raise DaybriefError(
                    "This instance already has accounts or feeds. Restore into a new DAYBRIEF_HOME or an empty "
                    "database, or add --replace to discard them."
                )
            instance.create_backup("before-restore")
        with create_progress_bars() as bars:
            restore_backup(conn, file, lambda tables: bars.track(tables, description="Restoring"))
    stderr.print(f"Restored {file}.")
