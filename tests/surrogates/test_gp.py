"""The GP against scikit-learn's, at fixed hyperparameters, and against brute force."""

import numpy as np
import pytest
import torch
from botorch.sampling.pathwise.features import gen_kernel_features
from gpytorch.kernels import MaternKernel, RBFKernel
from scipy import optimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern, WhiteKernel

from acquire.surrogates import Categorical, Gaussian
from acquire.surrogates.gp._kernels import (
    Hyperparameters,
    cholesky,
    leave_one_out,
    negative_log_evidence,
    unit_frequencies,
)
from acquire.surrogates.gp._lbfgs import minimise
from acquire.surrogates.gp._posterior import GPPosterior, condition_exactly, condition_sparsely
from acquire.surrogates.gp.gp import GP

LENGTHS, SIGNAL, NOISE = [0.7, 1.5], 1.8, 0.1
random = np.random.default_rng(0)
X, QUERIES = torch.tensor(random.normal(size=(40, 2))), torch.tensor(1.5 * random.normal(size=(12, 2)))
TARGETS = torch.stack([X[:, 0].sin(), X.prod(1)], 1)


def hyper(kernel="matern"):
    return Hyperparameters(kernel, *(torch.tensor(value, dtype=torch.float64) for value in (LENGTHS, SIGNAL, NOISE)))


def reference_kernel(kernel="matern"):
    return SIGNAL * (Matern(LENGTHS, nu=2.5) if kernel == "matern" else RBF(LENGTHS))


def reference(x, targets, kernel="matern"):
    return GaussianProcessRegressor(reference_kernel(kernel), alpha=NOISE, optimizer=None).fit(x, targets)


def posterior(conditioned, kernel="matern"):
    return GPPosterior(hyper(kernel), conditioned, torch.zeros(2).double(), torch.tensor(1.0).double(), Categorical(2))


@pytest.mark.parametrize("kernel", ["matern", "rbf"])
def test_exact_moments_and_evidence_match_scikit_learn(kernel):
    expected = reference(X, TARGETS, kernel)
    mean, variance = posterior(condition_exactly(hyper(kernel), X, TARGETS), kernel).moments(QUERIES)
    expected_mean, deviation = expected.predict(QUERIES, return_std=True)
    assert mean.numpy() == pytest.approx(expected_mean, abs=1e-6)
    assert variance.numpy() == pytest.approx(deviation**2, abs=1e-6)
    assert -negative_log_evidence(hyper(kernel), X, TARGETS)[0] == pytest.approx(expected.log_marginal_likelihood())


@pytest.mark.parametrize("kernel", ["matern", "rbf"])
def test_the_evidence_s_gradient_matches_scikit_learn(kernel):
    theirs = GaussianProcessRegressor(reference_kernel(kernel) + WhiteKernel(NOISE), optimizer=None).fit(X, TARGETS)
    signal, *lengths, noise = theirs.log_marginal_likelihood(theirs.kernel_.theta, eval_gradient=True)[1]
    assert -negative_log_evidence(hyper(kernel), X, TARGETS)[1].numpy() == pytest.approx([*lengths, signal, noise])


@pytest.mark.parametrize(("name", "kernel"), [("matern", MaternKernel), ("rbf", RBFKernel)])
def test_the_frequencies_are_botorch_s(name, kernel):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(3)
        theirs = gen_kernel_features(kernel().double(), 4, 32).weight
    torch.testing.assert_close(unit_frequencies(name, 4, 16, seed=3), theirs.T)


@pytest.mark.parametrize("highest", [0.7, 2.0])
def test_the_search_finds_scipy_s_minimum_within_the_bounds(highest):
    start, bounds = np.full(4, -0.5), (np.full(4, -0.6), np.full(4, highest))
    theirs = optimize.minimize(optimize.rosen, start, jac=optimize.rosen_der, bounds=np.stack(bounds, 1)).x
    ours = minimise(lambda x: (optimize.rosen(x), optimize.rosen_der(x)), start, bounds, 200, 1e-12)
    assert ours == pytest.approx(theirs, abs=1e-3)


def test_a_covariance_that_rounding_made_singular_is_factored_and_an_indefinite_one_is_not():
    singular = torch.ones(3, 3, dtype=torch.float64)
    torch.testing.assert_close(cholesky(singular) @ cholesky(singular).T, singular)
    with pytest.raises(RuntimeError, match="not positive definite"):
        cholesky(-singular)


def titsias(anchors):
    """The sparse posterior's mean and covariance at the queries, by plain inverses."""
    kernel = reference_kernel()
    among, to_data, to_queries = (kernel(anchors.numpy(), other.numpy()) for other in (anchors, X, QUERIES))
    inverse = np.linalg.inv(among + to_data @ to_data.T / NOISE)
    mean = to_queries.T @ inverse @ to_data @ TARGETS.numpy() / NOISE
    return mean, kernel(QUERIES.numpy()) - to_queries.T @ (np.linalg.inv(among) - inverse) @ to_queries


def test_sparse_moments_match_the_textbook_form():
    mean, variance = posterior(condition_sparsely(hyper(), X, TARGETS, X[:10])).moments(QUERIES)
    expected_mean, covariance = titsias(X[:10])
    assert mean.numpy() == pytest.approx(expected_mean, abs=1e-3)
    assert variance[:, 0].numpy() == pytest.approx(covariance.diagonal(), abs=1e-3)


@pytest.mark.parametrize("form", ["exact", "sparse"])
def test_pathwise_draws_have_the_joint_posterior(form):
    if form == "exact":
        conditioned = condition_exactly(hyper(), X, TARGETS)
        mean, covariance = reference(X, TARGETS[:, 0]).predict(QUERIES, return_cov=True)
    else:
        conditioned = condition_sparsely(hyper(), X, TARGETS, X[:10])
        means, covariance = titsias(X[:10])
        mean = means[:, 0]
    draws = torch.cat([posterior(conditioned).draw(1000, seed)(QUERIES) for seed in range(8)]).numpy()
    deviation = np.sqrt(covariance.diagonal())
    assert (draws[..., 0].mean(0) - mean) / deviation == pytest.approx(0, abs=0.05)
    assert (np.cov(draws[..., 0].T) - covariance) / np.outer(deviation, deviation) == pytest.approx(0, abs=0.12)
    assert abs(np.corrcoef(draws[:, 0].T)[0, 1]) < 0.05  # The classes' draws are independent.


def test_leave_one_out_matches_refitting():
    mean, variance = leave_one_out(hyper(), X, TARGETS)
    expected_mean, deviation = reference(X[1:], TARGETS[1:]).predict(X[:1], return_std=True)
    assert mean[0].numpy() == pytest.approx(expected_mean[0], abs=1e-6)
    assert variance[0].item() == pytest.approx(deviation[0, 0] ** 2, abs=1e-6)


def test_the_search_finds_the_noise_and_the_feature_that_matters():
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(200, 2, generator=generator)
    fitted = GP().fit(x, (2 * x[:, 0]).sin() + 0.1 * torch.randn(200, generator=generator), Gaussian(), 0)
    assert fitted.hyper.lengths[1] > 5 * fitted.hyper.lengths[0]
    assert fitted.draw(1, 0)(x)[0, 0, 1].sqrt() == pytest.approx(0.1, rel=0.2)


def test_150_classes_and_1000_labels_share_one_factor():
    generator = torch.Generator().manual_seed(0)
    centres, y = torch.randn(150, 48, generator=generator), torch.arange(1300) % 150
    x = centres[y] + 0.7 * torch.randn(1300, 48, generator=generator)
    fitted = GP().fit(x[:1000], y[:1000], Categorical(150), 0)
    assert fitted.tensors()["factor"].shape == (1000, 1000)
    probabilities = Categorical(150).probabilities(fitted.draw(20, 0)(x[1000:]))
    assert (probabilities.argmax(-1) == y[1000:]).float().mean() > 0.95
    assert probabilities.amax(-1).mean() > 0.7


def test_it_turns_sparse_beyond_its_limit():
    x = torch.randn(30, 2, generator=torch.Generator().manual_seed(0))
    forms = [GP(exact_up_to=most, inducing=9).fit(x, x[:, 0], Gaussian(), 0) for most in (30, 29)]
    assert [(f.diagnostics["form"], len(f.tensors()["anchors"])) for f in forms] == [("exact", 30), ("sparse", 9)]
