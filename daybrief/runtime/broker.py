"""Wakes workers through Celery on Redis. Jobs live in Postgres and tasks have no payload, so a lost task loses none."""

from urllib.parse import parse_qsl, urlencode, urlsplit

import redis
from celery import Celery

from db.errors import DaybriefError

CELERY_TASK_NAME = "daybrief.work"
REDIS_TIMEOUT_SECONDS = 5
QUEUE_TTL_SECONDS = 3600  # so that Redis deletes the queue of a worker that has exited


def format_queue_name(tier_or_worker: str) -> str:
    return f"daybrief.{tier_or_worker}"


def _convert_to_celery_url(redis_url: str) -> str:
    """Converts `redis_url` to Celery's form: the `redis+socket` scheme, and `db` as the path or `virtual_host`."""
    base_url, _, query = redis_url.partition("?")
    options = dict(parse_qsl(query))
    if base_url.startswith("unix://"):
        base_url = base_url.replace("unix://", "redis+socket://", 1)
        options["virtual_host"] = options.pop("db", "0")
    elif "db" in options:
        base_url = urlsplit(base_url)._replace(path=options.pop("db")).geturl()
    return f"{base_url}?{urlencode(options)}" if options else base_url


def create_celery_app(redis_url: str) -> Celery:
    app = Celery("daybrief", broker=_convert_to_celery_url(redis_url), fixups=[])
    app.conf.update(
        task_ignore_result=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        broker_use_ssl={"ssl_cert_reqs": "required", "ssl_check_hostname": True} if "rediss:" in redis_url else None,
        broker_transport_options={
            "ack_emulation": False,
            "socket_timeout": 2 * REDIS_TIMEOUT_SECONDS,
            "socket_connect_timeout": REDIS_TIMEOUT_SECONDS,
            "polling_interval": REDIS_TIMEOUT_SECONDS,  # timeout of one blocking read; a task ends it early
        },
    )
    return app


class Broker:
    def __init__(self, redis_url: str) -> None:
        self.app = create_celery_app(redis_url)
        self.redis = redis.Redis.from_url(
            redis_url, socket_timeout=REDIS_TIMEOUT_SECONDS, socket_connect_timeout=REDIS_TIMEOUT_SECONDS, retry=None
        )

    def check_connection(self) -> None:
        try:
            self.redis.ping()
        except redis.RedisError as error:
            raise DaybriefError(f"Cannot reach Redis: {error} Start it, or correct DAYBRIEF_REDIS_URL.") from error

    def get_queue_depth(self, tier_or_worker: str) -> int:
        return self.redis.llen(format_queue_name(tier_or_worker))

    def fill_queue(self, tier_or_worker: str, target_depth: int = 1) -> None:
        """Sends tasks until the queue of `tier_or_worker` holds `target_depth` of them."""
        queue = format_queue_name(tier_or_worker)
        if (missing_count := target_depth - self.get_queue_depth(tier_or_worker)) > 0:
            for _ in range(missing_count):
                self.app.send_task(CELERY_TASK_NAME, queue=queue)
            self.redis.expire(queue, QUEUE_TTL_SECONDS)
