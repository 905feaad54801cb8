"""The default surrogate: a few candidates that suit the kind of rows, weighed by how well each has predicted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import torch
from pydantic import Field
from torch import Tensor

from acquire.encoders.features import InputLayout, evenly_spaced
from acquire.surrogates._blend.calibration import calibrated_sharpness
from acquire.surrogates._blend.posterior import BlendPosterior
from acquire.surrogates._blend.relevance import Rescaled, relevance
from acquire.surrogates._blend.weights import evidence, is_hopeless, is_skipped, merits_on, weights_by
from acquire.surrogates._nn.base import dense_rate
from acquire.surrogates._prior.corrected import Corrected, CorrectedPosterior
from acquire.surrogates._prior.means import Centres, Imitation
from acquire.surrogates.base import DEFAULT_DRAWS, Posterior, Restorable, Surrogate, TakesLayout, with_layout
from acquire.surrogates.ensembles.ensemble import Ensemble
from acquire.surrogates.gp.gp import GP
from acquire.surrogates.likelihoods import Categorical, Likelihood
from acquire.surrogates.trees import Trees

_WIDE = 128
_COMPONENTS = 50
_MEMBERS = 4
_LEAST_EVIDENCE = 50
_EVIDENCE_AGAINST_A_PRIOR = 10
_LABELS_TO_REHEARSE, _MOST_HELD_OUT = 100, 1000
_ROWS_TO_CALIBRATE_ON = 500
_MOST_LABELS_FOR_LIGHTER, _MOST_OUTPUTS_FOR_NARROWER = 600, 10


@dataclass(frozen=True)
class Candidate:
    """A surrogate, whether it `suits` these rows, and whether it sees the features scaled `by_relevance`."""

    surrogate: Surrogate
    suits: bool = True
    by_relevance: bool = False

    @property
    def has_prior(self) -> bool:
        """Whether it starts from class names or suggestions, and so needs no labels."""
        return isinstance(self.surrogate, Corrected)


class Auto(TakesLayout):
    """The default: GPs, ensembles and trees, weighed by how well each predicted answers before it saw them."""

    kinds: ClassVar[tuple[str, ...]] = ("labelling",)

    changes: Mapping[str, Mapping[str, Any]] = Field({}, exclude=True)
    """The settings of each of `candidate_names`, where they differ from their defaults."""
    merits: Mapping[str, Sequence[float]] = Field({}, exclude=True)
    """For each candidate, how well it predicted each answer so far; NaN where it made no forecast."""

    @property
    def draws(self) -> int:
        return DEFAULT_DRAWS

    @property
    def candidate_names(self) -> list[str]:
        plain = (candidate for candidate in Auto().candidates(1).values() if not candidate.has_prior)
        return sorted({type(candidate.surrogate).__name__.lower() for candidate in plain})

    def with_merits(self, merits: Mapping[str, Sequence[float]]) -> Self:
        return self.model_copy(update={"merits": merits})

    def check_layout(self, layout: InputLayout) -> None:
        Ensemble(**self.changes.get("ensemble", {})).check_layout(layout)

    def candidates(self, features: int, lighter: Mapping[str, Any] | None = None) -> dict[str, Candidate]:
        """List every candidate, by the name under which its forecasts and its tensors are stored.

        `lighter` has settings for the dense ensemble on a table.
        """
        gp, ensemble = (dict(self.changes.get(name, {})) for name in ("gp", "ensemble"))
        is_table, is_wide, has_components = self.layout.is_table, features >= _WIDE, "components" in gp
        # A wide table may be pixels or an embedding, where every feature matters. Only the evidence can tell.
        is_narrow = is_table and not is_wide
        networks = {"members": _MEMBERS} | ensemble
        dense = dict(lighter) | networks if lighter and is_table and "network" not in ensemble else networks
        wants_conv = bool(self.layout.image) and "network" not in ensemble
        has_names, has_suggestions = self.layout.class_names is not None, self.layout.suggested is not None
        return {
            "conv": Candidate(Ensemble(**networks | {"network": "conv"}), wants_conv),
            "gp": Candidate(GP(**gp), by_relevance=is_narrow and not has_components),
            "ensemble": Candidate(Ensemble(**dense), by_relevance=is_narrow and "network" not in ensemble),
            "gp-components": Candidate(GP(**gp | {"components": _COMPONENTS}), is_wide and not has_components),
            "gp-relevant": Candidate(GP(**gp), is_table and is_wide and not has_components, by_relevance=True),
            "trees": Candidate(Trees(**self.changes.get("trees", {})), is_table),
            "centres": Candidate(
                Corrected(**gp, prior=Centres), bool(self.layout.embeddings) and (has_names or has_suggestions)
            ),
            "imitation": Candidate(Corrected(**gp, prior=Imitation), has_suggestions),
        }

    def fit(
        self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None
    ) -> BlendPosterior:
        listed = self.candidates(x.shape[1], _lighter_networks(len(x), x.shape[1], likelihood))
        candidates = {name: found for name, found in listed.items() if found.suits}
        priors = {name: found for name, found in candidates.items() if found.has_prior}
        if priors and len(y.unique()) < 2:
            candidates = priors
        merits, basis = self._merits(candidates, x, y, likelihood, seed)
        weights = dict(zip(candidates, weights_by(merits).tolist(), strict=True))
        if priors and evidence(merits) < _EVIDENCE_AGAINST_A_PRIOR:
            # With so few labels, a candidate that knows nothing else must first show that it is as good.
            weights = {name: (name in priors) / len(priors) for name in candidates}
        # One that has no weight is still fitted, for its forecasts, while it may yet catch up.
        hopeless = dict(zip(candidates, is_hopeless(merits).tolist(), strict=True))
        tested = {name for name in candidates if not (hopeless[name] or is_skipped(self.merits.get(name, ()), seed))}
        needed = {name: found for name, found in candidates.items() if weights[name] or name in tested}
        parts = self._fitted(needed, x, y, likelihood, seed)
        blend = BlendPosterior(parts, {name: weight for name, weight in weights.items() if weight}, likelihood)

        diagnostics: dict[str, float | str] = {f"weight of {name}": weight for name, weight in weights.items()}
        if isinstance(likelihood, Categorical):
            pool = x.cpu().numpy() if self.layout.pool is None else self.layout.pool
            sample = torch.from_numpy(evenly_spaced(pool, _ROWS_TO_CALIBRATE_ON)).to(x)
            sharpness = calibrated_sharpness(blend, y, sample, seed)
            # Left-out labels overrate a model as far as it relies on prior knowledge.
            reliance = sum(weights[n] * p.reliance for n, p in parts.items() if isinstance(p, CorrectedPosterior))
            blend = replace(blend, sharpness=min(sharpness, sharpness ** (1 - reliance)))
            diagnostics["sharpness"] = blend.sharpness
        shares = ", ".join(f"{name} {weight:.0%}" for name, weight in weights.items())
        return replace(blend, diagnostics=diagnostics | {"why": f"{shares}, {basis}"})

    def restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> BlendPosterior:
        weights = {name[:-1]: tensor.item() for name, tensor in sorted(tensors.items()) if name.endswith("/")}
        candidates, parts = self.candidates(_WIDE), {}
        for name in weights:
            own = {key.partition("/")[2]: tensor for key, tensor in tensors.items() if key.startswith(f"{name}/")}
            surrogate = candidates[name].surrogate
            assert isinstance(surrogate, Restorable)
            part = surrogate.restore(own, likelihood)
            parts[name] = Rescaled(part, own["relevance"], likelihood) if "relevance" in own else part
        return BlendPosterior(parts, weights, likelihood, sharpness=float(tensors.get("sharpness", 1.0)))

    def _merits(
        self, candidates: Mapping[str, Candidate], x: Tensor, y: Tensor, likelihood: Likelihood, seed: int
    ) -> tuple[Tensor, str]:
        """The merits, `[candidates, answers]`, and what they rest on: forecasts, or a quarter of the labels."""
        untested = [torch.nan] * max(map(len, self.merits.values()), default=0)
        merits = torch.tensor([self.merits.get(name, untested) for name in candidates])
        count = evidence(merits[~is_hopeless(merits)])
        if count >= _LEAST_EVIDENCE or len(x) < _LABELS_TO_REHEARSE:
            is_tested = count > 1
            basis = f"by {count} answers that they predicted beforehand" if is_tested else "as none has been tested yet"
            return merits if is_tested else merits[:, :0], basis
        order = torch.randperm(len(x), generator=torch.Generator().manual_seed(seed))
        held, kept = order[: len(x) // 4][:_MOST_HELD_OUT], order[len(x) // 4 :]
        fitted = self._fitted(candidates, x[kept], y[kept], likelihood, seed)
        merits = merits_on(list(fitted.values()), x[held], y[held], likelihood, seed)
        return merits, f"by {len(held)} held-out labels"

    def _fitted(
        self, candidates: Mapping[str, Candidate], x: Tensor, y: Tensor, likelihood: Likelihood, seed: int
    ) -> dict[str, Posterior]:
        factors = relevance(x, y, likelihood, seed) if any(c.by_relevance for c in candidates.values()) else None
        parts: dict[str, Posterior] = {}
        for name, candidate in candidates.items():
            surrogate = with_layout(candidate.surrogate, self.layout)
            if candidate.by_relevance and factors is not None:
                parts[name] = Rescaled(surrogate.fit(x * factors, y, likelihood, seed), factors, likelihood)
            else:
                parts[name] = surrogate.fit(x, y, likelihood, seed)
        return parts


def _lighter_networks(labels: int, features: int, likelihood: Likelihood) -> dict[str, Any]:
    """Choose narrower networks, and fewer and longer steps. On a table with few labels, the blend loses nothing."""
    if labels > _MOST_LABELS_FOR_LIGHTER:
        return {}
    rate = 2 * dense_rate(features)
    if not isinstance(likelihood, Categorical):
        return {"width": 64, "steps": max(300, 3 * labels // 2), "minibatch": 48, "learning_rate": rate}
    steps = max(120, labels // 2)
    return {"steps": steps} | (
        {"width": 64, "learning_rate": rate} if likelihood.classes <= _MOST_OUTPUTS_FOR_NARROWER else {}
    )
