"""A labelling campaign's stored settings. A field added later needs a default, for older databases."""

from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Literal, Self

from acquire.storage.records import CampaignRecord, Json

KIND = "labelling"
TASK_NAMES = {"classify": "classification", "regress": "regression"}


@dataclass(frozen=True, kw_only=True)
class LabellingSettings:
    """`schema` is a `data.pool.Schema`. `overrides` holds what --set changed, by method name.

    `source` is the pool's file, kept only so that it is never written over. `folder` is where the
    labeller runs, and where a `module:attribute` method is looked for.
    """

    kind: ClassVar[str] = KIND

    schema: Json
    task: Literal["classify", "regress"]
    folder: str
    source: str | None = None
    ignore: list[str] = field(default_factory=list)
    classes: list[str] | None = None
    simulate: bool = False
    labeller: str | None = None
    batch: int = 20
    device: str = "auto"
    strategy: str = "auto"
    surrogate: str = "auto"
    overrides: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, record: CampaignRecord) -> Self:
        return cls(**record.settings)

    def to_json(self) -> Json:
        return asdict(self)

    @property
    def target(self) -> str:
        return str(self.schema["target"])

    def read_label(self, cell: str) -> str | float:
        """A stored target cell as an answer."""
        return cell if self.task == "classify" else float(cell)

    @property
    def answers_from(self) -> str:
        return "simulation" if self.simulate else "labeller" if self.labeller else "people"
