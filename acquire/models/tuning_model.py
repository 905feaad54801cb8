"""Holds a tuning campaign's model: each result as a function of the parameters."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from acquire.data.cells.text import Column, as_text
from acquire.data.files.table import Table
from acquire.data.pools.build import Source
from acquire.errors import InputError
from acquire.evaluation.forecasts import Floats
from acquire.models.labelling_model import Json, Reading, group_of
from acquire.models.targets.regress import ValueForecast
from acquire.notes import note
from acquire.spaces.domain import Domain
from acquire.spaces.parameters import Choice, Point, Value, value_text
from acquire.spaces.read_results import Empty, comma_of, read_values
from acquire.spaces.rules.contexts import typical
from acquire.spaces.space import Space
from acquire.strategies.optim.multi_output import MultiOutputPosterior, gain_signs
from acquire.surrogates import Gaussian
from acquire.surrogates.gp._additive_kernel import ResponseKernel
from acquire.surrogates.gp._warps import Warp
from acquire.surrogates.gp.warped_gp import WarpedGP, WarpedPosterior

_POINTS_AT_ONCE = 1024


@dataclass(frozen=True)
class TuningModel:
    """A `posterior`, with the `points` of the trials behind it. `id_column` is that of a table of candidates."""

    posterior: MultiOutputPosterior
    points: list[Point]
    id_column: str | None = None
    classes = None
    calibration = None

    @property
    def targets(self) -> list[str]:
        return self.posterior.space.targets

    @property
    def columns(self) -> list[str]:
        return list(self.posterior.space.parameters)

    @cached_property
    def domain(self) -> Domain:
        return Domain(self.posterior.space, self.points)

    def read(self, source: Source, spellings: Json) -> Reading:
        table, space = source.table, self.posterior.space
        usual = typical(space, self.points)
        points: list[Point] = [dict(usual) for _ in range(len(table))]
        for name, parameter in space.parameters.items():
            seen = self._seen(name)
            is_optional = parameter.when or parameter.context
            column = table.find(name) if is_optional else table.require(name, "which the model needs")
            cells = table.text(column) if column else [""] * len(table)
            if parameter.context and not all(cells):
                note(f"Where {table.source} has no {name!r}, the predictions are for {value_text(usual[name])}.")
            for row, value in enumerate(read_values(name, parameter, cells, table.place, comma_of(table), seen)):
                if not parameter.is_active(points[row]):
                    continue
                if not isinstance(value, Empty):
                    points[row][name] = value
                elif not parameter.context:
                    raise InputError(f"{table.place(row)} has no value for {name!r}. Fill it in.")
        is_outside = np.array([not space.spans(point) for point in points], dtype=bool)
        return Reading(np.arange(len(points)), self.forecasts(points), is_outside)

    def conditions(self, table: Table) -> dict[str, Column]:
        """Give the table's columns of parameters, to stand beside its predictions. Those of numbers are numbers."""
        columns = {}
        for name, parameter in self.posterior.space.parameters.items():
            if column := table.find(name):
                columns[name] = as_text(table.columns[column])
                if parameter.is_quantity:
                    values = read_values(
                        name, parameter, table.text(column), table.place, comma_of(table), self._seen(name)
                    )
                    columns[name] = pa.array([None if isinstance(v, Empty) else v for v in values], pa.float64())
        return columns

    def _seen(self, name: str) -> list[Value]:
        """Give the values that a choice had in the trials, which the space may no longer offer."""
        is_choice = isinstance(self.posterior.space.parameters[name], Choice)
        return [point[name] for point in self.points if name in point] if is_choice else []

    @torch.no_grad()
    def forecasts(self, points: list[Point]) -> dict[str, ValueForecast]:
        posterior, moments = self.posterior, []
        for x in torch.from_numpy(self.domain.features(self.domain.coordinates(points))).split(_POINTS_AT_ONCE):
            mean, deviation = posterior.moments(x := x.to(posterior.tried))
            moments.append(torch.stack([mean, deviation.square(), posterior.noise(x).expand_as(mean)]).cpu())
        by_target = torch.cat(moments, 1).permute(2, 0, 1).numpy()
        each = zip(self.targets, gain_signs(posterior.space), posterior.responses, by_target, strict=True)
        return {
            name: ValueForecast(
                sign * mean, np.sqrt(doubt + noise), doubt / (doubt + noise), partial(_in_units, response.warp, sign)
            )
            for name, sign, response, (mean, doubt, noise) in each
        }

    def parts(self) -> tuple[Json, dict[str, Tensor]]:
        posterior, tensors = self.posterior, dict[str, Tensor]()
        for place, response in enumerate(posterior.responses):
            tensors |= {f"gp{place}/{key}": getattr(response, key) for key in ("anchors", "factor", "whitened")}
        for place, network in enumerate(posterior.networks or ()):
            tensors |= {f"network{place}/{key}": value for key, value in network.tensors().items()}
        described = {
            "space": posterior.space.model_dump(mode="json"),
            "points": self.points,
            "id_column": self.id_column,
            "responses": [
                {"logs": r.kernel.logs(), "warp": astuple(r.warp), "level": r.level} for r in posterior.responses
            ],
            "draws": posterior.draws,
            "seed": posterior.seed,
        }
        return described, tensors

    @classmethod
    def from_parts(cls, described: Json, tensors: Mapping[str, Tensor], surrogate: Any, device: torch.device) -> Self:
        space, responses = Space(**described["space"]), []
        blocks = Domain(space, described["points"]).layout.blocks
        for place, found in enumerate(described["responses"]):
            kernel = ResponseKernel.from_logs(blocks, torch.tensor(found["logs"], dtype=torch.float64))
            responses.append(
                WarpedPosterior(kernel, Warp(*found["warp"]), found["level"], **group_of(tensors, f"gp{place}"))
            )
        places = () if isinstance(surrogate, WarpedGP) else range(len(responses))
        networks = [surrogate.restore(group_of(tensors, f"network{place}", device), Gaussian()) for place in places]
        none, drawing = responses[0].anchors[:0], (described["draws"], described["seed"])
        posterior = MultiOutputPosterior(space, responses, responses, networks or None, *drawing, device, none, none)
        return cls(posterior, described["points"], described["id_column"])


def _in_units(warp: Warp, sign: float, values: Floats) -> Floats:
    return sign * warp.inverse(sign * values)
