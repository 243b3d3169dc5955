"""A real SMTP server on loopback that records the messages it receives."""

import asyncio
import socket
from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller


class MailServer:
    """Chooses its port at construction, so that a test can stop and restart the server with the same settings."""

    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        self.raw_messages = []
        self.recipient_replies = {}  # RCPT reply by recipient email
        self.recipient_events = {}  # event to wait for before the RCPT reply, by recipient email
        self.data_reply = "250 OK"  # the message is recorded whatever the reply
        self.delay_seconds = 0  # before `data_reply` is sent
        self.environment = {
            "DAYBRIEF_SMTP_HOST": "127.0.0.1",
            "DAYBRIEF_SMTP_PORT": str(self.port),
            "DAYBRIEF_SMTP_SECURITY": "none",
            "DAYBRIEF_MAIL_FROM": "news@example.org",
        }

    @property
    def messages(self):
        return [message_from_bytes(raw_message, policy=policy.default) for raw_message in self.raw_messages]

    @contextmanager
    def serve(self, **options):
        controller = Controller(self, "127.0.0.1", self.port, server_hostname="localhost", **options)
        controller.start()
        try:
            yield self
        finally:
            controller.stop()

    async def handle_RCPT(self, server, session, envelope, recipient, options):
        while recipient in self.recipient_events and not self.recipient_events[recipient].is_set():
            await asyncio.sleep(0.02)
        envelope.rcpt_tos.append(recipient)
        return self.recipient_replies.get(recipient, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.raw_messages.append(envelope.content)
        await asyncio.sleep(self.delay_seconds)
        return self.data_reply

    async def handle_exception(self, error):
        """Yields to the event loop. Without that, aiosmtpd can spin on the connection of a client that was killed."""
        await asyncio.sleep(0.05)
        return f"500 {type(error).__name__}"
