from typing import Self

from pydantic import Field, model_validator

from db.settings import IpNetworkList, Settings


class CrawlerSettings(Settings):
    allow_networks: IpNetworkList = Field(
        (),
        description="Private ranges that the crawler may reach, separated by commas: `192.168.1.0/24,fd00::/8`. "
        "None by default.",
    )
    host_delay: float = Field(1, ge=0, le=60, description="The least gap between requests to one host, in seconds.")
    poll_floor_minutes: float = Field(15, gt=0, le=10_080, description="The shortest time between polls of a feed.")
    poll_ceiling_minutes: float = Field(360, gt=0, le=10_080, description="The longest time between polls of a feed.")
    fetch_seconds: float = Field(30, gt=0, le=90, description="The longest that one fetch may take, redirects and all.")
    fetch_megabytes: float = Field(
        20, gt=0, le=200, description="The largest feed, page or picture that is read, after decompression."
    )
    retention_days: int = Field(
        180, ge=0, le=36_500, description="How long articles are kept after they are first seen. 0 keeps them for ever."
    )
    picture_megabytes: float = Field(
        1000, ge=0, le=10**7, description="How much space copies of pictures take, apart from starred articles'."
    )
    user_agent: str = Field(
        "Daybrief/1 (self-hosted feed reader)",
        pattern=r"^[!-~]([ -~]*[!-~])?$",
        description="How the crawler names itself to sites. Add an address at which they can reach you.",
    )

    @model_validator(mode="after")
    def validate_poll_interval_range(self) -> Self:
        if self.poll_floor_minutes > self.poll_ceiling_minutes:
            raise ValueError(
                f"DAYBRIEF_POLL_FLOOR_MINUTES ({self.poll_floor_minutes:g}) is above "
                f"DAYBRIEF_POLL_CEILING_MINUTES ({self.poll_ceiling_minutes:g})"
            )
        return self
