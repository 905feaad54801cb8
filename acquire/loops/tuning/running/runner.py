"""Keeps the workers busy until the budget or the space runs out."""

import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from acquire.errors import AcquireError, InputError
from acquire.loops import leases, skipping
from acquire.loops.cluster import connected
from acquire.loops.paths import file_stem
from acquire.loops.tuning.running.attempts import Ending
from acquire.loops.tuning.running.children import Family
from acquire.loops.tuning.running.commands import CommandWorker, check_command
from acquire.loops.tuning.running.functions import FunctionWorker, InlineWorker, check_function, packed
from acquire.loops.tuning.running.recording import Recorder, Worker
from acquire.loops.tuning.running.remote import RemoteWorker
from acquire.loops.tuning.settings import TuningSettings
from acquire.loops.tuning.stored import Snapshot, StoredTuning
from acquire.loops.tuning.telling import plan_telling
from acquire.loops.tuning.told import Told
from acquire.loops.tuning.trials import FAILURES_AT_START, finished
from acquire.notes import held_notes, note
from acquire.storage.backend import retried
from acquire.storage.records import ProposalRecord

Propose = Callable[..., list[ProposalRecord]]

_FAILURES_IN_A_ROW = 15


def run_trials(
    stored: StoredTuning, objective: object, propose: Propose, report: Callable[[str], None], address: str | None
) -> None:
    """`objective` is the function that the caller passed, if any. `report` gets the id of each trial that ends."""
    snapshot = stored.snapshot()
    settings, database = snapshot.settings, stored.database
    if settings.simulate:
        _simulate(stored, propose, report)
        return
    with ExitStack() as stack:
        holder = stack.enter_context(leases.holding(database, stored.id))
        logs = stack.enter_context(_log_folder(stored, snapshot))
        workers, family = _workers(settings, objective, address, stack)
        logs.mkdir(parents=True, exist_ok=True)
        recorder = Recorder(stored, settings, logs, lasts=database.lasts)
        threads = stack.enter_context(ThreadPoolExecutor(len(workers)))
        # On the way out, this comes first: it makes the threads stop their children, and return.
        stack.callback(setattr, family, "is_closing", True)

        def start(worker: Worker, trial: ProposalRecord) -> Future[Ending]:
            if not isinstance(worker, InlineWorker):
                return threads.submit(recorder.run, worker, trial)
            future = Future[Ending]()
            future.set_result(recorder.run(worker, trial))
            return future

        def more(idle: int) -> list[ProposalRecord]:
            trials = _allowed(stored, leases.reclaim(database, stored.id, holder))
            trials = trials or propose(size=max(settings.batch, idle), holder=holder)
            if trials or idle < len(workers):
                return trials
            return _allowed(stored, leases.wait_for_others(database, stored.id, holder))

        if failed := _keep_busy(workers, start, more, report, has_succeeded=bool(finished(snapshot.trials))):
            _give_up(stored, failed)


def _keep_busy(
    workers: Sequence[Worker],
    start: Callable[[Worker, ProposalRecord], Future[Ending]],
    more: Callable[[int], list[ProposalRecord]],
    report: Callable[[str], None],
    *,
    has_succeeded: bool,
) -> list[str]:
    """Returns the ids of the last trials if so many failed in a row that no more were started."""
    idle, backlog = list(workers), deque[ProposalRecord]()
    running: dict[Future[Ending], tuple[Worker, str]] = {}
    failed: list[str] = []
    while True:
        is_broken = len(failed) >= (_FAILURES_IN_A_ROW if has_succeeded else FAILURES_AT_START)
        while idle and not is_broken:
            backlog.extend([] if backlog else more(len(idle)))
            if not backlog:
                break
            worker, trial = idle.pop(0), backlog.popleft()
            running[start(worker, trial)] = worker, trial.key
        if not running:
            return failed if is_broken else []
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            worker, key = running.pop(future)
            idle.append(worker)
            failed = [*failed, key] if future.result().state == "failed" else []
            has_succeeded = has_succeeded or not failed
            report(key)


def _give_up(stored: StoredTuning, failed: Sequence[str]) -> None:
    last = stored.snapshot().by_key[failed[-1]]
    log = f" Its log is {last.reason['log']}." if "log" in last.reason else ""
    raise AcquireError(
        f"Stopped, as {len(failed)} trials in a row failed. Trial {last.key} failed because {last.remark}.{log} "
        "Mend the cause, then run `acquire resume`."
    )


def _workers(
    settings: TuningSettings, objective: Any, address: str | None, stack: ExitStack
) -> tuple[list[Worker], Family]:
    function = None
    if settings.command:
        with held_notes(drop=True):
            check_command(settings)
    elif not settings.objective:
        raise InputError(
            "This campaign has no command or objective, and is no simulation. Use ask and tell, or give one."
        )
    elif not settings.objective.startswith("<"):
        check_function(settings, None)
    elif not callable(objective):
        raise InputError(
            f"This campaign's objective is a Python function, {settings.objective[1:-1]}. "
            "Pass it again as acquire.resume(..., objective=...), or name it with --objective."
        )
    elif settings.workers > 1 or settings.timeout or address:
        function = packed(objective)
    family = Family()
    stack.callback(family.close)
    workers: list[Worker] = []
    count = settings.workers if settings.workers > 1 else None
    if cluster := stack.enter_context(connected(address, count)):
        return [RemoteWorker(settings, family, cluster, function) for _ in range(count or cluster.slots)], family
    for environment in _gpu_environments(settings.workers):
        if settings.command:
            workers.append(CommandWorker(settings, family, environment))
        elif callable(objective) and function is None:
            workers.append(InlineWorker(settings, objective))
        else:
            workers.append(FunctionWorker(settings, family, environment, function))
        stack.callback(workers[-1].close)
    return workers, family


def _gpu_environments(workers: int) -> list[dict[str, str]]:
    """Where there are several GPUs and several workers, each worker sees one."""
    gpus: list[str] = []
    if workers > 1 and (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        gpus = [gpu.strip() for gpu in visible.split(",")]
    elif workers > 1:
        import torch

        gpus = [str(number) for number in range(torch.cuda.device_count())]
    return [{"CUDA_VISIBLE_DEVICES": gpus[worker % len(gpus)]} if len(gpus) > 1 else {} for worker in range(workers)]


@contextmanager
def _log_folder(stored: StoredTuning, snapshot: Snapshot) -> Iterator[Path]:
    if stored.database.lasts:
        path = stored.database.path or Path(snapshot.settings.folder, "acquire")
        yield path.with_name(f"{path.stem}-logs") / f"{stored.id}-{file_stem(snapshot.record.name)}"
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)


@retried
def _allowed(stored: StoredTuning, trials: list[ProposalRecord]) -> list[ProposalRecord]:
    """Of trials that a dead or interrupted process left. Those that the space no longer allows are skipped."""
    if not trials:
        return []
    settings = stored.snapshot().settings
    unfit = [t.key for t in trials if not settings.table and not settings.space.holds(t.parameters or {})]
    if unfit:
        with stored.database.write() as store:
            skipping.skip(store, stored.id, unfit, "trial")
        note(f"Skipped the unfinished trials that the space no longer allows: {', '.join(unfit)}.")
    return [trial for trial in trials if trial.key not in unfit]


@retried
def _simulate(stored: StoredTuning, propose: Propose, report: Callable[[str], None]) -> None:
    """Revealing a result twice changes nothing, so a simulation needs no lease."""
    while batch := stored.snapshot().pending or propose():
        with held_notes(drop=True), stored.database.write() as store:
            snapshot = stored.snapshot(store)
            assert snapshot.rows
            # A row that lacks one of its results has failed: nothing more will come.
            lacking = dict.fromkeys(snapshot.settings.space.targets, "no result")
            table = snapshot.rows.candidates
            told = [Told("", t.key, lacking | table.results_at(table.positions[t.key])) for t in batch]
            plan_telling(snapshot, told, "simulation").save(store, stored.id)
        for trial in batch:
            report(trial.key)
