"""Starts the processes, after checking the settings, Redis and the tokenizer so that errors are reported early."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager

from daybrief.instance import Instance, open_instance
from daybrief.logs import configure_logging
from daybrief.runtime.broker import Broker
from daybrief.runtime.processes import limit_malloc_arenas, raise_open_files_limit
from daybrief.runtime.supervisor import Supervisor, create_scheduler_process, create_web_process, create_worker_process
from daybrief.runtime.web_server import is_web_server_live, prepare_port
from daybrief.settings import list_settings_classes
from daybrief.terminal import stderr
from db.queue.tiers import Tier
from presentation.services.accounts.one_time_links import create_first_admin_link
from presentation.settings import SiteSettings

CELERY_MODULES = (
    "billiard.pool",
    "celery.app.amqp",
    "celery.app.control",
    "celery.app.events",
    "celery.app.log",
    "celery.app.trace",
    "celery.apps.worker",
    "celery.backends.base",
    "celery.concurrency.solo",
    "celery.events.receiver",
    "celery.worker.autoscale",
    "celery.worker.components",
    "celery.worker.consumer.delayed_delivery",
    "celery.worker.strategy",
    "kombu.transport.redis",
)


def _prepare_process(role: str) -> None:
    for settings_class in list_settings_classes():
        settings_class.load()
    configure_logging(role)
    raise_open_files_limit()
    limit_malloc_arenas()


@contextmanager
def prepare_standalone_process(role: str) -> Iterator[Instance]:
    _prepare_process(role)
    with open_instance() as instance:
        Broker(instance.redis_url).check_connection()
        yield instance


@contextmanager
def launch_workers(tier: Tier, worker_count: int) -> Iterator[Supervisor]:
    with prepare_standalone_process(tier) as instance:
        if tier == Tier.IR:
            _load_tokenizer()
        _import_before_forking(f"{tier}.tier")
        with Supervisor(instance, [create_worker_process(instance, tier) for _ in range(worker_count)]) as supervisor:
            yield supervisor


@contextmanager
def launch_all_processes(
    instance: Instance, web_bind: tuple[str, int] | None = None, *, quiet: bool = False
) -> Iterator[Supervisor]:
    _prepare_process("supervisor")
    Broker(instance.redis_url).check_connection()
    _load_tokenizer()
    _import_before_forking(*(f"{tier}.tier" for tier in Tier), *(("presentation.app", "uvicorn") if web_bind else ()))
    processes = [create_scheduler_process(instance), *(create_worker_process(instance, tier) for tier in Tier)]
    processes += [create_web_process(instance, *web_bind)] if web_bind else []
    with Supervisor(instance, processes, quiet=quiet) as supervisor:
        yield supervisor


def _load_tokenizer() -> None:
    from ir.embedder import load_tokenizer  # imported lazily: only the ir tier needs it

    load_tokenizer()


def _import_before_forking(*modules: str) -> None:
    """Imports CELERY_MODULES and `modules`, so that children share their memory and restart without import time."""
    for module in (*CELERY_MODULES, *modules):
        importlib.import_module(module)


@contextmanager
def launch_instance(host: str, port: int, *, quiet: bool = False) -> Iterator[Supervisor]:
    """Starts the services and all processes, and yields once the web server responds on `host` and `port`."""
    prepare_port(host, port)
    with open_instance() as instance, launch_all_processes(instance, (host, port), quiet=quiet) as supervisor:
        while not is_web_server_live(host, port):
            supervisor.supervise(0.1)
            supervisor.raise_if_failing()
        yield supervisor


def publish_site_url(instance: Instance) -> None:
    with instance.connect() as conn:
        admin_link = create_first_admin_link(conn)
    public_url = SiteSettings.load().public_url
    if instance.home:
        instance.home.store_site_url(public_url)
    stderr.print(f"Daybrief is at {public_url}", style="bold")
    if admin_link:
        stderr.print("Open this link to make the admin account. It works once:")
        print(admin_link, flush=True)
