"""Trials as commands and functions."""

import json
import math
import time
from pathlib import Path

import psutil
import pytest
from spaces import LINE, SQUARE, SQUARE_FILE, bowl, in_memory, script, trials_of

import acquire
from acquire.loops.tuning.running.commands import filled_in
from acquire.loops.tuning.running.stopping import Curve, Judge
from acquire.loops.tuning.running.transcript import Transcript


@pytest.mark.parametrize(
    ("output", "results"),
    [
        ("loss=0.31", {"loss": 0.31}),
        ("lr=3\n\x1b[32mFinal: Loss = 1e-3, acc=85%.\x1b[0m\nbye", {"loss": 0.001, "acc": 85}),
        ('{"loss": 2, "note": "fine"}', {"loss": 2}),
        ("epoch 1\n-0.5\n\n", {"loss": -0.5}),
        ("loss=1\n42", {"loss": 1}),
        ("step=1 loss=9\nstep=2 loss=8", {"loss": 8}),
        ("step=1 loss=9\n7", {"loss": 7}),
        ("loss=mse\nloss=2\nval_loss=3 train/loss=4", {"loss": 2}),
        ("loss=0,31", "its result is no number, in 'loss=0,31'"),
        ("loss=9/10", "its result is no number, in 'loss=9/10'"),
        ('step=1 loss=9\n{"loss": null}', """its result is no number, in '{"loss": null}'"""),
        ("step=1 loss=9\nloss=tensor(0.5, grad_fn=<Mean>)\nsaved loss=a.png", {"loss": 0.5}),
        ("0.5\ndone", "it reported no loss"),
        ("loss=1\nloss=-inf", "loss was -inf"),
        ('{"loss": NaN}', "loss was nan"),
    ],
)
def test_what_a_trial_prints(output, results):
    transcript = Transcript(["loss"], takes_bare_number=True)
    for line in output.split("\n"):
        transcript.hear(line)
    assert (transcript.finish() or transcript.results) == results


def test_a_second_fold_carries_the_curve_on():
    transcript = Transcript(["loss"], takes_bare_number=True)
    for step, loss in [(0, 9), (1, 8), (0, 7), (1, 6)]:
        transcript.hear(f"step={step} loss={loss}")
    assert transcript.curve == {step: {"loss": 9 - step} for step in range(4)}


def test_a_function_with_no_signature_is_taken_on_trust():
    assert in_memory(LINE | {"minimize": ["y"]}, objective=dict).status()["done"] == 0


def test_placeholders():
    command = ["run", "--a", "{a}", "--b", "{b}", "--b={b}", "b={b}", "{b}", "{a}-{c}", "{other}", '{"k": {c}}']
    words = filled_in(command, "abc", {"a": "{c}", "c": True})
    assert words == ["run", "--a", "{c}", "", "{c}-true", "{other}", '{"k": true}']


def test_t16_a_value_is_one_argument_and_no_shell_sees_it():
    values = ["two words", 'it\'s "quoted"', "$(touch hacked); `touch hacked` > hacked", "*"]
    command = script("assert sys.argv[1:] == [p['c']], sys.argv\nprint(len(p['c']))")
    campaign = in_memory(LINE | {"parameters": {"c": {"type": "choice", "values": values}}}, command=[*command, "{c}"])
    assert campaign.run()["state"] == "exhausted" and not Path("hacked").exists()
    assert {t["parameters"]["c"]: t["answer"]["loss"] for t in trials_of(campaign)} == {v: len(v) for v in values}


def test_t4_each_way_to_fail_has_its_reason_and_its_log(cli):
    Path("s.yaml").write_text(SQUARE_FILE)
    command = script(
        "print('started', id, file=sys.stderr)\n"
        "if id == '1': print('loss=nan')\n"
        "elif id == '2': print('loss=-inf')\n"
        "elif id == '3': print('loss=-9'); sys.exit('out of cheese')\n"
        "elif id == '4': print('loss=-9'); time.sleep(60)\n"
        "elif id == '5': print('all done')\n"
        "else: print(f'loss={p[\"x\"]}')\n"
    )
    status = cli("tune", "s.yaml", "--budget", 8, "--timeout", "1s", "--json", "--", *command).json
    assert (status["state"], status["done"], status["failed"]) == ("done", 3, 5) and status["metrics"]["loss"] >= 0
    causes = [
        "loss was nan",
        "loss was -inf",
        "status 1: out of cheese",
        "timed out after 1 s",
        "last line was 'all done'",
    ]
    for trial, cause in zip(trials_of(acquire.resume())[1:], causes, strict=False):
        assert cause in trial["remark"] and f"started {trial['id']}" in Path(trial["log"]).read_text()


def test_t4_a_broken_script_stops_the_run_and_a_mended_one_carries_on(cli):
    Path("s.yaml").write_text(SQUARE_FILE)
    result = cli("tune", "s.yaml", "--budget", 12, "--", *script("import nothing_like_it"))
    assert result.status == 1 and "5 trials in a row failed" in result.err and "nothing_like_it" in result.err
    script("print(p['x'])")
    status = cli("resume", "--json").json
    assert (status["done"], status["failed"], status["state"]) == (7, 5, "done")


def test_t7_a_killed_trial_runs_again_once():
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


def test_t8_a_result_that_comes_twice_is_kept_once():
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
    campaign = in_memory(command=command, workers=2, budget=5, timeout=30)
    campaign.run()
    assert [trial["answer"].get("gpu") for trial in trials_of(campaign)] == [3, 5, 5, 5, 5]


def test_trials_run_in_the_campaign_s_folder_and_leave_nothing_running(cli, monkeypatch):
    command = script("import subprocess\nprint(subprocess.Popen(['sleep', '60']).pid)")
    acquire.tune(SQUARE, command=command, budget=1)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    stray = int(cli("resume", "--db", "../acquire.db", "--json").json["metrics"]["loss"])
    time.sleep(0.1)
    assert not psutil.pid_exists(stray) or psutil.Process(stray).status() == psutil.STATUS_ZOMBIE


def test_a_command_takes_over_the_trials_that_waited_for_a_person():
    waiting = acquire.tune(SQUARE).ask(2)
    campaign = acquire.tune(SQUARE, command=script("print(1)"))
    assert campaign.status()["budget"] == 50
    acquire.resume(budget=2).run()
    assert [(t["parameters"], t["state"]) for t in trials_of(campaign)] == [(t.parameters, "done") for t in waiting]


def test_a_function_in_worker_processes(cli):
    Path("s.yaml").write_text(SQUARE_FILE)
    Path("my_trials.py").write_text(
        "import os, time\nprint('importing')\n"
        "def loss(x, y):\n"
        "    id = os.environ['ACQUIRE_TRIAL']\n"
        "    print('trial', id)\n"
        "    if id == '2': raise KeyError('oops')\n"
        "    if id == '3': time.sleep(60)\n"
        "    if id == '4': os._exit(3)\n"
        "    return {'loss': x, 'process': os.getpid()}\n"
    )
    assert (
        cli("tune", "s.yaml", "--objective", "my_trials.py:loss", "--budget", 6, "--timeout", 1, "--json").json["done"]
        == 3
    )
    trials = trials_of(acquire.resume())
    assert trials[0]["answer"]["process"] == trials[1]["answer"]["process"] != trials[5]["answer"]["process"]
    assert [trial["remark"][:22] for trial in trials[2:5]] == [
        "it raised KeyError: 'o",
        "it timed out after 1 s",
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


def learning(x):
    for step in range(1, 21):
        yield bowl(x) + 1 / step


@pytest.mark.parametrize("way", ["command", "here", "worker"])
def test_hopeless_trials_are_stopped_early(way):
    command = script(
        "for step in range(1, 21):\n"
        "    print(json.dumps({'step': step, 'loss': (p['x'] - 0.3) ** 2 + 1 / step}))\n"
        "    time.sleep(0.01)"
    )
    options = {
        "command": {"command": command},
        "here": {"objective": learning},
        "worker": {"objective": learning, "timeout": 30},
    }
    campaign = in_memory(LINE, strategy="random", budget=10, **options[way])
    status, trials = campaign.run(), trials_of(campaign)
    stopped = [trial for trial in trials if trial["state"] == "stopped"]
    assert status["stopped"] == len(stopped) >= 2 and status["state"] == "done"
    assert status["metrics"]["loss"] == pytest.approx(min(bowl(trial["parameters"]["x"]) for trial in trials) + 0.05)
    for trial in stopped:
        assert len(trial["progress"]) < 20
        assert trial["reason"]["projected"]["loss"] == pytest.approx(bowl(trial["parameters"]["x"]) + 0.05)


def test_early_stopping_can_be_turned_off():
    assert in_memory(LINE, strategy="random", budget=10, objective=learning, early_stop=False).run()["done"] == 10


def test_a_slow_starter_that_is_catching_up_is_spared():
    def curve(rate, top, steps):
        return Curve.of({step: top * (1 - math.exp(-rate * step)) for step in range(1, steps + 1)})

    judge = Judge([curve(1, top, 30) for top in (0.7, 0.8, 0.9)])
    assert all(judge.projection(curve(0.12, 1.0, steps)) is None for steps in range(1, 14))
    assert judge.projection(curve(1, 0.5, 3)) is None and judge.projection(curve(1, 0.5, 9)) == pytest.approx(
        0.5, abs=0.01
    )


def test_t13_awkward_names_in_commands_and_requirements():
    space = {"parameters": {"lambda": LINE["parameters"]["x"]}, "maximize": ["Yield (%)"], "require": ["E <= 0.6"]}
    command = [*script("print(f'Yield (%)={sys.argv[1]} E={sys.argv[1]}')"), "{lambda}"]
    assert 0.58 < in_memory(space, command=command, budget=9).run()["metrics"]["Yield (%)"] <= 0.6
    assert (
        json.dumps(in_memory(space, objective=lambda **p: {"Yield (%)": 1, "E": 0}, budget=1).run()["metrics"])
        == '{"Yield (%)": 1.0}'
    )
