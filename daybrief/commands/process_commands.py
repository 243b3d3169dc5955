"""The long-running commands (`up`, `demo`, `worker`, `scheduler`, `web`), and `download`."""

from typing import Annotated

import typer

from daybrief.stop_signals import suppress_signal_exit
from daybrief.terminal import stderr
from db.queue.tiers import Tier

app = typer.Typer()
HELP_PANEL = "Run"

HostOption = Annotated[str, typer.Option(help="The address to listen on. 0.0.0.0 opens the site to other machines.")]
PortOption = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]


@app.command("up", rich_help_panel=HELP_PANEL)
def run_up(host: HostOption = "127.0.0.1", port: PortOption = 8000) -> None:
    """Run everything: Postgres, Redis, a worker per tier, the scheduler and the site.

    The first start prints a one-time link that makes the admin. What dies is restarted, and Ctrl-C stops it all.
    """
    from daybrief.runtime.launch import launch_instance, publish_site_url

    with suppress_signal_exit(), launch_instance(host, port) as supervisor:
        publish_site_url(supervisor.instance)
        supervisor.supervise_forever()


@app.command("demo", rich_help_panel=HELP_PANEL)
def run_demo(host: HostOption = "127.0.0.1", port: PortOption = 8000) -> None:
    """See a digest in a minute, with nothing to set up.

    Invented news goes through the real pipeline, in a home that is thrown away when you press Ctrl-C.
    """
    from daybrief.demo.runner import run_demo_instance

    with suppress_signal_exit():
        run_demo_instance(host, port)


@app.command("worker", rich_help_panel=HELP_PANEL)
def run_worker(
    tier: Annotated[Tier, typer.Argument(help="The tier to work for.")],
    concurrency: Annotated[int, typer.Option(min=1, max=64, help="How many processes work at once.")] = 1,
) -> None:
    """Run workers for one tier. To scale out, start more, on any machine that reaches Postgres and Redis."""
    from daybrief.runtime.launch import launch_workers

    with suppress_signal_exit(), launch_workers(tier, concurrency) as supervisor:
        supervisor.supervise_forever()


@app.command("scheduler", rich_help_panel=HELP_PANEL)
def run_scheduler() -> None:
    """Run the scheduler, which wakes workers when work is due. A second one is harmless."""
    from daybrief.runtime.launch import prepare_standalone_process
    from daybrief.runtime.scheduler import Scheduler

    with suppress_signal_exit(), prepare_standalone_process("scheduler") as instance:
        Scheduler(instance).run()


@app.command("web", rich_help_panel=HELP_PANEL)
def run_web(host: HostOption = "127.0.0.1", port: PortOption = 8000) -> None:
    """Run the site and the API alone. Until there is an admin, it prints the link that makes one."""
    from daybrief.runtime.launch import prepare_standalone_process, publish_site_url
    from daybrief.runtime.web_server import prepare_port, run_web_server

    prepare_port(host, port)
    with suppress_signal_exit(), prepare_standalone_process("web") as instance:
        publish_site_url(instance)
        run_web_server(instance, host, port)


@app.command("download", rich_help_panel=HELP_PANEL)
def run_download(
    services: Annotated[bool, typer.Option(help="Also the embedded Postgres and Redis.")] = True,
) -> None:
    """Download the language model and the services now, instead of at first use."""
    from daybrief.services.binaries import ensure_service_binaries
    from ir.tokenizer_download import ensure_model_directory

    stderr.print(f"The model is in {ensure_model_directory()}")
    if services:
        stderr.print(f"Postgres and Redis are in {ensure_service_binaries()}")
