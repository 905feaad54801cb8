"""Finds the rows of an edited table among the stored ones, so that each keeps its id and its results."""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from typing import Any

from acquire.data.files.table import Table
from acquire.errors import InputError
from acquire.loops.tuning.stored import Snapshot
from acquire.loops.tuning.trials import next_number
from acquire.spaces.candidates import Candidates
from acquire.spaces.parameters import Point, point_key
from acquire.spaces.read_results import FAILED


def merged_rows(new: Candidates, table: Table, snapshot: Snapshot, *, adding: bool) -> tuple[Candidates, list[int]]:
    """Old rows keep their positions and ids. Also gives the position of each new row."""
    assert snapshot.rows and snapshot.settings.table
    old, key_of = snapshot.rows.candidates, _identity(snapshot)
    new_ids = new.ids if snapshot.settings.table["id_column"] else _ids_by_conditions(old, new, snapshot, adding)
    ids = list(dict.fromkeys([*old.ids, *new_ids]))
    positions = {id: row for row, id in enumerate(ids)}
    places = [positions[id] for id in new_ids]
    for row, id in enumerate(new_ids):
        trial = snapshot.by_key.get(id)
        if trial and key_of(new.point(row)) not in (key_of(trial.point), key_of(trial.parameters or {})):
            raise InputError(
                f"{table.place(row)}: id {id!r} was tried with other conditions. "
                "Give this row a new id or, to record what was really used, hand it in with `acquire tell`."
            )

    def joined(before: Mapping[str, list[Any]], after: Mapping[str, list[Any]], empty: object) -> dict[str, list[Any]]:
        columns = {}
        for name in dict(before) | dict(after):
            cells = [*before.get(name, []), *[empty] * (len(ids) - len(before.get(name, [])))]
            for place, cell in zip(places, after.get(name, []), strict=name in after):
                cells[place] = cells[place] if adding and cell == empty else cell
            columns[name] = cells
        return columns

    conditions, results = joined(old.conditions, new.conditions, None), joined(old.results, new.results, None)
    return Candidates(ids, conditions, results, joined(old.shown, new.shown, "")), places


def _identity(snapshot: Snapshot) -> Callable[[Point], object]:
    """Make what tells rows apart: their conditions, but for the contexts that are filled in with the results."""
    assert snapshot.rows
    cells = snapshot.rows.candidates.conditions
    measured = {name for name in snapshot.settings.space.contexts if None in cells[name]}
    return lambda point: point_key({name: value for name, value in point.items() if name not in measured})


def _ids_by_conditions(old: Candidates, new: Candidates, snapshot: Snapshot, adding: bool) -> list[str]:
    """Among replicates, results settle which row is which, and then their order does."""
    known: defaultdict[object, deque[str]] = defaultdict(deque)
    key_of = _identity(snapshot)
    for row, id in enumerate(old.ids):
        known[key_of(old.point(row))].append(id)
    for trial in snapshot.trials:
        if trial.key not in known[key := key_of(trial.point)]:
            known[key].append(trial.key)

    def versions(id: str) -> list[Mapping[str, object]]:
        """The row's results as the table had them, and as they were told."""
        found = [old.results_at(old.positions[id])] if id in old.positions else []
        if (trial := snapshot.by_key.get(id)) and trial.state in ("done", "failed"):
            told = {n: FAILED if trial.state == "failed" else trial.results.get(n) for n in new.results}
            found.append({name: result for name, result in told.items() if result is not None})
        return [results for results in found if results.keys() - set(old.foreknown)]

    def is_same(row: int, id: str) -> bool:
        return new.results_at(row) in versions(id)

    def agrees(row: int, id: str) -> bool:
        results = new.results_at(row).items()
        return all(version.get(name, cell) == cell for version in versions(id) for name, cell in results)

    def is_corrected(row: int, id: str) -> bool:
        return id in old.positions and not adding

    ids: list[str | None] = [None] * len(new)
    used: set[str] = set()
    replicates = [known.get(key_of(new.point(row)), deque()) for row in range(len(new))]
    tests: list[Callable[[int, str], bool]] = [is_same, lambda row, id: is_corrected(row, id) or agrees(row, id)]
    for fits in tests:
        for row, candidates in enumerate(replicates):
            while candidates and candidates[0] in used:
                candidates.popleft()
            if ids[row] is None and (fits is not is_same or new.results_at(row)):
                ids[row] = next((id for id in candidates if id not in used and fits(row, id)), None)
                used.update(filter(None, [ids[row]]))
    numbers = iter(range(first := next_number([*old.ids, *snapshot.by_key]), first + len(new)))
    return [id or str(next(numbers)) for id in ids]
