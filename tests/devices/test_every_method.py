"""Every surrogate and strategy, with export and load, on the pretend GPUs. New ones are found by themselves."""

from functools import cache
from itertools import product
from pkgutil import iter_modules

import numpy as np
import pandas as pd
import pytest
from helpers import animals
from pretend_device import pretend
from sklearn.linear_model import BayesianRidge, LogisticRegression
from torch import nn
from tuning_helpers import LINE

import acquire
from acquire import tasks
from acquire.discovery import methods_in
from acquire.surrogates import Dropout

pytestmark = pytest.mark.usefixtures("no_fallback")
KINDS = ["cuda", "mps"]
TASKS = [module.name for module in iter_modules(tasks.__path__) if module.name not in ("base", "_several")]
# Every surrogate is fitted to these. The other tasks build on them, and take one surrogate of each family.
MAIN_TASKS, OF_EACH_FAMILY = ("classify", "regress"), ("ensemble", "gp", "trees")
METHODS = acquire.methods()
SMALL = {"steps": 4, "width": 4, "members": 2, "draws": 2, "waves": 8, "trees": 4, "trials": 2, "snapshots": 2}
SMALL |= {"chains": 1, "samples": 2, "iterations": 2, "leaps": 1, "heads": 2, "tune_on": 8, "combinations": 8}
TRIED = pd.DataFrame({"x": np.linspace(0, 1, 8), "loss": np.linspace(-1, 2, 8) ** 2})


def names(role, kind):
    """The strategy `auto` is another name for one of the others."""
    found = [method["name"] for method in METHODS[role] if kind in method["kinds"]]
    return [name for name in found if (role, name) != ("strategies", "auto")]


def for_one_task(package):
    """Each method that serves only one task, which `acquire.methods()` lists apart: its name, and that task."""
    found = (method for method in methods_in(package) if hasattr(method, "only_task"))
    return [(method.__module__.rpartition(".")[2].replace("_", "-"), method.only_task) for method in found]


def small(surrogates, strategy="random", kind="labelling"):
    """The settings that make these methods quick."""
    chosen = [m for m in METHODS["surrogates"] if m["name"] in surrogates]
    chosen += [m for m in METHODS["strategies"] if m["name"] == strategy]
    keys = (key for method in chosen for key, setting in method["settings"].items() if kind in setting["kinds"])
    return {key: SMALL[key] for key in keys if key in SMALL}


@cache
def pool(task):
    """Twelve answers, and twelve open rows."""
    rows = animals(24)
    answers = {"classify": rows["label"], "regress": rows["size"] ** 2, "tags": rows["label"].replace("owl", "cat|dog")}
    return rows.assign(label=answers[task].where(rows.index < 12))


def labelling(rows, surrogate, strategy="random", changes=None, **options):
    """Start a campaign, or skip methods that do not suit the task on any device."""
    settings = small(["ensemble", "gp", "trees"] if surrogate == "auto" else [surrogate], strategy) | (changes or {})
    methods = {"surrogate": surrogate, "strategy": strategy, "set": settings}
    try:
        return acquire.label(rows, **{"db": ":memory:", "audit": 0, "batch": 3} | methods | options)
    except acquire.InputError as refusal:
        if "task" not in options or "--set" in str(refusal):
            raise
        pytest.skip(str(refusal))


def on_each_gpu(work):
    """Return what `work` gives on CUDA and on MPS."""
    results = []
    for kind in KINDS:
        with pretend(kind):
            results.append(work(kind))
    return results


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    """More trees, and a search's later iterations, call nothing new."""
    monkeypatch.setattr("acquire.surrogates._prior.means._TREES", 2)
    for module in ("surrogates.gp._kernels", "strategies.optim.continuous"):
        monkeypatch.setattr(f"acquire.{module}._ITERATIONS", 1)


def outputs(model, rows):
    return model.predict_proba(rows) if hasattr(model, "classes_") else np.stack(model.predict(rows, return_std=True))


def check_model(campaign, rows, **own):
    """The model predicts the same on both GPUs, with a graph or without, and once loaded on either or on the CPU."""

    def fitted_and_loaded(kind):
        (model := campaign.model(device=kind)).save(kind)
        return outputs(model, rows), outputs(acquire.load_model(kind, device=kind, **own), rows)

    found = [result for pair in on_each_gpu(fitted_and_loaded) for result in pair]
    assert np.allclose(found, outputs(acquire.load_model("cuda", **own), rows), atol=1e-4)


def check_rounds(campaign, size=3):
    """Each GPU chooses a batch, the second with the first pending."""
    assert on_each_gpu(lambda kind: len(campaign.ask(size, device=kind))) == [size, size]
    assert [round["device"] for round in campaign.history()["rounds"]][-2:] == KINDS


@pytest.mark.parametrize(
    ("surrogate", "task"),
    [(s, t) for s in names("surrogates", "labelling") for t in TASKS if t in MAIN_TASKS or s in OF_EACH_FAMILY]
    + for_one_task("acquire.surrogates"),
)
def test_each_surrogate_fits_exports_and_loads(surrogate, task):
    # Four steps are the fewest that make a graph, and one task is enough to try that.
    changes = {"steps": 1} if task != "classify" and "steps" in small([surrogate]) else {}
    check_model(labelling(pool(task), surrogate, changes=changes, task=task), pool(task))


@pytest.mark.parametrize(
    ("strategy", "task"), [*product(names("strategies", "labelling"), TASKS), *for_one_task("acquire.strategies.pool")]
)
def test_each_strategy_chooses_rows(strategy, task):
    find = {"find": "cat"} if strategy in ("ei", "ucb", "thompson", "likeliest") and task == "classify" else {}
    check_rounds(labelling(pool(task), "ensemble", strategy, {"steps": 1, "depth": 1}, task=task, **find), 2)


@pytest.mark.parametrize(
    ("surrogate", "strategy"),
    [*(("gp", name) for name in names("strategies", "tuning")), ("ensemble", "ei")],
)
def test_each_strategy_chooses_trials(surrogate, strategy):
    campaign = acquire.tune(
        LINE, surrogate=surrogate, strategy=strategy, set=small([surrogate], kind="tuning"), db=":memory:"
    )
    campaign.add(TRIED)
    check_rounds(campaign, 1)
    if strategy == "ei":
        check_model(campaign, TRIED)


@pytest.mark.parametrize("strategy", names("strategies", "bandit"))
def test_each_strategy_chooses_actions(strategy):
    def rounds(kind):
        table = animals(24).assign(a=lambda rows: rows["size"], b=4.0).drop(columns="label")
        options = {"strategy": strategy, "set": small(["ensemble"]) | {"steps": 1}, "batch": 12, "db": ":memory:"}
        campaign = acquire.bandit("a,b", simulate=table, budget=24, device=kind, **options)
        return campaign.run()["done"], campaign.history()["rounds"][-1]["device"]

    assert on_each_gpu(rounds) == [(24, "cpu" if strategy == "random" else kind) for kind in KINDS]


def network(shape, outputs):
    return nn.Sequential(nn.Linear(shape[0], 4), nn.BatchNorm1d(4), nn.Dropout(0.1), nn.Linear(4, outputs))


def test_a_users_network():
    surrogate = Dropout(network=network, steps=2, draws=2)
    check_model(labelling(pool("classify"), surrogate), pool("classify"), network=network)


@pytest.mark.parametrize(("task", "estimator"), [("classify", LogisticRegression()), ("regress", BayesianRidge())])
def test_an_estimator(task, estimator):
    check_rounds(labelling(pool(task), estimator, "auto"))


@pytest.mark.parametrize("changes", [{}, {"augmix": True, "adversarial": True, "ncp": True}])
def test_pictures(changes):
    x = np.random.default_rng(0).random((18, 8, 8))
    rows = {"x": x, "y": np.where(np.arange(18) < 8, np.arange(18) % 2, np.nan)}
    check_rounds(labelling(rows, "ensemble", "coverage", changes | {"network": "conv"}))


@pytest.mark.parametrize("options", [{"find": "cat"}, {"suggestions": "guess"}])
def test_texts_with_a_search_or_suggestions(options):
    kinds = animals(24)["label"]
    rows = pd.DataFrame({"note": [f"a {kind} was seen on day {day}" for day, kind in enumerate(kinds)]})
    rows["label"] = pool("classify")["label"].where(rows.index < 6)
    if "suggestions" in options:
        rows["guess"] = kinds
    surrogate = "words" if "find" in options else "auto"
    campaign = labelling(rows, surrogate, "auto", text="note", encoder="tfidf", **options)
    check_rounds(campaign)
    check_model(campaign, rows)


def test_the_audit_the_review_and_the_map():
    campaign = labelling(animals(60), "ensemble", "auto", {"steps": 1}, simulate=True, audit=0.3, batch=20, budget=40)

    def uses(kind):
        campaign.ask(device=kind)
        return len(campaign.export(all=True, device=kind)), "suspects" in campaign.review(device=kind)

    campaign.run()
    assert on_each_gpu(uses) == [(60, True)] * 2
    assert all(on_each_gpu(lambda kind: campaign._findings(kind)["map"]))
