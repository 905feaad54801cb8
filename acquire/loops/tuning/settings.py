"""A tuning campaign's stored settings. A field added later needs a default, for older databases."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

from acquire.data.space import Space
from acquire.storage.records import CampaignRecord, Json

KIND = "tuning"


@dataclass(frozen=True, kw_only=True)
class TuningSettings:
    """`definition` is the space as JSON, and `edition` counts its edits. `table` is None unless it comes from one.

    `table` has the `id_column`, `ignore`, the conditions' `kinds`, and `descriptors` by condition and value.
    `folder` is where trials run. `source` is the space's file, kept only so that it is never written over.
    """

    kind: ClassVar[str] = KIND

    definition: Json
    folder: str
    edition: int = 0
    required_by_flag: list[str] = field(default_factory=list)
    source: str | None = None
    table: Json | None = None
    simulate: bool = False
    command: list[str] | None = None
    objective: str | None = None
    workers: int = 1
    timeout: float | None = None
    early_stop: bool = True
    replicates: int = 1
    batch: int = 1
    device: str = "auto"
    strategy: str = "auto"
    surrogate: str = "auto"
    overrides: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, record: CampaignRecord) -> Self:
        return cls(**record.settings)

    def to_json(self) -> Json:
        return asdict(self)

    @cached_property
    def space(self) -> Space:
        return Space(**self.definition)

    @property
    def answers_from(self) -> str:
        return (
            "simulation" if self.simulate else "command" if self.command else "function" if self.objective else "people"
        )
