"""`daybrief refresh` and `export`."""

from contextlib import closing

import typer

from daybrief.commands import open_database
from daybrief.terminal import print_json_lines, stderr, strip_control_chars

app = typer.Typer()
HELP_PANEL = "Feeds and readers"


@app.command("refresh", rich_help_panel=HELP_PANEL)
def run_refresh() -> None:
    """Poll every feed now, and wait until the new articles are analysed.

    If Daybrief is not running, workers are started for as long as it takes. A feed that fails is reported, and is no
    error; a tier that is paused or has no worker is one.
    """
    from daybrief.instance import open_instance
    from daybrief.runtime.idle_wait import raise_if_paused, wait_until_idle
    from presentation.i18n.formatting import pluralize
    from presentation.i18n.messages import render_message
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.operations.overview import build_instance_overview
    from presentation.services.operations.refresh import build_refresh_report, start_refresh

    with open_instance() as instance, instance.connect() as conn:
        raise_if_paused(build_instance_overview(conn, COMMAND_LINE).snapshot)
        refresh = start_refresh(conn, COMMAND_LINE)
        if refresh.is_scheduler_running:
            wait_until_idle(conn)
        else:
            from daybrief.runtime.launch import launch_all_processes

            with launch_all_processes(instance, quiet=True) as supervisor:
                wait_until_idle(conn, supervisor)
        report = build_refresh_report(conn, COMMAND_LINE, refresh)
    print(f"Polled {pluralize(len(refresh.feed_ids), 'feed')}: {pluralize(report.new_article_count, 'new article')}.")
    for name, health in report.failing_feeds:
        print(strip_control_chars(f"{name}: {render_message(health)}"))
    if report.failed_job_count:
        stderr.print(f"{pluralize(report.failed_job_count, 'item has', 'items have')} failed. See `daybrief status`.")
    if not refresh.feed_ids:
        stderr.print("Add a feed with `daybrief feeds add URL`.")


@app.command("export", rich_help_panel=HELP_PANEL)
def run_export() -> None:
    """Print every article as JSON Lines, with its text, pictures, summary, category and story."""
    from db.export import iter_exported_articles

    with open_database() as conn, closing(iter_exported_articles(conn)) as records:
        print_json_lines(records)
