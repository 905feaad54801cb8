"""A search space: what may be tried, and what makes a result good."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated, TypeVar

from pydantic import Field

from acquire.data.linear import Linear, read_constraint, read_requirement
from acquire.data.parameters import Parameter, Value
from acquire.settings import Checked

Results = Mapping[str, float]
Key = TypeVar("Key")


class Space(Checked):
    """Checked as a whole by `space_file`. A parameter comes after those that it depends on."""

    parameters: dict[str, Annotated[Parameter, Field(discriminator="type")]]
    constraints: Sequence[str] = ()
    minimize: Sequence[str] = ()
    maximize: Sequence[str] = ()
    require: Sequence[str] = ()

    @cached_property
    def linear(self) -> list[Linear]:
        return [linear for text in self.constraints for linear in read_constraint(text, self.parameters)]

    @cached_property
    def requirements(self) -> list[Linear]:
        return [linear for text in self.require for linear in read_requirement(text)]

    @cached_property
    def signs(self) -> dict[str, float]:
        """What turns each objective into a gain, which is better the higher it is."""
        return dict.fromkeys(self.minimize, -1.0) | dict.fromkeys(self.maximize, 1.0)

    @cached_property
    def targets(self) -> list[str]:
        """The results that a trial must report."""
        return list(dict.fromkeys([*self.signs, *(name for linear in self.requirements for name in linear.weights)]))

    def spans(self, point: Mapping[str, Value]) -> bool:
        """Whether the point's values are within the bounds and the constraints. They need not be on a step."""
        return all(linear.holds(point) for linear in self.linear) and all(
            parameter.spans(point[name]) for name, parameter in self.parameters.items() if name in point
        )

    def holds(self, point: Mapping[str, Value]) -> bool:
        """Whether a trial could be run there: it has just the active parameters, too."""
        return self.spans(point) and point.keys() == {n for n, p in self.parameters.items() if p.is_active(point)}

    def accepts(self, results: Results) -> bool:
        return all(name in results for name in self.signs) and all(need.holds(results) for need in self.requirements)

    def best(self, results: Mapping[Key, Results]) -> list[Key]:
        """The best that meets the requirements, or the Pareto set from the best first objective down."""
        if len(self.signs) == 1 and not self.require:  # The usual case, which must be quick at 10,000 trials.
            ((name, sign),) = self.signs.items()
            values = {key: result[name] for key, result in results.items() if name in result}
            return [(max if sign > 0 else min)(values, key=values.__getitem__)] if values else []
        gains = {
            key: tuple(sign * result[name] for name, sign in self.signs.items())
            for key, result in results.items()
            if self.accepts(result)
        }
        front: list[Key] = []
        # In this order, nothing beats what came before it. Of equal results, the earliest stands.
        for key in sorted(gains, key=gains.__getitem__, reverse=True):
            if not any(all(map(float.__ge__, gains[other], gains[key])) for other in front):
                front.append(key)
        return front
