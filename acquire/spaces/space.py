"""Defines a search space: what may be tried, and what makes a result good."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Self, TypeVar

from pydantic import Field

from acquire.errors import listed
from acquire.settings import Checked
from acquire.spaces.bounds import Bounds
from acquire.spaces.constraints import Linear, read_constraint, read_requirement
from acquire.spaces.limits import limit_key
from acquire.spaces.parameters import Parameter, Value
from acquire.spaces.rules.definitions import AtMost, Forbidden, Rule, Window

Results = Mapping[str, float]
Key = TypeVar("Key")


class Space(Checked):
    """The parameters, each after those that it depends on, and the goals. `read_space` checks it as a whole."""

    parameters: dict[str, Annotated[Parameter, Field(discriminator="type")]]
    constraints: Sequence[str] = ()
    minimize: Sequence[str] = ()
    maximize: Sequence[str] = ()
    require: Sequence[str] = ()
    results: dict[str, Bounds] = {}  # noqa: RUF012 (pydantic copies defaults)
    forbid: Sequence[Forbidden] = ()
    at_most: Sequence[AtMost] = ()
    match: dict[str, Window] = {}  # noqa: RUF012
    weights: dict[str, float] = {}  # noqa: RUF012

    @property
    def rules(self) -> list[Rule]:
        return [*self.forbid, *self.at_most]

    @property
    def contexts(self) -> list[str]:
        """The parameters that are measured and not chosen."""
        return [name for name, parameter in self.parameters.items() if parameter.context]

    @property
    def shared(self) -> list[str]:
        """The parameters that have one value in a whole batch."""
        return [name for name, parameter in self.parameters.items() if parameter.shared]

    @property
    def is_weighted(self) -> bool:
        """Whether several objectives make one compromise."""
        return bool(self.weights) and len(self.signs) > 1

    @property
    def has_front(self) -> bool:
        """Whether the best is a Pareto set."""
        return len(self.signs) > 1 and not self.weights

    @property
    def goal(self) -> str:
        """The goals, as a phrase."""
        aims = [f"{key} {listed(names)}" for key in ("minimize", "maximize") if (names := getattr(self, key))]
        aims += [f"keep {name} {window}" for name, window in self.match.items()]
        weights = listed(f"{name} {weight:g}" for name, weight in self.weights.items())
        weighted = f", weighted {weights}" if self.is_weighted else ""
        return " and ".join(aims) + weighted + (f", with {listed(self.require)}" if self.require else "")

    @cached_property
    def linear(self) -> list[Linear]:
        return [linear for text in self.constraints for linear in read_constraint(text, self.parameters)]

    @property
    def constrained(self) -> set[str]:
        """The parameters that a linear constraint names."""
        return {name for linear in self.linear for name in linear.weights}

    @cached_property
    def requirements(self) -> list[Linear]:
        return [linear for text in self.require for linear in read_requirement(text)]

    @cached_property
    def signs(self) -> dict[str, float]:
        """The factor that makes each objective rise as it gets better. It is 1 for one to `match`: see `gain`."""
        return dict.fromkeys(self.minimize, -1.0) | dict.fromkeys([*self.maximize, *self.match], 1.0)

    def gain(self, objective: str, result: float) -> float:
        """Rate one objective's result, higher if it is better. One to `match` loses its distance from the window."""
        window = self.match.get(objective)
        return -window.distance(result) if window else self.signs[objective] * result

    def is_bounded(self, result: str) -> bool:
        bounds = self.results.get(result, Bounds())
        return bounds.low is not None and bounds.high is not None

    def scales(self, results: Iterable[Results]) -> dict[str, tuple[float, float]]:
        """Give each objective's worst gain, and the way from there to its best, for a compromise.

        They come from its bounds if it has both, and otherwise from the `results`. On target is always the best.
        """
        scales, results = {}, list(results)
        for name in self.signs:
            values = self.results[name].ends if self.is_bounded(name) else [r[name] for r in results if name in r]
            gains = [self.gain(name, value) for value in values] or [0.0]
            best = 0.0 if name in self.match else max(gains)
            width = best - min(gains) or 1.0
            scales[name] = best - width, width
        return scales

    def compromise(self, results: Results, scales: Mapping[str, tuple[float, float]]) -> float:
        """Average the objectives by their weights, each counted from 0 at its worst to 1 at its best."""
        shares = {name: (self.gain(name, results[name]) - worst) / width for name, (worst, width) in scales.items()}
        return sum(self.weights[name] * share for name, share in shares.items()) / sum(self.weights.values())

    @cached_property
    def targets(self) -> list[str]:
        """The results that a trial must report."""
        return list(dict.fromkeys([*self.signs, *(name for linear in self.requirements for name in linear.weights)]))

    def linear_at(self, active: Collection[str]) -> list[Linear]:
        """Return the constraints that apply when, of the conditional parameters, only these are active."""
        names = {name for name, parameter in self.parameters.items() if name in active or not parameter.when}
        return [applied for linear in self.linear if (applied := linear.among(names))]

    def without(self, targets: Collection[str]) -> Self:
        """Return the space with none of the goals that concern these results."""
        goals: dict[str, object] = {
            "minimize": [name for name in self.minimize if name not in targets],
            "maximize": [name for name in self.maximize if name not in targets],
            "require": [text for text in self.require if read_requirement(text)[0].weights.keys().isdisjoint(targets)],
            "match": {name: window for name, window in self.match.items() if name not in targets},
        }
        weights = {name: weight for name, weight in self.weights.items() if name not in targets}
        goals["weights"] = weights if any(weights.values()) else dict.fromkeys(weights, 1.0)
        return type(self)(**self.model_dump() | goals)

    def allows(self, point: Mapping[str, Value]) -> bool:
        """Return whether the point obeys `forbid` and `at_most`."""
        return all(rule.allows(point) for rule in self.rules)

    def spans(self, point: Mapping[str, Value]) -> bool:
        """Return whether the point is within the bounds, the constraints and the rules. It need not be on a step."""
        return (
            all(linear.holds(point) for linear in self.linear_at(point))
            and all(parameter.spans(point[name]) for name, parameter in self.parameters.items() if name in point)
            and self.allows(point)
        )

    def holds(self, point: Mapping[str, Value]) -> bool:
        """Return whether a trial could be run there: the space spans it, and it has just the active parameters.

        It may lack its contexts.
        """
        active = {name for name, parameter in self.parameters.items() if parameter.is_active(point)}
        return self.spans(point) and {*point, *self.contexts} == active

    def accepts(self, results: Results) -> bool:
        """Return whether the results have every objective, and surely meet the requirements."""
        is_met = all(name in results for name in self.signs) and all(need.holds(results) for need in self.requirements)
        return is_met and self._open_ended.isdisjoint(results)

    @cached_property
    def _open_ended(self) -> frozenset[str]:
        """The keys that mark a result as censored on its bad side, so that it may be far worse than its limit."""
        weights = [pair for need in self.requirements for pair in need.weights.items()]
        directions = [(name, sign) for name, sign in self.signs.items() if name not in self.match]
        directions += [(name, -weight) for name, weight in weights]
        directions += [(name, 1.0) for name, window in self.match.items() if window.low is not None]
        directions += [(name, -1.0) for name, window in self.match.items() if window.high is not None]
        return frozenset(limit_key(name, "<" if direction > 0 else ">") for name, direction in directions)

    def best(self, results: Mapping[Key, Results]) -> list[Key]:
        """Return the best key that meets the requirements, or the Pareto set from the best first objective down."""
        if self.is_weighted:
            scales, accepted = self.scales(results.values()), [key for key, r in results.items() if self.accepts(r)]
            return [max(accepted, key=lambda key: self.compromise(results[key], scales))] if accepted else []
        if len(self.signs) == 1 and not self.require and not self.match:  # This must be quick at 10,000 trials.
            ((name, sign),) = self.signs.items()
            (open_ended,) = self._open_ended
            values = {key: r[name] for key, r in results.items() if name in r and open_ended not in r}
            return [(max if sign > 0 else min)(values, key=values.__getitem__)] if values else []
        gains = {
            key: tuple(self.gain(name, result[name]) for name in self.signs)
            for key, result in results.items()
            if self.accepts(result)
        }
        front: list[Key] = []
        # In this order, nothing beats what came before it. Of equal results, the earliest stands.
        for key in sorted(gains, key=gains.__getitem__, reverse=True):
            if not any(all(map(float.__ge__, gains[other], gains[key])) for other in front):
                front.append(key)
        return front
