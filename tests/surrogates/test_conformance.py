"""The draws contract. Every built-in surrogate is tested here, on every device that is present."""

from dataclasses import dataclass
from functools import cache

import pytest
import safetensors.torch
import torch
from torch.testing import assert_close

import acquire
from acquire.loops.labelling.settings import LabellingSettings
from acquire.registry import method_of
from acquire.surrogates import Categorical, Gaussian
from acquire.surrogates.base import predictor

CASES = {method["name"]: (method["name"], {}) for method in acquire.methods()["surrogates"] if method["name"] != "auto"}
CASES["sparse gp"] = ("gp", {"exact_up_to": 50, "inducing": 60})
SMALL = {"width": 32, "waves": 256, "steps": 150, "trials": 4, "leaps": 8}
FULL_SIZED = ("ensemble", "dropout", "gp", "sparse gp")
PAIRS = [(case, task) for case in CASES for task in ("classify", "regress") if (case, task) != ("duq", "regress")]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]


def problem(task, rows, seed):
    generator = torch.Generator().manual_seed(seed)
    x = torch.randn(rows, 3, generator=generator)
    if task == "classify":
        return x, (x[:, 0] > 0).long() + (x[:, 1] > 0).long(), Categorical(3)
    return x, x[:, 0].sin() + x[:, 1] / 2 + 0.2 * torch.randn(rows, generator=generator), Gaussian()


def build(case, **changes):
    name, settings = CASES[case]
    method = method_of(LabellingSettings(schema={}, task="regress", folder=".", surrogate=name), "surrogate", {})
    changes = ({} if case in FULL_SIZED else SMALL) | changes
    return method.changed(settings | {key: value for key, value in changes.items() if key in method.settings}).instance


@dataclass
class Fit:
    case: str
    task: str
    surrogate: object
    posterior: object
    x: torch.Tensor
    y: torch.Tensor
    likelihood: object
    unseen_x: torch.Tensor
    unseen_y: torch.Tensor


@cache
def fitted(case, task, device):
    (x, y, likelihood), (unseen_x, unseen_y, _) = problem(task, 120, 0), problem(task, 400, 1)
    x, y, unseen_x, unseen_y = (tensor.to(device) for tensor in (x, y, unseen_x, unseen_y))
    surrogate = build(case)
    return Fit(case, task, surrogate, surrogate.fit(x, y, likelihood, 0), x, y, likelihood, unseen_x, unseen_y)


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(params=PAIRS, ids="-".join)
def fit(request, device):
    return fitted(*request.param, device)


def test_draws_have_the_stated_shape(fit):
    outputs = fit.posterior.draw(5, 0)(fit.unseen_x)
    assert outputs.shape == (min(5, fit.surrogate.draws), 400, fit.likelihood.outputs)
    assert (outputs.dtype, outputs.device) == (fit.x.dtype, fit.x.device)
    assert outputs.isfinite().all()
    assert fit.task == "classify" or (outputs[..., 1] > 0).all()


def test_a_draw_is_one_function_across_calls_chunks_order_and_copies(fit):
    draws, x = fit.posterior.draw(5, 0), fit.unseen_x[:40]
    whole = draws(x)
    order = torch.randperm(40, generator=torch.Generator().manual_seed(0))
    close = {"atol": 1e-3, "rtol": 1e-3}
    assert torch.equal(draws(x), whole)
    assert_close(torch.cat([draws(chunk) for chunk in x.split(1)], 1), whole, **close)
    assert_close(draws(x[order]), whole[:, order], **close)
    assert_close(draws(x[:1].repeat(7, 1)), whole[:, :1].expand(-1, 7, -1), **close)


def test_draws_differ_and_follow_their_seed(fit):
    first, again, other = (fit.posterior.draw(2, seed)(fit.unseen_x) for seed in (0, 0, 1))
    assert torch.equal(first, again)
    if fit.surrogate.draws > 1:
        assert not torch.equal(first, other)
        assert torch.pdist(first[..., 0]).min() > 0.01


def test_gradients_match_finite_differences(fit):
    if fit.case == "trees":
        pytest.skip("its draws are steps")
    draws = fit.posterior.draw(3, 0)
    x = fit.unseen_x[:10].clone().requires_grad_()
    (gradient,) = torch.autograd.grad(draws(x)[..., 0].sum(), x)
    step = torch.tensor([0.001, 0, 0], device=x.device)
    slope = (draws(x + step) - draws(x - step))[..., 0].sum(0) / 0.002
    assert torch.isclose(gradient[:, 0], slope, atol=0.1, rtol=0.05).sum() >= 8  # Some lie on a ReLU's kink.


def test_defaults_learn_and_know_their_error(fit):
    if fit.case == "words":
        pytest.skip("it is linear, and these problems are not")
    outputs = predictor(fit.posterior, fit.likelihood, 20, 0)(fit.unseen_x)
    if fit.task == "classify":
        assert (fit.likelihood.probabilities(outputs).argmax(-1) == fit.unseen_y).float().mean() > 0.85
    else:
        mean, variance = fit.likelihood.moments(outputs)
        errors = (mean - fit.unseen_y).abs()
        assert errors.square().mean().sqrt() < 0.33  # The noise alone is 0.2, and the spread 0.85.
        # One fit measures its noise on 30 rows, which moves its coverage by about 0.06.
        assert 0.72 < (errors < 1.645 * variance.sqrt()).float().mean() < 0.995


def test_intervals_cover_at_their_rate_on_average():
    (unseen_x, unseen_y, likelihood), covered = problem("regress", 400, 100), []
    for seed in range(10):
        posterior = build("deterministic").fit(*problem("regress", 120, seed), seed)
        mean, variance = likelihood.moments(posterior.draw(1, 0)(unseen_x))
        covered.append(((mean - unseen_y).abs() < 1.645 * variance.sqrt()).float().mean())
    assert 0.86 < sum(covered) / 10 < 0.94


def test_draws_disagree_more_far_from_the_labels(fit):
    if fit.surrogate.draws == 1:
        pytest.skip("it has one draw")
    if fit.case == "trees":
        pytest.skip("a tree is constant beyond its labels")
    draws = fit.posterior.draw(20, 0)
    assert draws(8 * fit.unseen_x)[..., 0].std(0).mean() > 2 * draws(fit.x)[..., 0].std(0).mean()


def test_fitting_follows_its_seed_whatever_the_earlier_fit_and_changes_nothing_else(fit):
    surrogate = build(fit.case, steps=5)
    x, y, state = fit.x.clone(), fit.y.clone(), torch.get_rng_state()
    first, again = (surrogate.fit(x, y, fit.likelihood, 3, init=init) for init in (None, fit.posterior))
    assert torch.equal(first.draw(4, 0)(fit.unseen_x), again.draw(4, 0)(fit.unseen_x))
    assert torch.equal(x, fit.x) and torch.equal(y, fit.y) and torch.equal(torch.get_rng_state(), state)
    with pytest.raises(ValueError, match="frozen"):
        setattr(surrogate, next(iter(type(surrogate).model_fields)), 1)


def test_saved_tensors_give_the_same_draws_on_the_cpu(fit):
    tensors = safetensors.torch.load(safetensors.torch.save(fit.posterior.tensors()))
    restored = fit.surrogate.restore(tensors, fit.likelihood).draw(4, 0)(fit.unseen_x.cpu())
    assert_close(restored, fit.posterior.draw(4, 0)(fit.unseen_x).cpu(), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("rows", ["distinct", "identical"])
def test_two_labels_are_enough(fit, rows):
    x = fit.x[:2] if rows == "distinct" else fit.x[:1].repeat(2, 1)
    y = torch.tensor([0, 1]).to(fit.y)
    posterior = build(fit.case, steps=10).fit(x, y, fit.likelihood, 0)
    assert fit.likelihood.information(posterior.draw(4, 0)(fit.unseen_x)).isfinite().all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("case", "task"), PAIRS)
def test_a_gpu_agrees_with_the_cpu(case, task):
    x, y, likelihood = problem(task, 120, 0)
    surrogate = build(case, steps=20)
    on_cpu, on_gpu = (surrogate.fit(x.to(d), y.to(d), likelihood, 0).draw(4, 0)(x.to(d)) for d in ("cpu", "cuda"))
    assert_close(on_gpu.cpu()[..., 0], on_cpu[..., 0], atol=0.05, rtol=0.05)
