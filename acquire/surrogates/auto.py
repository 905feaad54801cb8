"""The default surrogate: a few candidates that suit the kind of rows, weighed by how well each has predicted.

Classes are judged by the rank of the right one. Rows are chosen for being hard, and on those a likelihood would
reward whichever candidate is least confident, however often it is wrong.
"""

from collections.abc import Mapping
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from acquire.data.features import InputLayout
from acquire.surrogates.blend import BlendPosterior
from acquire.surrogates.contract import DEFAULT_DRAWS, Posterior, TakesLayout, predictor
from acquire.surrogates.ensemble import Ensemble
from acquire.surrogates.gp import GP
from acquire.surrogates.likelihoods import Categorical, Likelihood

RANKS_THAT_COUNT = 5
_WIDE = 128
_COMPONENTS = 50
_LEAST_EVIDENCE = 50
_LABELS_TO_REHEARSE = 100
_LEAST_WEIGHT = 0.1


class Auto(TakesLayout):
    """The default: a GP and ensembles, weighed by how well each predicted answers before it saw them."""

    changes: Mapping[str, Mapping[str, Any]] = Field({}, exclude=True)
    """The settings of `gp` and `ensemble`, where they differ from their defaults."""
    merits: Mapping[str, list[float]] = Field({}, exclude=True)
    """For each candidate, how well it predicted the same recent answers."""

    @property
    def draws(self) -> int:
        return DEFAULT_DRAWS

    def check_layout(self, layout: InputLayout) -> None:
        Ensemble(**self.changes.get("ensemble", {})).check_layout(layout)

    def candidates(self, features: int) -> dict[str, GP | Ensemble]:
        gp, ensemble = ({**self.changes.get(name, {}), "layout": self.layout} for name in ("gp", "ensemble"))
        few: dict[str, Any] = {"members": 4} if features >= _WIDE or self.layout.image else {}
        found: dict[str, GP | Ensemble] = {}
        if self.layout.image and "network" not in ensemble:
            found["conv"] = Ensemble(**few | ensemble | {"network": "conv"})
        found |= {"gp": GP(**gp), "ensemble": Ensemble(**few | ensemble)}
        if features >= _WIDE and "components" not in gp:
            found["gp-components"] = GP(**gp | {"components": _COMPONENTS})
        return found

    def fit(
        self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None
    ) -> BlendPosterior:
        candidates, earlier = self.candidates(x.shape[1]), init.parts if isinstance(init, BlendPosterior) else {}
        is_known = self.merits.keys() == candidates.keys()
        merits = torch.tensor([self.merits[name] if is_known else [] for name in candidates])
        basis = "answers that they predicted beforehand"
        if merits.shape[1] < _LEAST_EVIDENCE and len(x) >= _LABELS_TO_REHEARSE:
            merits, basis = _rehearsed(list(candidates.values()), x, y, likelihood, seed), "held-out labels"
        weights = dict(zip(candidates, weights_by(merits).tolist(), strict=True))
        shares = ", ".join(f"{name} {weight:.0%}" for name, weight in weights.items())
        why = f"by {merits.shape[1]} {basis}" if merits.shape[1] > 1 else "as none has been tested yet"
        diagnostics: dict[str, float | str] = {f"weight of {name}": weight for name, weight in weights.items()}
        parts = {name: found.fit(x, y, likelihood, seed, earlier.get(name)) for name, found in candidates.items()}
        kept = {name: weight for name, weight in weights.items() if weight}
        return BlendPosterior(parts, kept, likelihood, diagnostics | {"why": f"{shares}, {why}"})

    def restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> BlendPosterior:
        weights = {name[:-1]: tensor.item() for name, tensor in sorted(tensors.items()) if name.endswith("/")}
        kinds = {
            "conv": Ensemble(**{**self.changes.get("ensemble", {}), "network": "conv"}),
            **self.candidates(_WIDE),
        }
        parts = {
            name: kinds[name].restore(
                {key.partition("/")[2]: tensor for key, tensor in tensors.items() if key.startswith(f"{name}/")},
                likelihood,
            )
            for name in weights
        }
        return BlendPosterior(parts, weights, likelihood)


def weights_by(merits: Tensor) -> Tensor:
    """`[candidates, answers]` to `[candidates]`. One that trails by z standard errors weighs exp(-z^2 / 4)."""
    if merits.shape[1] < 2:
        return torch.full((len(merits),), 1 / len(merits), dtype=torch.float64)
    deficits = merits[merits.mean(1).argmax()].double() - merits
    z = deficits.mean(1) / (deficits.std(1) / merits.shape[1] ** 0.5 + 1e-9)
    weights: Tensor = (-z.square() / 4).softmax(0)
    weights = weights * (weights >= _LEAST_WEIGHT)
    return weights / weights.sum()


def _rehearsed(candidates: list[GP | Ensemble], x: Tensor, y: Tensor, likelihood: Likelihood, seed: int) -> Tensor:
    """Each candidate's merits, `[candidates, held]`, on a quarter of the labels when fitted on the rest."""
    order = torch.randperm(len(x), generator=torch.Generator().manual_seed(seed))
    held, kept = order[: len(x) // 4][:1000], order[len(x) // 4 :]
    merits = []
    for candidate in candidates:
        fitted = candidate.fit(x[kept], y[kept], likelihood, seed)
        with torch.no_grad():
            outputs = predictor(fitted, likelihood, DEFAULT_DRAWS, seed)(x[held])
        right = likelihood.log_density(outputs, y[held])
        if isinstance(likelihood, Categorical):
            ranks = 1 + (likelihood.pooled(outputs)[0] > right[:, None]).sum(1)
            right = (ranks <= RANKS_THAT_COUNT) / ranks
        merits.append(right.cpu())
    return torch.stack(merits)
