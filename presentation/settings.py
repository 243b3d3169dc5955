from urllib.parse import urlsplit

from pydantic import Field, field_validator

from db.settings import Settings


class SiteSettings(Settings):
    public_url: str = Field(
        "http://127.0.0.1:8000",
        description="The address at which readers reach the site. It starts every link that is printed or mailed.",
    )

    @field_validator("public_url")
    @classmethod
    def validate_public_url(cls, url: str) -> str:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/") or parts.query:
            raise ValueError("it should look like https://news.example.org, with no path")
        return f"{parts.scheme}://{parts.netloc}"
