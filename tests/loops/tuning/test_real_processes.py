"""Several processes on one database, kills and Ctrl-C."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from forked import CONTEXT, Forked
from tuning_helpers import SQUARE, SQUARE_FILE, bowl, in_memory, is_gone, play, script, trials_of, wait_until

import acquire


@pytest.fixture(scope="module")
def processes():
    """They start from one that has imported torch, and share nothing else."""
    return CONTEXT


def one_trial(db):
    play(acquire.tune(SQUARE, db=db), bowl, 1)


def whole_run(db, barrier):
    barrier.wait()
    acquire.tune(SQUARE, db=db, objective=bowl, budget=40, strategy="random").run()


@pytest.mark.slow
def test_twelve_processes_ask_for_what_one_does(processes):
    for _ in range(12):
        process = processes.Process(target=one_trial, args=[os.path.abspath("acquire.db")])
        process.start()
        process.join()
    assert [trial["parameters"] for trial in trials_of(acquire.resume())] == play(in_memory(), bowl, 12)


@pytest.mark.slow
def test_eight_processes_share_a_budget(processes):
    barrier = processes.Barrier(8)
    started = [processes.Process(target=whole_run, args=[os.path.abspath("acquire.db"), barrier]) for _ in range(8)]
    for process in started:
        process.start()
    for process in started:
        process.join()
    trials = trials_of(acquire.resume())
    assert [process.exitcode for process in started] == [0] * 8 and {trial["state"] for trial in trials} == {"done"}
    assert len({tuple(trial["parameters"].values()) for trial in trials}) == len(trials) == 40


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_cut_short_stops_its_trial_and_resumes_to_the_same_history(cli, signal_number):
    Path("s.yaml").write_text(SQUARE_FILE)
    command = script(
        "if id == '7' and not os.path.exists('pid'):\n"
        "    open('pid', 'w').write(str(os.getpid()))\n"
        "    time.sleep(600)\n"
        "print((p['x'] - 0.3) ** 2 + (p['y'] - 0.6) ** 2)"
    )
    run = Forked("tune", "s.yaml", "--budget", "12", "--batch", "3", "--", *command)
    wait_until(lambda: Path("pid").exists() and Path("pid").read_text())
    os.kill(run.pid, signal_number)
    assert run.wait(300) == (130 if signal_number == signal.SIGINT else -9)
    wait_until(lambda: is_gone(int(Path("pid").read_text())))
    assert [cli("status", "--json").json[key] for key in ("done", "pending", "failed")] == [7, 2, 0]
    assert cli("resume", "--json").json["done"] == 12
    assert [trial["parameters"] for trial in trials_of(acquire.resume())] == play(in_memory(), bowl, 4, batch=3)


def test_status_and_tell_load_nothing_heavy():
    acquire.tune(SQUARE).ask()
    Path("told.csv").write_text("id,loss\n0,1\n")
    program = (
        "import sys\nfrom acquire.cli import main\n"
        "for words, heavy in [(['status'], 'numpy'), (['history'], 'numpy'), (['tell', 'told.csv'], 'torch')]:\n"
        "    try: main(words)\n"
        "    except SystemExit as end: assert end.code == 0 and heavy not in sys.modules, words"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
