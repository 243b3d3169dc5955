"""SMTP sessions. Each failure is translated into an error message for the admin."""

import smtplib
import ssl
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from email.message import EmailMessage
from functools import partial

from db.errors import DaybriefError
from presentation.delivery.mail.message_builder import serialize_message
from presentation.delivery.mail.settings import MailSettings
from presentation.i18n.messages import Message, MessageCode, create_literal_message, render_message

SMTP_CONNECT_TIMEOUT_SECONDS = 20
# A server may scan a message before it replies. Timing out meanwhile would deliver a duplicate on every retry.
SMTP_REPLY_TIMEOUT_SECONDS = 120
MAX_SMTP_REPLY_LENGTH = 300

type SendFunction = Callable[[EmailMessage, str], None]


class MailServerError(DaybriefError):
    """The server or the connection failed, so no message can be sent at present."""


class MailRejectedError(DaybriefError):
    """The server rejected this message, but may accept others."""

    def __init__(self, message: Message, *, is_permanent: bool) -> None:
        super().__init__(render_message(message))
        self.message = message
        self.is_permanent = is_permanent


@contextmanager
def open_smtp_session(settings: MailSettings) -> Iterator[SendFunction]:
    """Connects and authenticates, and yields a function that sends a message to one recipient."""
    try:
        ssl_context = ssl.create_default_context(cafile=settings.smtp_ca_file)
        connect = partial(smtplib.SMTP_SSL, context=ssl_context) if settings.security == "tls" else smtplib.SMTP
        # Passing local_hostname avoids smtplib's reverse DNS lookup, which can stall in a container.
        with closing(
            connect(settings.smtp_host, settings.port, settings.sender.domain, timeout=SMTP_CONNECT_TIMEOUT_SECONDS)
        ) as smtp:
            if settings.security == "starttls":
                smtp.starttls(context=ssl_context)
            if settings.smtp_username:
                smtp.login(settings.smtp_username, settings.smtp_password.get_secret_value())
            assert smtp.sock
            smtp.sock.settimeout(SMTP_REPLY_TIMEOUT_SECONDS)
            yield partial(_send_message, smtp, settings.sender.addr_spec)
            with suppress(OSError):
                smtp.quit()
    except OSError as error:
        raise MailServerError(f"{settings.smtp_host}:{settings.port} {_describe_error(error)}") from error


def _send_message(smtp: smtplib.SMTP, sender: str, message: EmailMessage, recipient: str) -> None:
    # Not `SMTP.send_message`, which prefixes ">" to every line that starts with "From ".
    needs_smtputf8 = not recipient.isascii()
    data = serialize_message(message, recipient)
    try:
        smtp.sendmail(sender, [recipient], data, ["SMTPUTF8", "BODY=8BITMIME"] if needs_smtputf8 else [])
    except smtplib.SMTPRecipientsRefused as error:
        raise _build_rejection_error(MessageCode.ADDRESS_REJECTED, *error.recipients[recipient]) from error
    except smtplib.SMTPDataError as error:
        raise _build_rejection_error(MessageCode.MESSAGE_REJECTED, error.smtp_code, error.smtp_error) from error
    except smtplib.SMTPNotSupportedError as error:
        reason = create_literal_message("The mail server takes only addresses written in ASCII.")
        raise MailRejectedError(reason, is_permanent=True) from error


def _build_rejection_error(message_code: MessageCode, code: int, text: bytes | str) -> MailRejectedError:
    return MailRejectedError(Message(message_code, {"reply": _format_reply(code, text)}), is_permanent=code >= 500)


def _format_reply(code: int, text: bytes | str) -> str:
    text = text.decode(errors="replace") if isinstance(text, bytes) else text
    return f"{code} " + "".join(char if char.isprintable() else " " for char in text[:MAX_SMTP_REPLY_LENGTH])


def _describe_error(error: OSError) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            return (
                f"has a certificate that cannot be trusted ({error.verify_message}). "
                "Check DAYBRIEF_SMTP_HOST, or name its issuer in DAYBRIEF_SMTP_CA_FILE."
            )
        case smtplib.SMTPAuthenticationError():
            return f"refused the password ({error.smtp_code}). Check DAYBRIEF_SMTP_USERNAME and DAYBRIEF_SMTP_PASSWORD."
        case smtplib.SMTPSenderRefused():
            return f"refused the sender ({_format_reply(error.smtp_code, error.smtp_error)}). Check DAYBRIEF_MAIL_FROM."
        case smtplib.SMTPResponseException():
            return f"answered {_format_reply(error.smtp_code, error.smtp_error)}"
        case ssl.SSLError() | smtplib.SMTPException():
            return f"could not be used ({error}). Check DAYBRIEF_SMTP_PORT and DAYBRIEF_SMTP_SECURITY."
        case _:
            return (
                f"could not be reached ({error.strerror or error}). Check that it is up and that this is its address."
            )
