import numpy as np
import pandas as pd
import pytest
from helpers import QUICK_FLAGS, animals
from scipy.special import log_softmax
from scipy.stats import binomtest, norm
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.datasets import load_digits

import acquire
from acquire.evaluation import shift
from acquire.evaluation.summary import detection
from acquire.models.targets.classify import ClassForecast
from acquire.models.targets.regress import ValueForecast
from acquire.surrogates.gp.gp import GP


def overconfident(temperature, rows=4000, classes=4):
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(rows, classes))
    truth = (logits + random.gumbel(size=logits.shape)).argmax(1)
    return ClassForecast(list("abcd")[:classes], log_softmax(temperature * logits, axis=1)), truth


def test_class_metrics_match_scikit_learn():
    forecast, truth = overconfident(2)
    scores, chances = forecast.scores(truth), forecast.probabilities
    assert scores["accuracy"] == metrics.accuracy_score(truth, chances.argmax(1))
    assert scores["nll"] == pytest.approx(metrics.log_loss(truth, chances))
    assert scores["brier"] == pytest.approx(metrics.brier_score_loss(truth, chances, scale_by_half=False))
    accuracy, confidence = calibration_curve(chances.argmax(1) == truth, chances.max(1), n_bins=15)
    sizes = np.histogram(chances.max(1), 15, (0, 1))[0]
    assert [b["accuracy"] for b in scores["reliability"]] == pytest.approx(accuracy)
    assert scores["ece"] == pytest.approx(np.average(np.abs(accuracy - confidence), weights=sizes[sizes > 0]))


def test_value_metrics_match_scipy_and_planted_temperatures_are_recovered():
    truth = np.random.default_rng(0).normal(5, 3, 4000)
    forecast = ValueForecast(np.full(4000, 5.0), np.full(4000, 1.5))
    scores = forecast.scores(truth)
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(truth, forecast.mean))
    assert scores["log_likelihood"] == pytest.approx(norm.logpdf(truth, 5, 1.5).mean())
    assert scores["coverage_90"] == np.mean((truth > norm.ppf(0.05, 5, 1.5)) & (truth < norm.ppf(0.95, 5, 1.5)))
    assert forecast.best_temperature(truth) == pytest.approx(2, rel=0.03)
    classes, answers = overconfident(3)
    assert classes.best_temperature(answers) == pytest.approx(3, rel=0.05)


def test_detection_counts_pairs_with_the_strange_rows_as_positives():
    assert detection(np.array([1.0, 2, 4]), np.array([3.0, 5])) == pytest.approx(
        {"auroc": 5 / 6, "aupr": (1 + 2 / 3) / 2}
    )


def test_each_shift_grows_with_its_intensity():
    images = load_digits().images[:100].repeat(3, 1).repeat(3, 2).reshape(100, -1).astype(np.float32)
    for image in ((1, 24, 24), None):
        changes = {}
        for kind, _, changed in shift.changed_rows(images, image, 0):
            changes.setdefault(kind, []).append(np.square(changed - images).mean())
        assert len(changes) == (6 if image else 1) and all(0 < sizes[0] < sizes[4] for sizes in changes.values())
    truth = np.arange(9000) % 2
    assert max(np.bincount(truth[shift.with_label_shift(truth, 2, 0)])) / 9000 == pytest.approx(0.9, abs=0.02)


class Broken:
    def fit(self, *_):
        raise RuntimeError("no luck")


def test_surrogates_are_graded_and_one_that_fails_spares_the_others(cli):
    rows = animals(240).assign(site=["north", "South"] * 120)
    rows[:120].to_csv("train.csv", index=False)
    rows[120:].to_csv("test.csv", index=False)
    rows[:30].assign(size=40, label=None).to_csv("far.csv", index=False)
    words = ["evaluate", "train.csv", "--target=label", "--test=test.csv", "--ood=far.csv", "--by=site", *QUICK_FLAGS]
    gp, broken, ensemble = cli(*words, "--surrogate=gp,test_evaluate:Broken,ensemble", "--json").json["results"]
    assert broken["error"] == "RuntimeError: no luck" and ensemble["parameters"] >= 3 * (5 * 16 + 17 * 16 + 17 * 3)
    assert gp["accuracy"] > 0.95 and gp["ood_auroc"] > 0.95 and gp["ood_aupr"] == gp["ood"]["entropy"]["aupr"]
    assert (
        gp["nll"] == gp["calibrated"]["nll"] < gp["uncalibrated"]["nll"]
        and min(gp["fit_seconds"], gp["predict_seconds"]) > 0
    )
    noise = [entry for entry in gp["shift"] if entry["kind"] == "noise"]
    assert (
        noise[0]["stability"] > noise[4]["stability"] and len(gp["shift"]) == len(gp["groups"]["South"]["shift"]) == 10
    )
    assert np.mean([group["nll"] for group in gp["groups"].values()]) == pytest.approx(gp["nll"])
    printed = cli(*words, "--surrogate=gp,ensemble", "--report=r.html")
    assert all(word in printed.out for word in ("AUROC", "north", "stability")) and "Wrote r.html" in printed.err


def test_held_out_classes_and_values():
    found = acquire.evaluate(animals(200), hold_out="owl", surrogate="gp")
    assert found["ood_rows"] + found["test_rows"] == 50 and found["results"][0]["ood"]["epistemic"]["auroc"] > 0.9
    (result,) = acquire.evaluate(animals(400), "size", surrogate="gp")["results"]
    assert result["rmse"] == pytest.approx(0.5, rel=0.2) and result["coverage_90"] == pytest.approx(0.9, abs=0.08)
    assert result["uncertainty"]["epistemic"] < result["uncertainty"]["aleatoric"] == pytest.approx(0.5, rel=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"surrogate": "gp,snpg"}, "Did you mean 'sngp'"),
        ({"test": animals().drop(columns="speed")}, "no column 'speed'"),
        ({"train": animals(6000), "test": animals(), "surrogate": "gp,hmc"}, "at most 5,000"),
        ({"target": "size", "surrogate": "gp,duq"}, "regression"),
        ({"surrogate": "gp,mimo", "set": {"augmix": True}}, "needs pictures"),
        ({"by": "town"}, "town"),
        ({"hold_out": "elk"}, "elk"),
    ],
)
def test_refusals_come_before_any_fit(options, message, monkeypatch):
    monkeypatch.setattr(GP, "fit", lambda *_: pytest.fail("fitted"))
    with pytest.raises(acquire.InputError, match=message):
        acquire.evaluate(**{"train": animals(), "surrogate": "gp"} | options)


def test_a_campaigns_model_its_export_and_its_predictions_get_the_same_grades(cli):
    campaign = acquire.label(animals(), simulate=True, surrogate="gp", audit=0.5, budget=40)
    quality, test = campaign.run()["quality"], animals(60, seed=1)
    assert acquire.evaluate()["results"][0]["accuracy"] == quality["value"]
    campaign.model().save("model")
    test.to_csv("test.csv", index=False)
    cli("predict", "test.csv", "--out=predicted.csv")
    test[::-1].to_csv("test.csv", index=False)
    ways = [], ["--model=model"], ["--predictions=predicted.csv"]
    nlls = [cli("evaluate", "--test=test.csv", *way, "--json").json["results"][0]["nll"] for way in ways]
    assert nlls == pytest.approx([nlls[0]] * 3, abs=1e-5)


def test_someone_elses_predictions_are_graded_as_given_and_as_they_could_be():
    forecast, truth = overconfident(3)
    table = pd.DataFrame(forecast.probabilities, columns=list("abcd")).assign(label=np.array(list("abcd"))[truth])
    (result,) = acquire.evaluate(predictions=table)["results"]
    assert result["ece"] > 0.15 and result["calibrated"]["ece"] < 0.03
    with pytest.raises(acquire.InputError, match="sum to 1"):
        acquire.evaluate(predictions=table.drop(columns="d"))


def test_predictions_meet_their_answers_by_the_named_id(caplog):
    predictions = pd.DataFrame({"id": ["x", "y"], "p_a": [0.9, 0.2], "p_b": [0.1, 0.8]})
    test = pd.DataFrame({"sku": ["y", "x", "z"], "label": ["b", "a", "a"]})
    assert acquire.evaluate(predictions=predictions, test=test, id="sku")["results"][0]["accuracy"] == 1
    assert "no prediction for 1 test row" in caplog.text
    with pytest.raises(acquire.InputError, match="'x' stands twice"):
        acquire.evaluate(predictions=predictions, test=test.replace("z", "x"), id="sku")


def test_hard_labels_with_some_answers_get_an_interval(cli):
    table = pd.DataFrame({"id": range(30), "prediction": ["Cat"] * 15 + ["dog"] * 14 + [None], "shop": list("xy") * 15})
    labelled = table.assign(label=["cat"] * 17 + [None] * 10 + ["dog"] * 3)
    labelled.to_csv("p.csv", index=False)
    (beside,) = acquire.evaluate(predictions="p.csv")["results"]
    (apart,) = acquire.evaluate(predictions=table, test=labelled.dropna(subset="label")[["id", "label"]])["results"]
    assert (beside["rows"], beside["accuracy"], beside["nll"]) == (20, 0.85, None)
    assert beside["interval"] == apart["interval"] == pytest.approx(list(binomtest(17, 20).proportion_ci()))
    shown = cli("evaluate", "--predictions=p.csv", "--by=shop", "--report=r.html")
    assert "85.0% (62.1% to 96.8%)" in shown.out and "Only 20 of 30" in shown.err
    values = pd.DataFrame({"prediction": [1.5, 2.0, 7.0], "label": [4.5, 6.0, None]})
    assert acquire.evaluate(predictions=values)["results"][0]["rmse"] == pytest.approx(12.5**0.5)


def test_a_model_is_graded_against_the_named_target():
    model = acquire.label(pd.concat([animals(), animals(3, first=90).assign(label=None)]), surrogate="gp").model()
    test = animals(30, seed=1).rename(columns={"label": "truth"}).assign(label="cat")
    assert acquire.evaluate(model=model, test=test, target="truth")["results"][0]["accuracy"] == 1
    assert list(model.predict({"size": 8.0, "speed": 0.0})) == ["owl"]


def test_a_misspelt_class_to_hold_out_is_refused():
    with pytest.raises(acquire.InputError, match="'dgo' is no class"):
        acquire.evaluate(animals(), surrogate="gp", hold_out="cat,dgo")
