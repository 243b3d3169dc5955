"""Posts deliveries to their webhooks, and records the results."""

from collections.abc import Iterable, Sequence

from crawler.web.client import CrawlerClient
from crawler.web.errors import FetchError
from db.connection import Connection
from db.digests.deliveries import Delivery, filter_sendable_deliveries, record_delivery_failure, record_delivery_sent
from db.queue.jobs import Claim

type WebhookResult = tuple[Delivery, FetchError | None]


def load_webhook_deliveries(conn: Connection, delivery_ids: Iterable[int]) -> dict[int, Delivery]:
    return filter_sendable_deliveries(conn, list(delivery_ids))


async def send_webhook(client: CrawlerClient, delivery: Delivery) -> WebhookResult:
    assert delivery.webhook_request
    try:
        await client.post(
            delivery.webhook_request["url"],
            delivery.webhook_request["headers"],
            delivery.webhook_request["body"].encode(),
        )
    except FetchError as error:
        return delivery, error
    return delivery, None


def handle_webhook_failure(client: CrawlerClient, delivery: Delivery, error: FetchError) -> WebhookResult:
    return delivery, error


def store_webhook_results(conn: Connection, results: Sequence[tuple[Claim, WebhookResult]]) -> None:
    for _, (delivery, error) in results:
        if error:
            record_delivery_failure(conn, delivery, error.message, is_permanent=not error.is_transient)
        else:
            record_delivery_sent(conn, delivery.id)
