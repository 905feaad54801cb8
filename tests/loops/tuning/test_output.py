"""What a script is given on its command line, and what is read from its output."""

import pytest
from tuning_helpers import LINE, UNIT, in_memory, script, trials_of

from acquire.loops.tuning.runner.parse_output import OutputParser
from acquire.loops.tuning.runner.placeholders import filled_in
from acquire.spaces.read import read_space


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
    parser = OutputParser(["loss"], takes_bare_number=True)
    for line in output.split("\n"):
        parser.read_line(line)
    assert (parser.finish() or parser.results) == results


def test_a_second_fold_carries_the_curve_on():
    parser = OutputParser(["loss"], takes_bare_number=True)
    for step, loss in [(0, 9), (1, 8), (0, 7), (1, 6)]:
        parser.read_line(f"step={step} loss={loss}")
    assert parser.curve == {step: {"loss": 9 - step} for step in range(4)}


def parsed(target, stdout="", stderr=""):
    """The result and the curve, which must not depend on which stream is read first."""
    outcomes = []
    for order in (1, -1):
        parser = OutputParser([target], takes_bare_number=True)
        for text, is_stderr in [(stdout, False), (stderr, True)][::order]:
            for line in text.splitlines():
                parser.read_line(line, is_stderr=is_stderr)
        result = parser.finish() or parser.results[target]
        outcomes.append((result, {step: report[target] for step, report in parser.curve.items()}))
    assert outcomes[0] == outcomes[1]
    return outcomes[0]


KERAS = (
    "Epoch 1/2\n\x1b[1m 1/9\x1b[0m ━━ \x1b[1m3s\x1b[0m 80ms/step - loss: 0.9\b\b\b\r"
    "9/9 ━━━━ 1s 2ms/step - accuracy: 0.5 - loss: 0.7 - val_loss: 0.5000\n"
    "Epoch 2/2\n9/9 - 0s - 2ms/step - loss: 0.6 - val_loss: 0.3100\n"
    "Epoch 2: val_loss improved from 0.50000 to 0.31000, saving model to epoch=2-val_loss=9.keras\n"
)
LIGHTNING = (
    "Epoch 1: 100%|██| 9/9 [00:01<00:00, 9.1it/s, v_num=0, val_loss=0.500]\r"
    "Epoch 2:   0%|  | 0/9 [00:00<?, ?it/s, v_num=0, val_loss=0.500]\r"
    "Epoch 2: 100%|██| 9/9 [00:01<00:00, 9.1it/s, v_num=0, val_loss=0.310]\n"
)
TRAINER = (
    "{'loss': 0.9, 'learning_rate': 5e-05, 'epoch': 0.5}\n{'eval_loss': 0.5, 'eval_runtime': 2.1, 'epoch': 1.0}\n"
    "{'eval_loss': '0.31', 'eval_runtime': '2.1', 'epoch': '2'}\n{'train_loss': 0.7, 'epoch': 2.0}\n"
)
XGBOOST = "[1]\ttrain-rmse:0.4\ttest-rmse:0.50000\n[2]\ttrain-rmse:0.2\ttest-rmse:0.31000+0.02\n"
LIGHTGBM = "[1]\ttraining's l2: 0.4\tvalid_1's l2: 0.5\n[2]\ttraining's l2: 0.2\tvalid_1's l2: 0.31\n"
LOGGING = "INFO:root:epoch 1, val_loss: 0.5\n2026-01-02 03:04:05,678 [INFO] Epoch [2/2] Val Loss: 0.31\n"
BAR = " 50%|█ | 1/2 [00:01<00:01, 1.0it/s, loss=7]\r100%|██| 2/2 [00:02<00:00, 1.0it/s, loss=6]\n"


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
@pytest.mark.parametrize(
    ("target", "output"),
    [
        ("val_loss", KERAS),
        ("val_loss", LIGHTNING),
        ("eval_loss", TRAINER),
        ("test-rmse", XGBOOST),
        ("rmse", XGBOOST),
        ("valid_1's l2", LIGHTGBM),
        ("l2", LIGHTGBM),
        ("val_loss", LOGGING),
        ("loss", "epoch=1 loss=0.5\nepoch=2 loss=0.31"),
        ("loss", "Iteration 1, loss = 0.5\nIteration 2, loss = 0.31"),
        ("val_loss", "step 1: train loss 0.4, val loss 0.5\nstep 2: train loss 0.2, val loss 0.31"),
        ("test", "1:\tlearn: 0.4\ttest: 0.5\tbest: 0.5 (1)\n2:\tlearn: 0.2\ttest: 0.31\tbest: 0.31 (2)"),
    ],
)
def test_the_logs_of_usual_libraries(target, output, stream):
    assert parsed(target, **{stream: output}) == (0.31, {1: 0.5, 2: 0.31})


@pytest.mark.parametrize(
    ("stdout", "stderr", "result"),
    [
        ("loss: 0.31\n42", "", 0.31),
        ("42", "INFO:root:loss: 0.31", 0.31),
        ("Epoch 1\nloss: 0.5\nEpoch 2\nloss: 0.31\n42", "", 0.31),
        ("Epoch 1\nloss: 0.3100\nEpoch 2\nloss: 0.5\n0.30996", "", 0.30996),
        ("epoch=1 loss=0.5\nepoch=2 loss=0.31\n12.5", "", 0.31),
        ("epoch=1 loss=0.5\nepoch=2 loss=0.4\nFinal loss: 0.31", "", 0.31),
        ("loss=0.31\nbaseline loss: 5", "loss=9\n" + BAR, 0.31),
        ("step=1 loss=0.31\ntrain loss: 5", BAR, 0.31),
        ("0.31", BAR, 0.31),
        ("0.31", "a.py:3: RuntimeWarning: overflow\n  loss = 0.5 * error", 0.31),
        ("", BAR, 6),
        ("", "loss: 0.31\n" + BAR, 0.31),
        ("Namespace(loss='mse')", "INFO loss=0.31", 0.31),
        ('{\n  "loss": 0.31,\n  "n": 3\n}', "", 0.31),
        ("[{'loss': np.float64(0.31)}]", "", 0.31),
        ("│    loss    │    0.31    │", "", 0.31),
        ("loss: 0,31", "", "it reported no loss"),
        ("loss: 100%|██| 2/2", "", "it reported no loss"),
        ("loss=0,31", BAR, "its result is no number, in 'loss=0,31'"),
        ("loss: nan", "", "loss was nan"),
    ],
)
def test_which_of_several_numbers_is_the_result(stdout, stderr, result):
    assert parsed("loss", stdout, stderr)[0] == result


def test_a_step_that_a_bar_may_revise_is_not_judged():
    parser = OutputParser(["val_loss"], takes_bare_number=True)
    for line in LIGHTNING.splitlines()[:2]:
        parser.read_line(line)
    assert list(parser.curve) == [1, 2] and list(parser.settled_curve) == [1]


def choice(*values):
    return {"type": "choice", "values": list(values)}


PARAMETERS = {"a": choice("{c}"), "b": UNIT, "c": choice(True, False), "f": choice("--fast"), "n": choice([1, 2], None)}


@pytest.mark.parametrize(
    ("command", "point", "words"),
    [
        ("--a {a} {a}-{c} {other} {b:.2f}", {"a": "{c}", "c": True}, "--a {c} {c}-true {other} {b:.2f}"),
        ("x --b {b} --b={b} b={b} -b{b} {b} +b={b} ++m.b={b} db/b@x={b} out/{b}", {}, "x out/"),
        ("--verbose {f}", {}, "--verbose"),
        ("--b {b} --c={b}", {"b": -9.4e-05}, "--b -0.000094 --c=-0.000094"),
        ("--b {b}", {"b": 9.4e-05}, "--b 9.4e-05"),
        ("-v {c:--norm} {c:--on:--off} {c::--off}", {"c": True}, "-v --norm --on"),
        ("-v {c:--norm} {c:--on:--off} {c::--off}", {"c": False}, "-v --off --off"),
        ("--n {*n} --m {n?}", {"n": [1]}, "--n 1 --m [1]"),
        ("--n {n} --m {n?} m={n?}", {"n": None}, "--n null"),
    ],
)
def test_placeholders(command, point, words):
    parameters = read_space(LINE | {"parameters": PARAMETERS}, {}, {}).parameters
    assert filled_in(command.split(), parameters, point) == words.split()


def test_an_argparse_script_that_logs_runs_as_it_is():
    program = script(
        "import argparse, logging\nparser = argparse.ArgumentParser()\n"
        "parser.add_argument('--shift', type=float)\nparser.add_argument('--norm', action='store_true')\n"
        "parser.add_argument('--layers', type=int, nargs='+')\nassert vars(parser.parse_args()) == p\n"
        "logging.warning('val_loss: %s', p['shift'])"
    )
    parameters = {"shift": UNIT | {"low": -9e-5, "high": 0}, "norm": choice(True, False), "layers": choice([8, 4])}
    space, words = {"parameters": parameters, "minimize": ["val_loss"]}, ["--shift", "{shift}", "--layers", "{*layers}"]

    def trials(space, switch, budget=1):
        campaign = in_memory(space, command=[*program, *switch, *words], strategy="random", budget=budget)
        campaign.run()
        return trials_of(campaign)

    assert all(t["answer"]["val_loss"] == t["parameters"]["shift"] for t in trials(space, ["{norm:--norm}"], 2))
    assert "write {norm:--norm}" in trials(space, ["--norm", "{norm}"])[0]["remark"]
    assert "it did report val_loss" in trials(space | {"minimize": ["loss"]}, ["{norm:--norm}"])[0]["remark"]
