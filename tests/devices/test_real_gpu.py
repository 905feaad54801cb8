"""Whole campaigns and the fast paths on a real CUDA GPU. They are skipped where there is none."""

import numpy as np
import pytest
import torch
from helpers import QUICK, animals, asked
from pool_request import request_on

import acquire
from acquire.strategies.pool.bald import Bald
from acquire.strategies.selection import half_precision
from acquire.strategies.selection.chunks import map_rows
from acquire.strategies.selection.device_pool import kept_on
from acquire.surrogates import Categorical, Ensemble

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
    pytest.mark.usefixtures("no_fallback"),
]
STRATEGIES = [method["name"] for method in acquire.methods()["strategies"] if "labelling" in method["kinds"]]


def test_gpu_half_precision_keeps_the_leaders():
    request = request_on("cuda")
    exact = torch.from_numpy(Bald().scores(request)).float()
    quick = half_precision.information(request, Bald()._scorer(request))
    assert set(quick.topk(100).indices.tolist()) == set(exact.topk(100).indices.tolist())
    torch.testing.assert_close(quick, exact, atol=0.005, rtol=0.05)


def test_gpu_the_fused_kernel_and_every_way_of_feeding_agree_with_the_plain_path():
    from acquire.strategies.selection.triton_bald import fused

    request = request_on("cuda", 30_001)
    scorer, x = Bald()._scorer(request), request.inputs(request.open_rows)
    torch.testing.assert_close(fused(request.draws.network)(x), scorer(x), atol=0.005, rtol=0.05)
    for features in (request.features, kept_on(request.device, request.features)):
        assert torch.equal(map_rows(lambda x: x, features, request.open_rows, request.device, 1000), x.cpu())


def test_gpu_a_reused_graph_trains_as_a_new_one():
    x = torch.randn(200, 5, generator=torch.Generator().manual_seed(0)).cuda()
    first, _, again = (Ensemble(steps=33).fit(x[:n], x[:n].argmax(1), Categorical(5), 0) for n in (100, 200, 100))
    torch.testing.assert_close(first.tensors(), again.tensors(), atol=0, rtol=0)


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
