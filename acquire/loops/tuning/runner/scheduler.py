"""Keeps the workers busy until the budget, the time or the space runs out."""

import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from acquire.errors import AcquireError, InputError, as_typed
from acquire.loops.core import tell
from acquire.loops.core.batch_files import file_stem
from acquire.loops.core.cluster import connected
from acquire.loops.core.processes import ProcessSet
from acquire.loops.core.sources import AnswerSource, Report, Work
from acquire.loops.tuning.runner.attempt import Ending
from acquire.loops.tuning.runner.command_worker import CommandWorker, check_command, check_metrics
from acquire.loops.tuning.runner.dask_worker import RemoteWorker
from acquire.loops.tuning.runner.function_worker import FunctionWorker, InlineWorker, check_function, packed
from acquire.loops.tuning.runner.recorder import Recorder, Worker
from acquire.loops.tuning.settings import TuningSettings
from acquire.loops.tuning.stored import Snapshot, StoredTuning
from acquire.loops.tuning.time_budget import is_out_of_time
from acquire.loops.tuning.trials import FAILURES_AT_START, finished
from acquire.notes import held_notes, note
from acquire.storage.backend import retried
from acquire.storage.records import ProposalRecord

_FAILURES_IN_A_ROW = 15


class TrialRunner(AnswerSource):
    """Runs trials as a command or a function. `objective` is the function that the caller passed, if any."""

    def __init__(self, stored: StoredTuning, objective: object, cluster: str | None) -> None:
        self._stored, self._objective, self._cluster = stored, objective, cluster

    def serve(self, work: Work, report: Report) -> None:
        stored, snapshot = self._stored, self._stored.snapshot()
        settings = snapshot.settings
        with ExitStack() as stack:
            logs = stack.enter_context(_log_folder(stored, snapshot))
            workers, processes = _workers(settings, self._objective, self._cluster, stack)
            logs.mkdir(parents=True, exist_ok=True)
            recorder = Recorder(stored, settings, logs, lasts=stored.database.lasts)
            threads = stack.enter_context(ThreadPoolExecutor(len(workers)))
            # On the way out, this comes first: it makes the threads stop their processes, and return.
            stack.callback(setattr, processes, "is_closing", True)

            def start(worker: Worker, trial: ProposalRecord) -> Future[Ending]:
                if not isinstance(worker, InlineWorker):
                    return threads.submit(recorder.run, worker, trial)
                future = Future[Ending]()
                future.set_result(recorder.run(worker, trial))
                return future

            def more(idle: int) -> list[ProposalRecord]:
                while trials := work.take(max(settings.batch, idle), may_wait=idle == len(workers)):
                    if allowed := _allowed(stored, trials):
                        return allowed
                return []

            def report_trial(key: str) -> None:
                report(stored.snapshot().by_key[key].progress())

            def has_time() -> bool:
                return not settings.time or not is_out_of_time(settings, stored.snapshot().trials)

            has_succeeded = bool(finished(snapshot.trials))
            if failed := _keep_busy(workers, start, more, report_trial, has_time, has_succeeded=has_succeeded):
                _give_up(stored, failed)


def _keep_busy(
    workers: Sequence[Worker],
    start: Callable[[Worker, ProposalRecord], Future[Ending]],
    more: Callable[[int], list[ProposalRecord]],
    report: Callable[[str], None],
    has_time: Callable[[], bool],
    *,
    has_succeeded: bool,
) -> list[str]:
    """Returns the ids of the last trials if so many failed in a row that no more were started."""
    idle, backlog = list(workers), deque[ProposalRecord]()
    running: dict[Future[Ending], tuple[Worker, str]] = {}
    failed: list[str] = []
    while True:
        is_broken = len(failed) >= (_FAILURES_IN_A_ROW if has_succeeded else FAILURES_AT_START)
        while idle and not is_broken and has_time():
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
        f"Mend the cause, then run `acquire resume`. To rerun these, first: {as_typed(['acquire', 'undo', *failed])}"
    )


def _workers(
    settings: TuningSettings, objective: Any, address: str | None, stack: ExitStack
) -> tuple[list[Worker], ProcessSet]:
    function = None
    if settings.command:
        with held_notes(drop=True):
            check_command(settings)
        check_metrics(settings, is_shared=bool(address))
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
    processes = ProcessSet()
    stack.callback(processes.close)
    workers: list[Worker] = []
    count = settings.workers if settings.workers > 1 else None
    if cluster := stack.enter_context(connected(address, count)):
        return [RemoteWorker(settings, processes, cluster, function) for _ in range(count or cluster.slots)], processes
    for environment in _gpu_environments(settings.workers):
        if settings.command:
            workers.append(CommandWorker(settings, processes, environment))
        elif callable(objective) and function is None:
            workers.append(InlineWorker(settings, objective))
        else:
            workers.append(FunctionWorker(settings, processes, environment, function))
        stack.callback(workers[-1].close)
    return workers, processes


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
    """Skip the trials that the space no longer allows, which a dead or interrupted process may have left."""
    settings = stored.snapshot().settings
    is_fit = settings.space.allows if settings.table else settings.space.holds
    unfit = [trial.key for trial in trials if trial.holder is not None and not is_fit(trial.parameters or {})]
    if unfit:
        with stored.database.write() as store:
            tell.skip(store, stored.id, unfit, "trial")
        note(f"Skipped the unfinished trials that the space no longer allows: {', '.join(unfit)}.")
    return [trial for trial in trials if trial.key not in unfit]
