import re

import numpy as np
import pandas as pd
import pytest
from helpers import animals

import acquire
from acquire.web.charts import labelling
from acquire.web.charts.axes import log_axis, shortened
from acquire.web.charts.numbers import estimate
from acquire.web.report import report_of

FRAME = animals(120)


def simulated(frame, target="label", **options):
    campaign = acquire.label(frame, target, simulate=True, db=":memory:", **{"surrogate": "gp", "batch": 20} | options)
    campaign.run()
    return campaign


@pytest.mark.parametrize(
    ("frame", "options", "answer", "certainty", "step"),
    [
        (FRAME, {"find": "owl", "budget": 20}, "of class 'owl'", "recall is at least", "the rows that were found"),
        (FRAME, {"target": ["label", "size"], "audit": 0.3, "budget": 20}, "size: ", "label: With 95%", "budget"),
        (
            FRAME.assign(site=FRAME.index // 2),
            {"group": "site", "audit": 0.3, "budget": 20},
            "audit rows",
            "groups by site",
            "budget",
        ),
        (
            FRAME.assign(guess=FRAME["label"]),
            {"suggestions": "guess", "until": "error=0.2", "surrogate": "auto"},
            "the whole data set's error",
            "The goal, error at most 20.0%, is met.",
            "export all rows",
        ),
    ],
)
def test_each_kind_says_what_there_is_how_sure_and_what_next_with_no_flag(frame, options, answer, certainty, step):
    report = report_of(simulated(frame, **options))
    summary = report.summary
    assert answer in " ".join(summary.answer) and certainty in " ".join(summary.certainty)
    assert [sentence for sentence in report.sentences if sentence.startswith("Next")] == summary.next_steps[-1:]
    assert step in summary.next_steps[-1] and not re.search("--[a-z]|`", " ".join(report.sentences))


def test_a_first_interval_does_not_stretch_the_learning_curves_axis():
    campaign = simulated(FRAME, "size", audit=0.3, budget=30, batch=10)
    history = campaign.history()
    rounds = [round for round in history["rounds"] if round["metrics"]]
    for round, value, interval in zip(rounds, (12, 8, 6), ([5, 2000], [6, 14], [5, 9]), strict=True):
        round |= {"metrics": {"rmse": value}, "interval": interval}
    curve = labelling.report(campaign.status(), history, {}).panels[0]
    low, high = curve.figure["layout"]["yaxis"]["range"]
    assert 4 < low <= 5 and 12 <= high < 20 and "runs off the chart" in curve.caption


def test_long_class_names_stay_apart_and_can_be_told_apart():
    names = [f"card payment not recognised {number}" for number in range(12)]
    frame = pd.DataFrame({"x": np.arange(240) % 12, "label": names * 20})
    report = report_of(simulated(frame, test=frame[:12], budget=40, batch=40))
    confusion = next(panel for panel in report.panels if panel.key == "confusion")
    columns, rows = (confusion.figure["layout"][axis]["ticktext"] for axis in ("xaxis", "yaxis"))
    assert columns == list("ABCDEFGHIJKL") == [row[-1] for row in rows] and confusion.least_width > 12 * 20
    assert len(set(shortened(names))) == 12


@pytest.mark.parametrize(
    ("ends", "ticks"),
    [
        ((1e-5, 0.1), "1e-05 0.0001 0.001 0.01 0.1"),
        ((16, 512), "20 50 100 200 500"),
        ((1, 1e9), "1 100 10000 1e+06 1e+08"),
    ],
)
def test_a_log_axis_has_a_few_whole_labels(ends, ticks):
    assert log_axis("x", ends)["ticktext"] == ticks.split()


def test_an_estimate_has_the_digits_that_tell_it_from_its_interval():
    assert estimate(1001.658, 1001.41, 1001.93) == "1,001.7 (1,001.4 to 1,001.9)"
    assert estimate(0.86381, 0.8, 0.9, metric="accuracy") == "86.4% (80.0% to 90.0%)"


def test_the_reports_of_studies_name_their_data_and_their_target():
    FRAME[:40].to_csv("zoo.csv", index=False)
    FRAME[40:60].assign(prediction="cat").to_csv("guesses.csv", index=False)
    FRAME[60:80].to_csv("wild.csv", index=False)
    compared = acquire.compare("zoo.csv", "size", test="wild.csv", surrogate="gp", seeds=1, budget=5, batch=5)
    for found, title, standing in (
        (compared, "on zoo.csv, for size", "20 test rows from wild.csv"),
        (acquire.evaluate("zoo.csv", "label", surrogate="gp"), "on zoo.csv, for label", "10 test rows,"),
        (acquire.evaluate(predictions="guesses.csv", target="label"), "on guesses.csv, for label", "20 test rows."),
    ):
        report = report_of(found)
        assert report.title.endswith(title) and standing in report.summary.standing
    saved_earlier = {key: value for key, value in compared.items() if key not in ("data", "test_data", "target")}
    assert report_of(saved_earlier).title == "Strategies compared"
