"""Runs Miniflux, the baseline for comparison, on a home's embedded Postgres."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from daybrief.services.home import Home
from db.connection import fetch_scalar, open_connection
from tests.support.processes import find_free_port, wait_until

MINIFLUX_USERNAME, MINIFLUX_PASSWORD = "admin", "benchmark-password"
MINIFLUX_API_KEY = "benchmark-key"  # a password would cost a slow hash at every call


@dataclass(frozen=True)
class MinifluxServer:
    base_url: str
    database_url: str
    process: psutil.Process
    api_client: httpx.Client


@contextmanager
def start_miniflux(binary: Path, home: Home) -> Iterator[MinifluxServer]:
    """Starts `binary` on a database named `miniflux`, which persists in `home` between runs."""
    with open_connection(home.postgres.url) as conn:
        if not fetch_scalar(conn, "SELECT 1 FROM pg_database WHERE datname = 'miniflux'"):
            conn.execute("CREATE DATABASE miniflux")
    listen_address = f"127.0.0.1:{find_free_port()}"
    environment = {
        "DATABASE_URL": f"host='{home.socket_directory}' user=daybrief dbname=miniflux sslmode=disable",
        "LISTEN_ADDR": listen_address,
        "RUN_MIGRATIONS": "1",
        "CREATE_ADMIN": "1",
        "ADMIN_USERNAME": MINIFLUX_USERNAME,
        "ADMIN_PASSWORD": MINIFLUX_PASSWORD,
        "DISABLE_SCHEDULER_SERVICE": "1",
        "LOG_LEVEL": "error",
    }
    process = psutil.Popen([binary], env=environment, stdout=subprocess.DEVNULL)
    try:
        with httpx.Client(
            base_url=f"http://{listen_address}", headers={"X-Auth-Token": MINIFLUX_API_KEY}, timeout=600
        ) as api_client:

            def is_healthy() -> bool:
                assert process.poll() is None, f"Miniflux exited with status {process.returncode}"
                with suppress(httpx.TransportError):
                    return api_client.get("/healthcheck").is_success
                return False

            wait_until(is_healthy)
            database_url = home.postgres.url.replace("@/postgres", "@/miniflux")
            with open_connection(database_url) as conn:
                conn.execute(
                    "INSERT INTO api_keys (user_id, token, description) VALUES (1, %s, '') ON CONFLICT DO NOTHING",
                    [MINIFLUX_API_KEY],
                )
            yield MinifluxServer(f"http://{listen_address}", database_url, process, api_client)
    finally:
        process.terminate()
        process.wait()
