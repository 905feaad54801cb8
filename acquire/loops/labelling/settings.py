"""A labelling campaign's stored settings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from acquire.loops.core.settings import CampaignSettings
from acquire.storage.records import Json
from acquire.tasks import task_named
from acquire.tasks.base import Task

KIND = "labelling"
REPLIES = "suggestion"
"""The role of the parts that hold a suggester's replies."""


@dataclass(frozen=True, kw_only=True)
class LabellingSettings(CampaignSettings):
    """`schema` is a `data.pools.pool.Schema`. Only `subfolders` label their images by name; None is all of them.

    `is_task_open` says that no flag or answer showed the task. `group` is the column that names each row's group.
    `until` is a goal's value, and `until_metric` its metric, unless that is the task's main one. `find` is the class
    that is searched for. `relabelled` has each change of the classes, oldest first.

    With several targets, `targets` has the `task`, `classes` and `descriptions` of each. The target is then their
    joined names, and an answer holds all of theirs. See `each_target` for `part_of`.

    `descriptions` has those of the `classes` that have one; it is None where the model does not use the names.
    `suggestions` and `suggestion_confidence` name columns of the pool's file. `suggester_prompt` is a template's text.
    """

    kind: ClassVar[str] = KIND

    schema: Json
    task: str
    is_task_open: bool = False
    targets: dict[str, Json] = field(default_factory=dict)
    part_of: tuple[str, int] | None = None
    ignore: list[str] = field(default_factory=list)
    group: str | None = None
    classes: list[str] | None = None
    labeller: str | None = None
    subfolders: list[str] | None = None
    audit: float = 0.0
    until: float | None = None
    until_metric: str | None = None
    overlap: float = 0.0
    batch: int = 20
    find: str | None = None
    relabelled: list[Json] = field(default_factory=list)
    descriptions: dict[str, str] | None = None
    suggestions: str | None = None
    suggestion_confidence: str | None = None
    suggester: str | None = None
    suggester_prompt: str | None = None
    max_calls: int | None = None
    instructions: str | None = None

    @property
    def target(self) -> str:
        return str(self.schema["target"])

    @property
    def target_names(self) -> list[str]:
        return list(self.targets) or [self.target]

    @property
    def columns(self) -> list[str]:
        """Those that another file of its rows would have, the target first."""
        return [*self.target_names, self.schema["id_column"] or "id", *self.schema["kinds"]]

    @property
    def has_suggestions(self) -> bool:
        return bool(self.suggestions or self.suggester)

    @property
    def uses_class_names(self) -> bool:
        """Whether the model compares the rows' texts with the classes' names."""
        has_names = self.descriptions is not None or self.has_suggestions
        has_texts = "text" in self.schema["kinds"].values()
        return has_names and has_texts and self.surrogate == "auto" and self.target_task.has_classes

    @property
    def target_task(self) -> Task:
        return task_named(self.task)

    def each_target(self) -> list[Self]:
        """Give the settings that each target would have alone. `part_of` has the campaign's task, and its place."""
        return [
            replace(
                self,
                **own,
                schema=self.schema | {"target": name},
                targets={},
                part_of=(self.task, place),
                relabelled=[change for change in self.relabelled if change["target"] == name],
            )
            for place, (name, own) in enumerate(self.targets.items())
        ] or [self]

    def with_target(self, one: Self) -> Self:
        """Take over the classes of one of `each_target`."""
        own = {"classes": one.classes, "descriptions": one.descriptions}
        if not self.targets:
            return replace(self, classes=one.classes, descriptions=one.descriptions)
        return replace(self, targets=self.targets | {one.target: self.targets[one.target] | own})

    def by_target(self, answer: Any) -> Json:
        """Split an answer, or None, into the values of the targets that it answers."""
        parts = zip(self.target_names, self.target_task.parts(answer), strict=True)
        return {name: part for name, part in parts if part is not None}

    def answer_of(self, values: Mapping[str, Any]) -> Any:
        """Undo `by_target`."""
        return self.target_task.joined([values.get(name) for name in self.target_names])

    def is_partial(self, label: str) -> bool:
        """Whether a stored target cell answers some of the targets, and not all."""
        return 0 < len(self.by_target(label or None)) < len(self.targets)

    def own_classes(self, labels: Iterable[str]) -> list[str]:
        """List this target's classes among the campaign's stored cells, or among its `classes_in_use`."""
        answers = (answer for answer in map(self.read_label, labels) if answer is not None)
        return list(self.target_task.classes_in(answers))

    def default_method(self, role: str) -> str | None:
        """What `auto` stands for. In a search, strategies that compare draws need more of them than `words` has."""
        if self.find is None:
            return self.target_task.strategy if role == "strategy" else self.target_task.surrogate
        if role == "strategy":
            return "likeliest"
        return "words" if "text" in self.schema["kinds"].values() and self.strategy in ("auto", "likeliest") else None

    def read_label(self, cell: str) -> Any:
        """Turns a stored target cell into an answer. For one of several targets, that may be None."""
        if self.part_of:
            return task_named(self.part_of[0]).parts(cell)[self.part_of[1]]
        return self.target_task.read_label(cell)

    @property
    def answers_from(self) -> str:
        return "labeller" if self.labeller else super().answers_from
