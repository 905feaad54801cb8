"""Convolutions, a user's own network, and auto's weights."""

import copy
from pathlib import Path

import pytest
import torch
from helpers import animals
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

from acquire.encoders.features import InputLayout
from acquire.surrogates import Categorical, Dropout, Ensemble, Gaussian
from acquire.surrogates._nn.augment import random_jitters, warped
from acquire.surrogates._nn.layers import StackedNetwork

X = torch.randn(40, 3, generator=torch.Generator().manual_seed(0))
Y = (X[:, 0] > 0).long()


def with_batch_norm(shape, outputs):
    return nn.Sequential(
        nn.Linear(shape[0], 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.3), nn.Linear(16, outputs)
    )


def test_stacked_convolutions_equal_separate_networks():
    generator = torch.Generator().manual_seed(0)
    network = StackedNetwork.random(3, [0, 8, 4], "gelu", generator, (2, 28, 30))
    network = network.map(lambda tensor: tensor + torch.randn(tensor.shape, generator=generator) / 50)
    x = torch.randn(3, 5, 2 * 28 * 30, generator=generator)
    for member in range(3):
        weights, biases, h = [w[member] for w in network.weights], [b[member, 0] for b in network.biases], x[member]
        h = h.view(5, 2, 28, 30)
        for layer in range(2):
            h = functional.gelu(functional.conv2d(h, weights[layer], biases[layer], stride=2))
        expected = functional.gelu(h.flatten(1) @ weights[2] + biases[2]) @ weights[3] + biases[3]
        assert_close(network(x)[member], expected, atol=1e-4, rtol=1e-4)
        assert_close(network(x[member, None])[member], expected, atol=1e-4, rtol=1e-4)


def test_a_jitter_is_torch_s_affine_map():
    images, maps = torch.rand(4, 2, 9, 12), random_jitters(4, torch.Generator().manual_seed(0))
    grid = functional.affine_grid(maps, images.shape, align_corners=False)
    expected = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    assert_close(warped(images.flatten(1), maps, (2, 9, 12)), expected.flatten(1))


@pytest.mark.parametrize("kind", [Ensemble, Dropout])
def test_conv_learns_pictures_and_can_be_restored(kind):
    digits = load_digits()
    x, y = torch.tensor(digits.data[:400]).float() / 8 - 0.6, torch.tensor(digits.target[:400])
    surrogate = kind(network="conv", steps=60, width=32, layout=InputLayout((1, 8, 8)))
    posterior = surrogate.fit(x[:200], y[:200], Categorical(10), 0)
    outputs = posterior.draw(4, 0)(x[200:])
    assert (outputs.mean(0).argmax(1) == y[200:]).float().mean() > 0.8
    assert_close(surrogate.restore(posterior.tensors(), Categorical(10)).draw(4, 0)(x[200:]), outputs)


def test_augmentation_can_be_turned_off_where_a_shift_changes_the_label():
    y = torch.arange(32) % 2
    x = torch.zeros(32, 16, 16).index_put_((torch.arange(32), 7 + y), torch.tensor(4.0)).flatten(1)
    losses = [
        Ensemble(network="conv", members=1, steps=40, augment=augment, layout=InputLayout((1, 16, 16)))
        .fit(x, y, Categorical(2), 0)
        .diagnostics["last_loss"]
        for augment in (None, False)
    ]
    assert losses[1] < 0.01 and losses[0] > 0.2


@pytest.mark.parametrize("kind", [Ensemble, Dropout])
def test_scoring_leaves_batch_norm_alone_and_a_draw_is_one_function(kind):
    surrogate, state = kind(network=with_batch_norm, steps=30, learning_rate=0.03), torch.get_rng_state()
    posterior = surrogate.fit(X, Y, Categorical(2), 0)
    before, draws = copy.deepcopy(posterior.tensors()), posterior.draw(4, 0)
    whole = draws(X)
    assert_close(torch.cat([draws(row) for row in X.split(1)], 1), whole)
    assert_close(posterior.tensors(), before)
    assert torch.pdist(whole[..., 0]).min() > 0.01 and (whole.mean(0).argmax(1) == Y).float().mean() > 0.9
    assert_close(surrogate.restore(before, Categorical(2)).draw(4, 0)(X), whole)
    assert torch.equal(torch.get_rng_state(), state) and posterior.features(X).shape == (40, 16)


def test_identical_draws_are_reported_and_a_given_module_is_not_changed(caplog):
    module = nn.Linear(3, 1)
    before = module.weight.clone()
    posterior = Dropout(network=module, steps=80, learning_rate=0.1, weight_decay=0).fit(X, X[:, 0], Gaussian(), 0)
    assert "draws are all identical" in caplog.text and torch.equal(module.weight, before)
    assert_close(posterior.draw(1, 0)(X)[0, :, 0], X[:, 0], atol=0.05, rtol=0)


def test_a_network_is_named_by_a_setting_and_wrong_ones_are_refused(cli):
    animals().to_csv("p.csv", index=False)
    Path("my_nets.py").write_text("from torch import nn\nnet = nn.Linear(2, 5)\nnarrow = nn.Linear(7, 2)\n")
    flags = [
        "run",
        "p.csv",
        "--simulate",
        "--surrogate",
        "ensemble",
        "--set",
        "steps=5",
        "--budget",
        30,
        "--db",
        ":memory:",
    ]
    assert cli(*flags, "--set", "network=my_nets:net", "--json").json["done"] == 30
    for network, cause in [
        ("my_nets:narrow", "fails on rows of shape (2,)"),
        ("my_nets:no", "cannot be imported"),
        ("conv", "needs pictures"),
        ("cnn", "dense, conv"),
    ]:
        result = cli(*flags, "--set", f"network={network}")
        assert result.status == 2 and cause in result.err
