"""`compare --model`: the user's own model, graded on each strategy's picks."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

import acquire
from acquire.strategies import Batch

IRIS = load_iris(as_frame=True).frame


class FirstRows:
    needs_model = False

    def select(self, request):
        return Batch(request.open_rows[: request.size])


def compared(pool, target, model, cheap="sklearn.dummy:DummyClassifier", **options):
    options = {"strategy": "random", "seeds": 1, "batch": 10, "budget": 20} | options
    return acquire.compare(pool, target, model=model, surrogate=cheap, **options)


def test_a_pipeline_gets_its_columns_and_is_fitted_on_the_picks():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"dose": 100 * random.random(80), "noise": random.random(80)})
    table["effect"] = table["dose"] ** 0.5
    pool, test = table[:50], table[50:]
    model = make_pipeline(make_column_transformer(("passthrough", ["dose"])), LinearRegression())
    found = compared(pool, "effect", model, "sklearn.dummy:DummyRegressor", test=test, strategy=[FirstRows()])
    errors = [model.fit(pool[:n], pool["effect"][:n]).predict(test) - test["effect"] for n in (10, 20)]
    assert (found["model"], found["model_input"]) == ("Pipeline", "the columns")
    curve = found["results"][0]["curve"]
    assert [point["mean"] for point in curve] == pytest.approx([np.sqrt(np.mean(e**2)) for e in errors])


def test_a_text_pipeline_gets_the_texts():
    words = ["refund", "crash"] * 30
    pool = pd.DataFrame({"body": [f"please see the {w} in case {n}" for n, w in enumerate(words)], "topic": words})
    found = compared(
        pool, "topic", make_pipeline(TfidfVectorizer(), LogisticRegression(C=100)), text="body", encoder="tfidf"
    )
    assert found["model_input"] == "the texts"
    assert found["results"][0]["curve"][-1]["mean"] == 1


def test_a_bare_estimator_by_name_gets_features_from_the_command_line(cli):
    IRIS.to_csv("iris.csv", index=False)
    arguments = ["compare", "iris.csv", "--target", "target", "--strategy", "random", "--seeds", "1", "--budget", "40"]
    arguments += ["--batch", "20", "--surrogate", "sklearn.dummy:DummyClassifier", "--model", "sklearn.svm.SVC"]
    assert cli(*arguments, "--json").json["results"][0]["curve"][-1]["mean"] > 0.8
    assert "sklearn.svm.SVC" in cli(*arguments).out


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LinearRegression(), "is no classifier"),
        ("sklearn.svm:SVM", "cannot be imported"),
        ("math:pi", "is no scikit-learn estimator"),
        (make_pipeline(make_column_transformer(("passthrough", ["age"])), LogisticRegression()), "Given the columns"),
    ],
)
def test_a_model_that_cannot_work_is_refused(model, message):
    with pytest.raises(acquire.InputError, match=message):
        compared(IRIS, "target", model)
