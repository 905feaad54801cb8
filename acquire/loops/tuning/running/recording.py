"""Runs one trial on a worker, and commits how it ended."""

import json
import time
from collections import defaultdict
from pathlib import Path
from typing import Protocol
from urllib.parse import quote

from acquire.loops.tuning.running.attempts import Attempt, Ending
from acquire.loops.tuning.running.stopping import Curve, Judge, Lookout
from acquire.loops.tuning.running.transcript import Transcript, sound
from acquire.loops.tuning.settings import TuningSettings
from acquire.loops.tuning.stored import StoredTuning
from acquire.loops.tuning.trials import PROJECTED, stored_trials
from acquire.storage.backend import retried
from acquire.storage.records import AnswerRecord, Json, ProposalRecord

_MOST_REPORTS_KEPT = 200
_SOURCE = "trial"


class Worker(Protocol):
    def run(self, attempt: Attempt) -> Ending: ...

    def close(self) -> None: ...


class Recorder:
    """Shared by the threads of a run. `logs` is their folder, which is named in the history if it `lasts`."""

    def __init__(self, stored: StoredTuning, settings: TuningSettings, logs: Path, *, lasts: bool) -> None:
        self._stored, self._settings, self._logs, self._lasts = stored, settings, logs, lasts
        self._objective, self._sign = next(iter(settings.space.signs.items()))
        self._curves: dict[str, Curve | None] = {}

    def run(self, worker: Worker, trial: ProposalRecord) -> Ending:
        """A trial that is killed from outside runs again, once."""
        started = time.perf_counter()
        ending, attempt = self._attempt(worker, trial)
        if ending.state == "killed":
            with attempt.log.open("a") as log:
                print(f"\nacquire: {ending.remark}, and runs again.", file=log)
            ending, attempt = self._attempt(worker, trial)
        if ending.state == "killed":
            ending = Ending("failed", f"{ending.remark} twice, perhaps for lack of memory")
        if ending.state != "interrupted":
            about = {"seconds": time.perf_counter() - started} | ({"log": str(attempt.log)} if self._lasts else {})
            self._commit(trial, ending, attempt.transcript, about, attempt.lookout.projected)
        return ending

    def _attempt(self, worker: Worker, trial: ProposalRecord) -> tuple[Ending, Attempt]:
        snapshot = self._stored.snapshot()
        space, point = self._settings.space, snapshot.by_key[trial.key].point
        transcript = Transcript(space.targets, takes_bare_number=len(space.signs) == 1)
        transcript.results |= snapshot.foreknown(trial.key)
        may_stop = self._settings.early_stop and len(space.signs) == 1
        lookout = Lookout(self._objective, self._sign, self._judge if may_stop else None)
        log = self._logs / f"{quote(trial.key, safe='')[:200]}.log"
        environment = {"ACQUIRE_PARAMETERS": json.dumps(point), "ACQUIRE_TRIAL": trial.key}
        attempt = Attempt(point, log, environment, transcript, lookout)
        return worker.run(attempt), attempt

    @retried
    def _judge(self) -> Judge:
        stored, space = self._stored, self._settings.space
        with stored.database.read() as store:
            done = [
                p.key for p in stored_trials(store, stored.id) if p.state == "done" and space.accepts(p.answer or {})
            ]
            new = [key for key in done if key not in self._curves]
            reports: defaultdict[str, dict[float, Json]] = defaultdict(dict)
            for entry in store.progress(stored.id, new):
                reports[entry.key][entry.step or 0.0] = entry.answer or {}
        self._curves |= {key: Lookout(self._objective, self._sign, None).curve(reports[key]) for key in new}
        return Judge([curve for key in done if (curve := self._curves[key]) and curve.steps])

    @retried
    def _commit(
        self, trial: ProposalRecord, ending: Ending, transcript: Transcript, about: Json, projected: Json
    ) -> None:
        assert ending.state in ("done", "failed", "stopped")
        steps = sorted(transcript.curve)
        kept = steps[:: -(len(steps) // _MOST_REPORTS_KEPT + 1)][::-1]
        entries = [AnswerRecord(trial.key, "pending", transcript.curve[step], _SOURCE, step=step) for step in kept]
        remark, results = ending.remark, None if ending.state == "failed" else sound(transcript.results)
        if ending.state == "stopped":
            remark, about = f"it could not catch up at step {steps[-1]:g}", about | {PROJECTED: projected}
        with self._stored.database.write() as store:
            now = store.proposals_by_key(self._stored.id, [trial.key])[trial.key]
            # A result that was told meanwhile, or that another run of this trial gave, stands.
            if now.state == "pending" or (ending.state == "done" and now.state != "done"):
                entries.append(AnswerRecord(trial.key, ending.state, results, _SOURCE, remark=remark))
                store.add_answers(self._stored.id, entries)
                store.set_reasons(self._stored.id, {trial.key: now.reason | about})
