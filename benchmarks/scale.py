"""Measures pages, API calls and ingestion as the archive grows tenfold, and compares pages with Miniflux's.

    python -m benchmarks.scale [--sizes 20000 200000] [--miniflux BINARY] [--folder DIRECTORY]

All servers run at once and their requests are interleaved, so that load on the machine affects them equally.
It exits with 1 if a request to the larger archive takes over 50 ms at the median or 300 ms at worst, or if the CPU per
new article grows by more than 50%.
"""

import argparse
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

import httpx
import numpy as np
import psutil
from selectolax.lexbor import LexborHTMLParser

from benchmarks.support.archive import (
    ARCHIVE_FEED_COUNT,
    ARTICLES_PER_STORY,
    MAIN_READER_ID,
    MUTED_WORDS,
    ONE_FEED_READER_ID,
    SYNTHETIC_VOCABULARY,
    copy_archive_to_miniflux,
    create_main_reader,
    create_one_feed_reader,
    populate_archive,
)
from benchmarks.support.article_publisher import start_article_publisher
from benchmarks.support.editor_account import create_editor, remove_editor
from benchmarks.support.miniflux_server import MINIFLUX_PASSWORD, MINIFLUX_USERNAME, start_miniflux
from benchmarks.support.resource_usage import measure_server_cpu
from daybrief.services.home import Home
from db.analysis.categories import list_category_names
from db.connection import Connection, fetch_scalar, open_connection
from db.feeds.feeds import list_feeds
from db.feeds.removal import delete_feed
from db.migrate import migrate_database
from db.queue.jobs import JobType
from db.queue.scheduling import count_unfinished_jobs
from db.queue.tiers import Tier
from db.reading.article_lists import ListCursor
from db.users.api_tokens import delete_all_api_tokens, insert_api_token, rotate_atom_secret
from presentation.formats.google_reader_format import READ_TAG, STARRED_TAG
from presentation.services.accounts.one_time_links import create_sign_in_link
from presentation.services.reading.article_lists import ARTICLE_PAGE_SIZE, format_cursor
from tests.support.processes import LOOPBACK_ENVIRONMENT, BackgroundInstance, create_shared_directory
from tests.support.temporary_instance import run_tiers

MAX_MEDIAN_LATENCY_MS, MAX_LATENCY_MS = 50, 300
MAX_GROWTH_RATIO = 1.5
SMALL_ARCHIVE_DAYS = 40
WARM_UP_REQUEST_COUNT = 10
ARTICLE_BATCH_SIZE = 200
ONE_FEED_CLIENT, EDITOR_CLIENT, APP_CLIENT = "a reader of one small feed", "an editor", "an app"
MINIFLUX_PAGE_SIZE = 100  # its default


@dataclass(frozen=True)
class ArchiveServer:
    conn: Connection
    clients: dict[str, httpx.Client]  # keyed by the name after " as " in a request template
    template_context: dict[str, Any]  # the keyword arguments of `generate_template_values`


def ensure_archive_database(home: Home, article_count: int, articles_per_day: int) -> str:
    """Returns the database URL of an archive of `article_count` articles, reusing one that an earlier run completed."""
    database_name = f"archive_{article_count}_{articles_per_day}"
    with open_connection(home.postgres.url) as admin_conn:
        if not fetch_scalar(admin_conn, "SELECT 1 FROM pg_database WHERE datname = %s", [database_name]):
            print(f"Filling an archive of {article_count:,} articles.", file=sys.stderr)
            admin_conn.execute("DROP DATABASE IF EXISTS unfinished")
            admin_conn.execute("CREATE DATABASE unfinished")
            with open_connection(home.postgres.url.replace("@/postgres", "@/unfinished")) as conn:
                migrate_database(conn)
                populate_archive(conn, article_count, articles_per_day, now := datetime.now(UTC))
                create_main_reader(conn, article_count, articles_per_day, now)
                create_one_feed_reader(conn)
            admin_conn.execute(f"ALTER DATABASE unfinished RENAME TO {database_name}")
    return home.postgres.url.replace("@/postgres", f"@/{database_name}")


def create_signed_in_client(base_url: str, form_path: str, action_path: str, **fields: str) -> httpx.Client:
    client = httpx.Client(base_url=base_url, headers={"Accept-Encoding": "identity"}, timeout=60, trust_env=False)
    token = LexborHTMLParser(client.get(form_path).text).css_first("input[name=csrf]").attributes["value"]
    client.post(action_path, data=fields | {"csrf": token})
    return client


def create_user_client(conn: Connection, base_url: str, user_id: int) -> httpx.Client:
    """Returns a client that is authenticated as `user_id` for both the site and the API."""
    link = httpx.URL(create_sign_in_link(conn, user_id)).path
    client = create_signed_in_client(base_url, link, link)
    csrf = LexborHTMLParser(client.get("/starred").text).css_first("meta[name=csrf]").attributes["content"]
    delete_all_api_tokens(conn, user_id)
    client.headers.update(
        {
            "X-CSRF-Token": csrf or "",
            "Authorization": f"Bearer {insert_api_token(conn, user_id, 'Benchmark')}",
        }
    )
    return client


def create_google_reader_client(base_url: httpx.URL | str, auth_token: str) -> httpx.Client:
    headers = {"Authorization": f"GoogleLogin auth={auth_token}", "Accept-Encoding": "identity"}
    return httpx.Client(base_url=base_url, headers=headers, params={"output": "json"}, timeout=60, trust_env=False)


@contextmanager
def serve_archive(home: Home, article_count: int, articles_per_day: int) -> Iterator[ArchiveServer]:
    database_url = ensure_archive_database(home, article_count, articles_per_day)
    with open_connection(database_url) as conn:
        migrate_database(conn)
    variables = {"DAYBRIEF_DATABASE_URL": database_url, "DAYBRIEF_REDIS_URL": home.redis.url}
    with open_connection(database_url) as conn, BackgroundInstance(os.environ | variables, "web") as web:
        with httpx.Client(transport=httpx.HTTPTransport(retries=9), trust_env=False) as retrying_client:
            retrying_client.get(f"{web.base_url}/livez")
        now = fetch_scalar(conn, "SELECT first_seen FROM articles WHERE id = %s", [article_count])
        template_context = create_editor(conn, now)
        conn.execute("VACUUM ANALYZE")
        conn.execute("CHECKPOINT")
        user_ids = {"": MAIN_READER_ID, ONE_FEED_CLIENT: ONE_FEED_READER_ID, EDITOR_CLIENT: template_context["editor"]}
        clients = {name: create_user_client(conn, web.base_url, user_id) for name, user_id in user_ids.items()}
        clients[APP_CLIENT] = create_google_reader_client(web.base_url, insert_api_token(conn, MAIN_READER_ID, "App"))
        template_context |= {
            "atom": rotate_atom_secret(conn, MAIN_READER_ID),
            "categories": list_category_names(conn),
        }
        yield ArchiveServer(
            conn,
            clients,
            template_context | {"size": article_count, "days": article_count // articles_per_day, "now": now},
        )


# Request templates. `generate_template_values` fills their placeholders anew for every round.
LIST_QUERY_STRINGS = ["", "?unread=true", "?category={category}", "?after={halfway}"]
SEARCH_QUERIES = [
    "{common_word}",
    "{any_word}",
    "{rare_word}",
    "zzyzx",
    '"{common_word} {any_word}"',
    "{common_word} -{any_word}",
    "{muted_word}",
]
EDITOR_REQUESTS = [
    *("GET /latest", "GET /search?q={any_word}", "GET /settings/interests"),
    *("GET /feeds/filters", "GET /feeds/filters?field=text&words={any_word}", "POST /feeds/filters?words=zzyzx"),
    *("GET /watches/{watch}", "GET /watches/{watch}/mentions.csv", "GET /watches/edit"),
    "POST /watches/edit?trial=true&name={rare_word}",
    *(f"GET /briefings/{{briefing}}{page}" for page in ("", "/settings", "/draft", "/draft?q={any_word}")),
    *("GET /briefings", "POST /briefings/{briefing}/draft?introduction={any_word}", "GET /digests/{sent}"),
    "POST /briefings/{briefing}/recipients?addresses=member1@example.org",
    *("GET /shared/{share}", "GET /shared/{share}/digests/{sent}", "GET /atom/{team_atom}"),
    *(f"GET /api/v1/watches{suffix}" for suffix in ("", "/{watch}/mentions")),
    *(f"GET /api/v1/briefings/{{briefing}}/{resource}" for resource in ("recipients", "digests", "draft")),
    *("GET /api/v1/briefings", "PATCH /api/v1/briefings/{briefing}", "PATCH /api/v1/watches/{watch}"),
]
APP_REQUESTS = [
    *(f"GET /reader/api/0/{endpoint}" for endpoint in ("user-info", "subscription/list", "tag/list", "unread-count")),
    *(f"GET /reader/api/0/stream/contents/{stream}" for stream in ("", "feed/{feed}", "feed/0?n=5", "{starred}")),
    *(
        f"GET /reader/api/0/stream/items/ids?n=1000&{query_string}"
        for query_string in ("xt={read}", "s={starred}", "s={read}")
    ),
    "GET /reader/api/0/stream/items/ids?ot={hour_ago}",
    "POST /reader/api/0/stream/items/contents?i={article}",
    *(f"POST /reader/api/0/edit-tag?i={{article}}&{change}={{starred}}" for change in "ar"),
]
REQUESTS = [
    *("GET /", "GET /digests", "GET /digests/{digest}", "GET /stories/{story}", "GET /articles/{article}"),
    *(f"GET /latest{filters}" for filters in [*LIST_QUERY_STRINGS, "?feed={feed}"]),
    *("GET /starred", "GET /search?q={common_word}", "GET /search?q={any_word}", "GET /feeds", "GET /feeds/{feed}"),
    *(f"GET /settings/{page}" for page in ("interests", "digest", "delivery", "account")),
    *("GET /feeds/add", "GET /feeds/opml", "GET /feeds/{feed}/remove", "GET /feeds/categories", "GET /feeds/folders"),
    *("GET /admin/people", "GET /admin/queues", "GET /metrics", "GET /atom/{atom}"),
    *(f"GET /api/v1/{path}" for path in ("me", "categories", "interests", "feeds", "feeds/{feed}")),
    *(f"GET /api/v1/{path}" for path in ("digests", "digests/latest", "digests/{digest}", "stories/{story}")),
    *(
        f"GET /api/v1/articles{suffix}"
        for suffix in [*LIST_QUERY_STRINGS, "?feed_id={feed}", "?starred=true", "/{article}"]
    ),
    *(f"GET /api/v1/search?q={query}" for query in SEARCH_QUERIES),
    *(
        f"GET /api/v1/search?q={{common_word}}&{query_string}"
        for query_string in ("category={category}", "feed_id={feed}")
    ),
    *(f"{method} /api/v1/articles/{{article}}/reactions/more" for method in ("PUT", "DELETE")),
    *(f"GET /latest{filters} as {ONE_FEED_CLIENT}" for filters in LIST_QUERY_STRINGS),
    *(f"GET /search?q={query} as {ONE_FEED_CLIENT}" for query in SEARCH_QUERIES[:2]),
    *(f"GET /latest?{query_string}" for query_string in ("folder=Folder1", "fold=true", "oldest=true&unread=true")),
    *("GET /articles/{article}/next", "GET {picture}", "GET /feeds?q=outlet+1", "GET /starred/import"),
    *(f"{request} as {EDITOR_CLIENT}" for request in EDITOR_REQUESTS),
    *(f"{request} as {APP_CLIENT}" for request in APP_REQUESTS),
]
# These read a thousand records or more, and are exempt from the latency limits.
BULK_REQUESTS = [
    *("GET /starred/export", "GET /settings/export", "GET /feeds/export"),
    *(
        f"GET /reader/api/0/stream/{stream} as {APP_CLIENT}"
        for stream in ("items/ids?n=10000&xt={read}", "contents?n=250")
    ),
    *(f"GET /watches/{{busy_watch}}{suffix} as {EDITOR_CLIENT}" for suffix in ("", "/mentions.csv")),
    *(
        f"GET {path} as {EDITOR_CLIENT}"
        for path in ("/api/v1/watches/{busy_watch}/mentions", "/briefings/{briefing}/preview")
    ),
]


def generate_template_values(
    rng: Random, size: int, days: int, now: datetime, categories: list[str], **fixed_values: Any
) -> dict[str, Any]:
    """Samples ids from the whole archive, and each word from its range of frequency ranks."""
    return fixed_values | {
        "read": READ_TAG,
        "starred": STARRED_TAG,
        "hour_ago": int(now.timestamp()) - 3600,
        "article": int(rng.random() * size) + 1,
        "story": int(rng.random() * (size // ARTICLES_PER_STORY)) + 1,
        "digest": int(rng.random() * days) + 1,
        "feed": int(ARCHIVE_FEED_COUNT ** rng.random()),
        "category": rng.choice(categories),
        "halfway": format_cursor(ListCursor(now - timedelta(days=days / 2), 0)),
        "common_word": SYNTHETIC_VOCABULARY[rng.randrange(20)],
        "any_word": SYNTHETIC_VOCABULARY[int(len(SYNTHETIC_VOCABULARY) ** rng.random())],
        "muted_word": rng.choice(MUTED_WORDS),
        "rare_word": SYNTHETIC_VOCABULARY[rng.randrange(20_000, len(SYNTHETIC_VOCABULARY))],
    }


MINIFLUX_REQUEST_PAIRS = [
    ("GET /", "GET /unread"),
    ("GET /latest", "GET /unread"),
    ("GET /latest?unread=true", "GET /unread"),
    *((f"GET /search?q={{{frequency}_word}}",) * 2 for frequency in ("common", "any", "rare")),
]


def send_request(client: httpx.Client, method: str, target: str) -> httpx.Response:
    """Sends a request. A POST also sends its query parameters as a form, and a PATCH sends an empty JSON object."""
    params = client.params.merge((url := httpx.URL(target)).params)
    form, json_body = dict(params) if method == "POST" else None, {} if method == "PATCH" else None
    return client.request(method, url.path, params=params, data=form, json=json_body)


def is_successful_response(response: httpx.Response) -> bool:
    return response.is_success or (response.is_redirect and not response.headers["location"].startswith("/sign-in"))


def measure_latencies(server_requests: list[tuple[ArchiveServer, str]], round_count: int) -> list[list[float]]:
    """Returns the median and maximum latency of each (server, request) pair, in milliseconds."""
    latencies: list[list[float]] = [[] for _ in server_requests]
    for round_index in range(WARM_UP_REQUEST_COUNT + round_count):
        for (server, request), samples in Random(round_index).sample(
            list(zip(server_requests, latencies, strict=True)), len(server_requests)
        ):
            template, _, client_name = request.partition(" as ")
            method, target = template.format(
                **generate_template_values(Random(round_index), **server.template_context)
            ).split(" ", 1)
            start_time = time.perf_counter()
            response = send_request(server.clients[client_name], method, target)
            samples.append(1000 * (time.perf_counter() - start_time))
            # A story that the reader has muted returns 404.
            if not (is_successful_response(response) or (response.status_code == 404 and "{story}" in request)):
                sys.exit(f"{method} {target} answered {response.status_code}.")
    return [np.percentile(samples[WARM_UP_REQUEST_COUNT:], [50, 100]).tolist() for samples in latencies]


def compare_archive_sizes(servers: list[ArchiveServer], request_pattern: str, round_count: int) -> bool:
    print(
        "\n| Median and worst, ms |",
        *(f"{server.template_context['size']:,} |" for server in servers),
        "\n|---|--:|--:|",
    )
    is_within_limits = True
    for request in (request for request in REQUESTS + BULK_REQUESTS if re.search(request_pattern, request)):
        latencies = measure_latencies(
            [(server, request) for server in servers], min(round_count, 5) if request in BULK_REQUESTS else round_count
        )
        is_within_limits &= request in BULK_REQUESTS or (
            latencies[-1][0] <= MAX_MEDIAN_LATENCY_MS and latencies[-1][1] <= MAX_LATENCY_MS
        )
        print(f"| `{request}` |", *(f"{median:.0f}, {worst:.0f} |" for median, worst in latencies), flush=True)
    return is_within_limits


def compare_with_miniflux(home: Home, binary: Path, daybrief_server: ArchiveServer, round_count: int) -> None:
    """Times Miniflux with its default page size, and with Daybrief's."""
    with start_miniflux(binary, home) as peer, open_connection(peer.database_url) as conn:
        copy_archive_to_miniflux(daybrief_server.conn, conn)
        client = create_signed_in_client(
            peer.base_url,
            "/",
            "/login",
            username=MINIFLUX_USERNAME,
            password=MINIFLUX_PASSWORD,
        )
        miniflux_server = ArchiveServer(conn, {"": client}, daybrief_server.template_context)
        print("\n| Median and worst, ms | Daybrief | Miniflux | Its page | Entries |\n|---|--:|--:|---|--:|")
        for page_size in (MINIFLUX_PAGE_SIZE, ARTICLE_PAGE_SIZE):
            conn.execute("UPDATE users SET entries_per_page = %s", [page_size])
            for request, miniflux_request in MINIFLUX_REQUEST_PAIRS:
                latencies = measure_latencies(
                    [(daybrief_server, request), (miniflux_server, miniflux_request)], round_count
                )
                cells = " | ".join(f"{median:.1f}, {worst:.1f}" for median, worst in latencies)
                print(f"| `{request}` | {cells} | `{miniflux_request}` | {page_size} |", flush=True)


JOINED_STORY_COUNT_QUERY = (
    "SELECT count(*) FROM analyses WHERE article_id > %(size)s AND story_id <= %(size)s / %(story_size)s + 1"
)


def read_cpu_seconds(postgres: psutil.Process) -> np.ndarray:
    """Returns the CPU seconds of this process, and of all `postgres` processes, running or exited."""
    return np.array([time.process_time(), measure_server_cpu(postgres)])


def drain_queues(conn: Connection) -> None:
    """Runs all jobs, then the term-delta merge and a checkpoint, which would otherwise be deferred for minutes."""
    while count_unfinished_jobs(conn):
        run_tiers(conn, *Tier)
        conn.execute("UPDATE jobs SET not_before = now() WHERE job_type = %s", [JobType.MERGE_TERM_DELTAS])
    conn.execute("CHECKPOINT")


def compare_ingest_cost(home: Home, servers: list[ArchiveServer], article_count: int) -> bool:
    """Runs the tiers in this process, and returns whether the CPU per article is within MAX_GROWTH_RATIO.

    The first batch, which loads the models, is not counted.
    """
    os.environ |= LOOPBACK_ENVIRONMENT | {"no_proxy": "*"}
    postgres, cpu_totals = home.postgres.find_process(), np.zeros((len(servers), 2))
    assert postgres
    for server in servers:
        remove_editor(server.conn)  # whose briefing would fall due
    with ExitStack() as stack:
        article_publishers = [stack.enter_context(start_article_publisher()) for _ in servers]
        for start in range(0, article_count + ARTICLE_BATCH_SIZE, ARTICLE_BATCH_SIZE):
            for server, publisher, total in zip(servers, article_publishers, cpu_totals, strict=True):
                publisher.publish_articles(server.conn, range(start, start + ARTICLE_BATCH_SIZE))
                cpu_before = read_cpu_seconds(postgres)
                drain_queues(server.conn)
                total += (read_cpu_seconds(postgres) - cpu_before) * bool(start)
    print("\n| CPU per new article, ms | Tiers | Postgres | All | Joined a stored story |\n|---|--:|--:|--:|--:|")
    for server, (tiers_ms, postgres_ms) in zip(servers, 1000 * cpu_totals / start, strict=True):
        analysed_count = fetch_scalar(server.conn, "SELECT count(*) FROM analyses") - server.template_context["size"]
        assert analysed_count == start + ARTICLE_BATCH_SIZE, f"only {analysed_count} new articles were analysed"
        joined_count = fetch_scalar(
            server.conn,
            JOINED_STORY_COUNT_QUERY,
            {"size": server.template_context["size"], "story_size": ARTICLES_PER_STORY},
        )
        print(
            f"| {server.template_context['size']:,} stored "
            f"| {tiers_ms:.1f} | {postgres_ms:.1f} | {tiers_ms + postgres_ms:.1f} | {joined_count} |"
        )
        for feed in list_feeds(server.conn, None):
            if feed.id > ARCHIVE_FEED_COUNT:
                delete_feed(server.conn, feed.id)
    small_archive_cpu, large_archive_cpu = cpu_totals
    print(
        "| Growth | {:.2f} | {:.2f} | {:.2f} |".format(
            *large_archive_cpu / small_archive_cpu, large_archive_cpu.sum() / small_archive_cpu.sum()
        )
    )
    return bool(large_archive_cpu.sum() / small_archive_cpu.sum() <= MAX_GROWTH_RATIO)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs=2, type=int, default=[20_000, 200_000], help="articles in each archive")
    parser.add_argument("--rounds", type=int, default=100, help="timed requests of each kind to each archive")
    parser.add_argument("--only", default="", help="compare only the requests that match this regular expression")
    parser.add_argument("--articles", type=int, default=1000, help="timed new articles for each archive, or 0")
    parser.add_argument("--miniflux", type=Path, help="Miniflux's binary, to compare it with the smaller archive")
    parser.add_argument("--folder", type=Path, help="keep the archives here, and use those that are here already")
    options = parser.parse_args()
    with ExitStack() as stack:
        home = stack.enter_context(
            Home((options.folder or stack.enter_context(create_shared_directory())).resolve()).acquire_services()
        )
        articles_per_day = options.sizes[0] // SMALL_ARCHIVE_DAYS
        servers = [stack.enter_context(serve_archive(home, size, articles_per_day)) for size in options.sizes]
        is_within_limits = compare_archive_sizes(servers, options.only, options.rounds)
        if options.miniflux:
            compare_with_miniflux(home, options.miniflux, servers[0], options.rounds)
        if options.articles:
            is_within_limits &= compare_ingest_cost(home, servers, options.articles)
    sys.exit(not is_within_limits)


if __name__ == "__main__":
    main()
