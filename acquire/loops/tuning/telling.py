"""Matches what was told to trials, and works out what to store. Telling the same thing twice changes nothing."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from acquire.data.parameters import Choice, Point, Value, is_number, value_key, value_text
from acquire.errors import InputError, counted, listed
from acquire.loops.tally import GIVEN
from acquire.loops.tuning.stored import Snapshot
from acquire.loops.tuning.told import Told
from acquire.loops.tuning.trials import StoredTrial, next_number
from acquire.notes import note
from acquire.storage.records import AnswerRecord, Json, ProposalRecord, State
from acquire.storage.store import Store

# The share of a parameter's range beyond which a changed value is another trial, not a slip of the hand.
_ANOTHER_TRIAL = 0.1


@dataclass
class Plan:
    proposals: list[ProposalRecord] = field(default_factory=list)
    answers: list[AnswerRecord] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(("new", "corrected", "unchanged", "empty"), 0))

    def save(self, store: Store, campaign: int) -> dict[str, int]:
        store.add_proposals(campaign, self.proposals)
        store.add_answers(campaign, self.answers)
        return self.counts


def plan_telling(snapshot: Snapshot, told: Sequence[Told], source: str, *, given: bool = False) -> Plan:
    """`given` marks results that came with the table of candidates."""
    planner = _Planner(snapshot, source, given)
    filled = [row for row in told if given or not row.results.items() <= snapshot.foreknown(row.id).items()]
    planner.plan.counts["empty"] = len(told) - len(filled)
    for row in planner.named(filled):
        planner.take(row)
    for row, key in planner.matched([row for row in filled if not row.id]):
        planner.take(replace(row, id=key))
    planner.note_findings()
    return planner.plan


def _signature(point: Point) -> frozenset[object]:
    """Equal for points that differ only as a spreadsheet's rounding does."""
    return frozenset((n, float(f"{v:.12g}") if is_number(v) else value_key(v)) for n, v in point.items())


class _Planner:
    def __init__(self, snapshot: Snapshot, source: str, given: bool) -> None:
        self.plan = Plan()
        self._snapshot, self._source, self._given = snapshot, source, given
        self._space, self._trials = snapshot.settings.space, snapshot.by_key
        self._table = snapshot.rows.candidates if snapshot.rows else None
        self._optional = {n for n, cells in self._table.conditions.items() if None in cells} if self._table else set()
        self._used: set[str] = set()
        self._findings: defaultdict[str, list[str]] = defaultdict(list)

    def named(self, told: Sequence[Told]) -> list[Told]:
        rows: dict[str, Told] = {}
        for row in (row for row in told if row.id):
            first = rows.setdefault(row.id, row)
            if (first.results, first.values) != (row.results, row.values):
                raise InputError(
                    f"{row.place}: id {row.id!r} stands twice, with different cells. "
                    "Remove one or, if it is a replicate, empty its id."
                )
        self._used.update(rows)
        return list(rows.values())

    def matched(self, told: Sequence[Told]) -> list[tuple[Told, str]]:
        """Rows with no id: each is a stored result, or else a pending trial's, an untried row's, or a new trial."""
        if not told:
            return []
        stored, untried = defaultdict(list), defaultdict(list)
        for trial in self._snapshot.trials:
            stored[_signature(self._within_space(trial.point))].append(trial)
        for position, id in enumerate(self._table.ids if self._table else []):
            if self._table and id not in self._trials:
                untried[_signature(self._table.point(position))].append(id)
        signatures = [_signature(self._point(row, {})) for row in told]

        def claim(keys: list[str]) -> str | None:
            key = next((key for key in keys if key not in self._used), None)
            self._used.update(filter(None, [key]))
            return key

        same = [
            claim([trial.key for trial in stored[signature] if _agrees(row, trial)])
            for row, signature in zip(told, signatures, strict=True)
        ]
        prefix = "extra-" if self._table else ""
        number = next_number([*self._trials, *self._used, *(self._table.ids if self._table else [])], prefix)
        keys = []
        for row, signature, key in zip(told, signatures, same, strict=True):
            waiting = [trial.key for trial in stored[signature] if trial.state == "pending"]
            key = key or claim([*waiting, *untried[signature]])
            if key is None:
                key, number = f"{prefix}{number}", number + 1
                if any(trial.key not in self._used for trial in stored[signature]):
                    self._findings["replicate"].append(row.place)
            keys.append(key)
        return list(zip(told, keys, strict=True))

    def take(self, row: Told) -> None:
        trial, position = self._trials.get(row.id), self._table.positions.get(row.id) if self._table else None
        listed_point = self._table.point(position) if self._table and position is not None else None
        before = trial.point if trial else listed_point
        if before is None and not row.values and not self._nulls(row):
            raise InputError(
                f"{row.place}: unknown id {row.id!r}. Use the ids as `acquire ask` wrote them, and check --name. "
                "For a trial that acquire did not propose, give its parameters too."
            )
        point = self._point(row, before or {})
        moved = before is not None and point != before
        numbers = {name: result for name, result in row.results.items() if not isinstance(result, str)}
        marks = {name: result for name, result in row.results.items() if isinstance(result, str)}
        earlier = trial.results if trial and trial.state != "stopped" else {}
        answer = {
            name: value for name, value in (self._snapshot.foreknown(row.id) | earlier).items() if name not in marks
        }
        answer |= {name: value for name, value in numbers.items() if not _same(value, answer.get(name))}
        is_whole = all(name in answer for name in self._space.targets)
        state: State = "failed" if marks else "done"
        if trial and trial.round and not marks and not is_whole and trial.state != "done":
            state = "failed" if trial.state == "failed" else "pending"
            missing = listed(repr(name) for name in self._space.targets if name not in answer)
            self._findings["partial"].append(f"{row.place} has no {missing}")
        if trial and (trial.state, trial.results) == (state, answer) and not moved:
            self.plan.counts["unchanged"] += 1
            return
        if trial and trial.state == "done" and answer != earlier and self._is_another(trial.point, point):
            raise InputError(
                f"{row.place}: id {row.id!r} is a finished trial with other parameters and another result. "
                "If these trials come from elsewhere, use `acquire add`, which gives them ids of their own."
            )
        if moved:
            assert before is not None
            name = next(name for name in point | before if point.get(name) != before.get(name))
            change = f"{name} is {value_text(point.get(name))}, not {value_text(before.get(name))}"
            self._findings["moved"].append(f"{row.place}: {change}")
        if (moved or before is None) and not self._table and not self._space.spans(point):
            self._findings["outside"].append(row.place)
        if trial is None:
            reason = {GIVEN: True} if self._given else {}
            self.plan.proposals.append(ProposalRecord(row.id, None, position, before or point, reason=reason))
        remark = f"it was told as {next(iter(marks.values()))!r}" if marks else None
        entry = AnswerRecord(row.id, state, answer or None, self._source, point if moved else None, remark)
        self.plan.answers.append(entry)
        self.plan.counts["corrected" if trial and trial.state in ("done", "failed", "stopped") else "new"] += 1

    def note_findings(self) -> None:
        for finding, meaning in {
            "moved": ". The model uses the values told, and the history keeps both",
            "outside": ": the trial lies outside the space. It informs the model all the same",
            "partial": ": some results are missing, so the trial is not done yet",
            "replicate": ": these parameters have another result, so this is a replicate. A correction needs an id",
        }.items():
            if places := self._findings[finding]:
                more = f" ({counted(len(places), 'such row')})" if len(places) > 1 else ""
                note(f"{places[0]}{meaning}{more}.")

    def _point(self, row: Told, before: Point) -> Point:
        """`before`, with the row's values where they differ. An inactive parameter's cell is left aside."""
        changed = {n: v for n, v in row.values.items() if n not in before or not _same(v, before[n])}
        parameters, optional = self._space.parameters, self._optional
        # Only a row that is whole without them says that these conditions were left out.
        dropped = before.keys() & row.emptied if row.values and set(row.emptied) <= optional else set()
        if before and not changed and not dropped:
            return before
        point = self._within_space(self._nulls(row) | {n: v for n, v in before.items() if n not in dropped} | changed)
        missing = [n for n, p in parameters.items() if p.is_active(point) and n not in point and n not in optional]
        if before and (awakened := [name for name in missing if not parameters[name].is_active(before)]):
            raise InputError(f"{row.place}: with these values, {listed(map(repr, awakened))} needs one too. Add it.")
        if missing and not before:
            unknown = f"id {row.id!r} is unknown, and" if row.id else "there is no id, and"
            raise InputError(
                f"{row.place}: {unknown} {listed(map(repr, missing))} has no value. "
                "Give a proposed trial's id, or every parameter."
            )
        return {name: value for name, value in before.items() if name not in self._space.parameters} | point

    def _nulls(self, row: Told) -> Point:
        """pandas writes a null as an empty cell."""
        return {name: None for name in row.emptied if self._space.parameters[name].holds(None)}

    def _within_space(self, values: Point) -> Point:
        point: Point = {}
        for name, parameter in self._space.parameters.items():
            if name in values and parameter.is_active(point):
                point[name] = values[name]
        return point

    def _is_another(self, stored: Point, told: Point) -> bool:
        def is_far(name: str) -> bool:
            parameter, old, new = self._space.parameters.get(name), stored.get(name), told[name]
            if parameter is None or isinstance(parameter, Choice) or not (is_number(old) and is_number(new)):
                return not _same(old, new)
            scale: Any = math.log if parameter.log and min(old, new) > 0 else float  # type: ignore[type-var,operator]
            return bool(abs(scale(old) - scale(new)) > _ANOTHER_TRIAL * (scale(parameter.high) - scale(parameter.low)))

        return Counter(map(is_far, told))[True] >= len(told) / 2


def _same(a: Value, b: Value) -> bool:
    """But for the digits that a spreadsheet drops."""
    if isinstance(a, int | float) and isinstance(b, int | float) and is_number(a) and is_number(b):
        return math.isclose(a, b, rel_tol=1e-12)
    return value_key(a) == value_key(b)


def _agrees(row: Told, trial: StoredTrial) -> bool:
    results: Json = trial.results
    return trial.state != "skipped" and all(
        trial.state == "failed" if isinstance(result, str) else _same(result, results.get(name))
        for name, result in row.results.items()
    )
