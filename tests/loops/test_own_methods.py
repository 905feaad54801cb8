"""A user's own surrogate or strategy, as an object or as module:attribute."""

import sys
from pathlib import Path

import pytest
from helpers import animals, answer, start

import acquire
from acquire.strategies import Batch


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
