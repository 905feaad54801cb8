"""The audit, its intervals, advice and goals; compare and review."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK_FLAGS, animals, answer, start, truth
from scipy import stats
from sklearn.metrics import cohen_kappa_score

import acquire
from acquire.evaluation import confidence_bounds
from acquire.evaluation.learning_curves import labels_saved, leads_beyond_chance, mean_curve
from acquire.evaluation.metrics import kappa, shown_bound
from acquire.strategies import Batch


@pytest.mark.parametrize(("hits", "rows"), [(0, 5), (5, 5), (17, 20), (4321, 5000)])
def test_the_interval_is_clopper_and_pearson_s(hits, rows):
    ours = confidence_bounds.share_at_least(hits, rows, 0.025), confidence_bounds.share_at_most(hits, rows, 0.025)
    assert ours == pytest.approx(tuple(stats.binomtest(hits, rows).proportion_ci()), abs=1e-8)


def test_rmse_bounds_are_the_chi_square_s_for_normal_errors_and_hold_for_heavy_tails():
    assert confidence_bounds.rmse_bounds(2, 40, 3, 0.025) == pytest.approx(
        2 * np.sqrt(40 / stats.chi2.ppf([0.975, 0.025], 40)), rel=2e-3
    )
    held = 0
    for errors in np.random.default_rng(0).laplace(size=(1000, 25)):
        low, high = confidence_bounds.rmse_bounds(
            np.sqrt(np.mean(errors**2)), 25, confidence_bounds.tail_weight(errors.tolist()), 0.025
        )
        held += low <= 2**0.5 <= high
    assert 940 <= held < 995


def test_all_looks_together_spend_the_risk_and_kappa_is_cohen_s_for_like_raters():
    assert sum(confidence_bounds.risk_of_look(look, 0.05) for look in range(1, 100_000)) == pytest.approx(
        0.05, rel=1e-3
    )
    assert kappa("aabbbc", "abbbac") == pytest.approx(cohen_kappa_score(list("aabbbc"), list("abbbac")))


class First:
    needs_model = False

    def select(self, request):
        return Batch(request.open_rows[: request.size].tolist())


class Spy:
    def __init__(self):
        self.offered, self.fitted_on = set(), 0

    def select(self, request):
        self.offered |= set(request.open_rows.tolist())
        self.fitted_on = len(request.answers)
        return Batch(request.open_rows[: request.size].tolist())


def test_audit_rows_are_mixed_in_never_offered_to_a_strategy_and_never_trained_on():
    frame, spy = animals(300), Spy()
    campaign = acquire.label(frame.assign(label=None), "label", surrogate="gp", strategy=spy)
    batches = [answer(campaign, frame) for _ in range(4)]
    audited = [[place for place, p in enumerate(batch) if p.reason == {"audit": True}] for batch in batches]
    assert [len(places) for places in audited] == [2] * 4 and len(set(map(tuple, audited))) > 1
    rows = {int(batch[place].id[1:]) for batch, places in zip(batches, audited, strict=True) for place in places}
    assert not rows & spy.offered and spy.fitted_on == 54 and len(campaign.export()) == 80
    quality = campaign.status()["quality"]
    assert (quality["source"], quality["rows"], quality["value"], quality["too_wide"]) == ("audit", 8, 1, True)
    assert quality["interval"] == pytest.approx([0.025 ** (1 / 8), 1])


def test_the_audit_is_a_fair_sample_whatever_the_strategy_takes():
    rows = []
    for seed in range(12):
        campaign = start(animals(120), strategy=First(), audit=0.25, seed=seed, db=":memory:")
        rows += [int(p.id[1:]) for _ in range(4) for p in campaign.ask() if "audit" in p.reason]
    assert stats.kstest(np.array(rows) / 120, "uniform").pvalue > 0.05


def test_status_words_the_quality_and_a_goal_stops_the_campaign(cli):
    animals(400).to_csv("p.csv", index=False)
    run = ["run", "p.csv", "--simulate", "--surrogate", "gp"]
    text = cli(*run, "--budget", 40).out
    assert "on 4 audit rows" in text and "too wide to tell" in text and "Go on: there are not yet two fits" not in text
    status = cli(*run, "--budget", 300, "--audit", "50%", "--until", "accuracy=85%", "--json").json
    assert status["goal"]["met"] and status["state"] == "done" and status["done"] < 140
    assert status["goal"]["bound"] == pytest.approx(0.01 ** (1 / status["audited"]))
    assert "The goal is met" in cli("status").out and not acquire.resume().ask()
    status = cli("resume", "--until", "none", "--budget", 180, "--json").json
    assert status["done"] == 180 and status["advice"]["verdict"] == "stop"
    assert "0.0% of the pool's predictions changed" in status["advice"]["evidence"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--audit", "1.5"], "is no share"),
        (["--until", "95"], "accuracy=0.9 or 90%"),
        (["--until", "rmse=1"], "accuracy=0.9 or 90%"),
        (["--until", "0.9", "--audit", "0"], "Raise --audit"),
        (["--strategy", "epig", "--surrogate", "ensemble", "--set", "members=1"], "only one"),
    ],
)
def test_wrong_flags_are_refused(cli, flags, cause):
    animals().to_csv("p.csv", index=False)
    result = cli("run", "p.csv", "--simulate", *flags)
    assert result.status == 2 and cause in result.err


def line(rows=300):
    random = np.random.default_rng(0)
    x = random.uniform(size=rows)
    return pd.DataFrame({"x": x, "y": 100 * x + random.normal(size=rows)})


def test_a_regression_has_an_interval_for_its_rmse_and_a_goal():
    status = acquire.label(line(), "y", simulate=True, surrogate="gp", audit=0.5, until="rmse=2.5", budget=280).run()
    low, high = status["quality"]["interval"]
    assert low < 1 < high < 2.5 and status["goal"]["met"] and status["done"] == 60


def test_targets_steer_epig_and_ei_finds_the_highest_values():
    frame = line()
    campaign = acquire.label(frame, "y", simulate=True, surrogate="gp", strategy="ei", audit=0, batch=5, budget=15)
    campaign.run()
    assert campaign.export()["y"].max() >= frame["y"].nlargest(3).min()
    frame["y"] = np.sin(25 * frame["x"])
    options = {"simulate": True, "surrogate": "gp", "strategy": "epig", "audit": 0, "batch": 6, "db": ":memory:"}
    campaign = acquire.label(
        frame, "y", targets=pd.DataFrame({"x": np.linspace(0.8, 1, 20)}), set={"power": 8}, **options
    )
    campaign.tell({p.id: frame["y"][int(p.id)] for p in campaign.ask(12)})
    assert np.median([proposal.row["x"] for proposal in campaign.ask()]) > 0.75


def test_review_finds_a_planted_slip_and_its_file_corrects_it(cli):
    frame = animals(60)
    told = frame.assign(label=frame["label"].mask(frame["id"] == "r4", "owl").mask(frame.index > 50))
    acquire.label(told, "label", surrogate="gp")
    first = cli("review", "--out", "r.csv", "--json").json["suspects"][0]
    assert (first["id"], first["answer"], first["prediction"]) == ("r4", "owl", "dog")
    sheet = pd.read_csv("r.csv")
    sheet.assign(label=sheet["suggested"]).to_csv("r.csv", index=False)
    assert cli("tell", "r.csv").status == 0 and truth(acquire.resume().export())["r4"] == "dog"
    assert "No label is in doubt" in cli("review").out


def test_labels_saved_counts_from_where_a_curve_stays_ahead():
    ours, random = (
        mean_curve([dict(zip((10, 20, 30, 40), run, strict=True)) for run in runs])
        for runs in ([(0.9, 0.6, 1, 1)], [(0, 0, 0, 0.7), (0, 0, 0, 0.9)])
    )
    assert labels_saved(ours, random, 1) == pytest.approx({"labels_to_match": 25, "labels_saved": 0.375})
    assert labels_saved(ours, random, -1)["labels_saved"] is None
    assert random[-1]["interval"] == pytest.approx(stats.ttest_1samp([0.7, 0.9], 0).confidence_interval())


@pytest.mark.parametrize(("lead", "rows", "least", "most"), [(0, 100, 0, 0.025), (0.05, 5000, 0.9, 1)])
def test_a_lead_is_claimed_only_beyond_the_chance_of_seeds_and_test_rows(lead, rows, least, most):
    random = np.random.default_rng(0)

    def runs(accuracy):
        on_these_rows = random.binomial(rows, accuracy) / rows
        return [dict(enumerate(on_these_rows + random.normal(0, 0.005, 3))) for _ in range(3)]

    claims = [leads_beyond_chance(runs(0.8 + lead), runs(0.8), 1, rows) for _ in range(200)]
    assert least <= np.mean(claims) <= most


def test_a_saving_on_few_rows_may_be_chance_and_shares_stay_below_one(cli):
    animals(120).to_csv("p.csv", index=False)
    flags = ["p.csv", "--target=label", "--surrogate=gp", "--strategy=coverage", "--seeds=2", "--budget=8", "--batch=4"]
    said = cli("compare", *flags, "--report", "r.html").out
    assert "may be chance" in said and "and saves" not in said and "may be chance" in Path("r.html").read_text()
    assert mean_curve([{1: 0.98}, {1: 1.0}], (0, 1))[0]["interval"] == [pytest.approx(0.863, abs=1e-3), 1]


def test_a_bound_is_rounded_towards_the_worse():
    assert (shown_bound("recall", 0.9118), shown_bound("error", 0.0121), shown_bound("recall", 0.95)) == (
        0.911,
        0.013,
        0.95,
    )


def test_compare_replays_what_run_would_do_and_stores_nothing(cli, tmp_path):
    frame = animals(200).assign(size=lambda f: f["size"] + np.random.default_rng(1).normal(size=200) * 2)
    frame[:120].to_csv("p.csv", index=False)
    frame[120:].to_csv("t.csv", index=False)
    flags = ["p.csv", "--surrogate", "ensemble", *QUICK_FLAGS, "--budget", 20, "--batch", 10]
    found = cli(
        "compare", *flags, "--test", "t.csv", "--strategy", "margin,badge", "--set", "power=2", "--seeds", 1, "--json"
    ).json
    assert [result["strategy"] for result in found["results"]] == ["margin", "badge", "random"]
    text = cli("compare", *flags, "--seeds", 2).out
    assert "30 test rows, with 95% intervals" in text and "what random reaches with 20 labels" in text
    assert not (tmp_path / "acquire.db").exists()
    alone = cli("run", *flags, "--test", "t.csv", "--strategy", "badge", "--simulate", "--json").json
    assert found["results"][1]["curve"][-1] == {"labels": 20, "mean": alone["metrics"]["accuracy"], "interval": None}
    assert "is no setting" in cli("compare", *flags, "--set", "pwer=2").err


def test_a_raised_audit_takes_over_earlier_picks_and_stays_a_fair_sample(caplog):
    rows, frame = [], animals(120)
    for seed in range(8):
        first = start(frame, strategy=First(), surrogate="gp", set={}, seed=seed, name=f"s{seed}")
        answer(first, frame, 60)
        campaign = acquire.resume(f"s{seed}", strategy=First(), audit=0.5)
        answer(campaign, frame, 20)
        proposals = [p for round in campaign.history()["rounds"] for p in round["proposals"]]
        rows += (audited := [int(p["id"][1:]) for p in proposals if "audit" in p["reason"]])
        status = campaign.status()
        assert status["quality"]["rows"] == len(audited) > 10 and status["graded_on"] == 60 - (len(audited) - 10)
    assert stats.kstest(np.array(rows) / 120, "uniform").pvalue > 0.05 and "takes over" in caplog.text
