"""Defines all that a browser may say about a new campaign, and turns that into the library's keywords.

No field here reaches a keyword that takes a command, a path or the name of a model.
"""

import re
from collections.abc import Collection
from typing import Any, Literal

from pydantic import Field, FiniteFloat

from acquire.data.cells.text import cell_text
from acquire.errors import InputError
from acquire.web.api import Body

Reading = Literal["number", "category", "date", "text", "smiles", "id", "group", "shared", "context", "unused"]
"""How a column is read. It cannot be as pictures, as its cells would then be paths on the server."""

_RELATIONS = {"at least": ">=", "at most": "<="}


class Target(Body):
    """A column for answers or results, which the table need not have."""

    name: str
    task: Literal["classify", "tags", "regress"] | None = None
    classes: str = ""
    """One a line, perhaps with a description after a colon. The fields below are for experiments."""
    aim: Literal["maximize", "minimize", "match", "at least", "at most"] = "maximize"
    value: FiniteFloat | None = None
    low: FiniteFloat | None = None
    high: FiniteFloat | None = None

    def described_classes(self) -> dict[str, str]:
        lines = (re.split(r"\t|:\s|:$", line.strip(), maxsplit=1) for line in self.classes.splitlines() if line.strip())
        classes = {cells[0]: "".join(cells[1:]) for cells in lines if self.task != "regress"}
        if len(classes) == 1:
            raise InputError(f"{self.name!r} has only one class. List each on a line of its own, or none.")
        return classes


class Choices(Body):
    upload: str
    job: Literal["label", "screen", "tune"] = "label"
    targets: list[Target] = Field([], max_length=20)
    columns: dict[str, Reading] = Field({})
    """Only those that the person has changed."""

    sheet: str | None = None
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    missing: str = ""

    instructions: str = ""
    is_pretrained: bool = False
    relevant: str = "include"
    irrelevant: str = "exclude"
    recall: float = Field(95, gt=0, lt=100)

    name: str = ""
    batch: int | None = None
    budget: int | None = None

    @property
    def target_names(self) -> list[str]:
        names = [cell_text(target.name) for target in self.targets]
        if self.job != "tune" and len(set(names)) < len(names):  # A result may have an aim and a limit.
            raise InputError("Two answers have the same column. Give each its own.")
        if not names or not all(names):
            raise InputError(f"Name the column for the {'results' if self.job == 'tune' else 'answers'}.")
        return list(dict.fromkeys(names))

    def read_as(self, *readings: Reading) -> list[str]:
        return [name for name, chosen in self.columns.items() if chosen in readings and name not in self.target_names]

    def only(self, reading: Literal["id", "group"]) -> str | None:
        if len(names := self.read_as(reading)) > 1:
            raise InputError(f"Both {names[0]!r} and {names[1]!r} are read as the row's {reading}. Keep one.")
        return names[0] if names else None

    def tuning_goals(self) -> dict[str, Any]:
        limits = [target for target in self.targets if target.aim in _RELATIONS]
        if lacking := [t.name for t in self.targets if t.aim in ("match", *_RELATIONS) and t.value is None]:
            raise InputError(f"Give the value for {lacking[0]!r}.")
        if crossed := [t.name for t in self.targets if t.low is not None and t.high is not None and t.low >= t.high]:
            raise InputError(f"The lowest possible {crossed[0]!r} must be below the highest.")
        if len(limits) == len(self.targets):
            raise InputError("Choose at least one result to make high, low, or near a value.")
        return {
            **{aim: [t.name for t in self.targets if t.aim == aim] for aim in ("maximize", "minimize")},
            "match": {t.name: t.value for t in self.targets if t.aim == "match"} or None,
            "require": [f"{t.name} {_RELATIONS[t.aim]} {t.value!r}" for t in limits],
            "results": {t.name: (t.low, t.high) for t in self.targets if (t.low, t.high) != (None, None)},
        }

    def labelling_goals(self, unanswered: Collection[str]) -> dict[str, Any]:
        """A target that is `unanswered` in the table takes classes, unless the person has chosen otherwise."""
        names = self.target_names
        if self.job == "screen":
            answers = dict.fromkeys(filter(None, map(cell_text, (self.relevant, self.irrelevant))), "")
            if len(answers) < 2:
                raise InputError("Give two different answers: one for a relevant record, and one for the others.")
            until = f"recall={self.recall / 100:g}"
            return {"target": names, "task": "classify", "classes": answers, "find": self.relevant, "until": until}
        targets = dict(zip(names, self.targets, strict=True))
        tasks = {name: t.task or "classify" for name, t in targets.items() if t.task or name in unanswered}
        classes = {name: described for name, t in targets.items() if (described := t.described_classes())}
        return {"target": names, "task": tasks, "classes": (classes if names[1:] else classes.get(names[0])) or None}
