from pathlib import Path

import pytest
from helpers import animals, answer, start
from tuning_helpers import LINE

import acquire


def test_empty_and_one_round_campaigns_get_a_sensible_report(cli):
    labelling, tuning, bandit = start(animals(), audit=0.1), acquire.tune(LINE), acquire.bandit("a,b")
    for name, first in (("pool", "0 have an answer"), ("space", "0 trials are done"), ("bandit", "0 choices")):
        summary = cli("report", name, "--json").json["summary"]
        assert (
            first in summary[0] and summary[-1].startswith("Next") and Path(f"{name}-report.html").stat().st_size < 9000
        )
    answer(labelling, animals())
    tuning.tell({tuning.ask()[0].id: 1.0})
    bandit.tell({bandit.choose()[0].id: 1.0})
    assert [len(acquire.figures(campaign)) for campaign in (labelling, tuning, bandit)] == [5, 1, 1]
    assert cli("report", "pool", "--out=acquire.db").status == 2


def test_figures_hold_the_campaigns_own_numbers():
    campaign = acquire.label(animals(200), "size", simulate=True, surrogate="gp", audit=0.3, budget=60)
    status, figures = campaign.run(), acquire.figures(campaign)
    band, curve = figures["learning_curve"].data
    assert list(curve.y) == status["curve"] and curve.y[-1] == status["quality"]["value"]
    assert [band.y[3], band.y[2]] == pytest.approx(status["quality"]["interval"])
    assert len(figures["map"].data[1].x) == 60 and len(figures["errors"].data[1].x) == status["audited"]
    comparison = acquire.compare(animals(), surrogate="gp", seeds=2, budget=10, batch=5)
    assert list(acquire.figures(comparison)["curves"].data[1].y) == [
        p["mean"] for p in comparison["results"][0]["curve"]
    ]


def test_the_band_of_an_accuracy_stays_between_none_and_all():
    comparison = acquire.compare(animals(), surrogate="gp", seeds=2, budget=10, batch=5)
    first, last = comparison["results"][0]["curve"]
    first["interval"], last["interval"] = [-0.2, 0.9], [0.5, 1.3]
    assert list(acquire.figures(comparison)["curves"].data[0].y) == [0.9, 1, 0.5, 0]


def test_a_model_that_cannot_be_had_leaves_the_rest_of_the_report():
    class Own(acquire.surrogates.Ensemble):
        pass

    answer(start(animals(), surrogate=Own()), animals())
    assert "figures are left out" in acquire.report(acquire.resume(), "report.html")[-1]
    assert "Class balance" in Path("report.html").read_text()
