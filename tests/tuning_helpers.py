"""Small spaces and objectives, shared by the tuning tests."""

import sys
import time
from pathlib import Path

import psutil

import acquire

UNIT = {"type": "float", "low": 0, "high": 1}
SQUARE = {"parameters": {"x": UNIT, "y": UNIT}, "minimize": ["loss"]}
LINE = {"parameters": {"x": UNIT}, "minimize": ["loss"]}
SQUARE_FILE = (
    "parameters:\n  x: {type: float, low: 0, high: 1}\n  y: {type: float, low: 0, high: 1}\nminimize: [loss]\n"
)


def bowl(x, y=0.6):
    return (x - 0.3) ** 2 + (y - 0.6) ** 2


def in_memory(space=SQUARE, **options):
    return acquire.tune(space, db=":memory:", **options)


def play(campaign, objective, rounds, batch=1):
    """Returns the parameters that were tried."""
    tried = []
    for _ in range(rounds):
        trials = campaign.ask(batch)
        campaign.tell({trial.id: objective(**trial.parameters) for trial in trials})
        tried += [trial.parameters for trial in trials]
    return tried


def trials_of(campaign):
    return [trial for round in campaign.history()["rounds"] for trial in round["proposals"]]


def script(body):
    """A trial's command. `body` sees the parameters as `p`, and the trial's id as `id`."""
    head = "import json, os, sys, time\n"
    head += "p, id = json.loads(os.environ['ACQUIRE_PARAMETERS']), os.environ['ACQUIRE_TRIAL']\n"
    Path("trial.py").write_text(head + body)
    return [sys.executable, "-S", "trial.py"]


def wait_until(condition):
    """Looks less often as time passes, so that a busy machine is not made busier."""
    started = time.monotonic()
    while not condition():
        waited = time.monotonic() - started
        assert waited < 300
        time.sleep(0.02 + waited / 10)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
