"""Matches what was told to trials, and works out what to store. Telling the same thing twice changes nothing."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from acquire.errors import InputError, counted, listed
from acquire.loops.core.reasons import GIVEN
from acquire.loops.core.tell import Plan
from acquire.loops.core.telling import Telling
from acquire.loops.tuning.results.answers import ToldTrial
from acquire.loops.tuning.stored import Snapshot
from acquire.loops.tuning.trials import StoredTrial, next_number, signature
from acquire.notes import note
from acquire.spaces.limits import sign_of, stored_form, with_limits
from acquire.spaces.parameters import Choice, Point, Value, is_number, value_key, value_text
from acquire.spaces.space import Space
from acquire.storage.records import AnswerRecord, Json, ProposalRecord, State

# The share of a parameter's range beyond which a changed value is another trial, not a slip of the hand.
_ANOTHER_TRIAL = 0.1


def plan_telling(snapshot: Snapshot, told: Sequence[ToldTrial], source: str, *, given: bool = False) -> Plan:
    """Work out what to store. `given` marks results that came with the table of candidates."""
    return Planner(snapshot, source, given).plan_for(told)


def point_of(snapshot: Snapshot, row: ToldTrial) -> Point:
    """Return the values of a row's active parameters. pandas writes a null as an empty cell."""
    return _within_space(snapshot.settings.space, _nulls(snapshot.settings.space, row) | row.values)


class Planner:
    """Matches told rows to trials, and builds the `plan` of what to store.

    `keys` has the id that each row went to. `log` lets a row with no id be known by a result since corrected.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        source: str,
        given: bool,
        telling: Telling | None = None,
        log: Sequence[AnswerRecord] = (),
    ) -> None:
        self.plan, self.keys, self._telling = Plan(), dict[int, str](), telling
        self._log = defaultdict[str, list[AnswerRecord]](list)
        for entry in log:
            self._log[entry.key].append(entry)
        self._snapshot, self._source, self._given = snapshot, source, given
        self._space, self._trials = snapshot.settings.space, snapshot.by_key
        self._table = snapshot.candidates
        self._optional = {n for n, cells in self._table.conditions.items() if None in cells} if self._table else set()
        self._contexts = set(self._space.contexts)
        self._optional -= self._contexts
        self._used: set[str] = set()
        self._findings: defaultdict[str, list[str]] = defaultdict(list)

    def plan_for(self, told: Sequence[ToldTrial]) -> Plan:
        filled, empty = list[ToldTrial](), list[ToldTrial]()
        for row in told:
            has_result = self._given or not row.results.items() <= self._snapshot.foreknown(row.id).items()
            (filled if has_result else empty).append(row)
        self.plan.counts["empty"] = len(empty)
        for row in self.named(filled):
            self.take(row)
        for row, key in self.matched([row for row in filled if not row.id]):
            self.take(replace(row, id=key))
        for row in empty:
            self.take_empty(row)
        self.note_findings()
        return self.plan

    def named(self, told: Sequence[ToldTrial]) -> list[ToldTrial]:
        rows: dict[str, ToldTrial] = {}
        for row in (row for row in told if row.id):
            first, self.keys[row.row] = rows.setdefault(row.id, row), row.id
            if (first.results, first.values) != (row.results, row.values):
                raise InputError(
                    f"{row.place}: id {row.id!r} stands twice, with different cells. "
                    "Remove one or, if it is a replicate, empty its id."
                )
        self._used.update(rows)
        return list(rows.values())

    def matched(self, told: Sequence[ToldTrial]) -> list[tuple[ToldTrial, str]]:
        """Rows with no id: each is a stored result, or else a pending trial's, an untried row's, or a new trial."""
        if not told:
            return []
        stored, untried = defaultdict(list), defaultdict(list)
        for trial in self._snapshot.trials:
            stored[signature(_within_space(self._space, trial.point))].append(trial)
        corrected = defaultdict[object, list[AnswerRecord]](list)
        for trial in self._snapshot.trials:
            points = [trial.parameters or {}, *(entry.parameters or {} for entry in self._log[trial.key])]
            for point in {signature(_within_space(self._space, point)) for point in points if point}:
                corrected[point] += [entry for entry in self._log[trial.key] if trial.state != "pending"]
        for position, id in enumerate(self._table.ids if self._table else []):
            if self._table and id not in self._trials:
                untried[signature(self._table.point(position))].append(id)
        signatures = [signature(self._point(row, {})) for row in told]

        def claim(keys: list[str]) -> str | None:
            key = next((key for key in keys if key not in self._used), None)
            self._used.update(filter(None, [key]))
            return key

        same = [
            claim([trial.key for trial in stored[point] if _agrees(row, trial.state, trial.results)])
            for row, point in zip(told, signatures, strict=True)
        ]
        prefix = "extra-" if self._table else ""
        number = next_number([*self._trials, *self._used, *(self._table.ids if self._table else [])], prefix)
        keys = []
        for row, point, key in zip(told, signatures, same, strict=True):
            waiting = [trial.key for trial in stored[point] if trial.state == "pending"]
            if key is None and (old := claim([e.key for e in corrected[point] if _agrees(row, e.state, e.answer)])):
                self._findings["outdated"].append(f"{row.place} has an earlier result of id {old!r}")
                self.plan.counts["unchanged"] += 1
                self.keys[row.row] = old
                continue
            key = key or claim([*waiting, *untried[point]]) or claim(self._lacking_contexts(row, stored, untried))
            if key is None:
                key, number = f"{prefix}{number}", number + 1
                if any(trial.key not in self._used for trial in stored[point]):
                    self._findings["replicate"].append(row.place)
            keys.append((row, key))
            self.keys[row.row] = key
        return keys

    def _lacking_contexts(
        self, row: ToldTrial, stored: Mapping[Any, list[StoredTrial]], untried: Mapping[Any, list[str]]
    ) -> list[str]:
        """List the pending trials and the untried rows that are this row, but for contexts that only it has."""
        point = signature({name: value for name, value in self._point(row, {}).items() if name not in self._contexts})
        return [*(trial.key for trial in stored[point] if trial.state == "pending"), *untried[point]]

    def _note_move(self, row: ToldTrial, before: Point, point: Point) -> None:
        """Note which of a trial's values the row changes. A context that is filled in is no change."""
        if change := _change({name: point[name] for name in self._contexts & point.keys()} | before, point):
            self._findings["moved"].append(f"{row.place}: {change}")

    def take_empty(self, row: ToldTrial) -> None:
        """A row with no result may still say what is really being used for a pending trial."""
        trial, wanted = self._trials.get(row.id), signature(point_of(self._snapshot, row))
        if not row.id and row.values:
            trial = next((t for t in self._snapshot.pending if signature(t.point) == wanted), None)
        if trial or (self._table and row.id in self._table.positions):
            self.keys[row.row] = trial.key if trial else row.id
        if trial is None:
            if row.values and row.row not in self.keys:
                self._findings["untried"].append(row.place)
            return
        row = self._without_outdated(row, trial)
        if (point := self._point(row, trial.point)) == trial.point:
            return
        changed = {name for name in point | trial.point if point.get(name) != trial.point.get(name)}
        if trial.state == "done" and changed <= self._contexts and trial.key not in self._used:
            self._note_move(row, trial.point, point)
            self.plan.answers.append(AnswerRecord(trial.key, "done", trial.answer, self._source, point))
            self.plan.counts["empty"] -= 1
            self.plan.counts["corrected"] += 1
        elif trial.state != "pending" or trial.holder or trial.key in self._used:
            self._findings["unmoved"].append(f"{row.place}: {_change(trial.point, point)}")
        else:
            self._note_move(row, trial.point, point)
            self.plan.answers.append(AnswerRecord(trial.key, "pending", trial.answer, self._source, point))

    def _without_outdated(self, row: ToldTrial, trial: StoredTrial) -> ToldTrial:
        """Leave out the cells that this file told before, and that have been corrected since."""
        if (telling := self._telling) is None:
            return row

        def is_corrected(name: str, result: float | str) -> bool:
            if trial.state == "pending" and name not in trial.results:
                return False
            return not _agrees(replace(row, results={name: result}), trial.state, trial.results)

        return replace(
            row,
            results={
                n: r for n, r in row.results.items() if not (is_corrected(n, r) and telling.is_outdated(row.row, n))
            },
            values={
                n: v
                for n, v in row.values.items()
                if _same(v, trial.point.get(n)) or not telling.is_outdated(row.row, n)
            },
        )

    def take(self, row: ToldTrial) -> None:
        trial, position = self._trials.get(row.id), self._table.positions.get(row.id) if self._table else None
        listed_point = self._table.point(position) if self._table and position is not None else None
        before = trial.point if trial else listed_point
        if before is None and not row.values and not _nulls(self._space, row):
            raise InputError(
                f"{row.place}: unknown id {row.id!r}. Use the ids as `acquire ask` wrote them, and check --name. "
                "For a trial that acquire did not propose, give its parameters too."
            )
        told, row = row, self._without_outdated(row, trial) if trial else row
        point = self._point(row, before or {})
        moved = before is not None and point != before
        if trial and row.results != told.results and not moved and _agrees(row, trial.state, trial.results):
            self.plan.counts["unchanged"] += 1
            return
        if inactive := [f"{name} {value_text(value)}" for name, value in row.values.items() if name not in point]:
            self._findings["inactive"].append(f"{row.place}: left out {listed(inactive)}")
        numbers = {name: result for name, result in row.results.items() if not isinstance(result, str)}
        marks = {name: result for name, result in row.results.items() if isinstance(result, str)}
        earlier = with_limits(trial.results) if trial and trial.state != "stopped" else {}
        answer = {
            name: value for name, value in (self._snapshot.foreknown(row.id) | earlier).items() if name not in marks
        }
        answer |= {name: value for name, value in numbers.items() if not _same(value, answer.get(name))}
        answer, earlier = stored_form(answer), stored_form(earlier)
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
            self._note_move(row, before, point)
        if state == "done" and (lacking := [name for name in self._space.contexts if name not in point]):
            self._findings["unmeasured"].append(f"{row.place} has no {listed(map(repr, lacking))}")
        if broken := next((rule for rule in self._space.rules if not rule.allows(point)), None):
            self._findings["broken"].append(f"{row.place} breaks `{broken}`")
        elif (moved or before is None) and not self._table and not self._space.spans(point):
            self._findings["outside"].append(row.place)
        for name, bounds in self._space.results.items():
            if name in numbers and not bounds.ends[0] <= numbers[name] <= bounds.ends[1]:
                self._findings["unbounded"].append(f"{row.place}: {name} is {numbers[name]:g}")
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
            "unmoved": ". That is left out, as the row has no result and the trial is running or has ended",
            "untried": ": left out, as it has no result and is no trial's. `acquire add` queues such a trial",
            "outdated": ", so it is left out and the correction stands. To change that, tell it with the id",
            "inactive": ", which does not apply with the other values",
            "unmeasured": ", so the model takes a typical value. It can be told later",
            "broken": ". It informs the model, but does not count as the best",
            "outside": ": the trial lies outside the space. It informs the model all the same",
            "unbounded": ", which is outside its bounds. It is stored as told, so correct it if it is a slip",
            "partial": ": some results are missing, so the trial is not done yet",
            "replicate": ": these parameters have another result, so this is a replicate. A correction needs an id",
        }.items():
            if places := self._findings[finding]:
                more = f" ({counted(len(places), 'such row')})" if len(places) > 1 else ""
                note(f"{places[0]}{meaning}{more}.")

    def _point(self, row: ToldTrial, before: Point) -> Point:
        """`before`, with the row's values where they differ. An inactive parameter's cell is left aside."""
        changed = {n: v for n, v in row.values.items() if n not in before or not _same(v, before[n])}
        parameters, optional, contexts = self._space.parameters, self._optional, self._contexts
        # Only a row that is whole without them says that these conditions were left out.
        dropped = before.keys() & row.emptied if row.values and set(row.emptied) <= optional | contexts else set()
        dropped -= contexts
        if before and not changed and not dropped:
            return before
        point = _within_space(
            self._space, _nulls(self._space, row) | {n: v for n, v in before.items() if n not in dropped} | changed
        )
        missing = [n for n, p in parameters.items() if p.is_active(point) and n not in {*point, *optional, *contexts}]
        if before and (awakened := [name for name in missing if not parameters[name].is_active(before)]):
            raise InputError(f"{row.place}: with these values, {listed(map(repr, awakened))} needs one too. Add it.")
        if missing and not before:
            unknown = f"id {row.id!r} is unknown, and" if row.id else "there is no id, and"
            raise InputError(
                f"{row.place}: {unknown} {listed(map(repr, missing))} has no value. "
                "Give a proposed trial's id, or every parameter."
            )
        return {name: value for name, value in before.items() if name not in self._space.parameters} | point

    def _is_another(self, stored: Point, told: Point) -> bool:
        def is_far(name: str) -> bool:
            parameter, old, new = self._space.parameters.get(name), stored.get(name), told[name]
            if parameter is None or isinstance(parameter, Choice) or not (is_number(old) and is_number(new)):
                return not _same(old, new)
            scale: Any = math.log if parameter.log and min(old, new) > 0 else float  # type: ignore[type-var,operator]
            return bool(abs(scale(old) - scale(new)) > _ANOTHER_TRIAL * (scale(parameter.high) - scale(parameter.low)))

        chosen = [name for name in told if name not in self._contexts]
        return sum(map(is_far, chosen)) >= len(chosen) / 2


def _nulls(space: Space, row: ToldTrial) -> Point:
    return {name: None for name in row.emptied if space.parameters[name].holds(None)}


def _within_space(space: Space, values: Point) -> Point:
    point: Point = {}
    for name, parameter in space.parameters.items():
        if name in values and parameter.is_active(point):
            point[name] = values[name]
    return point


def _same(a: Value, b: Value) -> bool:
    """Return whether two values are equal, but for the digits that a spreadsheet drops."""
    if isinstance(a, int | float) and isinstance(b, int | float) and is_number(a) and is_number(b):
        return math.isclose(a, b, rel_tol=1e-12) and sign_of(a) == sign_of(b)
    return value_key(a) == value_key(b)


def _change(before: Point, point: Point) -> str:
    names = (name for name in point | before if point.get(name) != before.get(name))
    return listed(f"{name} is {value_text(point.get(name))}, not {value_text(before.get(name))}" for name in names)


def _agrees(row: ToldTrial, state: str, results: Json | None) -> bool:
    return (state != "skipped" or not row.results) and all(
        state == "failed" if isinstance(result, str) else _same(result, with_limits(results or {}).get(name))
        for name, result in row.results.items()
    )
