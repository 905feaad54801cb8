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
    labeller runs, and where a `module:attribute` method is looked for. `subfolders` are the only ones
    whose names label their images; None is all.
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
    subfolders: list[str] | None = None
    audit: float = 0.0
    until: float | None = None
    overlap: float = 0.0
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

    @property
    def columns(self) -> list[str]:
        """Those that another file of its rows would have, the target first."""
        return [self.target, self.schema["id_column"] or "id", *self.schema["kinds"]]

    def read_label(self, cell: str) -> str | float:
        """A stored target cell as an answer."""
        return cell if self.task == "classify" else float(cell)

    @property
    def answers_from(self) -> str:
        return "simulation" if self.simulate else "labeller" if self.labeller else "people"
