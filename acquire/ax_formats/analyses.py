"""Ax's sensitivity and cross-validation analyses, under Ax's own model of the trials. Importing this takes seconds."""

from collections.abc import Sequence
from typing import Any

import torch

from acquire.ax_formats.snapshot import Attached, aliases, experiment_of, quietly
from acquire.errors import AcquireError
from acquire.spaces.space import Space

with quietly():
    from ax.adapter.registry import Generators
    from ax.analysis.plotly.cross_validation import CrossValidationPlot
    from ax.analysis.plotly.sensitivity import SensitivityAnalysisPlot


def analyses(space: Space, trials: Sequence[Attached]) -> dict[str, Any]:
    """By objective: each parameter's `importance`, and the columns of a leave-one-out `cross_validation`."""
    names, found = aliases(space), dict[str, Any](importance={}, cross_validation={})
    with quietly(), torch.enable_grad(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        try:
            experiment = experiment_of(space, trials)
            adapter = Generators.BOTORCH_MODULAR(experiment=experiment, data=experiment.lookup_data())
            for objective in space.signs:
                card = CrossValidationPlot([names[objective]], untransform=True).compute(experiment, None, adapter)
                columns = card.flatten()[0].df[["observed", "predicted", "predicted_95_ci"]]
                found["cross_validation"][objective] = columns.to_dict("list")
                table = SensitivityAnalysisPlot(names[objective], top_k=None).compute(experiment, None, adapter).df
                # The indices are signed, and a choice may be split into one for each value.
                sizes = table["sensitivity"].abs().groupby(table["parameter_name"].str.split("_OH_PARAM_").str[0]).sum()
                found["importance"][objective] = {name: float(sizes.get(names[name], 0)) for name in space.parameters}
        except Exception as error:  # Ax, BoTorch and GPyTorch each have their kinds.
            raise AcquireError(f"Ax could not analyse these trials ({error!s:.200}).") from None
    return found
