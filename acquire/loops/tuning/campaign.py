"""The tuning campaign, as Python callers and the command line see it."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from acquire.data.reading import PathLike, read_table
from acquire.data.writing import to_frame, write_whole
from acquire.errors import InputError
from acquire.loops.campaign import Campaign
from acquire.loops.changes import whole_number
from acquire.loops.paths import keep_aside
from acquire.loops.tuning import files, importing
from acquire.loops.tuning.opening import save_edit
from acquire.loops.tuning.options import TuningChanges
from acquire.loops.tuning.stored import StoredTuning
from acquire.loops.tuning.table_edits import edited_rows, with_table
from acquire.loops.tuning.telling import plan_telling
from acquire.loops.tuning.told import Answers, Told, read_told
from acquire.loops.tuning.trials import finished
from acquire.notes import held_notes
from acquire.storage.backend import retried

if TYPE_CHECKING:
    from acquire.loops.tuning.proposing import Proposer
    from acquire.models.predictor import Predictor


@dataclass(frozen=True, eq=False)
class Trial:
    """Parameters to try. `reason` has its `score`, and each result's `prediction` and `interval`, if known."""

    id: str
    round: int
    parameters: dict[str, Any]
    reason: dict[str, Any]


class TuningCampaign(Campaign):
    """Made by `acquire.tune` or `acquire.resume`."""

    def __init__(self, stored: StoredTuning, given: TuningChanges) -> None:
        super().__init__(stored.database, stored.id, stored.snapshot().record.name)
        self._stored, self._given = stored, given

    def ask(
        self, batch: int | None = None, *, pending: bool = False, out: PathLike | None = None, device: str | None = None
    ) -> list[Trial]:
        """New trials, or with `pending` the outstanding ones again. `out` also writes them to a file.

        The list is shorter than the batch, or empty, when the budget or the space runs out.
        `batch` and `device` hold for this call only.
        """
        if batch is not None and pending:
            raise InputError("--batch asks for new trials and --pending for outstanding ones. Use one of them.")
        size = None if batch is None else whole_number("--batch", batch, least=1)
        path = None if out is None else files.output_path(self._stored, out)
        records = self._stored.snapshot().pending if pending else self._proposer.propose(size=size, device=device)
        if path is not None:
            snapshot = self._stored.snapshot()
            files.write_trials(snapshot, path, [snapshot.by_key[record.key] for record in records])
        return [
            Trial(r.key, r.round or 0, dict(getattr(r, "point", r.parameters or {})), deepcopy(r.reason))
            for r in records
        ]

    def tell(self, answers: Answers) -> dict[str, int]:
        """Store `{id: result}`, or rows with an `id` or the parameters, and the results: all of it, or none.

        Counts the trials that were `new`, `corrected` or `unchanged`, and those left `empty`.
        """
        with held_notes():
            return self._store(read_told(answers, self._stored.snapshot()), "tell")

    @retried
    def add(self, source: Any, *, study: str | None = None) -> dict[str, int]:
        """Add earlier trials from a table, an Optuna study or an Ax snapshot, or rows to a table of candidates.

        Counts those `added` and `already_there`, and new `answers` for the latter.
        """
        snapshot = self._stored.snapshot()
        settings = snapshot.settings
        with held_notes():
            if snapshot.rows and importing.is_table(source):
                table = read_table(source, [*settings.space.targets, *settings.space.parameters])
                edit = edited_rows(table, settings, snapshot, adding=True)
                with self._database.write() as store:
                    save_edit(store, self._stored, snapshot, with_table(settings, edit.rows.candidates, {}), edit)
                added = len(edit.rows.candidates) - len(snapshot.rows.candidates)
                answers = sum(row.id in snapshot.rows.candidates.positions for row in edit.told)
                return {"added": added, "already_there": len(table) - added, "answers": answers}
            counts = self._store(importing.read_earlier(source, study, snapshot), "import")
        added = len(self._stored.snapshot().trials) - len(snapshot.trials)
        answers = counts["new"] + counts["corrected"] - added
        return {"added": added, "already_there": counts["unchanged"] + answers, "answers": answers}

    def run(self, progress: Callable[[dict[str, Any]], None] | None = None) -> dict[str, Any]:
        """Run or simulate trials until the budget or the space runs out.

        `progress` gets the status after each trial, with that trial under `trial`. Returns the last status.
        """
        from acquire.loops.tuning.running.runner import run_trials

        def report(key: str) -> None:
            if progress:
                trial = self._stored.snapshot().by_key[key]
                progress(
                    self.status()
                    | {"trial": deepcopy(trial.summary()) | {"state": trial.state, "remark": trial.remark}}
                )

        run_trials(
            self._stored,
            self._given.objective,
            lambda **options: self._proposer.propose(**options),
            report,
            self._cluster,
        )
        return self.status()

    def best(self) -> dict[str, Any]:
        """As `acquire best --json`."""
        from acquire.loops.tuning.best import model_picks

        snapshot = self._stored.snapshot()
        best = [snapshot.by_key[key].summary() for key in snapshot.settings.space.best(finished(snapshot.trials))]
        return deepcopy({"name": self.name, "best": best, "model_picks": model_picks(snapshot)})

    def export(self, out: PathLike | None = None) -> pd.DataFrame:
        """Each finished trial: `id`, its parameters and its results. `out` also writes them to a file.

        A `.json` file is an Ax snapshot, which has the failed and pending trials too.
        """
        path = None if out is None else files.output_path(self._stored, out, may_be_snapshot=True)
        snapshot = self._stored.snapshot()
        done = [trial for trial in snapshot.trials if trial.state == "done"]
        if path is not None and files.is_snapshot(path):
            from acquire.strategies.search.ax_format import snapshot_bytes

            trials = [(trial.point, trial.state, trial.results) for trial in snapshot.trials]
            content = snapshot_bytes(self.name, snapshot.settings.space, trials)
            if path.exists():
                keep_aside(path)
            write_whole(path, content)
        elif path is not None:
            files.write_trials(snapshot, path, done)
        return to_frame(files.trial_columns(snapshot, done))

    def model(self, *, device: str | None = None) -> "Predictor":
        """The response surface, fitted on the finished trials."""
        from acquire.loops.exporting import tuning_model

        return tuning_model(self._stored.snapshot(), self._given.supplied(), device)

    @cached_property
    def _proposer(self) -> "Proposer":
        from acquire.loops.tuning.proposing import Proposer  # Only now is torch needed.

        return Proposer(self._stored, self._given.supplied())

    @retried
    def _store(self, told: Sequence[Told], source: str) -> dict[str, int]:
        with self._database.write() as store:
            return plan_telling(self._stored.snapshot(store), told, source).save(store, self._stored.id)

    def _hand_out(self, batch: Sequence[Trial]) -> str:
        """For the command line: write the batch to a file that we name."""
        snapshot = self._stored.snapshot()
        return str(files.write_batch_unnamed(snapshot, [snapshot.by_key[trial.id] for trial in batch]))
