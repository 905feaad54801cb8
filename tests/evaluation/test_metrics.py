import numpy as np
import pytest
from sklearn import metrics

from acquire.evaluation.metrics import classification_metrics, regression_metrics


def test_classification_matches_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.choice(["1", "01", "rare"], 300, p=[0.6, 0.35, 0.05]).tolist()
    predicted = random.choice(["1", "01"], 300).tolist()
    assert classification_metrics(predicted, truth) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
        }
    )


def test_regression_matches_scikit_learn_and_the_normal_quantile():
    mean, truth = np.zeros(4), np.array([3.28, -3.3, 0.5, -1.0])
    assert regression_metrics(mean, np.full(4, 2.0), truth) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(truth, mean),
            "mae": metrics.mean_absolute_error(truth, mean),
            "coverage_90": 0.75,
        }
    )
