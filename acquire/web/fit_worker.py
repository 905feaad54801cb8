"""Fits models in a process of its own, so that the server answers at once meanwhile."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import acquire
from acquire.errors import AcquireError
from acquire.loops.core.lookup import find_campaign
from acquire.storage.database import Database

_NICENESS = 10


class FitWorker:
    """Runs one job at a time in a process, which starts with the first job, and again if it dies."""

    def __init__(self, db: str | None) -> None:
        self._db, self._lock = db, threading.Lock()
        self._pool: ProcessPoolExecutor | None = None

    def start(self, job: Callable[..., Any], name: str, **options: Any) -> Future[Any]:
        """Submit a `job`, which gets the campaign of that name, and the options."""
        return self._submit(_run, job, self._db, name, options)

    def start_on_database(self, job: Callable[..., Any], **options: Any) -> Future[Any]:
        """Submit a `job`, which gets the database's location, and the options."""
        return self._submit(partial(job, **options), self._db)

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        with self._lock:
            if self._pool:
                with suppress(BrokenProcessPool):
                    return self._pool.submit(function, *arguments)
            self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _initialise)
            return self._pool.submit(function, *arguments)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)
        for worker in multiprocessing.active_children():
            worker.terminate()


def result_of(job: Future[Any]) -> Any:
    try:
        return job.result()
    except BrokenProcessPool:
        raise AcquireError("The process that fits the model died, perhaps for lack of memory. Try again.") from None


def call(campaign: Any, method: str, **options: Any) -> Any:
    return getattr(campaign, method)(**options)


def _run(job: Callable[..., Any], db: str | None, name: str, options: dict[str, Any]) -> Any:
    return job(_campaign(db, name, find_campaign(_database(db), name).id), **options)


_database = lru_cache(maxsize=1)(Database)


@lru_cache(maxsize=4)
def _campaign(db: str | None, name: str, id: int) -> Any:
    """The id tells a campaign from an earlier one of its name."""
    return acquire.resume(name, db=db)


def _initialise() -> None:
    def end_with_the_server() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.getLogger("acquire").setLevel(logging.ERROR)
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    threading.Thread(target=end_with_the_server, daemon=True).start()
