from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from acquire import AcquireError
from acquire.strategies import Bald, Entropy, Margin, Random, Request
from acquire.strategies.pool.model_free import CoverPool
from acquire.strategies.selection import batch_rules
from acquire.strategies.selection.kernel_coverage import KernelCoverage
from acquire.surrogates import Categorical, Gaussian
from acquire.surrogates.ensembles.dropout import Dropout
from acquire.surrogates.ensembles.ensemble import Ensemble
from acquire.surrogates.gp.gp import GP

SPREADS = ["coverage", "sample", "top"]


def request(x, size, taken=(), draws=None, likelihood=None, seed=0):
    x = np.asarray(x, dtype=np.float32) if isinstance(x, list | np.ndarray) else x
    return Request(
        features=x,
        open_rows=np.setdiff1d(np.arange(len(x)), taken),
        taken_rows=np.array(taken, dtype=np.int64),
        size=size,
        seed=seed,
        device=torch.device("cpu"),
        draws=draws,
        likelihood=likelihood or Categorical(2),
    )


def two_members(x):
    """They disagree more as the first feature grows."""
    logits = torch.stack([x[:, 0], -x[:, 0]], -1)
    return torch.stack([logits, -logits])


def test_each_score_prefers_its_own_kind_of_doubt():
    members = [
        [[0.98, 0.01, 0.01], [0.4, 0.3, 0.3], [0.5, 0.5, 0.0]],
        [[0.2, 0.79, 0.01], [0.4, 0.3, 0.3], [0.5, 0.5, 0.0]],
    ]
    outputs = torch.tensor(members).log()
    asking = request([[0], [1], [2]], 1, draws=lambda x: outputs[:, x[:, 0].long()], likelihood=Categorical(3))
    assert [strategy(spread="top").select(asking).rows for strategy in (Bald, Entropy, Margin)] == [[0], [1], [2]]
    assert Margin().scores(asking) == pytest.approx([0.81, 0.9, 1.0])


def test_in_regression_bald_wants_disagreement_and_entropy_wants_noise():
    outputs = torch.tensor([[[0.0, 0.001], [0.0, 0.05]], [[0.2, 0.001], [0.0, 0.05]]])
    asking = request([[0], [1]], 1, draws=lambda x: outputs[:, x[:, 0].long()], likelihood=Gaussian())
    assert [strategy(spread="top").select(asking).rows for strategy in (Bald, Entropy)] == [[0], [1]]
    assert Entropy().scores(asking).min() > 0


def test_top_takes_the_highest_open_rows_in_order():
    batch = Bald(spread="top").select(request([[0.1], [2.0], [0.5], [3.0], [1.0]], 3, [3], two_members))
    assert batch.rows == [1, 4, 2]
    assert batch.scores == sorted(batch.scores, reverse=True)


def test_sampling_is_in_proportion_to_weight():
    weights = np.array([1.0, 2.0, 7.0])
    picks = Counter(batch_rules.sampled(request([[0], [1], [2]], 1, seed=seed), weights)[0] for seed in range(3000))
    assert [picks[row] / 3000 for row in range(3)] == pytest.approx([0.1, 0.2, 0.7], abs=0.025)


@given(st.integers(0, 999), st.integers(0, 4), st.booleans(), st.sampled_from([3, 64]))
def test_coverage_picks_as_brute_force_does(seed, taken_count, with_merits, features):
    random = np.random.default_rng(seed)
    points, taken = (random.normal(0, (3 / features) ** 0.5, (rows, features)) for rows in (150, taken_count))
    weights, merits = random.random(150), random.random(150) if with_merits else np.ones(150)

    to_taken, among = (np.exp(-cdist(rows, points, "sqeuclidean") / (2 * 0.8**2)) for rows in (taken, points))

    def covered(rows):
        return weights @ np.vstack([to_taken, among[rows]]).max(0, initial=0)

    expected = []
    for _ in range(4):
        expected.append(max(range(150), key=lambda row: merits[row] * (covered([*expected, row]) - covered(expected))))
    coverage = KernelCoverage(*map(torch.tensor, (points, weights, merits)), 0.8)
    if taken_count:
        coverage.cover(torch.tensor(taken))
    assert batch_rules.greedy(coverage, 4) == expected


def clusters(centres, rows_each=40):
    return (
        np.repeat(centres, rows_each, axis=0) + np.random.default_rng(0).normal(size=(rows_each * len(centres), 2)) / 50
    )


def test_the_first_batch_has_a_row_of_each_cluster():
    x = clusters([[0, 0], [0, 5], [5, 0], [5, 5]])
    assert sorted(row // 40 for row in CoverPool().select(request(x, 4)).rows) == [0, 1, 2, 3]
    assert sorted(row // 40 for row in CoverPool().select(request(x, 2, taken=[0, 40])).rows) == [2, 3]


def test_the_default_spreads_where_top_k_bunches_and_leaves_certain_rows_out():
    asking = request(clusters([[1.3, 0], [1, 5], [1, -5], [0, 10]]), 3, draws=two_members)
    assert [row // 40 for row in Bald(spread="top").select(asking).rows] == [0, 0, 0]
    assert sorted(row // 40 for row in Bald().select(asking).rows) == [0, 1, 2]


def test_a_short_shortlist_still_finds_rare_uncertain_rows():
    x = np.random.default_rng(0).normal(size=(20_000, 2)) * [0.001, 1]
    x[[5, 9_999], 0] = 2, -2
    assert set(Bald(shortlist=50).select(request(x, 2, draws=two_members)).rows) == {5, 9_999}


@pytest.mark.parametrize("strategy", [Random(), *(s(spread=rule) for s in (Bald, Entropy, Margin) for rule in SPREADS)])
def test_copies_wait_until_no_other_row_is_left(strategy):
    x = np.tile(np.random.default_rng(0).normal(size=(50, 2)), (10, 1))
    assert len({row % 50 for row in strategy.select(request(x, 10, draws=two_members)).rows}) == 10
    late = [row % 50 for row in strategy.select(request(x, 10, list(range(45)), two_members)).rows]
    assert len(set(late)) == 10 and set(late) >= {45, 46, 47, 48, 49}


@pytest.mark.parametrize("spread", SPREADS)
def test_a_batch_is_filled_when_all_rows_are_alike_and_all_scores_zero(spread):
    assert len(set(Bald(spread=spread).select(request(np.zeros((9, 2)), 5, [0], two_members)).rows) - {0}) == 5


@pytest.mark.parametrize("surrogate", [Ensemble(steps=30), Dropout(steps=30), GP()], ids=lambda s: type(s).__name__)
def test_scores_do_not_depend_on_the_chunk(surrogate):
    x = torch.randn(300, 3, generator=torch.Generator().manual_seed(0))
    draws = surrogate.fit(x[:30], (x[:30, 0] > 0).long(), Categorical(2), 0).draw(8, 0)
    for strategy in (Bald, Entropy, Margin):
        one, some, whole = (
            strategy(chunk=size).scores(request(x.numpy(), 1, draws=draws)) for size in (1, 256, 10_000)
        )
        assert whole.std() > 1e-4
        assert one == pytest.approx(whole, abs=1e-4) and some == pytest.approx(whole, abs=1e-4)


def test_the_pool_is_streamed():
    class Watched:
        most = 0

        def __len__(self):
            return 50_000

        def __getitem__(self, rows):
            self.most = max(self.most, len(rows))
            return np.stack([np.sin(rows), np.cos(3 * rows)], 1).astype(np.float32)

    features = Watched()
    assert len(Bald().select(request(features, 5, draws=two_members)).rows) == 5
    assert features.most <= 3000


def test_outputs_that_are_not_finite_are_an_error_not_a_random_batch():
    with pytest.raises(AcquireError, match="not finite"):
        Bald().select(request([[0], [1]], 1, draws=lambda x: two_members(x) * torch.nan))
