"""Kills, crowds and long campaigns, on SQLite and on a throwaway PostgreSQL server. Any fault fails an assertion."""

import argparse
import contextlib
import logging
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from pathlib import Path

import pandas as pd
import psutil

import acquire

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from forked import Forked
from helpers import animals
from servers import Postgres

SPACE = "parameters:\n  x: {type: float, low: 0, high: 1}\n  y: {type: float, low: 0, high: 1}\nminimize: [loss]\n"
LABELLER = """import json, sys
for row in map(json.loads, sys.stdin):
    print(json.dumps({"id": row["id"], "label": "big" if row["size"] > 2 else "small"}), flush=True)
"""


def answers(name: str) -> dict[str, object]:
    history = acquire.resume(name).history()
    proposals = [*history["unasked"], *(p for round in history["rounds"] for p in round["proposals"])]
    return {p["id"]: p["answer"] for p in proposals if p["state"] == "done"}


def kills(count: int) -> Counter:
    """Until that many processes have been killed. Returns how many of each command."""
    chance, marker, pool = random.Random(0), uuid.uuid4().hex, animals(20 * count + 300).assign(label=None)
    Path("label.py").write_text(LABELLER)
    quick = {"surrogate": "deterministic", "set": {"steps": 20, "width": 8}, "batch": 4}
    acquire.label(pool, labeller=shlex.join([sys.executable, "-S", "label.py"]), name="run", budget=4, **quick)
    acquire.label(pool, name="tell", **quick).tell({"r0": "a", "r1": "b"})
    Path("space.yaml").write_text(SPACE)
    trial = ["sh", "-c", "sleep 0.03; echo $1", marker, "{x}"]
    acquire.tune("space.yaml", command=trial, workers=2, strategy="random", name="tune", budget=2)

    killed, seconds, seen = Counter(), {}, {name: answers(name) for name in ("run", "tune", "tell")}
    for turn in range(20 * count + 8):
        if killed.total() == count:
            break
        command, told = ("run", "tune", "tell", "export")[turn % 4], {}
        if command == "tell":
            told = {f"r{chance.randrange(len(pool))}": {"label": chance.choice("ab")} for _ in range(10)}
            pd.DataFrame({"id": list(told), "label": [answer["label"] for answer in told.values()]}).to_csv("told.csv")
        words = {
            "tell": ["tell", "told.csv", "--name=tell"],
            "export": ["export", "tell", "--out=labels.csv", "--model=model"],
        }
        words = words.get(command) or ["resume", command, f"--budget={len(seen[command]) + 6}"]
        started, process = time.perf_counter(), Forked(*words)
        if process.wait(chance.uniform(0, seconds[command]) if command in seconds else 120) is None:
            process.kill()
        status = process.wait()
        assert status in (0, -9), f"{words} failed"
        killed[command] += status == -9
        if status == 0:
            seconds[command] = min(time.perf_counter() - started, 2 * seconds.get(command, 1))
        if command == "export":
            assert not Path("labels.csv").exists() or set(pd.read_csv("labels.csv")["label"]) == {"a", "b"}
            assert not Path("model").exists() or acquire.load_model("model").about["campaign"] == "tell"
            continue
        before, seen[command] = seen[command], answers(command)
        if command == "tell":
            assert seen[command] == before | told or (status and seen[command] == before), "a tell was cut in two"
        else:
            assert before.items() <= seen[command].items(), "an answer was lost"

    for name in ("run", "tune"):
        budget = acquire.resume(name).status()["budget"] + 6
        assert Forked("resume", name, f"--budget={budget}").wait(120) == 0
        status = acquire.resume(name).status()
        assert (status["done"], status["pending"], status["failed"]) == (budget, 0, 0), "something is stuck"
    assert Forked("export", "tell", "--out=labels.csv", "--model=model").wait(120) == 0
    assert not list(Path().glob(".*.tmp")), "a half-written file was left"
    assert not [p for p in psutil.process_iter(["cmdline"]) if marker in (p.info["cmdline"] or ())], "a trial lives on"
    return killed


def crowd(processes: int, budget: int) -> None:
    Path("space.yaml").write_text(SPACE)
    words = "tune", "space.yaml", f"--budget={budget}", "--strategy=random", "--", "echo", "{x}"
    assert [process.wait(600) for process in [Forked(*words) for _ in range(processes)]] == [0] * processes
    trials = acquire.resume().export()
    assert len(trials) == len(trials[["x", "y"]].drop_duplicates()) == budget == acquire.resume().status()["done"]


def cost(trials: int, server_cpu) -> tuple[float, float]:
    """Milliseconds of CPU for one more trial, without choosing its point; and seconds for `status`."""
    Path("space.yaml").write_text(SPACE)
    campaign, chance = acquire.tune("space.yaml", strategy="random"), random.Random(0)
    for _ in range(trials // 1000):
        campaign.tell({trial.id: chance.random() for trial in campaign.ask(1000)})
    before, started = len(campaign.history()["rounds"]), time.process_time() + server_cpu()
    for _ in range(100):
        campaign.tell({trial.id: chance.random() for trial in campaign.ask(1)})
    spent = time.process_time() + server_cpu() - started
    choosing = sum(sum(round["seconds"].values()) for round in campaign.history()["rounds"][before:])
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "acquire", "status"], check=True, stdout=subprocess.DEVNULL)
    return 10 * (spent - choosing), time.perf_counter() - started


def postgres_cpu() -> float:
    servers = (p for p in psutil.process_iter(["name", "cpu_times"]) if p.info["name"] == "postgres")
    return sum(sum(p.info["cpu_times"][:4]) for p in servers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=["kills", "crowd", "cost"])
    only = parser.parse_args().only
    logging.getLogger("acquire").setLevel(logging.ERROR)
    os.environ |= {"OMP_NUM_THREADS": "1", "ERRORS_TO": "errors.log"}
    with Postgres(durable=True) as server:
        for kind, server_cpu in (("SQLite", float), ("PostgreSQL", postgres_cpu)):
            for part in only:
                os.environ["ACQUIRE_DB"] = "acquire.db" if kind == "SQLite" else server.new_database()
                with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                    if part == "kills":
                        print(f"{kind}: nothing lost in these kills: {dict(kills(200))}", flush=True)
                    elif part == "crowd":
                        crowd(16, 400)
                        print(f"{kind}: 16 processes ran exactly 400 distinct trials", flush=True)
                    else:
                        milliseconds, seconds = cost(10_000, server_cpu)
                        print(
                            f"{kind}: at 10,000 trials, {milliseconds:.0f} ms a trial; status {seconds:.2f} s",
                            flush=True,
                        )


if __name__ == "__main__":
    main()
