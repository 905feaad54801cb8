"""Makes a user's `torch.nn.Module` the network of an ensemble, or of MC dropout."""

import copy
import inspect
import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from pydantic import field_serializer, field_validator
from torch import Tensor, nn

from acquire.errors import InputError
from acquire.notes import note
from acquire.seeds import derive_seed
from acquire.surrogates._nn.base import NetworkPosterior, NetworkSurrogate
from acquire.surrogates._nn.layers import dropout_masks
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates.likelihoods import Gaussian, Likelihood

# For each kind of dropout layer, the trailing axes that share a mask.
_SHARED_AXES = {nn.Dropout: 0, nn.Dropout1d: 1, nn.Dropout2d: 2, nn.Dropout3d: 3}


class Fitting(nn.Module):
    """Adapts a user's network to our rows and outputs. A regression with one output gets a learned noise."""

    def __init__(self, network: nn.Module, shape: Sequence[int], likelihood: Likelihood) -> None:
        super().__init__()
        self.network, self.shape, self.likelihood = network, shape, likelihood
        self.noise = nn.Parameter(torch.zeros(1, dtype=torch.float32))

    def forward(self, x: Tensor) -> Tensor:
        """Map `[1, points, features]` to `[1, points, outputs]`."""
        raw: Tensor = self.network(x[0].view(-1, *self.shape)).reshape(x.shape[1], -1)
        if isinstance(self.likelihood, Gaussian) and raw.shape[1] == 1:
            raw = torch.cat([raw, (10 * self.noise - 3).expand_as(raw)], 1)  # Scaled, to learn at the weights' rate.
        if raw.shape[1] < (needed := self.likelihood.outputs):
            raise InputError(f"Your network has {raw.shape[1]} outputs, and there are {needed} classes. Widen it.")
        return raw[None, :, :needed]


@dataclass(frozen=True, kw_only=True)
class OwnPosterior(NetworkPosterior):
    """A user's fitted networks, in evaluation mode so that batch norm neither learns nor ties rows together."""

    members: Sequence[Fitting]
    drops: bool

    def sample(self, n: int, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
        if self.drops:
            seeds = torch.randint(2**62, (n,), generator=generator).tolist()
            return lambda x: torch.cat([_with_masks(self.members[0], seed, x) for seed in seeds])
        chosen = torch.randperm(len(self.members), generator=generator)[:n].sort().values.tolist()
        return lambda x: torch.cat([self.members[member](x) for member in chosen])

    def weights(self) -> dict[str, Tensor]:
        state = {name: tensor.clone() for name, tensor in nn.ModuleList(self.members).state_dict().items()}
        return state | {"own": torch.tensor([len(self.members), self.drops, *self.members[0].shape])}

    def features(self, x: Tensor) -> Tensor:
        """Return the input of the last linear layer that the first member calls, or else `x`."""
        seen = [x]
        layers = (layer for layer in self.members[0].modules() if isinstance(layer, nn.Linear))
        with _hooked(layers, lambda layer, inputs, output: seen.append(inputs[0])):
            self.members[0](x[None])
        return seen[-1].reshape(len(x), -1)


class TakesOwnNetwork(NetworkSurrogate):
    network: Any = "dense"
    """dense, conv for images, or your own torch network as MODULE:ATTRIBUTE."""

    @field_validator("network")
    @classmethod
    def _known(cls, network: Any) -> Any:
        if not (callable(network) or network in ("dense", "conv") or (isinstance(network, str) and ":" in network)):
            raise ValueError("it must be dense, conv, or MODULE:ATTRIBUTE")
        return network

    @field_serializer("network")
    def _named(self, network: Any) -> str:
        return network if isinstance(network, str) else f"<{getattr(network, '__name__', type(network).__name__)}>"

    @property
    def _is_own(self) -> bool:
        return self.network not in ("dense", "conv")

    def check_layout(self, layout: Any) -> None:
        super().check_layout(layout)
        if self._is_own:
            self._source()

    def _fit_own(self, training_set: TrainingSet, members: int, *, drops: bool) -> OwnPosterior:
        x, fitted = training_set.x, []
        for _ in range(members):
            with _seeded(int(torch.randint(2**62, (), generator=training_set.generator)), x.device):
                member = self._build(self.layout.image or x.shape[1:], training_set.likelihood).to(x.device)
                self._try(member, x)
                weights = [weight for weight in member.train().parameters() if weight.requires_grad]
                loss = partial(training_set.loss, member)
                diagnostics = training_set.train(weights, loss, training_set.batches(1), replayable=False)
            fitted.append(member.eval().requires_grad_(False))
        posterior = OwnPosterior(
            members=fitted, drops=drops, likelihood=training_set.likelihood, diagnostics=diagnostics
        )
        first, *others = posterior.draw(2, 0)(x[:16])
        if others and torch.equal(first, others[0]):
            fix = "Give it torch.nn.Dropout layers" if drops else "Let its first weights be random"
            note(f"Your network's draws are all identical, so they show no uncertainty. {fix}.")
        return posterior

    def _restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        if not self._is_own:
            return super()._restore(tensors, likelihood)
        count, drops, *shape = tensors["own"].tolist()
        with _seeded(0, torch.device("cpu")):
            members = [self._build(shape, likelihood).eval() for _ in range(count)]
            for member in members:
                self._try(member, torch.zeros(2, torch.Size(shape).numel()))
        state = {name: tensor for name, tensor in tensors.items() if name[0].isdigit()}
        nn.ModuleList(members).requires_grad_(False).to(tensors["own"].device).load_state_dict(state)
        return OwnPosterior(members=members, drops=bool(drops), likelihood=likelihood)

    def _source(self) -> Any:
        try:
            return pkgutil.resolve_name(self.network) if isinstance(self.network, str) else self.network
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"The network {self.network} cannot be imported ({error}). Check its name.") from None

    def _build(self, shape: Sequence[int], likelihood: Likelihood) -> Fitting:
        if isinstance(source := self._source(), nn.Module):
            network = copy.deepcopy(source).cpu()
            for layer in network.modules():
                if hasattr(layer, "reset_parameters") and all(p.requires_grad for p in layer.parameters(recurse=False)):
                    layer.reset_parameters()  # type: ignore[operator]
        else:
            offered = {"shape": tuple(shape), "outputs": likelihood.outputs}
            try:
                network = source(**{k: v for k, v in offered.items() if k in inspect.signature(source).parameters})
            except TypeError as error:
                raise InputError(
                    f"Your network cannot be built ({error}). It may take `shape` and `outputs`."
                ) from None
        if not isinstance(network, nn.Module):
            raise InputError(f"Your network is a {type(network).__name__}. Give a torch.nn.Module, or what makes one.")
        return Fitting(network, shape, likelihood)

    @staticmethod
    def _try(member: Fitting, x: Tensor) -> None:
        """Check that the network takes these rows. This also gives lazy layers their weights."""
        try:
            member.eval()(x[None, :2])
        except RuntimeError as error:
            raise InputError(f"Your network fails on rows of shape {tuple(member.shape)} ({error}).") from None


def _with_masks(member: Fitting, seed: int, x: Tensor) -> Tensor:
    """Run a member with one mask for all rows at each call of a dropout layer. The masks follow from `seed`."""
    calls = 0

    def masked(layer: Any, inputs: object, output: Tensor) -> Tensor:
        nonlocal calls
        calls += 1
        shared = min(next(axes for kind, axes in _SHARED_AXES.items() if isinstance(layer, kind)), output.ndim - 2)
        shape = [*output.shape[1 : output.ndim - shared], *[1] * shared]
        generator = torch.Generator().manual_seed(derive_seed(seed, calls))
        return output * dropout_masks(shape, layer.p, generator).to(output)

    with _hooked((layer for layer in member.modules() if isinstance(layer, tuple(_SHARED_AXES))), masked):
        outputs: Tensor = member(x)
    return outputs


@contextmanager
def _hooked(layers: Iterator[nn.Module], hook: Callable[..., Any]) -> Iterator[None]:
    handles = [layer.register_forward_hook(hook) for layer in layers]
    try:
        yield
    finally:
        for handle in handles:
            handle.remove()


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators, which a user's layers draw from, and restore them afterwards."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield
