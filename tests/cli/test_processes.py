"""The command in real processes: killed, interrupted, side by side and at a terminal."""

import os
import random
import select
import shlex
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from forked import Forked
from helpers import QUICK_FLAGS, animals, asked, exported, start, truth
from tuning_helpers import wait_until

import acquire

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")
ACQUIRE = [sys.executable, "-m", "acquire"]
PATIENCE = 300

LABELLER = """
import json, sys, time
for row in map(json.loads, sys.stdin):
    print(json.dumps({"id": row["id"], "label": ["cat", "dog", "owl"][int(row["id"][1:]) % 3]}))
    time.sleep(float(sys.argv[1]))
"""


@pytest.fixture
def launch():
    processes = []

    def launch(*arguments, **streams):
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        processes.append(
            subprocess.Popen([*ACQUIRE, *map(str, arguments)], **quiet | streams) if streams else Forked(*arguments)
        )
        return processes[-1]

    yield launch
    for process in processes:
        process.kill()
        process.wait()


def labeller(pause):
    Path("labeller.py").write_text(LABELLER)
    return shlex.join([sys.executable, "-S", "labeller.py", str(pause)])


def done():
    return sum(status["done"] for status in acquire.campaigns())


@pytest.mark.parametrize("source", ["simulate", "labeller"])
def test_sigkill_at_random_moments_loses_nothing_and_changes_no_proposal(launch, source):
    frame = animals()
    (frame if source == "simulate" else frame.assign(label="")).to_csv("pool.csv", index=False)
    animals(seed=1).to_csv("test.csv", index=False)
    answers_from = ["--simulate"] if source == "simulate" else ["--labeller", labeller(0.01)]
    command = ["run", "pool.csv", "--test", "test.csv", "--batch", 4, "--budget", 32, *answers_from, *QUICK_FLAGS]
    command += ["--audit", 0.2, "--set=steps=5"]
    assert launch(*command, "--db", "unbroken.db").wait(PATIENCE) == 0

    chance, held, killed_midway = random.Random(0), {}, 0
    for attempt in range(6):
        # The moment is counted in SQL statements, so that it does not depend on how busy the machine is.
        moment = chance.randrange(40), "INSERT INTO answers" if attempt else "CREATE TABLE"
        words = ["resume"] if attempt % 2 and acquire.campaigns() else command
        status = Forked(*words, die_after=moment).wait(PATIENCE)
        stored = exported(acquire.resume()) if acquire.campaigns() else {}
        assert stored.items() >= held.items()
        killed_midway += status == -signal.SIGKILL and 0 < len(stored) < 32
        held = stored
    assert killed_midway >= 3
    assert launch(*command).wait(PATIENCE) == 0

    broken, unbroken = acquire.resume(), acquire.resume(db="unbroken.db")
    untimed = [[round | {"seconds": None} for round in c.history()["rounds"]] for c in (broken, unbroken)]
    assert untimed[0] == untimed[1]
    assert len(exported(broken)) == 32 and exported(broken).items() <= truth(frame).items()


def test_ctrl_c_exits_130_and_keeps_the_answers(launch):
    campaign = start(animals(), labeller=labeller(600), batch=80)
    # A shell's background job, as this test run may be, passes on SIGINT as ignored.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = launch("resume", stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c)
    wait_until(lambda: done() or process.poll() is not None)
    process.send_signal(signal.SIGINT)
    message = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 130 and "acquire resume" in message and "Traceback" not in message
    assert 0 < campaign.status()["done"] == 80 - campaign.status()["pending"]


def test_processes_that_start_together_share_one_campaign_and_its_budget(launch):
    animals(200).assign(label="").to_csv("pool.csv", index=False)
    command = ["run", "pool.csv", "--labeller", labeller(0.01), "--batch", 3, "--budget", 40, "--strategy", "random"]
    command += ["--audit", 0]
    assert [process.wait(PATIENCE) for process in [launch(*command) for _ in range(3)]] == [0, 0, 0]
    ids = [id for batch in asked(acquire.resume().history()) for id in batch]
    assert len(ids) == len(set(ids)) == done() == 40


def test_light_commands_import_nothing_heavy():
    start(animals()).ask()
    Path("answers.csv").write_text("id,label\nr0,cat\n")
    program = """
import sys
from acquire.cli import main
for commands, unwanted in [
    (["--help"], {"sqlalchemy", "pydantic"}),
    (["status", "list", "history", "--help", "run --help"], {"torch", "pandas", "alembic"}),
    (["tell answers.csv", "export --out labels.csv", "ask --pending"], {"torch"}),
]:
    for command in commands:
        try:
            main(command.split())
        except SystemExit as end:
            assert end.code == 0 and not unwanted & sys.modules.keys(), command
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0 and done() == 1, result.stderr


def test_the_prompt_stores_each_answer_and_can_skip_undo_and_quit(launch):
    campaign = start(animals(), classes="cat,dog", batch=3)
    ours, theirs = os.openpty()
    process = launch("resume", stdin=theirs, stdout=theirs, stderr=theirs)

    def type_at_prompt(line):
        screen = b""
        while not screen.endswith(b"label> "):
            assert select.select([ours], [], [], PATIENCE)[0], screen
            screen += os.read(ours, 4096)
        os.write(ours, line.encode() + b"\n")
        return screen.decode()

    screens = [
        type_at_prompt(line) for line in ["undo", "cat", "dgo", "", "skip", "undo", ":u", "DOG", "cat", ":s", "quit"]
    ]
    assert process.wait(PATIENCE) == 0
    os.close(ours), os.close(theirs)
    (first, second, _), _ = asked(campaign.history())
    assert f"id {first}" in screens[0] and "size" in screens[0] and f"id {first}" in screens[7]
    assert "Nothing to undo" in screens[1] and "the nearest is 'dog'" in screens[3]
    assert exported(campaign) == {first: "dog", second: "cat"}
    assert (campaign.status()["skipped"], campaign.status()["pending"]) == (1, 3)
