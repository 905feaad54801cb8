"""On a real Dask cluster, bound to loopback."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from distributed import LocalCluster
from helpers import QUICK, animals, asked, start
from servers import free_port
from tuning_helpers import LINE

import acquire
from acquire.loops.core import cluster
from acquire.strategies.selection import chunks


@contextmanager
def cluster_of_one_worker():
    """Gives its address, and replaces a worker that dies. Dask's own nanny sometimes does not, on a busy machine."""
    is_over = threading.Event()

    def keep_a_worker(address):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny", "--no-dashboard"]
        command += ["--nthreads=1", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
        while not is_over.is_set():
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as worker:
                while worker.poll() is None and not is_over.wait(0.05):
                    pass
                worker.kill()

    loopback = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=0, dashboard_address=None, **loopback) as local, ThreadPoolExecutor(1) as thread:
        thread.submit(keep_a_worker, local.scheduler_address)
        try:
            yield local.scheduler_address
        finally:
            is_over.set()


@pytest.mark.slow
def test_a_trial_whose_worker_dies_is_run_once_more():
    # Each run of trial 1 kills its worker, and so does the first of trial 2.
    script = "echo $ACQUIRE_TRIAL >> runs; case $(wc -l < runs) in 2|3|4) kill -9 $PPID; sleep 600;; esac"
    command = ["sh", "-c", script + "; echo hi; echo loss=$0", "{x}"]
    with cluster_of_one_worker() as address:
        campaign = acquire.tune(LINE, command=command, strategy="random", budget=3, cluster=address)
        status = campaign.run()
    assert Path("runs").read_text().split() == list("01122") and (status["done"], status["failed"]) == (2, 1)
    assert "worker died twice" in status["last_failure"]["remark"]
    assert Path(campaign.history()["rounds"][0]["proposals"][0]["log"]).read_text().startswith("hi")


@pytest.mark.slow
def test_trials_seeds_and_shards_run_on_the_workers(monkeypatch):
    with cluster.connected("local", 1) as local:
        address, mapped = local.client.scheduler.address, []
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        assert {c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}

        def objective(x):
            yield x
            return {"loss": x, "pid": os.getpid()}

        campaign = acquire.tune(LINE, objective=objective, budget=1, cluster=address, db=":memory:")
        assert campaign.run()["best"][0]["answer"]["pid"] != os.getpid()

        monkeypatch.setattr(chunks, "_SHARD", 256)
        monkeypatch.setattr(
            cluster.Cluster, "map", lambda *given, map=cluster.Cluster.map: mapped.append(1) or map(*given)
        )
        histories = []
        for where in (None, address):
            campaign = start(animals(700), strategy="bald", cluster=where, db=":memory:")
            campaign.tell({"r0": "cat", "r1": "dog"})
            campaign.ask(5)
            histories.append(asked(campaign.history()))
        options = {"surrogate": "ensemble", "set": QUICK, "seeds": 2, "budget": 8, "batch": 4}
        assert acquire.compare(animals(), **options) == acquire.compare(animals(), cluster=address, **options)
        assert histories[0] == histories[1] and len(mapped) == 2


def test_a_cluster_that_is_not_there_is_refused(monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.2)
    campaign = acquire.tune(LINE, command=["echo", "1"], cluster=f"tcp://127.0.0.1:{free_port()}")
    with pytest.raises(acquire.InputError, match="cannot be reached"):
        campaign.run()
    assert campaign.status()["rounds"] == 0
