"""The trees against scikit-learn's."""

import numpy as np
import pytest
import torch
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from torch.testing import assert_close

import acquire
from acquire.surrogates import Categorical, Gaussian
from acquire.surrogates._forest.grow import grow, labels_of
from acquire.surrogates._forest.splits import Nodes, best_splits, random_splits
from acquire.surrogates.trees import Trees

LIKELIHOODS = [Gaussian(), Categorical(2), Categorical(5)]


def problem(likelihood, count, seed=0):
    """Columns with ties and a constant one, of which the first two matter. Class 1 of 5 never occurs."""
    generator = torch.Generator().manual_seed(seed)
    x = torch.randn(count, 6, generator=generator).round(decimals=1) * torch.tensor([1, 1, 1, 1, 1, 0])
    y = x[:, 0] + x[:, 1].abs() + 0.2 * torch.randn(count, generator=generator)
    if isinstance(likelihood, Categorical):
        y = (y > 1).long() if likelihood.classes == 2 else torch.tensor([0, 2, 3, 4])[y.floor().clamp(-1, 2).long() + 1]
    return x, y


def three_nodes(y):
    groups = [rows[y[rows].argsort()] for rows in np.split(np.arange(len(y)), [40, 55])]
    return groups, Nodes(np.concatenate(groups), np.array([len(rows) for rows in groups]))


def gain(likelihood, x, y, leaf=1):
    """The fall in squared error of scikit-learn's best split. Gini counts that of two classes twice."""
    kind = DecisionTreeRegressor if isinstance(likelihood, Gaussian) else DecisionTreeClassifier
    tree = kind(max_depth=1, min_samples_leaf=leaf).fit(x, y).tree_
    whole, *sides = tree.impurity * tree.n_node_samples
    return (whole - sum(sides)) / (2 if likelihood == Categorical(2) else 1)


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
@pytest.mark.parametrize("leaf", [1, 6])
@pytest.mark.parametrize("find", [best_splits, random_splits])
def test_splits_gain_what_they_say_and_the_best_as_much_as_scikit_learn_s(likelihood, leaf, find):
    x, y = problem(likelihood, 120)
    groups, nodes = three_nodes(y.numpy())
    columns = np.stack([np.roll(np.arange(6), node) for node in range(3)], 1)
    found = find(labels_of(x, y, likelihood), nodes, columns, leaf, np.random.default_rng(1))
    assert np.isfinite(found.gains).sum() >= 2
    for rows, column, threshold, said in zip(groups, found.columns, found.thresholds, found.gains, strict=True):
        if np.isfinite(said):
            assert said == pytest.approx(gain(likelihood, x[rows, column, None] > threshold, y[rows], leaf), rel=1e-5)
        assert find is random_splits or said == pytest.approx(gain(likelihood, x[rows], y[rows], leaf), rel=1e-5)


@pytest.mark.parametrize("is_bagged", [True, False])
def test_a_forest_predicts_and_ranks_features_as_scikit_learn_s_does(is_bagged):
    (x, y), (unseen, _) = problem(Categorical(5), 200), problem(Categorical(5), 200, seed=1)
    kind = ensemble.RandomForestClassifier if is_bagged else ensemble.ExtraTreesClassifier
    theirs = kind(100, max_features=2 if is_bagged else 3, random_state=0).fit(x, y)
    ours = grow(x, y, Categorical(5), 0, 300, 1, is_bagged=is_bagged)
    shares = ours.forest.mean(ours.forest.leaves(unseen)).numpy()
    assert np.abs(shares[:, theirs.classes_] - theirs.predict_proba(unseen)).mean() < 0.035
    assert not shares[:, 1].any()
    assert ours.importances.numpy() == pytest.approx(theirs.feature_importances_, abs=0.04)


@pytest.mark.parametrize("is_bagged", [True, False])
def test_each_tree_fits_its_own_rows_though_most_columns_are_constant_and_cells_are_a_hair_apart(is_bagged):
    x, y = torch.zeros(40, 30), torch.randperm(40, generator=torch.Generator().manual_seed(0)).float()
    x[:, 7] = 8 + torch.arange(40) * 2.0**-20
    grown = grow(x, y, Gaussian(), 0, 5, 1, is_bagged=is_bagged)
    is_right = grown.forest.values[grown.forest.leaves(x), 0] == y[:, None]
    assert torch.equal(is_right, ~grown.is_unseen)
    assert is_right.sum() == 5 * (25 if is_bagged else 40)


def test_copies_with_different_answers_share_a_leaf():
    grown = grow(torch.ones(4, 3), torch.tensor([0, 2, 2, 2]), Categorical(3), 0, 2, 1, is_bagged=False)
    assert grown.forest.values.tolist() == [[0.25, 0, 0.75]] * 2


def test_left_out_predictions_know_nothing_of_their_own_label():
    x, y = problem(Categorical(2), 300)
    shuffled = y[torch.randperm(300, generator=torch.Generator().manual_seed(0))]
    real, none = ((Trees().fit(x, z, Categorical(2), 0).left_out.argmax(1) == z).float().mean() for z in (y, shuffled))
    assert real > 0.85
    assert none < 0.65


def test_the_draws_of_values_spread_as_the_prediction_says():
    x = torch.randn(80, 2, generator=torch.Generator().manual_seed(0))
    posterior, unseen = Trees().fit(x, x[:, 0], Gaussian(), 0), 1.5 * x.flip(1)
    (mean, variance), predicted = Gaussian().moments(posterior.draw(20, 0)(unseen)), posterior.predictive(0)(unseen)[0]
    assert_close(mean, predicted[:, 0], atol=1e-4, rtol=0)
    assert variance.mean() == pytest.approx(predicted[:, 1].mean(), rel=0.25)


def test_an_exported_forest_predicts_the_same(tmp_path):
    x = np.random.default_rng(0).normal(size=(60, 3))
    pool = {"x": x, "y": np.where(x[:, 0] > 0, "up", "down")}
    campaign = acquire.label(pool, "y", surrogate="trees", set={"trees": 10}, simulate=True, budget=40, audit=0)
    campaign.run()
    model = campaign.model()
    model.save(tmp_path / "model")
    assert np.array_equal(acquire.load_model(tmp_path / "model").predict_proba(x), model.predict_proba(x))
    assert (model.predict(x) == pool["y"]).mean() > 0.9
