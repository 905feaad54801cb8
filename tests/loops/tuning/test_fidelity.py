"""Cheap looks, their promotion, and their checkpoints."""

import os
import runpy
import signal
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
import torch
from forked import CONTEXT
from tuning_helpers import UNIT, bowl, in_memory, play, script, trials_of

import acquire

EXAMPLES = Path(__file__).parents[3] / "examples"
EPOCHS = {"type": "int", "low": 1, "high": 27, "fidelity": True}


def space_of(x=UNIT, epochs=EPOCHS, **more):
    return {"parameters": {"x": x, "epochs": epochs}, "minimize": ["loss"], **more}


def flattering(x, epochs):
    """A cheap look scores better than the real thing."""
    return bowl(x) + epochs


def test_the_best_looks_are_promoted_and_charged_for_the_difference():
    campaign = in_memory(space_of(), strategy="random")
    play(campaign, flattering, 12, batch=2)
    trials = {trial["id"]: trial for trial in trials_of(campaign)}
    looks = sorted(bowl(t["parameters"]["x"]) for t in trials.values() if t["parameters"]["epochs"] == 3)
    promoted = [trial for trial in trials.values() if "continues" in trial["reason"]]
    assert {trial["parameters"]["epochs"] for trial in promoted} == {9, 27}
    for trial in promoted:
        before = trials[trial["reason"]["continues"]]
        assert trial["parameters"] == before["parameters"] | {"epochs": 3 * before["parameters"]["epochs"]}
        assert trial["reason"]["checkpoint"] == before["reason"]["checkpoint"]
        assert bowl(trial["parameters"]["x"]) < looks[len(looks) // 2]
    reached = {trial["reason"]["checkpoint"]: trial["parameters"]["epochs"] for trial in trials.values()}
    assert campaign.status()["fidelity"]["spent"] == pytest.approx(sum(reached.values()) / 27)


def test_best_is_at_full_fidelity_or_says_that_it_is_not(cli, db):
    campaign = acquire.tune(space_of(), budget=4, strategy="random")
    campaign.ask(3, out="batch.csv")
    batch = pd.read_csv("batch.csv")
    assert batch["checkpoint"].tolist() == [0, 1, 2]
    campaign.tell(batch.assign(loss=flattering(batch.x, batch.epochs)))
    assert "not at full fidelity" in cli("best").out and "not at full fidelity" in " ".join(cli("status").out.split())
    assert not campaign.best()["fidelity"]["is_full"]
    assert campaign.advise()["evidence"] == "a model needs 3 results at full fidelity (epochs=27), and has none so far"
    (last,) = play(acquire.resume(), flattering, 1)
    assert last == {"x": min(batch.x, key=bowl), "epochs": 27} == campaign.best()["best"][0]["parameters"]
    assert campaign.status()["metrics"]["loss"] > 27 and "not at full" not in cli("best").out


def test_full_results_overrule_cheap_looks_that_mislead():
    campaign = in_memory(space_of(epochs=EPOCHS | {"low": 14}))
    play(campaign, lambda x, epochs: (x - (0.3 if epochs == 27 else 0.8)) ** 2, 30)
    assert campaign.best()["best"][0]["parameters"]["x"] == pytest.approx(0.3, abs=0.05)


def test_a_finite_space_ends_with_every_setting_run_in_full():
    space = space_of({"type": "choice", "values": [0.1, 0.3, 0.9]})
    campaign = in_memory(space, objective=flattering, strategy="random")
    campaign.run()
    assert campaign.status()["state"] == "exhausted"
    assert Counter(trial["parameters"]["epochs"] for trial in trials_of(campaign))[27] == 3


def test_a_reported_cost_of_starting_up_means_fewer_cheap_looks():
    def looks(start_up):
        def objective(x, epochs):
            return {"loss": bowl(x), "cost": start_up + epochs}

        return Counter(point["epochs"] for point in play(in_memory(space_of(), strategy="random"), objective, 16))[3]

    assert looks(1000) < looks(0)


def test_workers_give_a_promoted_command_its_folder():
    body = (
        "assert sys.argv[1] == os.environ['ACQUIRE_CHECKPOINT']\n"
        "with open(os.path.join(sys.argv[1], 'looks'), 'a') as file: print(p['x'], p['epochs'], file=file)\n"
        "print(p['x'])"
    )
    command = [*script(body), "{checkpoint}"]
    campaign = acquire.tune(space_of(), command=command, workers=3, budget=14, strategy="random")
    campaign.run()
    folders = [[line.split() for line in path.read_text().splitlines()] for path in Path().rglob("looks")]
    assert sum(map(len, folders)) == 14 > len(folders) and campaign.best()["fidelity"]["is_full"]
    assert all(len({x for x, _ in looks}) == 1 and len({n for _, n in looks}) == len(looks) for looks in folders)


def tune_the_example(folder, kill_at):
    """Log each epoch that the example saves, and die in place of saving the one at `kill_at`."""
    os.chdir(folder)
    save, log = torch.save, Path("epochs")
    log.touch()

    def logged(state, path):
        if len(log.read_text().split()) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
        save(state, path)
        log.write_text(f"{log.read_text()} {path.parent.name}:{state['epoch']}")

    train = runpy.run_path(str(EXAMPLES / "train_with_checkpoints.py"))["train"]
    with mock.patch("torch.save", logged):
        acquire.tune(EXAMPLES / "checkpoints_space.yaml", objective=train, budget=4, db="acquire.db").run()
    return train


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.slow
def test_the_torch_example_is_killed_and_carries_on_from_its_checkpoint():
    process = CONTEXT.Process(target=tune_the_example, args=[os.getcwd(), 10])
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL and acquire.resume().status()["pending"] == 1
    train = tune_the_example(".", None)
    epochs = Path("epochs").read_text().split()
    assert len(epochs) == len(set(epochs)) == 2 + 2 + 18
    (best,) = acquire.resume().best()["best"]
    assert best["answer"]["loss"] == pytest.approx(train(**best["parameters"], checkpoint="."))


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        (space_of(x=EPOCHS), {}, "each a fidelity"),
        (space_of(epochs=EPOCHS | {"low": 0}), {}, "low above 0"),
        (space_of(epochs=EPOCHS | {"step": 4}), {}, "must reach high"),
        (space_of(constraints=["x + epochs <= 9"]), {}, "no constraint"),
        ({"parameters": {"epochs": EPOCHS}, "minimize": ["loss"]}, {}, "The only parameter"),
        (space_of(), {"replicates": 2}, "does not go with a fidelity"),
    ],
)
def test_a_fidelity_that_cannot_work_is_refused(space, options, message):
    with pytest.raises(acquire.InputError, match=message):
        in_memory(space, **options)
