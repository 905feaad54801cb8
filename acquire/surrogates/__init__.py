"""Models that know what they don't know. The names here are public; see docs/extending.md.

Each built-in surrogate is here too, under its class's name, and is imported when it is first asked for.
"""

from typing import TYPE_CHECKING

from acquire.discovery import lazy_exports
from acquire.surrogates.base import (
    ChecksFeatures,
    ChecksLayout,
    ChecksTask,
    Draws,
    HasDrawCount,
    HasFeatures,
    HasMoments,
    HasPredictive,
    LimitsLabels,
    Posterior,
    Restorable,
    ServesKinds,
    Surrogate,
)
from acquire.surrogates.likelihoods import Categorical, Gaussian, Likelihood

if TYPE_CHECKING:
    from acquire.surrogates.ensembles.dropout import Dropout
    from acquire.surrogates.ensembles.ensemble import Ensemble

__all__ = [
    "Categorical",
    "ChecksFeatures",
    "ChecksLayout",
    "ChecksTask",
    "Draws",
    "Dropout",
    "Ensemble",
    "Gaussian",
    "HasDrawCount",
    "HasFeatures",
    "HasMoments",
    "HasPredictive",
    "Likelihood",
    "LimitsLabels",
    "Posterior",
    "Restorable",
    "ServesKinds",
    "Surrogate",
]
__getattr__, __dir__ = lazy_exports(__name__, [__name__])
