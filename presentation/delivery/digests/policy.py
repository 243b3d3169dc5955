"""Defines what the digest job leaves to the type of briefing."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Self

from db.connection import Connection
from db.digests.digest_records import Digest
from db.digests.digests import DigestHistory
from presentation.digest.eligibility import DigestRequest


@dataclass(frozen=True, slots=True)
class BuildResult:
    request: DigestRequest
    digest: Digest
    history: DigestHistory


class DigestPolicy(ABC):
    """The state of one briefing during one run of its job. Methods from `lock` on run in the commit's transaction."""

    # Whether to store a digest although the job was enqueued again while it was built.
    accepts_stale_result: ClassVar[bool]

    due_at: datetime | None  # of the next scheduled digest; None if the schedule does not currently apply
    deferred_since: datetime | None

    @classmethod
    @abstractmethod
    def load(cls, conn: Connection, subject_ids: list[int], now: datetime) -> dict[int, Self]:
        """Loads policies by subject id. The job of an omitted subject ends without a successor."""

    @abstractmethod
    def create_request(self, is_due: bool) -> DigestRequest | None:
        """Returns the digest to build, if any. `is_due` says whether `due_at` has passed."""

    @abstractmethod
    def lock(self) -> None:
        """Locks the subject's row, which every writer locks before the job's row."""

    @abstractmethod
    def set_deferred_since(self, deferred_since: datetime | None) -> None: ...

    @abstractmethod
    def store(self, result: BuildResult) -> int:
        """Stores the digest and returns its id."""

    @abstractmethod
    def deliver(self, result: BuildResult | None) -> None:
        """Enqueues the deliveries that are due. `result` is the digest that this run stored, if any."""

    @abstractmethod
    def reschedule(self, result: BuildResult | None) -> datetime | None:
        """Returns when the job must run next, or None if only a user's action can start it."""
