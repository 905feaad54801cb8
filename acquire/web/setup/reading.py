"""Works out how an uploaded table's columns are read, by the rules that creating the campaign then follows."""

from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from acquire.data.cells.locale import reading
from acquire.data.cells.text import fold
from acquire.data.files.table import Table
from acquire.data.pools.build import Source, infer_schema, make_part, read_source
from acquire.data.pools.column_types import is_prose
from acquire.errors import InputError
from acquire.loops.labelling.several.columns import as_one_column
from acquire.loops.tuning.candidates.edit_candidates import table_layout
from acquire.loops.tuning.candidates.table_rules import context_kinds
from acquire.notes import held_notes
from acquire.spaces.candidates import without_marked_results
from acquire.web.setup.choices import Choices

ANSWER = "answer"
_TEXTS_OF_A_RECORD = ("title", "abstract")


def conventions(choices: Choices) -> AbstractContextManager[None]:
    return reading(sheet=choices.sheet, decimal=choices.decimal, dates=choices.dates)


@dataclass(frozen=True)
class Layout:
    """An uploaded table, with what a person has chosen for it."""

    source: Source
    choices: Choices

    @classmethod
    def of(cls, path: Path, choices: Choices) -> Self:
        """Call this, and the methods, within `conventions`."""
        return cls(read_source(path, [*(target.name for target in choices.targets if target.name), "id"]), choices)

    def keywords(self) -> dict[str, Any]:
        """Give what `acquire.label` or `acquire.tune` needs to read the columns so."""
        choices, learned = self.choices, self.choices.read_as("number", "category", "date", "text", "smiles")
        stated = {name: choices.columns[name] for name in learned}
        common = {"id": choices.only("id"), "ignore": choices.read_as("unused"), "missing": self._marks or None}
        if choices.job == "tune":
            contexts = dict.fromkeys(choices.read_as("context"))
            return common | {"types": stated, "shared": choices.read_as("shared") or None, "context": contexts or None}
        texts = [name for name in self._texts() if name not in choices.columns]
        return common | {"types": dict.fromkeys(texts, "text") | stated, "group": choices.only("group")}

    def readings(self) -> dict[str, str]:
        """Say how each column is read. Raises `InputError` if a campaign would be refused for its columns."""
        table, keywords, targets = self._table, self.keywords(), self.choices.target_names
        if self.choices.job == "tune":
            types = context_kinds(table, {"context": keywords["context"] or {}}) | keywords["types"]
            layout = table_layout(table, targets, keywords["id"], keywords["ignore"], types)
            ruled = [name for name in self.choices.read_as("shared", "context") if name in layout["kinds"]]
            kinds, id_column = layout["kinds"] | {n: self.choices.columns[n] for n in ruled}, layout["id_column"]
        else:
            ignored = [*keywords["ignore"], *filter(None, [keywords["group"]])]
            schema = infer_schema(*self._pool, keywords["id"], ignored, keywords["types"])
            make_part(self._pool[0], schema, [None] * len(table))  # It checks the ids, the numbers and the dates.
            kinds, id_column = schema.kinds, schema.id_column
        roles = {id_column: "id", keywords.get("group"): "group"} | dict.fromkeys(map(table.find, targets), ANSWER)
        found = {name: roles.get(name) or kinds.get(name, "unused") for name in table.columns}
        for name, chosen in self.choices.columns.items():
            if found.get(name, ANSWER) not in (chosen, ANSWER):
                fix = " Read another column as the row's id first." if found[name] == "id" else ""
                raise InputError(f"Column {name!r} cannot be read that way here.{fix}")
        return found

    @property
    def _marks(self) -> list[str]:
        return [self.choices.missing] if self.choices.missing.strip() else []

    @cached_property
    def _pool(self) -> tuple[Source, str]:
        """The rows with one column of answers, as a pool has them, and its name."""
        name = ", ".join(targets := self.choices.target_names)
        return as_one_column(replace(self.source, table=self._table), targets, name), name

    @cached_property
    def _table(self) -> Table:
        return without_marked_results(self.source.table, self.choices.target_names, self._marks)

    def _texts(self) -> list[str]:
        """Name the columns that are texts unless the person says otherwise.

        The library takes prose for text only while no column's kind is stated. Stating these too keeps a change to
        one column from changing another.
        """
        table, targets = self.source.table, [*map(self.source.table.find, self.choices.target_names)]
        names = [name for name in table.columns if name not in targets]
        if self.choices.job == "screen":
            named = [name for name in names if fold(name) in _TEXTS_OF_A_RECORD]
            return named or [name for name in names if is_prose(table.columns[name])]
        with held_notes(drop=True), suppress(InputError):
            kinds = infer_schema(*self._pool, None, [], {}).kinds
            return [name for name in names if kinds.get(name) == "text"]
        return []
