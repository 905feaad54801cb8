"""scikit-learn's estimators, and XGBoost's and LightGBM's, as surrogates."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_diabetes, load_iris
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from tuning_helpers import LINE

import acquire
from acquire.surrogates import Categorical, Gaussian
from acquire.surrogates.estimator import EstimatorSurrogate

IRIS = load_iris(as_frame=True).frame
MEMORY = {"db": ":memory:"}


def iris_tensors():
    return torch.tensor(IRIS.iloc[:, :4].to_numpy(), dtype=torch.float32), torch.tensor(IRIS["target"].to_numpy())


def test_a_forest_predicts_as_scikit_learn_does_and_its_trees_are_the_draws():
    x, y = iris_tensors()
    forest = make_pipeline(StandardScaler(), RandomForestClassifier(7, max_depth=2, random_state=3))
    posterior = EstimatorSurrogate(forest).fit(x, y, Categorical(3), 0)
    expected = forest.fit(x.double().numpy(), y).predict_proba(x.double().numpy())
    drawn = posterior.draw(20, 0)(x)
    assert drawn.shape == (7, 150, 3)
    np.testing.assert_allclose(drawn.softmax(-1).mean(0), expected, atol=1e-3)
    np.testing.assert_allclose(posterior.predictive(0)(x)[0].softmax(-1), expected, atol=1e-3)


def test_refits_of_a_line_spread_as_least_squares_says():
    random = np.random.default_rng(0)
    x = torch.tensor(random.normal(size=(400, 1)))
    y = x[:, 0] + 0.5 * torch.tensor(random.normal(size=400))
    posterior = EstimatorSurrogate(LinearRegression(), 100).fit(x, y, Gaussian(), 0)
    means, noise = posterior.draw(100, 0)(torch.tensor([[3.0]]))[:, 0].unbind(-1)
    assert means.std() == pytest.approx(0.5 * ((1 + 9) / 400) ** 0.5, rel=0.25)
    assert noise[0] == pytest.approx(0.25, rel=0.15)


def boosted(library, name):
    return getattr(pytest.importorskip(library), name)(n_estimators=3, n_jobs=1)


@pytest.mark.parametrize(
    "make",
    [
        KNeighborsClassifier,
        LinearSVC,
        lambda: LogisticRegression(solver="liblinear"),
        lambda: boosted("xgboost", "XGBClassifier"),
        lambda: boosted("lightgbm", "LGBMClassifier"),
    ],
)
def test_three_labels_and_a_missing_class_give_seeded_draws_and_print_nothing(make, capfd):
    x, surrogate = iris_tensors()[0][::50], EstimatorSurrogate(make(), 2)
    first, second = (surrogate.fit(x, torch.tensor([0, 2, 3]), Categorical(4), 5).draw(2, 1)(x) for _ in range(2))
    assert torch.equal(first, second)
    assert first.shape == (2, 3, 4)
    assert first.softmax(-1)[..., 1].max() < 1e-3
    assert not capfd.readouterr().out


def test_an_svm_that_scores_pairs_of_classes_still_predicts_each_class():
    x, y = torch.arange(8.0)[:, None], torch.arange(8) // 2
    posterior = EstimatorSurrogate(SVC(kernel="linear", decision_function_shape="ovo"), 2).fit(x, y, Categorical(4), 0)
    assert torch.equal(posterior.predictive(0)(x)[0].argmax(1), y)


def test_scores_become_probabilities_that_agree_with_logistic_regression():
    random = np.random.default_rng(0)
    x = torch.tensor(random.normal(size=(3000, 1)))
    chance = torch.sigmoid(3 * x[:, 0])
    y = (torch.tensor(random.random(3000)) < chance).long()
    posterior = EstimatorSurrogate(LinearSVC()).fit(x[:500], y[:500], Categorical(2), 0)
    logistic = LogisticRegression(C=1e6).fit(x[:500], y[:500]).predict_proba(x)
    assert np.abs(posterior.predictive(0)(x)[0].softmax(-1).numpy() - logistic).mean() < 0.02


@pytest.mark.parametrize("name", ["sklearn.linear_model:LogisticRegression", "sklearn.linear_model.LogisticRegression"])
def test_an_estimator_by_name_takes_settings_and_resumes_to_the_same_rows(name, tmp_path):
    def begin(db):
        settings = {"C": "0.5", "fit_intercept": "false", "draws": "2"}
        return acquire.label(IRIS, "target", surrogate=name, set=settings, simulate=True, batch=6, budget=12, db=db)

    broken = begin(tmp_path / "a.db")
    broken.run()
    broken = acquire.resume(budget=18, db=tmp_path / "a.db")
    broken.run()
    whole = acquire.label(
        IRIS, "target", surrogate=LogisticRegression(C=0.5, fit_intercept=False), set={"draws": 2}, simulate=True,
        batch=6, budget=18, **MEMORY,
    )  # fmt: skip
    whole.run()
    pd.testing.assert_frame_equal(broken.export()[IRIS.columns], whole.export()[IRIS.columns])
    assert broken.history()["rounds"][-1]["surrogate"] == "sklearn.linear_model:LogisticRegression"


def test_a_forest_gives_a_model_and_a_report_and_says_why_it_has_no_export(tmp_path):
    forest = RandomForestClassifier(5)
    campaign = acquire.label(IRIS, "target", surrogate=forest, strategy="bald", simulate=True, budget=40, **MEMORY)
    campaign.run()
    model = campaign.model()
    assert np.mean(np.array(model.predict(IRIS), dtype=int) == IRIS["target"]) > 0.85
    with pytest.raises(acquire.InputError, match="acquire export"):
        model.save(tmp_path / "model")
    assert not (tmp_path / "model").exists()
    assert "40" in " ".join(acquire.report(campaign, tmp_path / "report.html"))


def test_a_forest_tunes():
    campaign = acquire.tune(LINE, surrogate=ExtraTreesRegressor(10), **MEMORY)
    for size in (5, 2, 2, 2):
        campaign.tell({trial.id: (trial.parameters["x"] - 0.3) ** 2 for trial in campaign.ask(size)})
    assert campaign.history()["rounds"][-1]["surrogate"] == "<ExtraTreesRegressor>"
    assert campaign.model().predict(pd.DataFrame({"x": [0.3]}))[0] < 0.02


def test_a_bandit_learns_with_an_estimator():
    context = np.random.default_rng(0).normal(size=60)
    table = pd.DataFrame({"u": context, "a": context, "b": -context})
    campaign = acquire.bandit("a,b", simulate=table, surrogate=ExtraTreesRegressor(4), budget=60, batch=10, **MEMORY)
    campaign.run()
    assert campaign.export()["reward"][-30:].mean() > 0.4  # Random choices get 0, and the best ones 0.8.


def test_evaluate_grades_an_estimator(tmp_path):
    found = acquire.evaluate(load_diabetes(as_frame=True).frame, "target", surrogate=[Ridge()])
    (result,) = found["results"]
    assert result["rmse"] < 62
    assert result["parameters"] is None
    assert "Ridge" in " ".join(acquire.report(found, tmp_path / "report.html"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"surrogate": RandomForestRegressor()}, "is no classifier"),
        ({"surrogate": make_pipeline(TfidfVectorizer(), LogisticRegression())}, "not as named columns or texts"),
        ({"surrogate": make_pipeline(PCA(9), LogisticRegression())}, "trial fit on 4 features"),
        ({"surrogate": LogisticRegression(), "set": {"C": -1}}, "'C' parameter"),
        ({"surrogate": LogisticRegression(), "set": {"depth": 2}}, "is no setting"),
        ({"surrogate": LogisticRegression(), "set": {"draws": 1}, "strategy": "bald"}, "only one"),
        ({"surrogate": "sklearn.ensemble:VotingClassifier"}, "without arguments"),
        ({"surrogate": StandardScaler()}, r"fit\(x, y, likelihood, seed\)"),
    ],
)
def test_what_cannot_work_is_refused_before_a_campaign_is_made(options, message, tmp_path):
    with pytest.raises(acquire.InputError, match=message):
        acquire.label(IRIS, "target", simulate=True, db=tmp_path / "a.db", **options)
    assert not (tmp_path / "a.db").exists() or not acquire.campaigns(db=tmp_path / "a.db")


def test_a_classifier_is_refused_where_numbers_are_predicted():
    with pytest.raises(acquire.InputError, match="is no regressor"):
        acquire.tune(LINE, surrogate=RandomForestClassifier(), **MEMORY)
    with pytest.raises(acquire.InputError, match="is no regressor"):
        acquire.bandit("a,b", surrogate=RandomForestClassifier(), **MEMORY)
