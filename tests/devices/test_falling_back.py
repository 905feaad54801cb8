"""A GPU or a fast path that fails costs one note and no answer, and a device that was named is never left."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import animals, asked
from pool_request import request_on
from pretend_cuda import Graph
from pretend_device import pretend
from torch.testing import assert_close

import acquire
from acquire.devices import find_device
from acquire.loops.labelling import snapshot
from acquire.strategies.pool.bald import Bald
from acquire.strategies.selection import half_precision
from acquire.strategies.selection.chunks import map_rows
from acquire.strategies.selection.device_pool import kept_on
from acquire.surrogates import Categorical, Dropout, Ensemble, Gaussian, Sngp
from acquire.surrogates._nn import cuda_graph

TINY = {"steps": 5, "width": 4, "members": 2}
OPTIONS = {"surrogate": "ensemble", "strategy": "bald", "set": TINY, "simulate": True, "batch": 6, "audit": 0}
X = torch.randn(40, 3, generator=torch.Generator().manual_seed(0))
# One trains with written-out gradients and keeps its graph. The other uses autograd, and its loss changes tensors.
NETWORKS = [Dropout(steps=6, width=4), Sngp(steps=6, width=4, waves=8, norm_bound=0.1)]


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(snapshot, "_LABELS_FOR_A_GPU", 0)
    monkeypatch.setattr(half_precision, "has_triton", lambda: False)
    with pretend("cuda") as device:
        yield device


def notes(caplog):
    return [message for message in caplog.messages if "Nothing was lost" in message]


def failing(operations, error=None):
    def fault(name, tensors):
        if name in operations:
            raise error or torch.AcceleratorError("CUDA error: no kernel image is available\nCompile with ...")

    return fault


def weights(surrogate, device, likelihood=None):
    x = X.to(device)
    y = x[:, 0] if likelihood else (x[:, 0] > 0).long()
    return surrogate.fit(x, y, likelihood or Categorical(2), 0).tensors()


def test_auto_takes_a_card_that_works_and_starts_none_for_a_small_problem(gpu):
    assert find_device("auto", is_small=True).type == "cpu"
    acquire.label(animals(), device="auto", simulate=True, db=":memory:")
    assert not gpu.calls
    assert find_device("auto").type == "cuda" and gpu.calls


def test_a_card_that_only_cublas_has_kernels_for_is_passed_over_or_refused(gpu, caplog, cli):
    gpu.fault = failing({"add"})
    assert [find_device("auto").type for _ in range(2)] == ["cpu", "cpu"]
    (note,) = notes(caplog)
    assert "(CUDA error: no kernel image is available), so the CPU" in note
    refused = cli("run", "--device", "cuda")
    assert refused.status == 2 and "no kernel image" in refused.err and not acquire.campaigns()


@pytest.mark.parametrize("error", [None, TypeError("a user's surrogate called numpy()")])
def test_a_campaign_whose_gpu_fails_goes_on_as_on_the_cpu(gpu, caplog, error):
    expected = acquire.label(animals(30), device="cpu", budget=24, db=":memory:", **OPTIONS)
    campaign = acquire.label(animals(30), budget=24, db=":memory:", **OPTIONS)

    def break_the_card(status):
        gpu.fault = failing({"baddbmm"}, error) if status["done"] >= 12 else None

    assert campaign.run(break_the_card)["done"] == expected.run()["done"] == 24
    assert [round["device"] for round in campaign.history()["rounds"]] == ["cuda", "cuda", "cpu", "cpu"]
    assert asked(campaign.history()) == asked(expected.history()) and len(notes(caplog)) == 1


@pytest.mark.parametrize("use", ["model", "review", "export", "report", "evaluate", "load_model", "predict"])
def test_every_use_of_a_model_falls_back(gpu, caplog, use):
    rows, method = animals(36), {"surrogate": "ensemble", "set": TINY}
    campaign = acquire.label(rows.assign(label=rows["label"][:30]), db=":memory:", audit=0, **method)
    if use in ("load_model", "predict"):
        campaign.model(device="cpu").save("model")
    loaded = acquire.load_model("model", device="auto") if use == "predict" else None
    find_device("auto")
    gpu.fault = failing({"to", "baddbmm"})
    uses = {
        "model": lambda: campaign.model().predict(rows).size == 36,
        "review": lambda: "suspects" in campaign.review(),
        "export": lambda: campaign.export(all=True)["label"].notna().sum() == 36,
        "report": lambda: "map" in campaign._findings(None),
        "evaluate": lambda: "error" not in acquire.evaluate(rows, test=animals(9, 1, 50), **method)["results"][0],
        "load_model": lambda: acquire.load_model("model", device="auto").predict(rows).size == 36,
        "predict": lambda: loaded.predict(rows).size == 36,
    }
    assert uses[use]() and len(notes(caplog)) == 1


@pytest.mark.parametrize(
    ("error", "message"), [(None, r"--device cuda failed \(CUDA error"), (torch.OutOfMemoryError(), "out of memory")]
)
def test_a_named_device_is_never_left(gpu, caplog, error, message):
    campaign = acquire.label(animals(30), device="cuda", budget=12, db=":memory:", **OPTIONS)
    gpu.fault = failing({"baddbmm"}, error)
    with pytest.raises(acquire.AcquireError, match=message):
        campaign.run()
    assert campaign.status()["done"] == 6 and not notes(caplog)
    gpu.fault = None
    assert campaign.run()["done"] == 12 and gpu.cuda.replays


def test_an_error_that_the_cpu_has_too_is_not_blamed_on_the_gpu(gpu, caplog):
    class Faulty:
        def fit(self, *_):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        acquire.label(animals(30), simulate=True, surrogate=Faulty(), batch=10, db=":memory:").run()
    assert find_device("auto").type == "cuda" and not notes(caplog)


@pytest.mark.parametrize("surrogate", [*NETWORKS, Dropout(steps=6, width=4, ncp=1)])
@pytest.mark.parametrize("likelihood", [None, Gaussian()])
def test_a_graph_trains_as_plain_steps_do(gpu, caplog, surrogate, likelihood):
    assert_close(weights(surrogate, "cuda", likelihood), weights(surrogate, "cpu", likelihood))
    assert gpu.cuda.replays and not notes(caplog)


@pytest.mark.parametrize("surrogate", NETWORKS)
@pytest.mark.parametrize("fault", ["capture", "a kernel left out", "a later replay"])
def test_a_graph_that_fails_gives_way_to_plain_steps(gpu, caplog, monkeypatch, surrogate, fault):
    replay = Graph.replay

    def faulty(graph):
        if fault == "a kernel left out":
            graph._kernels = [call for call in graph._kernels if "adamw" not in str(call[0])]
        elif gpu.cuda.replays == 5:
            raise RuntimeError("CUDA error: unspecified launch failure")
        replay(graph)

    if fault == "capture":
        gpu.fault = lambda name, _: name == "_fused_adamw_" and gpu.cuda.refuse_if_capturing(name)
    monkeypatch.setattr(Graph, "replay", faulty)
    for _ in range(2):
        assert_close(weights(surrogate, "cuda"), weights(surrogate, "cpu"))
    (note,) = notes(caplog)
    assert "CUDA graph failed" in note and gpu.cuda.current == gpu.cuda.default


@pytest.mark.parametrize("has_own_stream", [True, False])
def test_a_kept_graph_outlives_the_graphs_of_later_fits(gpu, caplog, monkeypatch, has_own_stream):
    if not has_own_stream:  # The planted fault: the 32nd later graph has the kept one's stream.
        monkeypatch.setattr(cuda_graph, "_own_stream", lambda device: torch.cuda.Stream())
    kept, total = Ensemble(**TINY), torch.zeros((), device="cuda")
    weights(kept, "cuda")
    for _ in range(32):
        cuda_graph.Replay(total.add_, [torch.ones(4, device="cuda")], [total])
    weights(kept, "cuda")
    assert ["illegal memory access" in note for note in notes(caplog)] == ([] if has_own_stream else [True])


def test_each_way_of_feeding_the_pool_gives_its_rows(gpu):
    pool, rows, card = X.numpy(), np.arange(39, 0, -2), torch.device("cuda")
    for features in (pool, kept_on(card, pool)):
        for device in (card, torch.device("cpu")):
            assert torch.equal(map_rows(lambda x: x, features, rows, device, 7), X[rows.copy()])


def test_scoring_goes_on_in_smaller_chunks_when_memory_runs_out():
    def cramped(x, most=20):
        if len(x) > most:
            raise torch.OutOfMemoryError
        return x[:, 0]

    rows, cpu = np.arange(700, dtype=np.float32)[:, None], torch.device("cpu")
    assert map_rows(cramped, rows, np.arange(700), cpu).tolist() == list(range(700))
    with pytest.raises(torch.OutOfMemoryError):
        map_rows(lambda x: cramped(x, 0), rows, np.arange(700), cpu)


@pytest.fixture
def scoring(gpu, monkeypatch):
    """A request that counts as large, and its scores in float32."""
    request = request_on("cuda", 1300)
    exact = Bald().scores(request)
    monkeypatch.setattr(half_precision, "LEAST_ROWS", 1000)
    return request, exact


def no_compiler(x):
    raise RuntimeError("Failed to find C compiler")


@pytest.mark.parametrize("kernel", [None, no_compiler, lambda x: x[:, 0]])
def test_half_precision_keeps_the_leaders_and_stands_in_for_a_kernel_that_fails(scoring, caplog, monkeypatch, kernel):
    (request, exact), module = scoring, SimpleNamespace(fused=lambda network: kernel)
    monkeypatch.setattr(half_precision, "has_triton", lambda: True)
    monkeypatch.setitem(sys.modules, "acquire.strategies.selection.triton_bald", module)
    for _ in range(2):
        quick = Bald().scores(request)
        assert set(quick.argsort()[-100:]) == set(exact.argsort()[-100:]) and 0 < np.abs(quick - exact).max() < 0.005
    assert ["Triton kernel failed" in note for note in notes(caplog)] == ([True] if kernel else [])


@pytest.mark.parametrize("fault", ["raises", "is not finite", "reorders the leaders"])
def test_half_precision_that_fails_gives_way_to_float32(scoring, gpu, caplog, monkeypatch, fault):
    request, exact = scoring
    score = Bald()._scorer(request)
    if fault == "raises":
        gpu.fault = failing({"half"})
    elif fault == "is not finite":
        monkeypatch.setattr(half_precision, "halved", lambda _, x: score(x) * torch.nan)
    else:  # By too little for the sample to show, which is no failure.
        monkeypatch.setattr(
            half_precision, "halved", lambda _, x: score(x) + (0.009 + 0.049 * score(x)) * x[:, 5].sign()
        )
    assert np.array_equal(Bald().scores(request), exact)
    assert len(notes(caplog)) == (fault != "reorders the leaders")
