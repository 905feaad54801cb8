"""Each method against an answer that it did not produce: most often Bayesian linear regression's closed form."""

import math
from dataclasses import replace

import pytest
import torch
from botorch.models.kernels import InfiniteWidthBNNKernel
from random_tensors import normal, seeded
from sklearn.datasets import make_moons
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from torch.distributions import MultivariateNormal, Normal, kl_divergence
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from acquire import InputError
from acquire.surrogates import Categorical, Gaussian
from acquire.surrogates._nn.flat_weights import FlatWeights, sharpness
from acquire.surrogates._nn.last_layer import gram_of, regression_head
from acquire.surrogates._nn.layers import StackedNetwork
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates.base import predictor
from acquire.surrogates.bayesian import hmc, sgld
from acquire.surrogates.bayesian.laplace import Laplace, classification_head
from acquire.surrogates.bayesian.svgd import stein_direction
from acquire.surrogates.bayesian.swag import SwagPosterior, moments_of
from acquire.surrogates.bayesian.vi import divergence, fit_mean_field
from acquire.surrogates.distance_aware.dropout_gp import DropoutGP
from acquire.surrogates.distance_aware.duq import Duq, gradient_penalty, log_kernels
from acquire.surrogates.distance_aware.sngp import Sngp
from acquire.surrogates.ensembles.batch_ensemble import BatchEnsemble, factor_sizes, with_factors
from acquire.surrogates.ensembles.bootstrap import Bootstrap, resamples
from acquire.surrogates.ensembles.deterministic import Deterministic
from acquire.surrogates.ensembles.hyper_ensemble import select_greedily
from acquire.surrogates.ensembles.mimo import Mimo, as_members, through_slots
from acquire.surrogates.ensembles.rank1 import Rank1Posterior
from acquire.surrogates.gp.gp import GP
from acquire.surrogates.gp.nngp import Nngp, WideKernel

# Correlated features, noise of variance 1 and a standard normal prior.
X = normal(40, 2) @ torch.tensor([[1.0, 0.8], [0.0, 0.6]])
Y = X @ torch.tensor([1.0, -0.5]) + normal(40, seed=1)
PRECISION = torch.eye(2) + X.T @ X
COVARIANCE = PRECISION.inverse()
MEAN = COVARIANCE @ X.T @ Y


def data_loss(weights, batch):
    return len(X) * ((X[batch] * weights[:, None]).sum(-1) - Y[batch]).square().mean(1) / 2


def energy(weights):
    return data_loss(weights, torch.arange(len(X))[None]) + weights.square().sum(1) / 2


def training_set(**changes):
    settings = {"steps": 1200, "minibatch": 20, "rate": 0.03, "weight_decay": 0.0} | changes
    return TrainingSet(x=X, y=Y, likelihood=Gaussian(), generator=seeded(), **settings)


def assert_posterior(samples, tolerance=0.15):
    assert_close(samples.mean(0), MEAN, atol=0.04, rtol=0)
    assert_close(samples.T.cov(), COVARIANCE, atol=0, rtol=tolerance)


def test_sharpness_is_the_hessians_largest_eigenvalue():
    assert sharpness(energy, normal(1, 2), normal(1, 2)).item() == pytest.approx(torch.linalg.eigvalsh(PRECISION)[-1])


def test_one_network_finds_the_maximum_likelihood():
    x = torch.tensor([[-1.0], [1.0]]).repeat_interleave(10, 0)
    y = torch.tensor([1] * 2 + [0] * 8 + [1] * 7 + [0] * 3)
    fitted = Deterministic(weight_decay=0, width=16).fit(x, y, Categorical(2), 0)
    assert fitted.draw(5, 0)(x[[0, -1]]).softmax(-1)[..., 1].tolist() == [pytest.approx([0.2, 0.7], abs=0.005)]


def test_the_bootstrap_gives_the_variance_of_a_mean():
    assert len(resamples(1, 20_000, seeded())[0].unique()) / 20_000 == pytest.approx(1 - 1 / math.e, abs=0.01)
    surrogate = Bootstrap(members=200, width=2, depth=1, steps=150, weight_decay=0, measures_noise=False)
    means = surrogate.fit(torch.zeros(40, 1), Y, Gaussian(), 0).draw(200, 0)(torch.zeros(1, 1))[:, 0, 0]
    assert means.var() == pytest.approx(Y.var(correction=0) / 40, rel=0.25)


def test_greedy_selection_finds_a_complementary_pair_and_never_loses_to_the_best():
    chances = torch.tensor([[0.99, 0.35], [0.35, 0.99], [0.55, 0.55], [0.2, 0.2]])

    def loss(chosen):
        return -chances[chosen].mean(0).log().mean().item()

    assert sorted(select_greedily(loss, 4, 4)) == [0, 1]
    assert loss(select_greedily(loss, 4, 1)) == min(loss([one]) for one in range(4))


def test_batch_ensemble_scales_inputs_and_outputs_of_a_shared_weight():
    shared = replace(StackedNetwork.random(1, [3, 5, 2], "tanh", seeded()), biases=[normal(4, 1, 5), normal(4, 1, 2)])
    factors, x = normal(4, sum(factor_sizes(shared))), normal(7, 3)
    r1, s1, r2, s2 = (part[:, None] for part in factors.split([3, 5, 5, 2], 1))
    hidden = ((x * r1) @ shared.weights[0][0] * s1 + shared.biases[0]).tanh()
    assert_close(with_factors(shared, factors)(x[None]), (hidden * r2) @ shared.weights[1][0] * s2 + shared.biases[1])

    certain = Rank1Posterior(shared=shared, means=factors, deviations=0 * factors, likelihood=Categorical(2))
    assert_close(certain.draw(4, 0)(x).sort(0).values, with_factors(shared, factors)(x[None]).sort(0).values)


def test_batch_ensemble_stores_little_more_than_one_network():
    def size(surrogate):
        return sum(map(torch.numel, surrogate.fit(X, (Y > 0).long(), Categorical(2), 0).tensors().values()))

    assert size(BatchEnsemble(steps=1)) < 1.5 * size(Deterministic(steps=1))


def test_the_divergence_matches_torch():
    means, deviations = normal(6), normal(6, seed=1).exp()
    assert_close(divergence(means, deviations), kl_divergence(Normal(means, deviations), Normal(0, 1)).sum())


def test_a_mimo_head_minds_its_own_slot_unless_all_slots_were_the_same():
    x = normal(300, 2)
    y = (x[:, 0] > 0).long()

    def crosstalk(repetition):
        surrogate = Mimo(heads=2, width=32, repetition=repetition, steps=250)
        network, _ = surrogate.train_slots(surrogate._training_set(x, y, Categorical(2), seeded()))
        assert_close(as_members(network, 2)(x[None]), through_slots(network, x.expand(2, -1, -1)), atol=1e-4, rtol=1e-4)
        same, mixed = (through_slots(network, torch.stack([x, other]))[0].argmax(1) for other in (x, -x))
        return (same != mixed).float().mean()

    assert crosstalk(0) < 0.03 < 0.25 < crosstalk(1)


def test_the_regression_head_is_bayesian_linear_regression_with_the_best_evidence():
    head, found = regression_head(gram_of(lambda x: x, X, Y), len(X), torch.zeros(2, 2))

    def evidence(prior, noise):
        return MultivariateNormal(0 * Y, X @ X.T / prior + noise * torch.eye(len(X))).log_prob(Y).item()

    prior, noise = found["prior_precision"], found["noise"]
    assert found["log_evidence"] == pytest.approx(evidence(prior, noise), abs=1e-3)
    assert all(evidence(a * prior, b * noise) <= evidence(prior, noise) for a in (0.6, 1, 1.6) for b in (0.8, 1, 1.2))
    covariance, head = (prior * torch.eye(2) + X.T @ X / noise).inverse(), head.tempered(1, X)
    assert_close(head.mean[:, 0], covariance @ X.T @ Y / noise)
    assert_close(head.moments(X)[1][:, 0], (X @ covariance @ X.T).diagonal())
    assert_close(head.sample(20_000, seeded())[..., 0].T.cov(), covariance, atol=0, rtol=0.05)


def test_laplace_has_the_exact_hessian_where_all_rows_have_the_same_probabilities():
    mode, chances = normal(2, 3).double(), torch.tensor([0.6, 0.3, 0.1]).double()
    head, found = classification_head(X.T @ X, chances.diag() - chances.outer(chances), mode)

    def loss(weights):
        logits = X.double() @ (weights.view(2, 3) - mode) + chances.log()
        return (
            cross_entropy(logits, torch.zeros(40).long(), reduction="sum")
            + found["prior_precision"] * weights @ weights / 2
        )

    covariance = torch.autograd.functional.hessian(loss, mode.flatten()).inverse()
    contrast = X[0].double().outer(torch.tensor([1.0, -1, 0]).double()).flatten()
    drawn = head.tempered(1, X).sample(40_000, seeded()).flatten(1).double() @ contrast
    assert drawn.var().item() == pytest.approx((contrast @ covariance @ contrast).item(), rel=0.03)


def test_tempering_scales_the_variance():
    variances = [Laplace(steps=20, tempering=t).fit(X, Y, Gaussian(), 0).moments(X)[1][:, 0] for t in (1, 0.25)]
    assert_close(variances[0], 4 * variances[1])


def test_sngp_with_an_identity_backbone_is_an_rbf_gp():
    backbone = Sngp(waves=1500)._random_backbone(training_set())
    backbone = replace(backbone, outer=0 * backbone.outer.detach(), frequencies=normal(32, 1500))
    y = X[:, 0].sin() + 0.1 * normal(40, seed=2)
    with torch.no_grad():
        head, found = regression_head(gram_of(backbone, X, y), 40, torch.zeros(1500, 2))
        mean, variance = head.tempered(1, X).moments(backbone(1.5 * X))
    kernel = RBF(1.0) * (1 / found["prior_precision"])
    exact = GaussianProcessRegressor(kernel, alpha=found["noise"], optimizer=None).fit(X, y).predict(1.5 * X, True)
    assert mean[:, 0].tolist() == pytest.approx(exact[0], abs=0.1)
    assert variance[:, 0].sqrt().tolist() == pytest.approx(exact[1], rel=0.25)


def test_sngp_keeps_its_bound_and_only_shrinks():
    def norms(bound):
        backbone = Sngp(norm_bound=bound, waves=64, steps=30).fit(X, (Y > 0).long(), Categorical(2), 0).backbone
        return torch.linalg.svdvals(torch.cat([backbone.inner, backbone.outer.mT]))[:, 0]

    assert norms(0.5).max() == pytest.approx(0.5, abs=1e-5)
    assert norms(100).max() < 20


def test_dropout_gp_adds_the_masks_variance_to_the_heads():
    fitted = DropoutGP(waves=64, steps=30, rate=0.5).fit(X, (Y > 0).long(), Categorical(2), 0)
    of_head = fitted.head.moments(fitted.backbone(X[:5]))[1]
    assert_close(replace(fitted, rate=0.0).draw(4000, 0)(X[:5]).var(0), of_head, rtol=0.1, atol=0)
    assert fitted.draw(1000, 0)(X[:5]).var(0).mean() > 1.1 * of_head.mean()


@pytest.mark.parametrize(
    ("surrogate", "doubts"), [(Sngp(waves=512), True), (GP(), True), (Duq(), True), (Deterministic(), False)]
)
def test_far_from_two_moons(surrogate, doubts):
    x, y = map(torch.tensor, make_moons(300, noise=0.1, random_state=0))
    x, angles = ((x - x.mean(0)) / x.std(0)).float(), torch.linspace(0, 2 * math.pi, 100)
    predict = predictor(surrogate.fit(x, y, Categorical(2), 0), Categorical(2), 20, 0)
    near, far = (
        Categorical(2).entropy(predict(p)).mean() for p in (x, 8 * torch.stack([angles.cos(), angles.sin()], 1))
    )
    assert near < 0.15 and (far > 0.45 if doubts else far < 0.1)


def test_duqs_kernel_and_penalty_match_their_closed_forms():
    assert log_kernels(torch.tensor([1.0, 2, 0, 0]), torch.tensor([[1.0, 0], [0, 0]])).tolist() == [-1, 0]
    x = normal(5, 2).requires_grad_()
    assert gradient_penalty(x @ torch.tensor([[1.0, 2], [4, 0]]), x).item() == pytest.approx((5 - 1) ** 2)
    with pytest.raises(InputError, match="regression"):
        Duq().fit(X, Y, Gaussian(), 0)


def test_swag_draws_have_the_covariance_of_planted_iterates():
    iterates = normal(6, 2) @ torch.tensor([[1.0, 0.9], [0.0, 0.5]])
    deviations = torch.stack([iterates[k] - iterates[: k + 1].mean(0) for k in range(6)])
    expected = (iterates.var(0, correction=0).diag() + deviations.T @ deviations / 5) / 2
    flat, (mean, diagonal, columns) = (
        FlatWeights(StackedNetwork.random(1, [1, 1], "relu", seeded())),
        moments_of(iterates),
    )
    posterior = SwagPosterior(mean=flat.network(mean), diagonal=diagonal, columns=columns, likelihood=Categorical(1))
    drawn = flat.vectors(posterior.sample(50_000, seeded()))
    assert_close(drawn.mean(0), iterates.mean(0), atol=0.02, rtol=0)
    assert_close(drawn.T.cov(), expected, atol=0, rtol=0.05)


def test_mean_field_has_the_exact_mean_and_the_inverse_of_the_diagonal_precision():
    means, deviations, _ = fit_mean_field(data_loss, torch.zeros(1, 2), training_set(), 1.0)
    assert_close(means[0], MEAN, atol=0.02, rtol=0)
    assert_close(deviations[0].square(), 1 / PRECISION.diagonal(), atol=0, rtol=0.2)
    assert (COVARIANCE.diagonal() > 2 / PRECISION.diagonal()).all()


def test_langevin_dynamics_has_its_known_bias_and_samples_the_posterior_from_minibatches():
    noise, at = training_set(), torch.zeros(20_000, 1)
    for _ in range(40):
        at = sgld.langevin_step(lambda w: w.square().sum(1) / 2, at, torch.tensor(0.2), 1.0, noise.normal)
    assert at.var() == pytest.approx(1 / (1 - 0.2 / 2), abs=0.03)
    at = MEAN.repeat(1000, 1)
    for _ in range(300):
        batch = torch.randint(40, (1000, 20), generator=noise.generator)
        target = lambda w, batch=batch: data_loss(w, batch) + w.square().sum(1) / 2  # noqa: E731
        at = sgld.langevin_step(target, at, torch.tensor(0.0015), 1.0, noise.normal)
    assert_posterior(at, 0.2)


def test_a_cycle_explores_then_samples_and_a_plain_chain_burns_in():
    shares, noisy, kept = zip(*sgld.schedule(8, 2, cyclical=True), strict=True)
    assert shares == pytest.approx([1, 0.854, 0.5, 0.146] * 2, abs=1e-3)
    assert (noisy, kept) == ((False, False, True, True) * 2, (False, False, False, True) * 2)
    assert [step for step, (*_, keep) in enumerate(sgld.schedule(8, 2, cyclical=False)) if keep] == [5, 7]


def test_leapfrog_reverses_and_is_of_second_order():
    at, momentum = MEAN + 0.1 * normal(1, 2), normal(1, 2, seed=1)
    end, last, coarse = hmc.leapfrog(energy, at, momentum, torch.tensor(0.04), 5)
    assert_close(hmc.leapfrog(energy, end, -last, torch.tensor(0.04), 5)[0], at)
    assert coarse / hmc.leapfrog(energy, at, momentum, torch.tensor(0.02), 10)[2] == pytest.approx(4, rel=0.1)


def test_hmc_adapts_and_samples_the_posterior():
    chains = hmc.run_chains(energy, 3 * normal(60, 2), 50, 5, seeded())
    assert_posterior(chains.states.flatten(0, 1))
    assert 0.7 < chains.diagnostics["acceptance"] < 0.97 and chains.diagnostics["divergences"] == 0
    assert hmc.r_hat(chains.states).max() < 1.1 < 2 < hmc.r_hat(chains.states + torch.arange(60)[:, None]).min()


def test_hmc_rejects_and_counts_trajectories_that_end_in_nan():
    chains = hmc.run_chains(lambda w: (w.square() / 2 + 0 * (1 - w).sqrt()).sum(1), torch.zeros(30, 1), 20, 5, seeded())
    assert chains.states.max() < 1 and chains.diagnostics["divergences"] > 0


def test_stein_particles_find_the_mode_alone_repel_each_other_and_match_a_gaussian():
    assert stein_direction(torch.zeros(1, 2), MEAN[None]).tolist() == [MEAN.tolist()]
    assert (stein_direction(torch.tensor([[-1.0], [1.0]]), torch.zeros(2, 1)).sign().flatten().tolist()) == [-1, 1]
    particles = normal(100, 2) / 3
    for _ in range(600):
        particles = particles + 0.1 * stein_direction(particles, (MEAN - particles) @ PRECISION)
    assert_posterior(particles, 0.2)


def test_the_nngp_kernel_is_botorchs_and_that_of_wide_random_networks():
    x, one = X[:6].double(), torch.ones((), dtype=torch.float64)
    ours, theirs = WideKernel(3, one[None], 0.5 * one, one, one), InfiniteWidthBNNKernel(depth=3).double()
    theirs.weight_var, theirs.bias_var = 2.0, 0.5
    assert_close(ours.covariance(x, x), theirs(x).to_dense().detach(), atol=1e-4, rtol=1e-4)
    assert_close(ours.covariance(x, x).diagonal(), ours.variances(x))
    bases = [ours.random_basis(2, seed)(x) for seed in range(8)]
    assert_close(sum(basis @ basis.T for basis in bases) / 8, ours.covariance(x, x), atol=0, rtol=0.12)


@pytest.mark.parametrize(("surrogate", "rows"), [(hmc.Hmc(), 5001), (Nngp(), 10_001)])
def test_too_many_labels_are_refused(surrogate, rows):
    with pytest.raises(InputError, match=f"at most {rows - 1:,} labels"):
        surrogate.fit(torch.zeros(rows, 1), torch.zeros(rows), Gaussian(), 0)
