"""The stacked networks and their trainer, against torch's own modules and closed forms."""

import pytest
import torch
from random_tensors import seeded
from torch import nn
from torch.testing import assert_close

from acquire.surrogates import Categorical, Gaussian
from acquire.surrogates._nn import trainer
from acquire.surrogates._nn.layers import StackedNetwork, dropout_masks
from acquire.surrogates._nn.sparse_dropout import SparseDropout
from acquire.surrogates.ensembles import dropout
from acquire.surrogates.ensembles.dropout import Dropout, DropoutPosterior
from acquire.surrogates.ensembles.ensemble import Ensemble


def test_stacked_training_equals_training_each_member_alone():
    x, y = torch.randn(50, 4, generator=seeded()), torch.randint(3, (50,), generator=seeded(1))
    start = StackedNetwork.random(3, [4, 8, 3], "gelu", seeded(2))
    batches, rates = trainer.shuffled_batches(50, 30, 3, 16, seeded(3)), trainer.one_cycle(0.02, 30)
    stacked = start.map(lambda tensor: tensor.clone().requires_grad_())
    trainer.train(
        stacked.parameters(), lambda rows: Categorical(3).loss(stacked(x[rows]), y[rows]), [batches], rates, 0.3
    )

    for member in range(3):
        alone = nn.Sequential(nn.Linear(4, 8), nn.GELU(), nn.Linear(8, 3))
        for layer, weight in zip(alone[::2], start.weights, strict=True):
            layer.load_state_dict({"weight": weight[member].T, "bias": torch.zeros(weight.shape[2])})
        optimiser = torch.optim.AdamW(alone.parameters(), betas=(0.9, 0.99), weight_decay=0.3)
        for rows, rate in zip(batches[:, member], rates, strict=True):
            optimiser.param_groups[0]["lr"] = rate.item()
            optimiser.zero_grad()
            nn.functional.cross_entropy(alone(x[rows]), y[rows]).backward()
            optimiser.step()
        assert_close(stacked(x[None])[member], alone(x), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("activation", ["relu", "gelu", "tanh"])
@pytest.mark.parametrize("likelihood", [Categorical(3), Gaussian()])
def test_written_out_gradients_train_as_autograd_does(activation, likelihood, monkeypatch):
    x = torch.randn(60, 3, generator=seeded())
    y = x.argmax(1) if isinstance(likelihood, Categorical) else x[:, 0].sin()
    surrogate = Dropout(steps=15, width=8, activation=activation)

    def trained():
        training_set = surrogate._training_set(x, y, likelihood, seeded())
        network = surrogate._start(training_set, 2)
        dropout.train_with_dropout(training_set, network, torch.tensor([0.1, 0.3]), torch.tensor([0.0, 0.01]))
        return network.tensors()

    written_out = trained()
    monkeypatch.setattr(dropout, "has_manual_gradients", lambda *_: False)
    assert_close(written_out, trained(), atol=1e-4, rtol=1e-3)
    assert torch.tensor(1e-40).mul(1) > 0


def test_each_member_sees_every_row_once_an_epoch_in_its_own_order():
    batches = trainer.shuffled_batches(20, 8, 3, 5, seeded())
    epochs = batches.transpose(0, 1).reshape(6, 20)
    assert torch.equal(epochs.sort().values, torch.arange(20).expand(6, -1))
    assert len(epochs.unique(dim=0)) == 6


def test_initial_weights_follow_the_fan_in_of_one_member():
    assert StackedNetwork.random(16, [100, 50], "gelu", seeded()).weights[0].std() == pytest.approx(0.1, rel=0.02)


def test_an_ensemble_has_at_most_its_members_to_give():
    x = torch.randn(9, 2, generator=seeded())
    posterior = Ensemble(members=3, steps=2).fit(x, torch.arange(9) % 2, Categorical(2), 0)
    assert len(posterior.draw(100, 0)(x)) == 3


def test_dropout_variance_matches_the_closed_form():
    inputs, weights = torch.tensor([[1.0, 2.0, 0.5]]), torch.tensor([0.5, -1.0, 3.0])
    network = StackedNetwork(
        [torch.eye(3)[None], weights[None, :, None]], [torch.zeros(1, 1, 3), torch.zeros(1, 1, 1)], "relu"
    )
    outputs = DropoutPosterior(network=network, likelihood=Categorical(1), rate=0.3).draw(40_000, 0)(inputs)
    assert outputs.mean() == pytest.approx((inputs @ weights).item(), abs=0.03)
    assert outputs.var() == pytest.approx(0.3 / 0.7 * (inputs * weights).square().sum().item(), rel=0.03)


@pytest.mark.parametrize("surrogate", [Ensemble(members=3, width=32), Dropout(width=32, rate=0.05)])
def test_regression_learns_where_the_noise_is(surrogate):
    x = torch.rand(1000, 1, generator=seeded()) * 4 - 2
    y = torch.randn(1000, generator=seeded(1)) * torch.where(x[:, 0] > 0, 1.0, 0.3)
    noise = surrogate.fit(x, y, Gaussian(), 0).draw(8, 0)(torch.tensor([[-1.0], [1.0]]))[..., 1].mean(0)
    assert noise.sqrt().tolist() == pytest.approx([0.3, 1.0], rel=0.3)


@pytest.mark.parametrize("rate", [0.001, 0.3])
def test_thinned_draws_equal_the_network_under_each_mask(rate):
    generator = torch.Generator().manual_seed(0)
    network = StackedNetwork.random(1, [5, 12, 12, 3], "gelu", generator).map(lambda tensor: tensor + 0.1)
    x, masks = torch.randn(1, 7, 5, generator=generator), dropout_masks((2, 6, 1, 12), rate, generator)
    thinned = SparseDropout.of(network, *(masks[:, :, 0] > 0), 1 / (1 - rate))
    torch.testing.assert_close(thinned(x), network(x, masks))
