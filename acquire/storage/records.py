"""Defines stored rows as plain values."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Json = dict[str, Any]
State = Literal["pending", "done", "failed", "skipped", "stopped"]


@dataclass(frozen=True)
class CampaignRecord:
    id: int
    name: str
    kind: str
    seed: int
    budget: int | None
    settings: Json
    grade: Json | None


@dataclass(frozen=True)
class PartRecord:
    id: int
    role: str
    size: int
    details: Json


@dataclass(frozen=True)
class RoundRecord:
    number: int
    strategy: str
    surrogate: str
    device: str
    fit_seconds: float
    select_seconds: float
    details: Json
    grade: Json | None = None


@dataclass(frozen=True)
class ProposalRecord:
    """A pool's row or a trial, with its latest answer. `key` is the id that users see."""

    key: str
    round: int | None
    position: int | None = None
    parameters: Json | None = None
    state: State = "pending"
    answer: Json | None = None
    reason: Json = field(default_factory=dict)
    holder: str | None = None


@dataclass(frozen=True)
class AnswerRecord:
    """An entry in the answer log.

    `parameters` are those really used, where they differ from those proposed. A `step` marks a progress report. Neither
    that nor a second `opinion` changes the proposal.
    """

    key: str
    state: State | Literal["opinion"]
    answer: Json | None
    source: str
    parameters: Json | None = None
    remark: str | None = None
    step: float | None = None
    person: str | None = None


@dataclass(frozen=True)
class Assignment:
    key: str
    person: str
    is_open: bool
    until: datetime | None = None

    def is_current(self, now: datetime) -> bool:
        return self.is_open and (self.until is None or now < self.until)
