"""Shows a tuning campaign's trials as rows, and reads edits of their conditions and results."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from acquire.data.cells.text import cell_text
from acquire.errors import InputError
from acquire.loops.core.reader import Told
from acquire.loops.core.tell import Plan
from acquire.loops.tuning.choosing.reasons import rounded_prediction
from acquire.loops.tuning.disallowed import objection
from acquire.loops.tuning.results.answers import ToldTrial, TrialReader
from acquire.loops.tuning.results.match_answers import plan_telling
from acquire.loops.tuning.stored import StoredTuning
from acquire.loops.tuning.trials import StoredTrial
from acquire.notes import held_notes
from acquire.spaces.limits import shown, stored_form, with_limits
from acquire.spaces.parameters import Choice, Parameter, Value, is_number, value_text
from acquire.spaces.read_results import FAILED
from acquire.storage.records import AnswerRecord, Json
from acquire.storage.store import Store
from acquire.web.experiments.sheet import Cells, Column, Sheet, earlier_values, is_for_notes

_MOST_OFFERED = 200


class TuningSheet(Sheet[StoredTrial]):
    """The `reader` parses what is typed, so a sheet that is only shown needs none."""

    noun = "Trial"

    def __init__(self, stored: StoredTuning, store: Store, reader: TrialReader | None) -> None:
        super().__init__(stored, store)
        self._snapshot, self._reader = stored.snapshot(store), reader
        self._space, self.records = self._snapshot.settings.space, self._snapshot.by_key
        self._beside = self._snapshot.shown

    def own_columns(self) -> list[Column]:
        """Columns that tell where a trial stands, such as a vial's place, come before the results."""
        trials, targets = self._snapshot.trials, self._space.targets
        former = [name for trial in trials for name in trial.point if name not in self._space.parameters]
        others = [name for trial in trials for name in with_limits(trial.results) if name not in targets]
        predicted = [name for name in targets if any(name in trial.reason.get("interval", {}) for trial in trials)]
        return [
            *(Column("added", name) for name, cells in self._beside.items() if any(cells) and not is_for_notes(name)),
            *self._conditions.values(),
            *(Column("fixed", name) for name in former),
            *(Column("prediction", name) for name in predicted),
            *(Column("result", name) for name in targets),
            *(Column("fixed", name) for name in others),
            *(Column("added", name) for name in self._beside),
        ]

    def own_cells(self, trial: StoredTrial) -> Cells:
        cells = {self._conditions.get(n, Column("fixed", n)): _text(value) for n, value in trial.point.items()}
        if trial.position is not None:
            cells |= {Column("added", name): column[trial.position] for name, column in self._beside.items()}
        for name, result in shown(stored_form(self._results(trial))).items():
            cells[Column("result" if name in self._space.targets else "fixed", name)] = cell_text(result)
        for name in trial.reason.get("interval", {}):
            middle, low, high = map(cell_text, rounded_prediction(trial, name))
            cells[Column("prediction", name)] = f"{middle} ({low} to {high})"
        return {column.key: cell for column, cell in cells.items()}

    def captions(self, trial: StoredTrial, log: Sequence[Json]) -> Cells:
        proposed, cells = (trial.parameters or {}) if trial.round else {}, self.own_cells(trial)
        captions = {
            column.key: f"{'expected' if column.role == 'context' else 'proposed'} {_text(proposed[name])}"
            for name, column in self._conditions.items()
            if name in proposed and proposed[name] != trial.point.get(name)
        }
        for name in self._space.targets:
            key, told = Column("result", name).key, [cell_text(shown(answer).get(name)) for answer in log]
            captions[key] = earlier_values(told, cells.get(key, ""))
            if "purpose" in trial.reason:
                captions[Column("prediction", name).key] = f"chosen to {trial.reason['purpose']}"
        return captions

    def is_locked(self, trial: StoredTrial) -> bool:
        return bool(trial.holder) or trial.state == "stopped"

    def remark(self, trial: StoredTrial) -> str:
        if trial.state == "pending" and (found := objection(self._snapshot, trial)):
            return f"Not allowed: it {found.replace('`', '')}."
        return "" if self._snapshot.settings.answers_from == "people" else trial.remark or ""

    def edited(self, trial: StoredTrial, typed: Mapping[Column, str]) -> tuple[StoredTrial, Plan]:
        """Tell the whole row afresh, as if the trial had no result yet, so that an emptied cell stays empty."""
        told = self._as_told(trial, typed)
        others = {name: value for name, value in with_limits(trial.results).items() if name not in self._space.targets}
        blank = replace(trial, state="pending", answer=stored_form(others) if told.results and others else None)
        entries = plan_telling(replace(self._snapshot, trials=[blank]), [told], "tell").answers
        entry = entries[0] if entries else AnswerRecord(trial.key, "pending", blank.answer, "tell")
        if trial.state == "skipped" and entry.state == "pending" and not entry.answer:
            entry = replace(entry, state="skipped")
        assert entry.state != "opinion"
        after = replace(trial, state=entry.state, answer=entry.answer, point=entry.parameters or trial.point)
        return after, Plan(answers=[] if after == trial else [entry])

    def _as_told(self, trial: StoredTrial, typed: Mapping[Column, str]) -> ToldTrial:
        """Parse what was typed, and join it to the cells that were left as they are."""
        assert self._reader is not None
        place, texts = f"{self.noun} {trial.key}", {column.name: text for column, text in typed.items()}
        columns = {name: [text] for name, text in texts.items()}
        with held_notes(drop=True):  # They say how a cell was read, which the row then shows.
            (told,) = self._reader.parsed(Told([trial.key], columns, lambda _: place))[1]
        for column, text in typed.items():
            if text and column.name not in (*told.results, *told.values):
                fix = f"Type a number or {FAILED!r}, leave it empty, or skip the trial."
                raise InputError(f"{text!r} is no {column.name}. {fix if column.role == 'result' else 'Correct it.'}")
        results = {name: result for name, result in self._results(trial).items() if name in self._space.targets}
        if any(results.get(name) == FAILED for name in texts):  # A failure is the whole trial's.
            results = {name: result for name, result in results.items() if result != FAILED}
        values = {name: value for name, value in trial.point.items() if name in self._space.parameters}
        return ToldTrial(
            place,
            trial.key,
            {name: result for name, result in results.items() if name not in texts} | told.results,
            {name: value for name, value in values.items() if name not in texts} | told.values,
            [name for name, text in texts.items() if name in self._conditions and not text],
        )

    def _results(self, trial: StoredTrial) -> dict[str, float | str]:
        failed = dict.fromkeys(self._space.targets, FAILED) if trial.state == "failed" else {}
        return {**failed, **self._snapshot.foreknown(trial.key), **with_limits(trial.results)}

    @cached_property
    def _conditions(self) -> dict[str, Column]:
        """The contexts come last, beside the results with which they are filled in."""
        parameters = sorted(self._space.parameters.items(), key=lambda named: named[1].context)
        return {name: Column("context" if p.context else "condition", name, _offered(p)) for name, p in parameters}


def _offered(parameter: Parameter) -> list[str]:
    if isinstance(parameter, Choice) and not parameter.is_numeric and parameter.count <= _MOST_OFFERED:
        return [_text(value) for value in parameter.values]
    return []


def _text(value: Value) -> str:
    return cell_text(value) if is_number(value) else value_text(value)
