"""Binds, probes and runs the web server."""

import errno
import http.client
import os
import socket
from contextlib import closing

from daybrief.instance import Instance
from daybrief.runtime.processes import configure_gc, raise_open_files_limit
from db.errors import DaybriefError

GRACEFUL_SHUTDOWN_TIMEOUT_SECONDS = 5
PROBE_TIMEOUT_SECONDS = 10


def create_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise DaybriefError(
                f"Port {port} is taken. Stop what is using it, or choose another with --port."
            ) from None
        raise DaybriefError(f"Cannot listen on {host}:{port}: {error.strerror}. Check --host and --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def format_local_netloc(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def prepare_port(host: str, port: int) -> None:
    """Checks that the port is free, and makes it the default for DAYBRIEF_PUBLIC_URL."""
    create_listener(host, port).close()
    if not os.environ.get("DAYBRIEF_PUBLIC_URL"):
        os.environ["DAYBRIEF_PUBLIC_URL"] = f"http://{format_local_netloc(host, port)}"


def is_web_server_live(host: str, port: int) -> bool:
    """Returns whether `/livez` responds, which does not depend on the database or the tiers."""
    try:
        with closing(
            http.client.HTTPConnection(format_local_netloc(host, port), timeout=PROBE_TIMEOUT_SECONDS)
        ) as connection:
            connection.request("GET", "/livez")
            return connection.getresponse().status == 200
    except OSError, http.client.HTTPException:
        return False


def run_web_server(instance: Instance, host: str, port: int) -> None:
    import uvicorn

    from daybrief.runtime.connection_limit import EvictingProtocol
    from presentation.app import create_app

    EvictingProtocol.max_connections = min(EvictingProtocol.max_connections, raise_open_files_limit() // 2)
    config = uvicorn.Config(
        create_app(instance.database_url),
        log_config=None,
        access_log=False,  # paths hold one-time links and feed tokens
        proxy_headers=False,  # the app knows which proxies to trust
        server_header=False,
        http=EvictingProtocol,
        ws="none",
        timeout_graceful_shutdown=GRACEFUL_SHUTDOWN_TIMEOUT_SECONDS,
    )
    configure_gc()
    with create_listener(host, port) as listener:
        uvicorn.Server(config).run([listener])
