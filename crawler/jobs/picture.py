"""Fetches, downscales and stores pictures."""

import io
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from crawler.web.client import CrawlerClient
from crawler.web.errors import FetchError
from db.connection import Connection
from db.feeds.pictures import PictureContent, PictureFetchTarget, record_picture_failure, store_picture_content
from db.messages import Message, MessageCode
from db.queue.jobs import Claim, JobType, Priority, enqueue_jobs

PICTURE_ACCEPT_HEADER = "image/webp, image/jpeg, image/png, image/*;q=0.5"
PICTURE_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF")
SVG_MEDIA_TYPE = "image/svg+xml"
MAX_SVG_BYTES = 2_000_000
MAX_PICTURE_PIXELS = 25_000_000  # as decoded; a JPEG can be decoded at 1/8 scale
# Twice the text column's width, and nearly WebP's maximum height, for tall comic strips.
MAX_PICTURE_DIMENSIONS = (1400, 16_000)
TRANSIENT_ERROR_RETRY_DELAY = timedelta(minutes=10)
PERMANENT_ERROR_RETRY_DELAY = timedelta(days=7)
PICTURE_EVICTION_DELAY = timedelta(minutes=15)


async def fetch_picture(client: CrawlerClient, target: PictureFetchTarget) -> PictureContent | FetchError:
    try:
        response = await client.get(
            target.url, feed_url=target.feed_url, headers={"Accept": PICTURE_ACCEPT_HEADER}, job_type=JobType.PICTURE
        )
    except FetchError as error:
        return error
    if (
        response.headers.get("content-type", "").lower().startswith(SVG_MEDIA_TYPE)
        and len(response.body) <= MAX_SVG_BYTES
    ):
        return PictureContent(SVG_MEDIA_TYPE, None, None, response.body)
    return resize_picture(response.body) or FetchError(Message(MessageCode.UNUSABLE_PICTURE))


def resize_picture(data: bytes) -> PictureContent | None:
    """Scales an image down and re-encodes it as WebP, so that only the pixels of the original reach a browser."""
    import PIL.Image  # imported lazily: an instance that serves only mail or feeds never needs it
    import PIL.ImageOps

    try:
        with PIL.Image.open(io.BytesIO(data), formats=PICTURE_FORMATS) as source:
            source.draft("RGB", (MAX_PICTURE_DIMENSIONS[0], 1))
            if source.width * source.height > MAX_PICTURE_PIXELS:
                return None
            PIL.ImageOps.exif_transpose(source, in_place=True)
            image = source.convert("RGBA" if source.has_transparency_data else "RGB")
        image.thumbnail(MAX_PICTURE_DIMENSIONS)
        opaque_image = PIL.Image.new("RGB", image.size, "white")
        opaque_image.paste(image, mask=image if image.mode == "RGBA" else None)
        opaque_image.save(buffer := io.BytesIO(), "WEBP", quality=75, method=1)
    except Exception:  # decoders raise many exception types on a corrupt file
        return None
    return PictureContent("image/webp", opaque_image.width, opaque_image.height, buffer.getvalue())


def store_picture_results(conn: Connection, results: Sequence[tuple[Claim, PictureContent | FetchError]]) -> None:
    now = datetime.now(UTC)
    for claim, result in results:
        if isinstance(result, PictureContent):
            store_picture_content(conn, claim.subject_id, result)
        else:
            retry_delay = TRANSIENT_ERROR_RETRY_DELAY if result.is_transient else PERMANENT_ERROR_RETRY_DELAY
            record_picture_failure(conn, claim.subject_id, result.retry_at or now + retry_delay)
    enqueue_jobs(
        conn,
        JobType.PRUNE,
        priority=Priority.REPROCESS,
        not_before=now + PICTURE_EVICTION_DELAY,
        has_input_changed=False,
    )
