"""A bandit's stored settings."""

from dataclasses import dataclass, field
from typing import ClassVar

from acquire.loops.core.settings import CampaignSettings

KIND = "bandit"
REWARD = "reward"
Action = str | int | float | bool


@dataclass(frozen=True, kw_only=True)
class BanditSettings(CampaignSettings):
    """`columns` are those of a context, once the first has been seen. `types` are those that --types gave."""

    kind: ClassVar[str] = KIND

    actions: list[Action]
    columns: list[str] | None = None
    ignore: list[str] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)
    window: int | None = None
    discount: float = 1.0
    refit: int | None = None
