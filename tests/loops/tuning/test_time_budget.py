"""A budget of time, on a clock that only trials move."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from forked import Forked
from tuning_helpers import LINE, SQUARE_FILE, in_memory, script, wait_until

import acquire
from acquire.loops.tuning.runner import recorder


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(recorder, "time", clock)

    def trial(x):
        clock.now += 600
        return x

    clock.trial = trial
    return clock


def test_time_is_a_total_that_survives_a_resume(clock, cli, db):
    campaign = acquire.tune(LINE, objective=clock.trial, strategy="random", batch=2, time="25m")
    status = campaign.run()
    assert [status[key] for key in ("state", "done", "budget", "time", "time_spent")] == ["done", 3, None, 1500, 1800]
    assert "30m of 25m spent" in cli("status").out and "resume --time 1h" in cli("status").out
    clock.now += 86_400
    assert acquire.resume(objective=clock.trial).run()["done"] == 3 and not campaign.ask()
    assert acquire.resume(objective=clock.trial, time="1h").run()["done"] == 6
    assert campaign.export()["seconds"].tolist() == [600] * 6
    assert acquire.resume(time=0).status()["budget"] == 50


def test_an_interrupted_trial_and_those_from_before_the_limit_count(clock):
    def interrupted(x):
        clock.now += 300
        raise KeyboardInterrupt

    acquire.tune(LINE, objective=clock.trial, strategy="random", budget=1).run()
    with pytest.raises(KeyboardInterrupt):
        acquire.resume(objective=interrupted, budget=3, time="1h").run()
    assert acquire.resume().status()["time_spent"] == 900
    status = acquire.resume(objective=clock.trial).run()
    assert (status["done"], status["time_spent"], status["state"]) == (3, 2100, "done")


def test_a_trial_that_runs_at_a_kill_is_charged():
    Path("space.yaml").write_text(SQUARE_FILE)
    command = script("open('started', 'w'); time.sleep(600)")
    process = Forked("tune", "space.yaml", "--time", "50", "--", *command)
    wait_until(lambda: Path("started").exists() and acquire.resume().status()["time_spent"])
    process.kill()
    process.wait()
    status = acquire.resume().status()
    assert status["time_spent"] >= 0.5 and (status["pending"], status["done"]) == (1, 0)


@pytest.mark.parametrize(("options", "cause"), [({}, "Give a command"), ({"objective": dict}, "no length of time")])
def test_a_wrong_time_is_refused(options, cause):
    with pytest.raises(acquire.InputError, match=cause):
        in_memory(LINE, time="soon" if options else "2h", **options)
