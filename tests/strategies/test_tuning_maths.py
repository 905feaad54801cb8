"""The tuning GP and the forms of EI, against scikit-learn, BoTorch's classes and brute force."""

import numpy as np
import pytest
import torch
from botorch.acquisition.analytic import LogExpectedImprovement
from botorch.acquisition.multi_objective import ExpectedHypervolumeImprovement
from botorch.utils.multi_objective.box_decompositions.dominated import DominatedPartitioning
from botorch.utils.multi_objective.box_decompositions.non_dominated import NondominatedPartitioning
from botorch.utils.testing import MockModel, MockPosterior
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from acquire.spaces.domain import Layout
from acquire.spaces.space import Space
from acquire.strategies.improvement import log_expected_gain, log_sampled_gain, open_boxes
from acquire.surrogates.gp._additive_kernel import Evidence, ResponseKernel
from acquire.surrogates.gp._warps import Warp
from acquire.surrogates.gp.warped_gp import WarpedGP, WarpedPosterior

BLOCKS = [1, 2, 1]
LAYOUT = Layout(BLOCKS, [0, 1, 0])
LOGS = np.log([0.4, 0.9, 0.6, 1.3, 0.7, 0.5, 0.01])


def points(count, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).random((count, 4)))


def reference_covariance(logs, a, b):
    *lengths, joint, additive, stretch, _ = np.exp(logs)
    parts = zip(lengths, np.split(a.numpy(), [1, 3], 1), np.split(b.numpy(), [1, 3], 1), strict=True)
    each = [Matern(length * stretch, nu=2.5)(left, right) for length, left, right in parts]
    return joint * Matern(np.repeat(lengths, BLOCKS), nu=2.5)(a.numpy(), b.numpy()) + additive * np.mean(each, 0)


@pytest.fixture(scope="module")
def response():
    x = points(25)
    return WarpedGP().fit_response(x, (x[:, 0] * 5).sin().numpy() + x[:, 3].numpy() ** 2, LAYOUT)


def test_the_kernel_and_its_gradient():
    kernel, a, b = ResponseKernel.from_logs(BLOCKS, torch.from_numpy(LOGS)), points(5), points(7, 1)
    np.testing.assert_allclose(kernel.covariance(a, b), reference_covariance(LOGS, a, b), atol=1e-12)
    assert torch.autograd.gradcheck(lambda a: kernel.covariance(a, b), a.requires_grad_())


def test_the_evidence_and_its_gradient():
    x, (first, second) = points(12), torch.from_numpy(np.random.default_rng(2).normal(size=(2, 12)))
    evidence = Evidence(x, LAYOUT)
    density = multivariate_normal(cov=reference_covariance(LOGS, x, x) + 0.01 * np.eye(12))
    difference = evidence.loss(LOGS, first)[0] - evidence.loss(LOGS, second)[0]
    assert difference == pytest.approx(density.logpdf(second) - density.logpdf(first))
    numeric = approx_fprime(LOGS, lambda logs: evidence.loss(logs, first)[0], 1e-7)
    np.testing.assert_allclose(evidence.loss(LOGS, first)[1], numeric, atol=1e-4)


def test_a_pending_point_is_conditioned_on_exactly(response):
    logs, pending, x = response.kernel.logs(), points(3, 3), points(6, 4)
    anchors = torch.cat([response.anchors, pending])
    noisy = reference_covariance(logs, anchors, anchors) + np.diag([np.exp(logs[-1])] * 25 + [0] * 3)
    cross = reference_covariance(logs, x, anchors)
    variance = np.diag(reference_covariance(logs, x, x) - cross @ np.linalg.solve(noisy, cross.T))
    mean, deviation = response.believing(pending).moments(x)
    np.testing.assert_allclose(deviation, np.sqrt(variance), rtol=1e-3)
    np.testing.assert_allclose(mean, response.moments(x)[0], atol=1e-9)


def test_draws_have_the_posterior_s_moments():
    kernel, anchors, x = ResponseKernel.from_logs(BLOCKS, torch.from_numpy(LOGS)), points(25), points(40, 5) * 1.5
    response = WarpedPosterior(kernel, None, 0, anchors, kernel.noisy_cholesky(anchors), points(25, 6)[:, 0])
    draws = torch.cat([response.draw(100, seed)(x)[..., 0] for seed in range(20)])
    mean, deviation = response.moments(x)
    assert ((draws.mean(0) - mean).abs() < 0.12 * deviation).all()
    assert (draws.std(0) / deviation).median() == pytest.approx(1, abs=0.05)


def test_many_results_are_thinned_to_those_that_matter():
    x = points(600)
    gains = -(x - 0.5).square().sum(1).numpy()
    fitted = WarpedGP(most_trials=100).fit_response(x, gains, LAYOUT)
    assert len(fitted.anchors) == 100 and torch.cdist(x[np.argsort(-gains)[:10]], fitted.anchors).amin(1).max() < 1e-6
    assert (fitted.anchors - 0.5).norm(dim=1).max() > 0.75


@given(st.lists(st.floats(-1e50, 1e50), min_size=3, max_size=12))
def test_any_results_are_warped_in_their_order(values):
    gains = np.sort(values)
    for warp in Warp.candidates(gains):
        assert np.isfinite(warp(gains)).all() and (np.diff(warp(gains)) >= 0).all()
        assert np.isfinite(warp.log_slope(gains))


def test_a_warp_s_inverse_and_slope():
    gains = np.array([-40.0, -3, -2, -0.5, 1])
    for warp in Warp.candidates(gains):
        beyond = np.array([-90.0, *gains, 7])
        np.testing.assert_allclose(warp.inverse(warp(beyond)), beyond, rtol=1e-8)
        assert warp.log_slope(gains) == pytest.approx(np.log((warp(gains + 1e-7) - warp(gains)) / 1e-7).sum(), abs=1e-4)


def test_the_evidence_undoes_an_exponential():
    x = points(40)
    plain = (x[:, 0] * 3).sin().numpy() + x[:, 3].numpy()
    for gains in (plain, -np.exp(-3 * plain)):
        warp = WarpedGP().fit_response(x, gains, LAYOUT).warp
        assert np.corrcoef(warp(gains), plain)[0, 1] > 0.98


def model_with(mean, deviation):
    return MockModel(MockPosterior(mean=mean[:, None], variance=deviation[:, None] ** 2))


def test_log_ei_and_its_gradient_match_botorch_far_into_the_tail():
    mean = torch.tensor([[2.0], [0.4], [-3], [-300]], dtype=torch.float64, requires_grad=True)
    deviation = torch.full((4, 1), 0.5, dtype=torch.float64)
    ours = log_expected_gain(mean, deviation, open_boxes(mean.new_tensor([[0.5], [0.1]]), mean.new_zeros(1)))
    theirs = LogExpectedImprovement(model_with(mean, deviation), 0.5)(torch.zeros(4, 1, 1))
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(value.sum(), mean)[0] for value in (ours, theirs)), rtol=1e-5, atol=0
    )


@pytest.mark.parametrize("objectives", [2, 3])
def test_hypervolume_improvement_matches_botorch(objectives):
    front, mean = points(8)[:, :objectives], points(5, 1)[:, :objectives] + 0.3
    deviation, reference = points(5, 2)[:, :objectives] / 2 + 0.05, torch.zeros(objectives, dtype=torch.float64)
    boxes = open_boxes(front, reference)
    theirs = ExpectedHypervolumeImprovement(
        model_with(mean, deviation), reference.tolist(), NondominatedPartitioning(reference, front)
    )(torch.zeros(5, 1, 1))
    torch.testing.assert_close(log_expected_gain(mean, deviation, boxes).exp(), theirs, rtol=1e-6, atol=0)

    def volume(values):
        return DominatedPartitioning(reference, values).compute_hypervolume()

    gained = torch.stack([volume(torch.cat([front, point[None]])) - volume(front) for point in mean])
    assert gained.max() > 0.05
    torch.testing.assert_close(log_sampled_gain(mean[None], boxes[:, None])[0].exp(), gained, rtol=0, atol=1e-3)


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), max_size=15))
def test_the_pareto_set_by_brute_force(rows):
    space = Space(parameters={}, minimize=["a"], maximize=["b"], require=["c <= 2"])
    allowed = {(a, b) for a, b, c in rows if c <= 2}
    front = {(a, b) for a, b in allowed if not any(p <= a and q >= b and (p, q) != (a, b) for p, q in allowed)}
    best = space.best({place: dict(zip("abc", map(float, row), strict=True)) for place, row in enumerate(rows)})
    assert sorted(rows[place][:2] for place in best) == sorted(front)
