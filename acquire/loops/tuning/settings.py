"""A tuning campaign's stored settings."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from acquire.loops.core.settings import CampaignSettings
from acquire.spaces.space import Space
from acquire.storage.records import Json

KIND = "tuning"


@dataclass(frozen=True, kw_only=True)
class TuningSettings(CampaignSettings):
    """`definition` is the space as JSON, and `edition` counts its edits. `table` is None unless it comes from one.

    `table` has the `id_column`, `ignore`, the conditions' `kinds`, and `descriptors` by condition and value.
    `time` is the time budget in seconds, and `metrics` the file that a trial's command writes its results to.
    `rules_by_flag` has the `forbid`, `at_most`, `shared`, `context`, `match` and `weights` that flags gave, as given.
    `learn_from` names the sources of its earlier trials. With a fidelity, `checkpoints` names the folder that holds
    the trials' checkpoints.
    """

    kind: ClassVar[str] = KIND

    definition: Json
    edition: int = 0
    required_by_flag: list[str] = field(default_factory=list)
    bounded_by_flag: list[str] = field(default_factory=list)
    rules_by_flag: Json = field(default_factory=dict)
    table: Json | None = None
    command: list[str] | None = None
    objective: str | None = None
    workers: int = 1
    timeout: float | None = None
    time: float | None = None
    metrics: str | None = None
    early_stop: bool = True
    replicates: int = 1
    checkpoints: str | None = None
    learn_from: list[str] = field(default_factory=list)

    @cached_property
    def space(self) -> Space:
        return Space(**self.definition)

    @property
    def answers_from(self) -> str:
        return "command" if self.command else "function" if self.objective else super().answers_from
