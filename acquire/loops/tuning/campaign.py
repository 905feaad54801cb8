"""The tuning campaign, as Python callers and the command line see it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from acquire.data.cells.locale import reading
from acquire.data.cells.text import fold
from acquire.data.files.read import PathLike, read_table
from acquire.data.files.write import to_frame
from acquire.errors import AcquireError, InputError, counted, listed
from acquire.loops.core.budget import budget_left
from acquire.loops.core.campaign import Campaign
from acquire.loops.core.leases import RELEASED
from acquire.loops.core.notebook import Batch
from acquire.loops.core.options import id_list
from acquire.loops.core.propose import Ask
from acquire.loops.core.reader import Answers
from acquire.loops.core.sources import AnswerSource
from acquire.loops.core.tell import undo
from acquire.loops.tuning.batch_files import AX_SNAPSHOT, TuningFiles, is_ax_snapshot
from acquire.loops.tuning.candidates.edit_candidates import edited_rows, with_table
from acquire.loops.tuning.candidates.table_rules import with_ruled_out
from acquire.loops.tuning.choosing.reasons import objection_column
from acquire.loops.tuning.disallowed import note_disallowed
from acquire.loops.tuning.fidelity.levels import comparable, fidelity_status
from acquire.loops.tuning.findings.advice import needs_fit
from acquire.loops.tuning.importing import import_trials
from acquire.loops.tuning.options import TuningChanges
from acquire.loops.tuning.reopen import save_edit
from acquire.loops.tuning.results.record_trials import tell_trials
from acquire.loops.tuning.results.wild_results import noting_wild_results
from acquire.loops.tuning.sources import Simulation
from acquire.loops.tuning.status import rating, scales_of
from acquire.loops.tuning.stored import Snapshot, StoredTuning
from acquire.loops.tuning.trials import StoredTrial
from acquire.notes import held_notes, inform, note
from acquire.spaces.candidates import without_marked_results
from acquire.spaces.rules.contexts import read_given
from acquire.storage.backend import retried
from acquire.storage.records import ProposalRecord

if TYPE_CHECKING:
    from acquire.loops.tuning.propose import TuningRounds
    from acquire.models.predictor import Predictor


@dataclass(frozen=True, eq=False)
class Trial:
    """Parameters to try.

    Attributes:
        id: The id by which to tell its results.
        round: The round that chose it.
        parameters: The value of each active parameter.
        reason: What was known then: its `score`, and each result's `prediction` and `interval`.
    """

    id: str
    round: int
    parameters: dict[str, Any]
    reason: dict[str, Any]


class TuningCampaign(Campaign[Trial]):
    """Chooses trials in a space, or from a table. Made by `acquire.tune` or `acquire.resume`."""

    _stored: StoredTuning

    def __init__(self, stored: StoredTuning, given: TuningChanges) -> None:
        super().__init__(stored, TuningFiles(stored), given.method_objects())
        self._objective, self._next_given = given.objective, given.given

    def ask(
        self,
        batch: int | None = None,
        *,
        given: Mapping[str, object] | None = None,
        pending: bool = False,
        out: PathLike | None = None,
        device: str | None = None,
    ) -> Batch[Trial]:
        """Propose new trials. The list is short, or empty, when the budget runs out or nothing is left to try.

        Args:
            batch: How many to propose, this time only. Default: the campaign's batch size.
            given: The values that the contexts will have in these trials, as far as they are known.
            pending: Give the outstanding proposals again, and make no new ones.
            out: A file to write them to as well.
            device: Where to fit the model, this time only.
        """
        if pending and given:
            raise InputError("--given is for new trials. Fill in the contexts of pending ones with their results.")
        if not pending:
            given, self._next_given = given or self._next_given, None
        settings = self._stored.snapshot().settings if given else None
        contexts = read_given(settings.space, given, is_bounded=not settings.table) if settings else {}
        trials = self._ask(Ask(size=batch, device=device, contexts=[contexts]), pending=pending, out=out)
        if not trials and not pending:
            self._note_other_contexts(contexts)
        if pending:
            note_disallowed(self._stored.snapshot())
        return trials

    def tell(self, answers: Answers, *, sheet: str | None = None, overrule: bool = False) -> dict[str, int]:
        """Store results: all of them, or none if any is wrong.

        Args:
            answers: `{id: number}` or `{id: {result: number}}`; or dicts, a DataFrame or a file with the results and
                either `id` or the parameters. Other columns are kept too.
            sheet: The sheet to read, if the file is a workbook.
            overrule: Store a file's values even where they were corrected since that file was last told.

        Returns:
            The numbers of trials that were `new`, `corrected`, `unchanged` and left `empty`.
        """
        with held_notes(), reading(sheet=sheet), noting_wild_results(self._stored):
            return tell_trials(self._stored, answers, overrule=overrule)

    @retried
    def undo(self, ids: Iterable[object] | str) -> None:
        """Make ended or skipped trials pending again. With a command or function, the next `run` runs them first.

        Args:
            ids: Their ids.
        """
        keys = id_list(ids)
        with self._database.write() as store:
            before = self._stored.snapshot(store)
            undo(store, self._id, keys)
            if before.settings.answers_from in ("command", "function"):
                # An imported trial is undone to discard its result, and is outside the budget.
                ours = [t.key for t in map(before.by_key.__getitem__, keys) if t.round and t.state != "pending"]
                store.set_holder(self._id, ours, RELEASED)

    @retried
    def add(self, source: Any, *, study: str | None = None, sheet: str | None = None) -> dict[str, int]:
        """Import earlier trials, queue trials that have no result, or add rows to a table of candidates.

        Args:
            source: A DataFrame or a table's file; an Optuna study or database; or an Ax client or snapshot.
            study: The Optuna study's name, if the database holds several.
            sheet: The sheet to read, if the file is a workbook.

        Returns:
            The numbers `added` and `already_there`, and of new `answers` for the latter. Also those of trials `queued`
            and `left_out`, if there are any.
        """
        snapshot = self._stored.snapshot()
        settings = snapshot.settings
        with held_notes(), reading(sheet=sheet), noting_wild_results(self._stored):
            if snapshot.rows and import_trials.is_table(source):
                table = read_table(source, [*settings.space.targets, *settings.space.parameters])
                table = without_marked_results(table, settings.space.targets, settings.missing)
                edit = edited_rows(table, settings, snapshot, adding=True)
                settings = with_table(settings, edit.rows.candidates, {})
                edit = replace(edit, rows=with_ruled_out(edit.rows, settings, None))
                with self._database.write() as store:
                    save_edit(store, self._stored, snapshot, settings, edit)
                added = len(edit.rows.candidates) - len(snapshot.rows.candidates)
                answers = sum(row.id in snapshot.rows.candidates.positions for row in edit.told)
                return {"added": added, "already_there": len(table) - added, "answers": answers}
            return import_trials.add_trials(self._stored, source, study)

    def advise(self, *, device: str | None = None) -> dict[str, Any]:
        """Say whether to go on: return the status's `advice`, after fitting a model if the results have changed.

        Args:
            device: Where to fit the model, this time only.
        """
        snapshot = self._stored.snapshot()
        if needs_fit(snapshot.settings, snapshot.record.grade, snapshot.trials):
            try:
                self._rounds.refresh_outlook(device)
            except AcquireError as error:  # Commands ask for advice after their own work, which must stand.
                note(f"No model could be fitted for advice. {error}")
        return dict(self.status()["advice"])

    def best(self) -> dict[str, Any]:
        """Return the best trial, or the Pareto set, as `acquire best --json` does."""
        from acquire.loops.tuning.findings.best import model_picks

        snapshot = self._stored.snapshot()
        space, trials = snapshot.settings.space, snapshot.trials
        results = comparable(space, trials)
        best = [snapshot.by_key[key].summary() | rating(space, results, key) for key in space.best(results)]
        fidelity = {"fidelity": found} if (found := fidelity_status(space, trials)) else {}
        scales = {"scales": scales_of(space, results)} if space.is_weighted and best else {}
        return deepcopy({"name": self.name, "best": best, "model_picks": model_picks(snapshot), **fidelity, **scales})

    def export(self, out: PathLike | None = None, *, all: bool = False) -> pd.DataFrame:
        """Return the finished trials: `id`, their parameters, results and any added columns.

        Args:
            out: A file to write them to as well. A `.json` file is an Ax snapshot, with the failed and pending trials
                too.
            all: Give the pending, failed, stopped and skipped trials too, each one's `state`, and a column
                `not allowed` if any breaks a rule.
        """
        path = None if out is None else self._files.checked_path(out, [AX_SNAPSHOT])
        snapshot = self._stored.snapshot()
        wanted = [trial for trial in snapshot.trials if all or trial.state == "done"]
        columns = dict(self._files.columns([trial.key for trial in wanted], Path(), ""))
        if all:
            columns |= objection_column(snapshot, wanted)
            columns["trial state" if "state" in map(fold, columns) else "state"] = [trial.state for trial in wanted]
        if path is not None and is_ax_snapshot(path):
            from acquire.ax_formats.snapshot import snapshot_bytes

            trials = [(trial.point, trial.state, trial.results) for trial in snapshot.trials]
            self._files.write(path, snapshot_bytes(self.name, snapshot.settings.space, trials))
        elif path is not None:
            self._files.write(path, columns)
            if not all:
                _note_what_export_omits(snapshot)
        return to_frame(columns)

    def model(self, *, device: str | None = None) -> "Predictor":
        """Fit a model that predicts the results from the parameters.

        Args:
            device: Where to fit the model, this time only.
        """
        from acquire.loops.tuning.export_model import tuning_model

        return tuning_model(self._stored.snapshot(), self._method_objects, device)

    @cached_property
    def _rounds(self) -> "TuningRounds":
        from acquire.loops.tuning.propose import TuningRounds

        return TuningRounds(self._stored, self._method_objects)

    def _note_other_contexts(self, given: Mapping[str, object]) -> None:
        """Explain an empty batch, if other contexts might have filled it."""
        snapshot = self._stored.snapshot()
        names, has_budget = snapshot.settings.space.contexts, budget_left(snapshot.record.budget, snapshot.trials) != 0
        if names and has_budget and self.status()["open"] != 0:
            now = listed(f"{name}={given[name]}" if name in given else f"{name} unknown" for name in names)
            note(f"No trial is left to propose with {now}. Other values of --given may have some.")

    def _source(self) -> AnswerSource:
        if self._stored.snapshot().settings.simulate:
            return Simulation(self._stored)
        from acquire.loops.tuning.runner.scheduler import TrialRunner

        return TrialRunner(self._stored, self._objective, self._cluster)

    def _described(self, records: Sequence[ProposalRecord]) -> list[Trial]:
        points = (r.point if isinstance(r, StoredTrial) else r.parameters or {} for r in records)
        return [
            Trial(r.key, r.round or 0, deepcopy(p), deepcopy(r.reason)) for r, p in zip(records, points, strict=True)
        ]


def _note_what_export_omits(snapshot: Snapshot) -> None:
    """Say what an export of the finished trials does not show."""
    states = Counter(trial.state for trial in snapshot.trials if trial.state in ("failed", "stopped", "skipped"))
    if states:
        left_out = listed(counted(count, f"{state} trial") for state, count in states.items())
        inform(f"Left out {left_out}. `export --all` writes every trial, with its state.")
    if broken := [t.key for t in snapshot.trials if t.state == "done" and not snapshot.settings.space.allows(t.point)]:
        inform(f"A rule does not allow id {listed(broken)}. `export --all` marks such trials.")
