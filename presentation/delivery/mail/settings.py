from email.headerregistry import Address
from email.utils import parseaddr
from typing import Literal, Self

from pydantic import Field, FilePath, SecretStr, field_validator, model_validator

from db.errors import DaybriefError
from db.settings import Settings
from presentation.formats.email_addresses import validate_email

SmtpSecurity = Literal["starttls", "tls", "none"]

DEFAULT_SMTP_PORTS: dict[SmtpSecurity, int] = {"starttls": 587, "tls": 465, "none": 25}
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


class MailSettings(Settings):
    smtp_host: str = Field("", description="The mail server's name. Without it no mail is sent, and all else works.")
    smtp_port: int | None = Field(
        None, ge=1, le=65535, description="Its port. By default 587 for `starttls`, 465 for `tls` and 25 for `none`."
    )
    smtp_security: SmtpSecurity | None = Field(
        None,
        description="`starttls`, `tls`, or `none` for a relay on a network that you trust. "
        "By default `tls` on port 465 and `starttls` on any other. Certificates are always checked.",
    )
    smtp_ca_file: FilePath | None = Field(
        None, description="A PEM file of certificates to trust for the mail server, in place of the system's."
    )
    smtp_username: str = Field("", description="The name to sign in to the mail server with, if it wants one.")
    smtp_password: SecretStr = Field(SecretStr(""), description="The password for that name.")
    mail_from: str = Field(
        "",
        description="The sender, as `news@example.org` or `Our Daybrief <news@example.org>`. "
        "By default the SMTP user name, if that is an address.",
    )

    @field_validator("smtp_host")
    @classmethod
    def validate_smtp_host(cls, host: str) -> str:
        host = host.strip()
        labels = host.removesuffix(".").split(".") if host else []
        if host.count(":") == 1 or set(host) & set("/@ ") or not all(0 < len(label) < 64 for label in labels):
            raise ValueError("it should be a name alone, like smtp.example.org; the port goes in DAYBRIEF_SMTP_PORT")
        return host

    @field_validator("smtp_security", mode="before")
    @classmethod
    def normalize_security(cls, security: str | None) -> str | None:
        return security and security.strip().lower()

    @model_validator(mode="after")
    def validate_sender_and_credentials(self) -> Self:
        if not self.is_configured:
            return self
        try:
            _ = self.sender
        except DaybriefError, ValueError:
            raise ValueError("DAYBRIEF_MAIL_FROM should be the sender's address, like news@example.org") from None
        password = self.smtp_password.get_secret_value()
        if bool(self.smtp_username) != bool(password):
            raise ValueError("DAYBRIEF_SMTP_USERNAME and DAYBRIEF_SMTP_PASSWORD go together")
        if not (self.smtp_username + password).isascii():
            raise ValueError("DAYBRIEF_SMTP_USERNAME and DAYBRIEF_SMTP_PASSWORD can hold only ASCII characters")
        if password and self.security == "none" and self.smtp_host not in LOOPBACK_HOSTS:
            raise ValueError("DAYBRIEF_SMTP_SECURITY=none would send the password across the network unencrypted")
        return self

    @property
    def is_configured(self) -> bool:
        return bool(self.smtp_host)

    @property
    def security(self) -> SmtpSecurity:
        return self.smtp_security or ("tls" if self.smtp_port == DEFAULT_SMTP_PORTS["tls"] else "starttls")

    @property
    def port(self) -> int:
        return self.smtp_port or DEFAULT_SMTP_PORTS[self.security]

    @property
    def sender(self) -> Address:
        name, sender_email = parseaddr(self.mail_from or self.smtp_username)
        username, _, domain = validate_email(sender_email).partition("@")
        return Address(name or "Daybrief", username, domain.encode("idna").decode())
