"""A tuning campaign's model: each result as a function of the parameters."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from acquire.data.domain import Domain
from acquire.data.intake import Source
from acquire.data.parameters import Choice, Point
from acquire.data.results import Empty, comma_of, read_values
from acquire.data.space import Space
from acquire.errors import InputError
from acquire.evaluation.forecasts import Floats, ValueForecast
from acquire.models.trained import Json, Reading, group_of
from acquire.strategies.search.belief import Belief, gain_signs
from acquire.surrogates import Gaussian
from acquire.surrogates.response import Response, ResponseGP
from acquire.surrogates.response_kernel import ResponseKernel
from acquire.surrogates.warps import Warp

_POINTS_AT_ONCE = 1024


@dataclass(frozen=True)
class Surface:
    """`points` are those of the trials behind the `belief`. `id_column` is that of a table of candidates."""

    belief: Belief
    points: list[Point]
    id_column: str | None = None
    classes = None
    calibration = None

    @property
    def targets(self) -> list[str]:
        return self.belief.space.targets

    @property
    def columns(self) -> list[str]:
        return list(self.belief.space.parameters)

    @cached_property
    def domain(self) -> Domain:
        return Domain(self.belief.space, self.points)

    def read(self, source: Source, spellings: Json) -> Reading:
        table, space = source.table, self.belief.space
        points: list[Point] = [{} for _ in range(len(table))]
        for name, parameter in space.parameters.items():
            seen = [point[name] for point in self.points if name in point] if isinstance(parameter, Choice) else []
            column = table.find(name) if parameter.when else table.require(name, "which the model needs")
            cells = table.text(column) if column else [""] * len(table)
            for row, value in enumerate(read_values(name, parameter, cells, table.place, comma_of(table), seen)):
                if parameter.is_active(points[row]) and isinstance(value, Empty):
                    raise InputError(f"{table.place(row)} has no value for {name!r}. Fill it in.")
                if parameter.is_active(points[row]) and not isinstance(value, Empty):
                    points[row][name] = value
        is_outside = np.array([not space.spans(point) for point in points], dtype=bool)
        return Reading(np.arange(len(points)), self.forecasts(points), is_outside)

    @torch.no_grad()
    def forecasts(self, points: list[Point]) -> dict[str, ValueForecast]:
        belief, moments = self.belief, []
        for x in torch.from_numpy(self.domain.features(self.domain.coordinates(points))).split(_POINTS_AT_ONCE):
            mean, deviation = belief.moments(x := x.to(belief.tried))
            moments.append(torch.stack([mean, deviation.square(), belief.noise(x).expand_as(mean)]).cpu())
        by_target = torch.cat(moments, 1).permute(2, 0, 1).numpy()
        each = zip(self.targets, gain_signs(belief.space), belief.responses, by_target, strict=True)
        return {
            name: ValueForecast(
                sign * mean, np.sqrt(doubt + noise), doubt / (doubt + noise), partial(_in_units, response.warp, sign)
            )
            for name, sign, response, (mean, doubt, noise) in each
        }

    def parts(self) -> tuple[Json, dict[str, Tensor]]:
        belief, tensors = self.belief, dict[str, Tensor]()
        for place, response in enumerate(belief.responses):
            tensors |= {f"gp{place}/{key}": getattr(response, key) for key in ("anchors", "factor", "whitened")}
        for place, network in enumerate(belief.networks or ()):
            tensors |= {f"network{place}/{key}": value for key, value in network.tensors().items()}
        described = {
            "space": belief.space.model_dump(mode="json"),
            "points": self.points,
            "id_column": self.id_column,
            "responses": [
                {"logs": r.kernel.logs(), "warp": astuple(r.warp), "level": r.level} for r in belief.responses
            ],
            "draws": belief.draws,
            "seed": belief.seed,
        }
        return described, tensors

    @classmethod
    def from_parts(cls, described: Json, tensors: Mapping[str, Tensor], surrogate: Any, device: torch.device) -> Self:
        space, responses = Space(**described["space"]), []
        blocks = Domain(space, described["points"]).layout.blocks
        for place, found in enumerate(described["responses"]):
            kernel = ResponseKernel.from_logs(blocks, torch.tensor(found["logs"], dtype=torch.float64))
            responses.append(Response(kernel, Warp(*found["warp"]), found["level"], **group_of(tensors, f"gp{place}")))
        places = () if isinstance(surrogate, ResponseGP) else range(len(responses))
        networks = [surrogate.restore(group_of(tensors, f"network{place}", device), Gaussian()) for place in places]
        none, drawing = responses[0].anchors[:0], (described["draws"], described["seed"])
        belief = Belief(space, responses, responses, networks or None, *drawing, device, none, none)
        return cls(belief, described["points"], described["id_column"])


def _in_units(warp: Warp, sign: float, values: Floats) -> Floats:
    return sign * warp.inverse(sign * values)
