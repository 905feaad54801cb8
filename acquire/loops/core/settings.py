"""The stored settings that every kind of campaign has."""

from dataclasses import asdict, dataclass, field
from typing import ClassVar, Self

from acquire.storage.records import CampaignRecord, Json


@dataclass(frozen=True, kw_only=True)
class CampaignSettings:
    """A kind adds its own fields. A field added later needs a default, for older databases.

    `folder` is where commands run, and where a `module:attribute` is looked for. `source` is the campaign's input file,
    kept only so that it is never written over. `overrides` holds what --set changed, by method name.
    `missing` are the marks that stand for no answer yet, and `sheet` is the one of `source` that --sheet named.
    """

    kind: ClassVar[str]

    folder: str
    source: str | None = None
    simulate: bool = False
    batch: int = 1
    device: str = "auto"
    strategy: str = "auto"
    surrogate: str = "auto"
    overrides: dict[str, Json] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    sheet: str | None = None

    @classmethod
    def of(cls, record: CampaignRecord) -> Self:
        return cls(**record.settings)

    def to_json(self) -> Json:
        return asdict(self)

    @property
    def answers_from(self) -> str:
        """The name of the campaign's source of answers."""
        return "simulation" if self.simulate else "people"
