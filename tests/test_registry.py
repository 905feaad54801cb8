"""A user's own surrogate or strategy, as an object or as module:attribute."""

import sys
from pathlib import Path

import pytest
import torch
from helpers import animals, answer, start
from tuning_helpers import LINE

import acquire
from acquire import strategies, surrogates
from acquire.strategies import Batch, space


class LastRows:
    needs_model = False

    def select(self, request):
        return Batch(request.open_rows[-request.size :])


def test_an_object_must_be_passed_again_to_ask_but_not_to_tell():
    assert [proposal.id for proposal in start(animals(), strategy=LastRows()).ask(2)] == ["r88", "r89"]
    assert acquire.resume().tell({"r88": "dog"})["new"] == 1
    with pytest.raises(acquire.InputError, match=r"LastRows\. Pass it again"):
        acquire.resume().ask()
    assert [proposal.id for proposal in acquire.resume(strategy=LastRows()).ask(1)] == ["r87"]


def test_a_named_strategy_is_found_from_any_folder(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own_first.py").write_text(
        "from acquire.strategies import Batch\n"
        "class First:\n"
        "    def select(self, request):\n"
        "        return Batch(request.open_rows[:1], [len(request.draws(request.inputs(request.open_rows)))])\n"
    )
    frame = animals()
    answer(start(frame, strategy="own_first:First"), frame)
    del sys.modules["own_first"]
    sys.path.pop()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    (proposal,) = acquire.resume(db="../acquire.db").ask()
    assert proposal.reason["score"] == 3


@pytest.mark.parametrize("rows", [[], [0, 0], [0, 1, 2], [999]])
def test_a_wrong_batch_is_not_stored(rows):
    class Wrong(LastRows):
        def select(self, request):
            return Batch(rows)

    campaign = start(animals(), strategy=Wrong())
    with pytest.raises(acquire.AcquireError, match="distinct open rows"):
        campaign.ask(2)
    assert campaign.history()["rounds"] == []


def built_ins(kind, role):
    return [m["name"] for m in acquire.methods()[role] if kind in m["kinds"] and m["name"] != "auto"]


OPENERS = {
    "labelling": lambda **methods: acquire.label(animals(), "label", id="id", simulate=True, db=":memory:", **methods),
    "tuning": lambda **methods: acquire.tune(LINE, db=":memory:", **methods),
    "bandit": lambda **methods: acquire.bandit("a,b", db=":memory:", **methods),
}


def exported_class(module, name):
    (found,) = [key for key in dir(module) if key.lower() == name.replace("-", "") and key[0].isupper()]
    return getattr(module, found)


@pytest.mark.parametrize("kind", OPENERS)
def test_every_built_in_method_is_exported_and_passes_as_an_object(kind):
    for name in built_ins(kind, "strategies"):
        assert OPENERS[kind](strategy=exported_class(strategies, name)()).status()["strategy"].startswith("<")
    for name in built_ins(kind, "surrogates"):
        campaign = OPENERS[kind](surrogate=exported_class(surrogates, name)(), strategy="random")
        assert campaign.status()["surrogate"].startswith("<")


def tuned(**methods):
    campaign = OPENERS["tuning"](**methods)
    campaign.tell({trial.id: (trial.parameters["x"] - 0.3) ** 2 for trial in campaign.ask(5)})
    return [trial.parameters for trial in campaign.ask(2)]


def test_an_exported_class_tunes_as_its_name_does():
    by_name = tuned(strategy="ucb", set={"deviations": 30})
    assert tuned(strategy=strategies.Ucb(deviations=30), surrogate=surrogates.GP()) == by_name != tuned(strategy="ucb")


def test_deviation_scale_is_also_called_boldness():
    new, old = (tuned(set={key: 20}) for key in ("deviation_scale", "boldness"))
    assert new == old == tuned(strategy=space.Ei(deviation_scale=20)) != tuned()


class NoRequest:
    def select(self):
        return Batch([])


@pytest.mark.parametrize(
    ("kind", "strategy", "message"),
    [
        ("tuning", strategies.Ucb(goal="min"), "has no goal in tuning"),
        ("bandit", strategies.Bald(), "does not go with bandit"),
        ("labelling", NoRequest(), r"select\(request\)"),
    ],
)
def test_an_object_that_does_not_suit_is_refused(kind, strategy, message):
    with pytest.raises(acquire.InputError, match=message):
        OPENERS[kind](strategy=strategy)


def test_the_warped_gp_is_a_surrogate_like_any_other():
    x = torch.linspace(0, 1, 12)[:, None]
    mean, _ = surrogates.WarpedGP().fit(x, 5 + 3 * (4 * x[:, 0]).sin(), surrogates.Gaussian(), 0).moments(x + 0.01)
    assert mean[:, 0].tolist() == pytest.approx((5 + 3 * (4 * x[:, 0] + 0.04).sin()).tolist(), abs=0.05)
