"""Runs trials on a Dask cluster, each in a subprocess of a worker, just as they would run here."""

import tempfile
import threading
import time
import uuid
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from acquire.errors import AcquireError
from acquire.loops.core.cluster import Cluster
from acquire.loops.core.processes import ProcessSet
from acquire.loops.tuning.runner.attempt import Attempt, Ending, log_tail
from acquire.loops.tuning.runner.command_worker import CommandWorker
from acquire.loops.tuning.runner.function_worker import FunctionWorker
from acquire.loops.tuning.settings import TuningSettings

_POLL_SECONDS = 0.2
_LOG_BYTES = 2**24
_DIED = Ending("killed", "its worker died")


class RemoteWorker:
    """Runs trials on a cluster. `function` is a packed objective. `processes` only says when to give up."""

    def __init__(self, settings: TuningSettings, processes: ProcessSet, cluster: Cluster, function: str | None) -> None:
        self._settings, self._processes, self._client, self._function = settings, processes, cluster.client, function

    def run(self, attempt: Attempt) -> Ending:
        from distributed import Event, KilledWorker

        key, sent = f"trial-{uuid.uuid4().hex}", replace(attempt, monitor=attempt.monitor.as_of_now())
        future = self._client.submit(_run, _Opaque(self._settings, sent, self._function), key=key, pure=False)
        try:
            while not future.done():
                if self._processes.is_closing:
                    return Ending("interrupted")
                with suppress(TimeoutError):
                    future.exception(_POLL_SECONDS)
            ending, ended, log = cast(tuple[Ending, Attempt, bytes], future.result())
        except KilledWorker:
            return _DIED
        except (CancelledError, OSError, ImportError) as error:
            raise AcquireError(
                f"The cluster failed ({error!r}). Each worker needs this version of acquire, and the campaign's "
                "folder. Then run `acquire resume`."
            ) from None
        finally:
            future.release()
            with suppress(Exception):  # The scheduler may be gone.
                Event(key, client=self._client).clear()
        vars(attempt.output).update(vars(ended.output))
        attempt.monitor.projected = ended.monitor.projected
        with attempt.log.open("ab") as file:
            file.write(log)
        return ending

    def close(self) -> None:
        pass


class _Opaque:
    """Hides a task's arguments from Dask, which would take a dataclass apart and look for keys in it."""

    def __init__(self, *contents: Any) -> None:
        self.contents = contents


def _run(arguments: _Opaque) -> tuple[Ending, Attempt, bytes]:
    from distributed import Event, get_worker

    (settings, attempt, function), key = arguments.contents, get_worker().get_current_task()
    # Dask runs the task of a dead worker three more times. The caller decides on that.
    if (started := Event(key)).is_set():
        return _DIED, attempt, b""
    started.set()
    tasks, processes = get_worker().state.tasks, ProcessSet()

    def watch() -> None:
        """End the trial when its task is cancelled, which happens when the caller is interrupted or killed."""
        while not processes.is_closing and getattr(tasks.get(key), "state", None) == "executing":
            time.sleep(_POLL_SECONDS)
        processes.is_closing = True

    threading.Thread(target=watch, daemon=True).start()
    if settings.command:
        worker: CommandWorker | FunctionWorker = CommandWorker(settings, processes, {})
    else:
        worker = FunctionWorker(settings, processes, {}, function)
    with tempfile.TemporaryDirectory() as folder, closing(processes), closing(worker):
        attempt = replace(attempt, log=Path(folder, "log"))
        ending = worker.run(attempt)
        return ending, attempt, log_tail(attempt.log, _LOG_BYTES)
