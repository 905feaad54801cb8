"""AcquireSearchCV in place of RandomizedSearchCV."""

import numpy as np
import pytest
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.datasets import load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import acquire
from acquire.integrations.sklearn import AcquireSearchCV

X, Y = load_iris(return_X_y=True)


class Known(BaseEstimator):
    """Scores best at c = 10, whatever the data."""

    def __init__(self, c=1.0, kind="a", n=1):
        self.c, self.kind, self.n = c, kind, n

    def fit(self, x, y):
        if self.kind == "broken":
            raise RuntimeError("it is broken")
        return self

    def score(self, x, y):
        return -((np.log10(self.c) - 1) ** 2) + x.mean()


@pytest.mark.parametrize("c", [stats.loguniform(1e-3, 1e3), {"type": "float", "low": 1e-3, "high": 1e3, "log": True}])
def test_it_homes_in_on_the_best_value_with_the_same_splits_throughout(c):
    search = AcquireSearchCV(Known(), {"c": c}, n_iter=9, cv=KFold(2, shuffle=True), random_state=0).fit(X, Y)
    results = search.cv_results_
    assert search.best_params_["c"] == pytest.approx(10, rel=0.15) and len(results["params"]) == 9
    assert np.ptp(results["split0_test_score"] - results["split1_test_score"]) < 1e-9


def test_it_has_the_arguments_and_results_of_a_randomized_search():
    steps = Pipeline([("scale", StandardScaler()), ("model", KNeighborsClassifier())])
    spaces = [
        {"scale": [StandardScaler(), "passthrough"], "model__n_neighbors": stats.randint(1, 9)},
        {"model__p": stats.uniform(1, 1), "model__leaf_size": stats.poisson(20), "model__n_neighbors": np.arange(2, 5)},
    ]
    options = {"n_iter": 5, "cv": 2, "scoring": ["accuracy", "f1_macro"], "refit": "f1_macro", "random_state": 0}
    ours, theirs = (
        search(steps, param_distributions=spaces, **options).fit(X, Y)
        for search in (AcquireSearchCV, RandomizedSearchCV)
    )
    assert ours.cv_results_.keys() == theirs.cv_results_.keys() and ours.score(X, Y) > 0.9
    assert {frozenset(params) for params in ours.cv_results_["params"]} == set(map(frozenset, spaces))


def test_a_failing_candidate_keeps_its_row_and_a_small_grid_ends_the_search():
    space = {"kind": ["a", "broken"], "n": {"type": "int", "low": 1, "high": 2, "when": {"kind": "a"}}}
    with pytest.warns(UserWarning, match="non-finite"), pytest.warns(FitFailedWarning, match="it is broken"):
        results = AcquireSearchCV(Known(), space, cv=2, random_state=0).fit(X, Y).cv_results_
    is_nan = np.isnan(results["mean_test_score"])
    assert len(is_nan) == 3 and [results["params"][row] for row in np.flatnonzero(is_nan)] == [{"kind": "broken"}]
    with pytest.raises(ValueError, match="it is broken"):
        AcquireSearchCV(Known(), {"kind": ["broken"]}, cv=2).fit(X, Y)
    with pytest.raises(acquire.InputError, match="Parameter 'c' is 3"):
        AcquireSearchCV(Known(), {"c": 3}).fit(X, Y)


def test_scikit_learn_s_estimator_checks():
    search = AcquireSearchCV(Ridge(), {"alpha": [0.1, 1.0]}, cv=2, n_iter=2, error_score="raise", random_state=0)
    # Those of the array API need other array libraries, and a setting from before SciPy is imported.
    checks = [pair for pair in estimator_checks_generator(search) if "array_api" not in repr(pair[1])]
    for estimator, check in checks:
        check(estimator)
    assert len(checks) > 40
