"""Renders mail as plain text and as HTML, with the tables and inline styles that mail clients support."""

from bisect import bisect_left
from dataclasses import replace
from email import policy
from email.header import Header
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import format_datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from db.digests.deliveries import Delivery
from presentation.formats.digest_view import DigestView
from presentation.formats.links import build_article_url
from presentation.formats.templating import create_template_environment

MAX_SUBJECT_LENGTH = 120
MAX_MAIL_BYTES = 100_000  # Gmail clips a mail at 102 kB, which would hide the unsubscribe link
MAX_STORIES_PER_WATCH = 10

# Refolding would turn a long List-Unsubscribe URL into encoded words, which mail clients do not decode there.
MAIL_POLICY = policy.SMTP.clone(refold_source="none", cte_type="7bit")

mail_templates = create_template_environment(Path(__file__).parent / "templates")
mail_templates.globals.update(MAX_STORIES_PER_WATCH=MAX_STORIES_PER_WATCH)


def build_digest_subject(digest: DigestView | None) -> str:
    if not digest:
        return "A test mail from Daybrief"
    default_title = "While Daybrief was away" if digest.kind == "catch-up" else f"{digest.day:%A}’s Daybrief"
    return sanitize_subject(
        ": ".join([digest.title or default_title, *(story.headline for story in digest.stories[:1])])
    )


def sanitize_subject(subject: str) -> str:
    # "=?" begins an encoded word, through which a headline could inject line breaks into the header.
    text = "".join(char for char in " ".join(subject.split()) if char >= " ").replace("=?", "= ?")
    return text if len(text) <= MAX_SUBJECT_LENGTH else text[: MAX_SUBJECT_LENGTH - 1].rstrip() + "…"


def build_digest_message(delivery: Delivery, digest: DigestView | None, sender: Address, site_url: str) -> EmailMessage:
    """Builds the mail for `digest`, or a test mail if it is None.

    A mail over `MAX_MAIL_BYTES` is truncated, and links to the full digest.
    """

    def is_within_size_limit(message: EmailMessage) -> bool:
        return len(serialize_message(message, delivery.email or "")) <= MAX_MAIL_BYTES

    render_blocks = partial(_render_digest_message, delivery, digest, sender, site_url)
    total_block_count = _count_blocks(digest) if digest else 0
    if is_within_size_limit(message := render_blocks(total_block_count)):
        return message
    return render_blocks(
        bisect_left(
            range(1, total_block_count),
            True,
            key=lambda block_count: not is_within_size_limit(render_blocks(block_count)),
        )
    )


def serialize_message(message: EmailMessage, recipient: str) -> bytes:
    """Encodes `message` for SMTP. A non-ASCII `recipient` has no 7-bit form, so its headers are UTF-8 (RFC 6532)."""
    return message.as_bytes(policy=MAIL_POLICY.clone(utf8=not recipient.isascii()))


def _count_blocks(digest: DigestView) -> int:
    """Counts the stories, non-empty watches and brief groups of `digest`: the units of truncation, in mail order."""
    return len(digest.stories) + len(digest.nonempty_watches) + len(digest.compact)


def _truncate_digest(digest: DigestView, block_count: int) -> DigestView:
    remaining_slots = iter(range(block_count))

    def limit_blocks[T](blocks: list[T]) -> list[T]:
        return [block for block, _ in zip(blocks, remaining_slots, strict=False)]

    sections = [
        replace(section, stories=stories) for section in digest.sections if (stories := limit_blocks(section.stories))
    ]
    return replace(
        digest,
        sections=sections,
        watches=limit_blocks(digest.nonempty_watches),
        compact=limit_blocks(digest.compact),
    )


def _render_digest_message(
    delivery: Delivery, digest: DigestView | None, sender: Address, site_url: str, block_count: int
) -> EmailMessage:
    unsubscribe_url = f"{site_url}/unsubscribe/{delivery.unsubscribe_secret}"
    message = create_message_with_headers(delivery, build_digest_subject(digest), sender)
    message.set_raw("List-Unsubscribe", f"<{quote(unsubscribe_url, safe=':/[]')}>")
    message["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
    path_prefix = "" if delivery.is_to_owner else f"/shared/{delivery.unsubscribe_secret}"
    render_message_body(
        message,
        "digest",
        digest=digest,
        truncated_digest=digest and _truncate_digest(digest, block_count),
        is_truncated=digest and block_count < _count_blocks(digest),
        site_url=site_url,
        digest_url=f"{site_url}{path_prefix}/digests/{digest.id}" if digest else f"{site_url}/",
        is_to_owner=delivery.is_to_owner,
        unsubscribe_url=unsubscribe_url,
    )
    return message


def create_message_with_headers(delivery: Delivery, subject: str, sender: Address) -> EmailMessage:
    """Creates a message without a body. Message-ID and Date are the same on every attempt at `delivery`."""
    message = EmailMessage(MAIL_POLICY)
    # The policy's header folding can lose the space between two encoded words.
    message.set_raw("Subject", Header(sanitize_subject(subject), header_name="Subject").encode())
    message["From"] = sender
    message["To"] = Address("", *(delivery.email or "").split("@"))
    message["Date"] = format_datetime(delivery.created_at)
    message["Auto-Submitted"] = "auto-generated"
    message.set_raw("Message-ID", f"<{delivery.message_id}@{sender.domain}>")
    return message


def render_message_body(
    message: EmailMessage, template_name: str, *, site_url: str, with_html: bool = True, **template_variables: Any
) -> None:
    template_variables |= {"site_url": site_url, "build_article_url": partial(build_article_url, site_url=site_url)}
    message.set_content(
        mail_templates.get_template(f"{template_name}.txt").render(template_variables), cte="quoted-printable"
    )
    if with_html:
        html = mail_templates.get_template(f"{template_name}.html").render(template_variables)
        message.add_alternative(html, "html", cte="quoted-printable")
