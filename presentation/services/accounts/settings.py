"""Settings that decide who is believed about an identity: proxies, single sign-on and the metrics token."""

import re
from ipaddress import ip_address
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator

from db.settings import IpNetworkList, Settings


class AuthenticationSettings(Settings):
    trusted_proxies: IpNetworkList = Field(
        (),
        description="Addresses or ranges of your reverse proxies, separated by commas. Only these are believed about "
        "`X-Forwarded-For`, `X-Forwarded-Proto` and the identity header.",
    )
    identity_header: str | None = Field(
        None,
        description="Turns on single sign-on: the header in which a trusted proxy gives the signed-in person's "
        "e-mail address, such as `Remote-Email`.",
    )
    oidc_issuer: str | None = Field(
        None, description="Turns on single sign-on by OpenID Connect: the provider's issuer, an `https` address."
    )
    oidc_client_id: str | None = Field(None, description="The client id that the provider gave Daybrief.")
    oidc_client_secret: SecretStr | None = Field(None, description="The client secret that goes with it.")
    oidc_name: str = Field("single sign-on", description="What the sign-in page calls the provider.")
    identity_adds_readers: bool = Field(
        False, description="Whether single sign-on makes a reader's account for an address that has none."
    )
    metrics_token: SecretStr | None = Field(
        None,
        min_length=16,
        description="A bearer token of 16 characters or more that opens `/metrics`. Without it, only admins can.",
    )

    @field_validator("identity_header")
    @classmethod
    def validate_header_name(cls, name: str | None) -> str | None:
        if name and not re.fullmatch(r"[A-Za-z0-9-]+", name):
            raise ValueError("it should be a header's name, such as Remote-Email")
        return name

    @field_validator("oidc_issuer")
    @classmethod
    def validate_issuer_url(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"(https://[^/?#\s]+|http://(localhost|127\.0\.0\.1)(:\d+)?)(/[^?#\s]*)?", url):
            raise ValueError("it should look like https://id.example.org. Only localhost may use http")
        return url

    @model_validator(mode="after")
    def validate_oidc_complete(self) -> Self:
        oidc_values = [self.oidc_issuer, self.oidc_client_id, self.oidc_client_secret]
        if any(oidc_values) and not all(oidc_values):
            raise ValueError(
                "DAYBRIEF_OIDC_ISSUER, DAYBRIEF_OIDC_CLIENT_ID and DAYBRIEF_OIDC_CLIENT_SECRET go together"
            )
        return self

    @model_validator(mode="after")
    def validate_identity_proxies(self) -> Self:
        if self.identity_header and (
            not self.trusted_proxies or any(network.prefixlen == 0 for network in self.trusted_proxies)
        ):
            raise ValueError(
                "DAYBRIEF_IDENTITY_HEADER needs DAYBRIEF_TRUSTED_PROXIES to list your proxies and nothing else, "
                "or anyone could claim to be anyone"
            )
        return self

    def is_trusted_proxy(self, peer: str) -> bool:
        try:
            peer_address = ip_address(peer)
        except ValueError:
            return False
        return any(peer_address in network for network in self.trusted_proxies)
