"""Trials on a Dask cluster. Each runs in a child process of a worker, just as it would here."""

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
from acquire.loops.cluster import Cluster
from acquire.loops.tuning.running.attempts import Attempt, Ending
from acquire.loops.tuning.running.children import Family
from acquire.loops.tuning.running.commands import CommandWorker
from acquire.loops.tuning.running.functions import FunctionWorker
from acquire.loops.tuning.settings import TuningSettings

_PATIENCE = 0.2
_LOG_BYTES = 2**24
_DIED = Ending("killed", "its worker died")


class RemoteWorker:
    """`function` is a packed objective. `family` only says when to give up."""

    def __init__(self, settings: TuningSettings, family: Family, cluster: Cluster, function: str | None) -> None:
        self._settings, self._family, self._client, self._function = settings, family, cluster.client, function

    def run(self, attempt: Attempt) -> Ending:
        from distributed import Event, KilledWorker

        key, sent = f"trial-{uuid.uuid4().hex}", replace(attempt, lookout=attempt.lookout.as_of_now())
        future = self._client.submit(_run, _Parcel(self._settings, sent, self._function), key=key, pure=False)
        try:
            while not future.done():
                if self._family.is_closing:
                    return Ending("interrupted")
                with suppress(TimeoutError):
                    future.exception(_PATIENCE)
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
        vars(attempt.transcript).update(vars(ended.transcript))
        attempt.lookout.projected = ended.lookout.projected
        with attempt.log.open("ab") as file:
            file.write(log)
        return ending

    def close(self) -> None:
        pass


class _Parcel:
    """Dask would take a dataclass apart, and look for keys in it."""

    def __init__(self, *contents: Any) -> None:
        self.contents = contents


def _run(parcel: _Parcel) -> tuple[Ending, Attempt, bytes]:
    from distributed import Event, get_worker

    (settings, attempt, function), key = parcel.contents, get_worker().get_current_task()
    # Dask runs the task of a dead worker three more times. The caller decides on that.
    if (started := Event(key)).is_set():
        return _DIED, attempt, b""
    started.set()
    tasks, family = get_worker().state.tasks, Family()

    def watch() -> None:
        """The task is cancelled when its caller is interrupted or killed."""
        while not family.is_closing and getattr(tasks.get(key), "state", None) == "executing":
            time.sleep(_PATIENCE)
        family.is_closing = True

    threading.Thread(target=watch, daemon=True).start()
    worker = CommandWorker(settings, family, {}) if settings.command else FunctionWorker(settings, family, {}, function)
    with tempfile.TemporaryDirectory() as folder, closing(family), closing(worker):
        attempt = replace(attempt, log=Path(folder, "log"))
        ending = worker.run(attempt)
        with attempt.log.open("rb") as log:
            log.seek(max(attempt.log.stat().st_size - _LOG_BYTES, 0))
            return ending, attempt, log.read()
