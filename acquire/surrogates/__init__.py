"""Models that know what they don't know. The names here are public; see docs/extending.md."""

from acquire.surrogates.contract import Draws, Posterior, Surrogate
from acquire.surrogates.dropout import Dropout
from acquire.surrogates.ensemble import Ensemble
from acquire.surrogates.likelihoods import Categorical, Gaussian, Likelihood

__all__ = ["Categorical", "Draws", "Dropout", "Ensemble", "Gaussian", "Likelihood", "Posterior", "Surrogate"]
