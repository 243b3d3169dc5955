"""`daybrief status`, `healthcheck`, `settings` and `queue`."""

import time
from typing import Annotated

import typer

from daybrief.commands import open_database
from daybrief.stop_signals import suppress_signal_exit
from daybrief.terminal import JsonOption, build_terminal_table, print_json_lines, stderr, stdout
from db.errors import DaybriefError
from db.queue.tiers import Tier

app = typer.Typer()
HELP_PANEL = "Look after"
queue_app = typer.Typer(
    help="Pause or resume a tier, and retry or discard work that is set aside.", no_args_is_help=True
)
app.add_typer(queue_app, name="queue", rich_help_panel=HELP_PANEL)

STATUS_REFRESH_INTERVAL_SECONDS = 2
TiersArgument = Annotated[list[Tier], typer.Argument(help="One tier or more.")]


@app.command("status", rich_help_panel=HELP_PANEL)
def run_status(
    as_json: JsonOption = False,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date, until Ctrl-C.")] = False,
) -> None:
    """Say in words how the instance is doing, then show every queue and worker."""
    from rich.live import Live

    from daybrief.instance import open_instance
    from daybrief.status_report import read_overview, render_status, serialize_status

    with suppress_signal_exit(), open_instance() as instance:
        if not watch:
            overview = read_overview(instance, tolerate_outage=False)
            print_json_lines([serialize_status(overview)]) if as_json else stdout.print(render_status(overview))
        elif as_json:
            while True:
                print_json_lines([serialize_status(read_overview(instance))])
                time.sleep(STATUS_REFRESH_INTERVAL_SECONDS)
        else:
            with Live(console=stdout, auto_refresh=False) as live_display:
                while True:
                    live_display.update(render_status(read_overview(instance)), refresh=True)
                    time.sleep(STATUS_REFRESH_INTERVAL_SECONDS)


@app.command("healthcheck", rich_help_panel=HELP_PANEL)
def run_healthcheck(role: Annotated[str, typer.Argument(help="A tier, or `scheduler`.")]) -> None:
    """Exit with status 0 if such a part on this machine has a fresh heartbeat. For containers' health checks."""
    import socket

    from presentation.services.actors import COMMAND_LINE
    from presentation.services.operations.overview import has_live_process

    with open_database() as conn:
        if not has_live_process(conn, COMMAND_LINE, role, socket.gethostname()):
            raise DaybriefError(f"No {role} on this machine has a fresh heartbeat.")


@app.command("settings", rich_help_panel=HELP_PANEL)
def run_settings(as_json: JsonOption = False) -> None:
    """List every setting with its default, and check the values that are set."""
    from daybrief.settings import describe_settings, list_settings_classes

    for settings_class in list_settings_classes():
        settings_class.load()
    if as_json:
        print_json_lines(describe_settings())
    else:
        stdout.print(
            build_terminal_table(
                ["Variable", "Default", "Meaning"], [[*setting.values()] for setting in describe_settings()]
            )
        )


@queue_app.command("pause")
def run_queue_pause(tiers: TiersArgument) -> None:
    """Let a tier finish its batch and take no more. Its work waits."""
    _set_paused(tiers, True)


@queue_app.command("resume")
def run_queue_resume(tiers: TiersArgument) -> None:
    """Let a paused tier work again."""
    _set_paused(tiers, False)


def _set_paused(tiers: list[Tier], is_paused: bool) -> None:
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.operations.queue_control import set_tiers_paused

    with open_database() as conn:
        set_tiers_paused(conn, COMMAND_LINE, tiers, is_paused)
    stderr.print(f"{'Paused' if is_paused else 'Resumed'} {', '.join(tiers)}.")


@queue_app.command("retry")
def run_queue_retry(
    ids: Annotated[list[int] | None, typer.Argument(help="As `daybrief status` shows them. Without any, all.")] = None,
) -> None:
    """Try work that is set aside again."""
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.operations.queue_control import retry_failed_jobs

    with open_database() as conn:
        _report_job_count("Queued again", retry_failed_jobs(conn, COMMAND_LINE, ids or None), ids)


@queue_app.command("discard")
def run_queue_discard(ids: Annotated[list[int], typer.Argument(help="As `daybrief status` shows them.")]) -> None:
    """Give up on work that is set aside. A poll or a digest only skips to tomorrow."""
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.operations.queue_control import discard_failed_jobs

    with open_database() as conn:
        _report_job_count("Discarded", discard_failed_jobs(conn, COMMAND_LINE, ids), ids)


def _report_job_count(verb: str, job_count: int, job_ids: list[int] | None) -> None:
    if job_ids and job_count < len(set(job_ids)):
        raise DaybriefError(
            f"{verb}: {job_count} of {len(set(job_ids))}. The rest are not set aside: see `daybrief status`."
        )
    stderr.print(f"{verb}: {job_count}.")
