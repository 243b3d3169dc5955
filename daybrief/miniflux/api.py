"""Reads an account through Miniflux's API. It uses the crawler's client, so the SSRF checks apply."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from crawler.settings import CrawlerSettings
from crawler.web.client import CrawlerClient
from crawler.web.errors import FetchError, FetchPostponedError, HttpStatusError
from db.connection import Connection
from db.errors import DaybriefError
from presentation.i18n.messages import render_message

MINIFLUX_PAGE_SIZE = 100

type MinifluxRecord = dict[str, Any]


class MinifluxApi:
    def __init__(self, runner: asyncio.Runner, client: CrawlerClient, base_url: str, api_key: str) -> None:
        self._runner, self._client, self._api_key = runner, client, api_key
        self._base_url = (base_url if "://" in base_url else f"https://{base_url}").rstrip("/").removesuffix("/v1")

    def fetch_account(self) -> MinifluxRecord:
        return dict(self._fetch_json("me", dict))

    def fetch_feeds(self) -> list[MinifluxRecord]:
        return list(self._fetch_json("feeds", list))

    def iter_entries(self, feed_id: int) -> Iterator[MinifluxRecord]:
        """Yields the entries of `feed_id`. Pagination is by entry id, so new entries cannot shift the pages."""
        path = f"feeds/{feed_id}/entries?status=read&status=unread&order=id&direction=asc&limit={MINIFLUX_PAGE_SIZE}"
        last_entry_id = 0
        while page := self._fetch_json(f"{path}&after_entry_id={last_entry_id}", dict).get("entries"):
            yield from page
            last_entry_id = page[-1]["id"]

    def _fetch_json(self, path: str, expected_type: type) -> Any:
        try:
            response = self._runner.run(
                self._client.get(f"{self._base_url}/v1/{path}", secret_headers={"X-Auth-Token": self._api_key})
            )
            if isinstance(payload := json.loads(response.body), expected_type):
                return payload
        except FetchError as error:
            if isinstance(error, HttpStatusError) and error.status == 401:
                raise DaybriefError("Miniflux refused that API key. Make one under its Settings, API Keys.") from None
            raise DaybriefError(f"Miniflux could not be read. {render_message(error.message)}") from None
        except FetchPostponedError:
            raise DaybriefError("Miniflux asks for a pause. Run this again later; what has come stays.") from None
        except ValueError:
            pass
        raise DaybriefError("That address does not answer as Miniflux does. Give the one at which you sign in to it.")


@contextmanager
def connect_to_miniflux(conn: Connection, base_url: str, api_key: str) -> Iterator[MinifluxApi]:
    if not (api_key.isascii() and api_key.isprintable()):
        raise DaybriefError("That is not an API key. Make one under Miniflux's Settings, API Keys.")
    # The server is the user's own, so requests need no per-host delay.
    client = CrawlerClient(conn, CrawlerSettings.load().model_copy(update={"host_delay": 0}))
    with asyncio.Runner() as runner:
        try:
            yield MinifluxApi(runner, client, base_url, api_key)
        finally:
            runner.run(client.aclose())
