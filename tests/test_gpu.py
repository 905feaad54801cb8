"""Whole campaigns on a CUDA GPU, and on the CPU as much of the GPU's logic as can be had there."""

import numpy as np
import pytest
import torch
from helpers import QUICK, animals, asked

import acquire
from acquire.loops.devices import find_device
from acquire.strategies import Request, gpu_scoring
from acquire.strategies.feeding import kept_on
from acquire.strategies.scoring import map_rows
from acquire.strategies.uncertainty import Bald
from acquire.surrogates import Categorical, Ensemble

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
STRATEGIES = [method["name"] for method in acquire.methods()["strategies"] if "labelling" in method["kinds"]]


def request_on(device, rows=3000):
    pool = torch.randn(rows, 20, generator=torch.Generator().manual_seed(0))
    x, device = pool[:100].to(device), torch.device(device)
    draws = Ensemble(steps=40, members=4, width=64).fit(x, x[:, :3].argmax(1), Categorical(3), 0).draw(4, 0)
    rows = {"open_rows": np.arange(100, rows), "taken_rows": np.arange(100)}
    return Request(features=pool.numpy(), size=5, seed=0, device=device, draws=draws, likelihood=Categorical(3), **rows)


@pytest.mark.parametrize("device", DEVICES)
def test_half_precision_is_used_only_where_it_keeps_the_leaders(device, monkeypatch):
    request = request_on(device)
    exact, scorer = torch.from_numpy(Bald().scores(request)).float(), Bald()._scorer(request)
    quick = gpu_scoring.information(request, scorer)
    assert set(quick.topk(100).indices.tolist()) == set(exact.topk(100).indices.tolist())
    torch.testing.assert_close(quick, exact, atol=0.005, rtol=0.05)
    for faulty in (lambda x: scorer(x) + 0.03 * x[:, 0], lambda x: scorer(x) * torch.nan):
        monkeypatch.setattr(gpu_scoring, "_quickest", lambda *_, faulty=faulty: (faulty, 256))
        assert gpu_scoring.information(request, scorer) is None


def test_scoring_goes_on_in_smaller_chunks_when_memory_runs_out():
    def cramped(x, most=20):
        if len(x) > most:
            raise torch.OutOfMemoryError
        return x[:, 0]

    rows, cpu = np.arange(700, dtype=np.float32)[:, None], torch.device("cpu")
    assert map_rows(cramped, rows, np.arange(700), cpu).tolist() == list(range(700))
    with pytest.raises(torch.OutOfMemoryError):
        map_rows(lambda x: cramped(x, 0), rows, np.arange(700), cpu)


def test_a_fit_that_runs_out_of_memory_is_explained_and_loses_nothing():
    class Greedy:
        def fit(self, *_):
            raise torch.OutOfMemoryError

    campaign = acquire.label(animals(), simulate=True, surrogate=Greedy(), batch=10)
    with pytest.raises(acquire.AcquireError, match="out of memory"):
        campaign.run()
    assert campaign.status()["done"] == 10


def test_auto_leaves_small_problems_on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert [find_device("auto", is_small=small).type for small in (True, False)] == ["cpu", "cuda"]


@needs_gpu
def test_gpu_the_fused_kernel_and_every_way_of_feeding_agree_with_the_plain_path():
    from acquire.strategies.fused_bald import fused

    request = request_on("cuda", 30_001)
    scorer, x = Bald()._scorer(request), request.inputs(request.open_rows)
    torch.testing.assert_close(fused(request.draws.network)(x), scorer(x), atol=0.005, rtol=0.05)
    for features in (request.features, kept_on(request.device, request.features)):
        assert torch.equal(map_rows(lambda x: x, features, request.open_rows, request.device, 1000), x.cpu())


@needs_gpu
def test_gpu_a_reused_graph_trains_as_a_new_one():
    x = torch.randn(200, 5, generator=torch.Generator().manual_seed(0)).cuda()
    first, _, again = (Ensemble(steps=33).fit(x[:n], x[:n].argmax(1), Categorical(5), 0) for n in (100, 200, 100))
    torch.testing.assert_close(first.tensors(), again.tensors(), atol=0, rtol=0)


@needs_gpu
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_gpu_a_resumed_campaign_proposes_the_same_and_its_model_loads_on_the_cpu(strategy):
    options = {"simulate": True, "strategy": strategy, "set": QUICK, "batch": 10, "device": "cuda"}
    whole = acquire.label(animals(), budget=40, name="whole", **options)
    whole.run()
    acquire.label(animals(), budget=20, name="broken", **options).run()
    (broken := acquire.resume("broken", budget=40)).run()
    assert asked(whole.history()) == asked(broken.history()) and whole.history()["rounds"][-1]["device"] == "cuda"
    whole.model().save("model")
    expected = whole.model().predict_proba(animals())
    for device in ("cpu", "cuda"):
        assert acquire.load_model("model", device=device).predict_proba(animals()) == pytest.approx(expected, abs=1e-3)


@needs_gpu
@pytest.mark.parametrize("surrogate", ["gp", "ensemble"])
def test_gpu_tuning_bandits_and_pictures(surrogate):
    space = {"parameters": {"x": {"type": "float", "low": -2, "high": 2}}, "minimize": ["loss"]}
    options = {"surrogate": surrogate, "device": "cuda", "db": ":memory:"}
    tuning = acquire.tune(space, objective=lambda x: (x - 1) ** 2, budget=12, **options)
    assert tuning.run()["metrics"]["loss"] < 0.1 and tuning.model().predict([[1.0]])[0] < 1
    table = animals().assign(a=lambda rows: rows["size"], b=4.0)
    assert acquire.bandit("a,b", simulate=table, budget=100, **options).run()["metrics"]["mean_reward"] > 4
    pictures = {"x": np.random.default_rng(0).random((60, 12, 12)), "y": np.arange(60) % 2}
    assert acquire.label(pictures, simulate=True, budget=40, device="cuda", db=":memory:").run()["done"] == 40
