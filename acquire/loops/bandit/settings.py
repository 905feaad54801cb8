"""A bandit's stored settings. A field added later needs a default, for older databases."""

from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Self

from acquire.storage.records import CampaignRecord, Json

KIND = "bandit"
REWARD = "reward"
Action = str | int | float | bool


@dataclass(frozen=True, kw_only=True)
class BanditSettings:
    """`columns` are those of a context, once the first has been seen."""

    kind: ClassVar[str] = KIND
    task: ClassVar[str] = KIND

    actions: list[Action]
    folder: str
    columns: list[str] | None = None
    ignore: list[str] = field(default_factory=list)
    simulate: bool = False
    window: int | None = None
    discount: float = 1.0
    refit: int | None = None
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
