"""Trials as commands and functions."""

import json
import time
from pathlib import Path

import psutil
import pytest
from tuning_helpers import LINE, SQUARE, SQUARE_FILE, in_memory, is_gone, script, trials_of, wait_until

import acquire
from acquire.loops.core import processes


def test_a_function_with_no_signature_is_taken_on_trust():
    assert in_memory(LINE | {"minimize": ["y"]}, objective=dict).status()["done"] == 0


def test_a_value_is_one_argument_and_no_shell_sees_it():
    values = ["two words", 'it\'s "quoted"', "$(touch hacked); `touch hacked` > hacked", "*"]
    command = script("assert sys.argv[1:] == [p['c']], sys.argv\nprint(len(p['c']))")
    campaign = in_memory(LINE | {"parameters": {"c": {"type": "choice", "values": values}}}, command=[*command, "{c}"])
    assert campaign.run()["state"] == "exhausted" and not Path("hacked").exists()
    assert {t["parameters"]["c"]: t["answer"]["loss"] for t in trials_of(campaign)} == {v: len(v) for v in values}


@pytest.fixture
def hasty_clock(monkeypatch):
    """Hours pass at once while a trial hangs, so that only that one times out, however slow the machine is."""
    passed = [0]

    def clock():
        passed[0] += 3600 * any(psutil.pid_exists(int(path.suffix[1:])) for path in Path().glob("hangs.*"))
        return time.monotonic() + passed[0]

    monkeypatch.setattr(processes, "monotonic", clock)


HANG = "open(f'hangs.{os.getpid()}', 'w').close(); time.sleep(600)"


def test_each_way_to_fail_has_its_reason_and_its_log(cli, hasty_clock):
    Path("s.yaml").write_text(SQUARE_FILE)
    command = script(
        "print('started', id, file=sys.stderr)\n"
        "if id == '1': print('loss=nan')\n"
        "elif id == '2': print('loss=-inf')\n"
        "elif id == '3': print('loss=-9'); sys.exit('out of cheese')\n"
        f"elif id == '4': print('loss=-9'); {HANG}\n"
        "elif id == '5': print('all done')\n"
        "else: print(f'loss={p[\"x\"]}')\n"
    )
    status = cli("tune", "s.yaml", "--budget", 8, "--timeout", "10m", "--json", "--", *command).json
    assert (status["state"], status["done"], status["failed"]) == ("done", 3, 5) and status["metrics"]["loss"] >= 0
    causes = [
        "loss was nan",
        "loss was -inf",
        "status 1: out of cheese",
        "timed out after 600 s",
        "last line was 'all done'",
    ]
    for trial, cause in zip(trials_of(acquire.resume())[1:], causes, strict=False):
        assert cause in trial["remark"] and f"started {trial['id']}" in Path(trial["log"]).read_text()


def test_a_broken_script_stops_the_run_and_a_mended_one_carries_on(cli):
    Path("s.yaml").write_text(SQUARE_FILE)
    result = cli("tune", "s.yaml", "--budget", 12, "--", *script("import nothing_like_it"))
    assert result.status == 1 and "5 trials in a row failed" in result.err and "nothing_like_it" in result.err
    script("print(p['x'])")
    status = cli("resume", "--json").json
    assert (status["done"], status["failed"], status["state"]) == (7, 5, "done")


def test_a_killed_trial_runs_again_once():
    command = script(
        "open('runs', 'a').write(id)\nif id == '1' or open('runs').read() == '0': os.kill(os.getpid(), 9)\nprint(1)"
    )
    campaign = in_memory(command=command, budget=3)
    campaign.run()
    assert Path("runs").read_text() == "00112" and [t["state"] for t in trials_of(campaign)] == [
        "done",
        "failed",
        "done",
    ]


def test_a_result_that_comes_twice_is_kept_once():
    def slow_to_answer(x, y):
        acquire.resume().tell({"0": 5})
        return 6

    campaign = acquire.tune(SQUARE, objective=slow_to_answer, budget=1)
    assert campaign.run()["done"] == 1
    assert [(trial["answer"], trial["earlier_answers"]) for trial in trials_of(campaign)] == [({"loss": 5}, [])]


def test_workers_do_not_wait_for_each_other_and_each_has_a_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    command = script(
        "open(id, 'w').close()\n"
        "while id == '0' and not os.path.exists('4'): time.sleep(0.01)\n"
        "print(f'loss=1 gpu={os.environ[\"CUDA_VISIBLE_DEVICES\"]}')"
    )
    campaign = in_memory(command=command, workers=2, budget=5, timeout=600)
    campaign.run()
    assert [trial["answer"].get("gpu") for trial in trials_of(campaign)] == [3, 5, 5, 5, 5]


def test_trials_run_in_the_campaign_s_folder_and_leave_nothing_running(cli, monkeypatch):
    command = script("import subprocess\nprint(subprocess.Popen(['sleep', '600']).pid)")
    acquire.tune(SQUARE, command=command, budget=1)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    stray = int(cli("resume", "--db", "../acquire.db", "--json").json["metrics"]["loss"])
    wait_until(lambda: is_gone(stray))


def test_a_daemon_that_keeps_the_pipes_open_does_not_hold_the_trial_up():
    command = script("import subprocess\nprint(subprocess.Popen(['sleep', '600'], start_new_session=True).pid, end='')")
    daemon = psutil.Process(int(in_memory(command=command, budget=1).run()["metrics"]["loss"]))
    assert not is_gone(daemon.pid)
    daemon.kill()


def test_a_command_takes_over_the_trials_that_waited_for_a_person():
    waiting = acquire.tune(SQUARE).ask(2)
    campaign = acquire.tune(SQUARE, command=script("print(1)"))
    assert campaign.status()["budget"] == 50
    acquire.resume(budget=2).run()
    assert [(t["parameters"], t["state"]) for t in trials_of(campaign)] == [(t.parameters, "done") for t in waiting]


def test_a_function_in_worker_processes(cli, hasty_clock):
    Path("s.yaml").write_text(SQUARE_FILE)
    Path("my_trials.py").write_text(
        "import os, time\nprint('importing')\n"
        "def loss(x, y):\n"
        "    id = os.environ['ACQUIRE_TRIAL']\n"
        "    print('trial', id)\n"
        "    if id == '2': raise KeyError('oops')\n"
        f"    if id == '3': {HANG}\n"
        "    if id == '4': os._exit(3)\n"
        "    return {'loss': x, 'process': os.getpid()}\n"
    )
    assert (
        cli("tune", "s.yaml", "--objective", "my_trials.py:loss", "--budget", 6, "--timeout", 600, "--json").json[
            "done"
        ]
        == 3
    )
    trials = trials_of(acquire.resume())
    assert trials[0]["answer"]["process"] == trials[1]["answer"]["process"] != trials[5]["answer"]["process"]
    assert [trial["remark"][:22] for trial in trials[2:5]] == [
        "it raised KeyError: 'o",
        "it timed out after 600",
        "it exited with status ",
    ]
    assert "Traceback" in Path(trials[2]["log"]).read_text() and Path(trials[1]["log"]).read_text() == "trial 1\n"


@pytest.mark.parametrize("workers", [1, 2])
def test_a_function_passed_as_an_object(workers):
    shift = 10
    campaign = acquire.tune(SQUARE, objective=lambda x, y: x + shift, workers=workers, budget=4)
    seen = []
    campaign.run(lambda status: seen.append(status["trial"]))
    assert len(seen) == 4 and all(trial["answer"]["loss"] == trial["parameters"]["x"] + 10 for trial in seen)
    with pytest.raises(acquire.InputError, match="Pass it again"):
        acquire.resume(budget=5).run()


def test_awkward_names_in_commands_and_requirements():
    space = {"parameters": {"lambda": LINE["parameters"]["x"]}, "maximize": ["Yield (%)"], "require": ["E <= 0.6"]}
    command = [*script("print(f'Yield (%)={sys.argv[1]} E={sys.argv[1]}')"), "{lambda}"]
    assert 0.58 < in_memory(space, command=command, budget=9).run()["metrics"]["Yield (%)"] <= 0.6
    assert (
        json.dumps(in_memory(space, objective=lambda **p: {"Yield (%)": 1, "E": 0}, budget=1).run()["metrics"])
        == '{"Yield (%)": 1.0}'
    )
