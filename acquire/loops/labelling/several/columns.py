"""Turns the columns of several targets into the one column of answers that a pool has."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from acquire.data.cells.text import fold, text_column
from acquire.data.pools.build import Source
from acquire.data.pools.tags import typed_tags
from acquire.errors import InputError
from acquire.loops.labelling.settings import LabellingSettings

if TYPE_CHECKING:
    from acquire.loops.labelling.options import Fixed


def with_spelt_targets(source: Source, fixed: "Fixed") -> "Fixed":
    """Spell the targets as the table does, and refuse what does not go with several."""
    if source.array is not None:
        raise InputError(f"{source.table.source} has no named columns, so it takes one target. Give a table.")
    if fixed.suggestions:
        raise InputError("--suggestions is for one target. Leave it out, and its column is a feature.")
    others = {fold(name) for name in ["id", fixed.id, fixed.group, *(fixed.ignore or ()), *(fixed.types or ())] if name}
    if clash := next((name for name in fixed.targets if fold(name) in others), None):
        raise InputError(f"Column {clash!r} is a target, so it cannot be the id, the group, ignored or a feature too.")
    return replace(fixed, targets=[source.table.find(name) or name for name in fixed.targets])


def implied_task(source: Source, target: str) -> str | None:
    """Give `tags` if a cell is a list, or has a bar."""
    return "tags" if any(typed_tags(cell) != [cell] for cell in set(source.target_cells(target)) if cell) else None


def as_one_column(source: Source, targets: Sequence[str], name: str) -> Source:
    """Put one column in the targets' place, which is filled where any of them is. That is all that a schema needs."""
    if len(targets) == 1:
        return source
    is_answered = map(any, zip(*map(source.target_cells, targets), strict=True))
    table = _without(source, targets).table
    filled = text_column("answered" * answered for answered in is_answered)
    return source.with_columns({**table.columns, name: filled})


def without_targets(source: Source, settings: LabellingSettings) -> Source:
    return _without(source, list(settings.targets)) if settings.targets else source


def _without(source: Source, targets: Sequence[str]) -> Source:
    dropped = set(map(source.table.find, targets))
    columns = {name: cells for name, cells in source.table.columns.items() if name not in dropped}
    return source.with_columns(columns)
