import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from acquire.surrogates import Categorical, Gaussian


def logits(*members):
    return torch.tensor(members).log()[:, None]


def test_bald_is_zero_for_agreement_and_never_nan():
    assert Categorical(2).information(logits([1.0, 0.0], [1.0, 0.0])).item() == pytest.approx(0, abs=1e-9)
    assert Categorical(2).information(logits([0.9, 0.1], [0.1, 0.9])).item() == pytest.approx(0.368064, abs=1e-6)
    assert Categorical(2).information(logits([1.0, 0.0], [0.0, 1.0])).item() == pytest.approx(math.log(2))
    assert Categorical(2).entropy(logits([1.0, 0.0], [1.0, 0.0])).item() == 0


@given(st.integers(0, 999), st.integers(1, 6), st.integers(2, 7), st.sampled_from([0.1, 3.0, 300.0]))
def test_entropy_and_bald_match_scipy(seed, draws, classes, scale):
    outputs = scale * torch.randn(draws, 5, classes, generator=torch.Generator().manual_seed(seed))
    each = outputs.double().softmax(-1).numpy()
    total = stats.entropy(each.mean(0), axis=-1)
    likelihood = Categorical(classes)
    assert likelihood.entropy(outputs).numpy() == pytest.approx(total, abs=1e-5)
    assert likelihood.information(outputs).numpy() == pytest.approx(
        total - stats.entropy(each, axis=-1).mean(0), abs=1e-5
    )


def test_gaussian_figures_match_closed_forms():
    outputs = torch.tensor([[[1.0, 0.25]], [[3.0, 0.75]]])
    mean, variance = Gaussian().moments(outputs)
    assert (mean.item(), variance.item()) == (2.0, 1.5)
    assert Gaussian().entropy(outputs).item() == pytest.approx(stats.norm(0, 1.5**0.5).entropy())
    assert Gaussian().information(outputs).item() == pytest.approx(math.log(1 + 1 / 0.5) / 2)


def test_the_gaussian_loss_is_least_at_the_sample_mean_and_variance():
    y = torch.tensor([[1.0, 2.0, 6.0]])
    best = torch.tensor([3.0, 14 / 3], requires_grad=True)
    (gradient,) = torch.autograd.grad(Gaussian().loss(best.expand(1, 3, 2), y), best)
    assert gradient.abs().max() < 1e-6
    assert Gaussian().loss(torch.tensor([3.0, 1.0]).expand(1, 3, 2), y) > Gaussian().loss(best.expand(1, 3, 2), y)


def test_the_noise_is_corrected_to_what_was_planted():
    y = 0.5**0.5 * torch.randn(5000, generator=torch.Generator().manual_seed(0))
    claimed = torch.tensor([0.0, 0.1]).expand(1, 5000, 2)
    kept, added = Gaussian().corrected_noise(claimed, y)
    assert 0.1 * kept + added == pytest.approx(0.5, rel=0.05)
    claimed = torch.stack([0 * y, torch.linspace(0.01, 2, 5000)], -1)[None]
    assert Gaussian().corrected_noise(claimed, y)[0] == pytest.approx(0.1)
    assert Gaussian().corrected_noise(claimed, y * (2 * claimed[0, :, 1]).sqrt()) == pytest.approx((1, 0), abs=0.01)
