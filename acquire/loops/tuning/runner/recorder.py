"""Runs one trial on a worker, and commits how it ended."""

import json
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol
from urllib.parse import quote

from acquire.errors import AcquireError
from acquire.loops.core.budget import budget_left
from acquire.loops.tuning.fidelity.levels import CHECKPOINT, Fidelity
from acquire.loops.tuning.runner.attempt import Attempt, Ending
from acquire.loops.tuning.runner.early_stopping import PLENTY_OF_TRIALS, Curve, StoppingMonitor, StoppingRule
from acquire.loops.tuning.runner.parse_output import OutputParser, sound
from acquire.loops.tuning.settings import TuningSettings
from acquire.loops.tuning.stored import StoredTuning
from acquire.loops.tuning.time_budget import ELAPSED, SECONDS, time_spent
from acquire.loops.tuning.trials import PROJECTED, stored_trials
from acquire.storage.backend import retried
from acquire.storage.records import AnswerRecord, Json, ProposalRecord

_MOST_REPORTS_KEPT = 200
_SOURCE = "trial"
# A running trial is charged this many times in the length of `--time`, at pauses within these seconds.
_CHARGES, _SHORTEST_PAUSE, _LONGEST_PAUSE = 100, 0.5, 30.0


class Worker(Protocol):
    def run(self, attempt: Attempt) -> Ending: ...

    def close(self) -> None: ...


class Recorder:
    """Runs and records trials for all threads of a run.

    `lasts` says that the folder of `logs` outlives the run. Only then is the path of a trial's log stored.
    """

    def __init__(self, stored: StoredTuning, settings: TuningSettings, logs: Path, *, lasts: bool) -> None:
        self._stored, self._settings, self._logs, self._lasts = stored, settings, logs, lasts
        self._objective, self._sign = next(iter(settings.space.signs.items()))
        self._curves: dict[str, Curve] = {}
        self._clock_start = time.perf_counter() - time_spent(settings, stored.snapshot().trials)

    def run(self, worker: Worker, trial: ProposalRecord) -> Ending:
        """Run a trial and commit its ending. One that is killed from outside runs again, once."""
        started, ending = time.perf_counter(), Ending("interrupted")
        try:
            with self._charging(trial):
                ending, attempt = self._attempts(worker, trial)
        finally:
            if ending.state == "interrupted" and self._settings.time:
                self._charge(trial)
        if ending.state != "interrupted":
            about = {SECONDS: time.perf_counter() - started} | ({"log": str(attempt.log)} if self._lasts else {})
            self._commit(trial, ending, attempt.output, about | self._elapsed(), attempt.monitor.projected)
        return ending

    def _elapsed(self) -> Json:
        return {ELAPSED: time.perf_counter() - self._clock_start} if self._settings.time else {}

    @contextmanager
    def _charging(self, trial: ProposalRecord) -> Iterator[None]:
        """Under a time budget, store the running time now and then, so that a kill loses little of it."""
        if not self._settings.time:
            yield
            return
        pause, is_over = min(max(self._settings.time / _CHARGES, _SHORTEST_PAUSE), _LONGEST_PAUSE), threading.Event()

        def charge() -> None:
            while not is_over.wait(pause):
                with suppress(AcquireError):  # The trial's own commit will meet any lasting fault.
                    self._charge(trial)

        thread = threading.Thread(target=charge, daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()

    @retried
    def _charge(self, trial: ProposalRecord) -> None:
        """Count the time so far of a trial that has not ended."""
        with self._stored.database.write() as store:
            now = store.proposals_by_key(self._stored.id, [trial.key])[trial.key]
            store.set_reasons(self._stored.id, {trial.key: now.reason | self._elapsed()})

    def _attempts(self, worker: Worker, trial: ProposalRecord) -> tuple[Ending, Attempt]:
        ending, attempt = self._attempt(worker, trial)
        if ending.state == "killed":
            with attempt.log.open("a") as log:
                print(f"\nacquire: {ending.remark}, and runs again.", file=log)
            ending, attempt = self._attempt(worker, trial)
        if ending.state == "killed":
            ending = Ending("failed", f"{ending.remark} twice, perhaps for lack of memory")
        return ending, attempt

    def _attempt(self, worker: Worker, trial: ProposalRecord) -> tuple[Ending, Attempt]:
        snapshot = self._stored.snapshot()
        space, point = self._settings.space, snapshot.by_key[trial.key].point
        output = OutputParser(
            space.targets, takes_bare_number=len(space.signs) == 1, known=snapshot.foreknown(trial.key)
        )
        has_fidelity = Fidelity.of(space) is not None  # Then promotion does what early stopping would.
        may_stop = self._settings.early_stop and len(space.signs) == 1 and not has_fidelity and not space.match
        monitor = StoppingMonitor(self._objective, self._sign, point, self._rule if may_stop else None)
        log = self._logs / f"{quote(trial.key, safe='')[:200]}.log"
        environment = {"ACQUIRE_PARAMETERS": json.dumps(point), "ACQUIRE_TRIAL": trial.key}
        if has_fidelity and self._settings.checkpoints:
            name = quote(trial.reason.get(CHECKPOINT, trial.key), safe="")
            (folder := self._logs.absolute() / self._settings.checkpoints / name).mkdir(parents=True, exist_ok=True)
            environment["ACQUIRE_CHECKPOINT"] = str(folder)
        attempt = Attempt(point, log, environment, output, monitor, environment.get("ACQUIRE_CHECKPOINT"))
        return worker.run(attempt), attempt

    @retried
    def _rule(self) -> StoppingRule:
        stored, space = self._stored, self._settings.space
        with stored.database.read() as store:
            trials = stored_trials(store, stored.id)
            done = {
                trial.key: trial.point for trial in trials if trial.state == "done" and space.accepts(trial.results)
            }
            left = budget_left(store.campaign(stored.id).budget, trials)
            new = [key for key in done if key not in self._curves]
            reports: defaultdict[str, dict[float, Json]] = defaultdict(dict)
            for entry in store.progress(stored.id, new):
                reports[entry.key][entry.step or 0.0] = entry.answer or {}
        for key in new:
            self._curves[key] = StoppingMonitor(self._objective, self._sign, done[key], None).curve(reports[key])
        curves = [self._curves[key] for key in done if self._curves[key].steps]
        return StoppingRule(curves, is_early=left is None or left >= PLENTY_OF_TRIALS)

    @retried
    def _commit(
        self, trial: ProposalRecord, ending: Ending, output: OutputParser, about: Json, projected: Json
    ) -> None:
        assert ending.state in ("done", "failed", "stopped")
        steps = sorted(output.curve)
        stride = len(steps) // _MOST_REPORTS_KEPT + 1
        kept = sorted(steps[::-stride])  # Counted from the end, to keep the last.
        entries = [AnswerRecord(trial.key, "pending", output.curve[step], _SOURCE, step=step) for step in kept]
        remark, results = ending.remark, None if ending.state == "failed" else sound(output.results)
        point = None
        if results and (measured := [name for name in self._settings.space.contexts if name in results]):
            point = self._stored.snapshot().by_key[trial.key].point | {name: results.pop(name) for name in measured}
        if ending.state == "stopped":
            remark, about = f"it could not catch up at step {steps[-1]:g}", about | {PROJECTED: projected}
        with self._stored.database.write() as store:
            now = store.proposals_by_key(self._stored.id, [trial.key])[trial.key]
            # A result that was told meanwhile, or that another run of this trial gave, stands.
            if now.state == "pending" or (ending.state == "done" and now.state != "done"):
                entries.append(AnswerRecord(trial.key, ending.state, results, _SOURCE, point, remark))
                store.add_answers(self._stored.id, entries)
                store.set_reasons(self._stored.id, {trial.key: now.reason | about})
