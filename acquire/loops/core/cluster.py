"""A Dask cluster, for the length of a command. Its workers never see the database."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

from acquire.errors import AcquireError, InputError

LOCAL = "local"
_SECONDS_TO_CONNECT = 10


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client

    @property
    def slots(self) -> int:
        return max(sum(self.client.nthreads().values()), 1)

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """In order. Only a few items are on their way at a time, so they may be large."""
        from distributed import KilledWorker

        futures = (self.client.submit(function, item, pure=False) for item in items)
        waiting = list(islice(futures, 2 * self.slots))
        try:
            while waiting:
                yield waiting.pop(0).result()
                waiting += islice(futures, 1)
        except KilledWorker:
            raise AcquireError(
                "The cluster's workers keep dying, perhaps for lack of memory. Nothing was lost."
            ) from None


@contextmanager
def connected(address: str | None, workers: int | None = None) -> Iterator[Cluster | None]:
    """`workers` is the size of a local cluster; by default, one for each core."""
    if not address:
        yield None
        return
    try:
        import dask
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError("--cluster needs Dask. Install acquire with the extra [cluster].") from None
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "10GB"}))
        target: Any = address.strip()
        if target.lower() == LOCAL:
            # Dask's own default would open a web server on every interface.
            loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
            target = stack.enter_context(
                LocalCluster(
                    n_workers=workers or os.cpu_count(),
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    worker_dashboard_address="127.0.0.1:0",
                    scheduler_kwargs=loopback,
                    memory_limit=0,
                    silence_logs=logging.CRITICAL,
                )
            )
        try:
            client = Client(target, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--cluster {address} cannot be reached ({error}). Give a scheduler, as in tcp://HOST:8786, or {LOCAL}."
            ) from None
        yield Cluster(stack.enter_context(client))


@contextmanager
def scoring_on(address: str | None) -> Iterator[None]:
    """Within this, pools are scored in shards on the cluster."""
    with connected(address) as cluster, ExitStack() as stack:
        if cluster:
            from acquire.strategies.selection.chunks import shard_map

            stack.callback(shard_map.reset, shard_map.set(cluster.map))
        yield
