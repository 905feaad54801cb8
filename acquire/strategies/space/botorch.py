"""Any BoTorch acquisition function as a strategy for tuning. The batch loop and the search are those of `ei`."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import torch
from botorch.acquisition.acquisition import AcquisitionFunction, OneShotAcquisitionFunction
from botorch.exceptions import UnsupportedError
from botorch.models import ModelListGP, SingleTaskGP
from botorch.models.ensemble import EnsembleModel
from botorch.models.model import ModelList
from botorch.utils.multi_objective.box_decompositions.non_dominated import FastNondominatedPartitioning
from botorch.utils.sampling import manual_seed
from gpytorch.models import ExactGP
from torch import Tensor

from acquire.errors import InputError, listed
from acquire.strategies.base import require_draws
from acquire.strategies.improvement import reference_point
from acquire.strategies.optim.base import Choices, Search
from acquire.strategies.optim.goal_posterior import GoalPosterior
from acquire.strategies.optim.greedy import Greedy
from acquire.strategies.optim.multi_output import MultiOutputPosterior
from acquire.surrogates.base import is_plain
from acquire.surrogates.botorch import BoTorchPosterior, BoTorchSurrogate
from acquire.surrogates.gp.warped_gp import WarpedGP

# These depend on the scale and the direction of the results, which are acquire's to choose.
_ON_OUR_SCALE = ("best_f", "ref_point", "partitioning", "X_baseline", "X_pending", "maximize")
# Two standard deviations, as in `ucb`.
_BETA = 4.0
_CANDIDATES = 256
_TINY = 1e-9


class BoTorchAcquisition(Greedy):
    """Maximises the acquisition function that `factory` makes. `options` are more of its keyword arguments."""

    is_local: ClassVar[bool] = False

    factory: Callable[..., Any]
    options: Mapping[str, Any] = {}

    def settings(self) -> dict[str, Any]:
        defaults = {name: found.default for name, found in self._parameters().items() if name not in _ON_OUR_SCALE}
        if defaults.get("beta") is inspect.Parameter.empty:
            defaults["beta"] = _BETA
        plain = {name: value for name, value in defaults.items() if value is not None and is_plain(value)}
        return {"initial": self.initial, **plain, **self.options}

    def with_settings(self, values: Mapping[str, Any]) -> Self:
        options = {**self.options, **values}
        return type(self)(factory=self.factory, initial=options.pop("initial", self.initial), options=options)

    def check(self, task: str, draws: int) -> None:
        require_draws("An acquisition function", draws)
        if isinstance(self.factory, partial) and (
            bound := [key for key in self.factory.keywords if key in _ON_OUR_SCALE]
        ):
            raise InputError(f"acquire sets {listed(bound)} itself, on the scale that the model sees. Leave it out.")

    def choose(self, search: Search) -> Choices:
        if isinstance(search.surrogate, WarpedGP):
            search = replace(search, surrogate=BoTorchSurrogate(SingleTaskGP))
        with manual_seed(search.seed):
            return super().choose(search)

    def score(self, posterior: MultiOutputPosterior, seed: int) -> Callable[[Tensor], Tensor]:
        acquisition, knows_pending = self._acquisition(posterior)

        def score(x: Tensor) -> Tensor:
            value: Tensor = acquisition(x[:, None])
            if not acquisition._log:  # The log of a positive value, but rising through negative ones too.
                value = torch.asinh(value / _TINY) + math.log(_TINY / 2)
            if posterior.space.requirements:
                value = value + posterior.log_acceptable(*posterior.moments(x))
            return value if knows_pending else value + posterior.crowding(x)

        return score

    def _acquisition(self, posterior: MultiOutputPosterior) -> tuple[Any, bool]:
        """Make the acquisition function, and say whether it takes account of the pending points."""
        parameters, offered = self._parameters(), _arguments(posterior)
        arguments = {name: make() for name, make in offered.items() if name in parameters}
        options = {key: value for key, value in self.settings().items() if key in ("beta", *self.options)}
        acquisition = self.factory(**arguments | options)
        if not isinstance(acquisition, AcquisitionFunction):
            raise InputError(f"The strategy gave a {type(acquisition).__name__}, which is no acquisition function.")
        if isinstance(acquisition, OneShotAcquisitionFunction):
            raise InputError(f"{type(acquisition).__name__} is a one-shot function, which acquire cannot maximise.")
        if "X_pending" not in parameters and len(posterior.pending):
            try:
                acquisition.set_X_pending(posterior.pending)
            except UnsupportedError:  # It is analytic.
                return acquisition, False
        return acquisition, True

    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.factory).parameters


def _arguments(posterior: MultiOutputPosterior) -> dict[str, Callable[[], object]]:
    """What makes each argument that an acquisition function may ask for by name."""
    model, tried = _model_of(posterior), posterior.tried
    means = model.posterior(tried[:, None]).mean.detach().view(len(tried), -1, posterior.objectives).mean(1)
    if posterior.space.requirements:
        is_acceptable = (posterior.margins(posterior.moments(tried)[0]) >= 0).all(1)
        tried, means = (tried[is_acceptable], means[is_acceptable]) if is_acceptable.any() else (tried, means)
    size = tried.shape[1]
    return {
        "model": lambda: model,
        "best_f": means.max,
        "X_baseline": lambda: tried,
        "X_pending": lambda: posterior.pending if len(posterior.pending) else None,
        "ref_point": lambda: reference_point(means).tolist(),
        "partitioning": lambda: FastNondominatedPartitioning(reference_point(means), means),
        "bounds": lambda: torch.stack([tried.new_zeros(size), tried.new_ones(size)]),
        "candidate_set": lambda: torch.rand(_CANDIDATES, size).to(tried),
        "mc_points": lambda: torch.rand(_CANDIDATES, size).to(tried),
    }


def _model_of(posterior: MultiOutputPosterior) -> Any:
    """A BoTorch model with an output for each objective."""
    models = [fit.model for fit in posterior.fits[: posterior.objectives] if isinstance(fit, BoTorchPosterior)]
    if not models or isinstance(posterior, GoalPosterior):
        return _DrawsModel(posterior)
    joined = ModelListGP if all(isinstance(model, ExactGP) for model in models) else ModelList
    return models[0] if len(models) == 1 else joined(*models)


class _DrawsModel(EnsembleModel):  # type: ignore[misc]
    """Another surrogate's draws, as the members of an ensemble."""

    def __init__(self, posterior: MultiOutputPosterior) -> None:
        super().__init__()
        self._outputs, self._num_outputs = posterior.outputs, posterior.objectives

    def forward(self, X: Tensor) -> Tensor:
        """From `[..., q, features]` to `[..., draws, q, objectives]`."""
        means = self._outputs(X.flatten(0, -2))[..., : self._num_outputs, 0]
        return means.view(len(means), *X.shape[:-1], -1).movedim(0, -3)
