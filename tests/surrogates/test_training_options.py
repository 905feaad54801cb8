import math
from dataclasses import replace

import pytest
import torch
from random_tensors import normal
from scipy.stats import entropy
from torch.nn.functional import pad, softplus
from torch.testing import assert_close

import acquire
from acquire.encoders.features import InputLayout
from acquire.loops.labelling.settings import LabellingSettings
from acquire.registry import method_of
from acquire.surrogates import Categorical, Ensemble, Gaussian
from acquire.surrogates._nn.augmix import AugMix, disagreement
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates.ensembles.deterministic import Deterministic

NETWORKS = [method["name"] for method in acquire.methods()["surrogates"] if "adversarial" in method["settings"]]


def test_the_adversarial_loss_of_a_linear_model_has_its_closed_form_and_spares_categories():
    x, weights = torch.cat([normal(30, 2), (normal(30, 1) > 0).float()], 1), torch.tensor([[1.5], [-2.0], [3.0]])
    y, settings = torch.arange(30) % 2, {"steps": 1, "minibatch": 30, "rate": 0.1, "weight_decay": 0.0}
    training_set = TrainingSet(
        x=x, y=y, likelihood=Categorical(2), generator=torch.Generator(), adversarial=0.05, **settings
    )
    margins, reach = (2 * y - 1) * (x @ weights)[:, 0], 0.05 * (x.amax(0) - x.amin(0))[:2] @ weights[:2, 0].abs()
    expected = (softplus(-margins) + softplus(-margins + reach)).mean() / 2
    assert_close(training_set.loss(lambda rows: pad(rows @ weights, (1, 0)), torch.arange(30)[None]), expected)


def test_augmix_stays_in_range_and_does_nothing_without_operations():
    x, recipes = normal(50, 64).sigmoid(), torch.arange(50)
    mix = AugMix.random(50, (1, 8, 8), x, torch.Generator().manual_seed(0))
    mixed = mix(x, recipes)
    assert x.min() - 1e-5 <= mixed.min() and mixed.max() <= x.max() + 1e-5 and (mixed - x).abs().mean() > 0.02
    idle = replace(mix, maps=torch.eye(2, 3).expand(50, 3, 2, 3), tones=torch.tensor([0.0, 0, 1]).expand(50, 3, 3))
    assert_close(idle(x, recipes), x)


def test_the_consistency_loss_is_the_jensen_shannon_divergence():
    views = 3 * normal(3, 1, 20, 4)
    chances = views[:, 0].softmax(-1).numpy()
    expected = sum(entropy(view, chances.mean(0), axis=1) for view in chances) / 3
    assert disagreement(views, Categorical(4))[0].tolist() == pytest.approx(expected, abs=1e-5)
    assert disagreement(99 * torch.eye(3)[:, None, None], Categorical(3)).item() == pytest.approx(math.log(3))


def test_a_noise_contrastive_prior_brings_doubt_away_from_the_labels():
    x, far = normal(100, 2) * torch.tensor([1, 0.05]), torch.tensor([[0.5, 1.5], [-0.5, -1.5]])
    # At any one point a few members may happen to agree, so their spread is averaged along two lines.
    lines = torch.cartesian_prod(torch.linspace(-1, 1, 20), far[:, 1])
    fits = [Ensemble(members=4, width=32, ncp=on).fit(x, x[:, 0], Gaussian(), 0) for on in ("false", "true")]
    narrow, wide, at_labels = (
        fit.draw(4, 0)(rows)[..., 0].std(0).mean() for fit, rows in [(fits[0], lines), (fits[1], lines), (fits[1], x)]
    )
    assert wide > max(0.4, 3 * narrow, 3 * at_labels)
    y = (x[:, 0] > 0).long()
    plain, wary = (Deterministic(width=32, ncp=w).fit(x, y, Categorical(2), 0).draw(1, 0) for w in (0, 0.1))
    assert Categorical(2).entropy(wary(far)).min() > 0.5 > 0.2 > Categorical(2).entropy(plain(far)).max()
    assert (wary(x)[0].argmax(1) == y).float().mean() > 0.95


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_takes_the_options_together(name):
    method = method_of(LabellingSettings(schema={}, task="classify", folder=".", surrogate=name), "surrogate", {})
    quick = {"steps": 3, "width": 8, "waves": 16, "leaps": 2, "snapshots": 2, "samples": 2, "network": "conv"}
    options = {"adversarial": 0.05, "augmix": True, "ncp": 0.1, "tempering": 0.5}

    def outputs(settings):
        own = {key: value for key, value in settings.items() if key in method.settings}
        surrogate, x = method.changed(own | {"layout": InputLayout((1, 8, 8))}).instance, normal(12, 64)
        return surrogate.fit(x, torch.arange(12) % 3, Categorical(3), 0).draw(2, 0)(x)

    assert (found := outputs(quick | options)).isfinite().all() and not torch.equal(found, outputs(quick))
