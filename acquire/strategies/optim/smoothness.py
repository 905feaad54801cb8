"""Says how far the first trials of a search may count on broad trends.

A model's hyperparameters mostly act as a sum of smooth effects, each with one peak or none, and the best values often
lie at a bound. The GP's usual prior expects finer detail, and so learns nothing from its first results that it could
extend that far. A parameter on a log scale is taken as the sign of such a problem.
"""

from acquire.spaces.parameters import Range
from acquire.strategies.optim.base import Search
from acquire.strategies.optim.discrete import DiscreteRegion

# Results for each parameter, between which the smoothness falls from 1 to 0.
_FADES_FROM, _FADES_TO = 2, 4


def expects_trends(search: Search) -> bool:
    """Whether the space has a log scale, is not listed, and has one result to raise or lower."""
    space = search.domain.space
    has_log_scale = any(isinstance(p, Range) and p.log for p in space.parameters.values())
    return has_log_scale and len(space.signs) == 1 and not space.match and not isinstance(search.region, DiscreteRegion)


def smoothness_of(search: Search) -> float:
    """Return a value for `Search.smoothness`, which falls as results come in."""
    if not expects_trends(search):
        return 0.0
    per_parameter = int(search.trials.has_result.sum()) / len(search.domain.axes)
    return min(max((_FADES_TO - per_parameter) / (_FADES_TO - _FADES_FROM), 0.0), 1.0)
