"""Compares the duration of a Google Reader client's first sync with Miniflux's.

    python -m benchmarks.sync MINIFLUX_BINARY [--folder DIRECTORY]

A first sync lists the feeds, the folders and 10,000 unread ids, and fetches those items 250 at a time.
Runs alternate between the two servers. The reader has muted some words, which Miniflux does not have to apply.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import batched
from pathlib import Path
from statistics import median

import httpx

from benchmarks.scale import APP_CLIENT, create_google_reader_client, serve_archive
from benchmarks.support.archive import copy_archive_to_miniflux
from benchmarks.support.miniflux_server import MINIFLUX_PASSWORD, MINIFLUX_USERNAME, MinifluxServer, start_miniflux
from daybrief.services.home import Home
from db.connection import open_connection
from tests.support.google_reader_client import READ_STREAM_ID, READING_LIST_STREAM_ID
from tests.support.processes import create_shared_directory

ITEM_COUNT, ITEM_BATCH_SIZE = 10_000, 250
ARCHIVE_SIZE, ARTICLES_PER_DAY = 20_000, 700
API_PREFIX = "/reader/api/0"


def run_first_sync(client: httpx.Client) -> None:
    token = client.get(f"{API_PREFIX}/token").text
    for path in ("subscription/list", "tag/list"):
        client.get(f"{API_PREFIX}/{path}").raise_for_status()
    query_params = {"s": READING_LIST_STREAM_ID, "xt": READ_STREAM_ID, "n": str(ITEM_COUNT)}
    response = client.get(f"{API_PREFIX}/stream/items/ids", params=client.params.merge(query_params))
    item_ids = [item_ref["id"] for item_ref in response.json()["itemRefs"]]
    assert len(item_ids) == ITEM_COUNT
    for batch in batched(item_ids, ITEM_BATCH_SIZE, strict=True):
        long_form_ids = [f"tag:google.com,2005:reader/item/{int(item_id):016x}" for item_id in batch]
        response = client.post(f"{API_PREFIX}/stream/items/contents", data={"T": token, "i": long_form_ids})
        assert len(response.json()["items"]) == ITEM_BATCH_SIZE


def create_miniflux_reader_client(peer: MinifluxServer) -> httpx.Client:
    with open_connection(peer.database_url) as conn:
        conn.execute(
            """
            UPDATE integrations SET googlereader_enabled = true, googlereader_username = username,
                googlereader_password = password FROM users WHERE users.id = user_id
            """
        )
    fields = {"Email": MINIFLUX_USERNAME, "Passwd": MINIFLUX_PASSWORD, "output": "json"}
    return create_google_reader_client(
        peer.base_url, peer.api_client.post("/accounts/ClientLogin", data=fields).json()["Auth"]
    )


def measure_seconds(operation: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    operation()
    return time.perf_counter() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("miniflux", type=Path, help="Miniflux's binary")
    parser.add_argument("--folder", type=Path, help="keep the archives here, and use those that are here already")
    options = parser.parse_args()
    with ExitStack() as stack:
        home = stack.enter_context(
            Home((options.folder or stack.enter_context(create_shared_directory())).resolve()).acquire_services()
        )
        with (
            serve_archive(home, ARCHIVE_SIZE, ARTICLES_PER_DAY) as server,
            start_miniflux(options.miniflux, home) as peer,
        ):
            with open_connection(peer.database_url) as miniflux_conn:
                copy_archive_to_miniflux(server.conn, miniflux_conn)
            clients = {"Daybrief": server.clients[APP_CLIENT], "Miniflux": create_miniflux_reader_client(peer)}
            rounds = [
                {name: measure_seconds(partial(run_first_sync, client)) for name, client in clients.items()}
                for _ in range(3)
            ]
            for name in clients:
                print(f"First sync, {name}: {median(timings[name] for timings in rounds):.2f} s", flush=True)


if __name__ == "__main__":
    main()
