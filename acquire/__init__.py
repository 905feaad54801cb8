"""acquire decides what to label or try next.

The names here, and those exported by `acquire.surrogates` and `acquire.strategies`, are public.
Everything else is private. Importing this module loads nothing heavy.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from acquire.data.conventions import reading
from acquire.errors import AcquireError, InputError
from acquire.loops.api import bandit, campaigns, copy, label, methods, resume, tune
from acquire.loops.studies import compare, evaluate, load_model
from acquire.version import __version__
from acquire.web.exported import figures, report

if TYPE_CHECKING:
    from acquire.loops.bandit.campaign import BanditCampaign, Choice
    from acquire.loops.labelling import LabellingCampaign, Proposal
    from acquire.loops.tuning.campaign import Trial, TuningCampaign
    from acquire.models.predictor import Predictor

__all__ = [
    "AcquireError",
    "BanditCampaign",
    "Choice",
    "InputError",
    "LabellingCampaign",
    "Predictor",
    "Proposal",
    "Trial",
    "TuningCampaign",
    "__version__",
    "bandit",
    "campaigns",
    "compare",
    "copy",
    "evaluate",
    "figures",
    "label",
    "load_model",
    "methods",
    "reading",
    "report",
    "resume",
    "tune",
]
_HEAVY = {
    "acquire.loops.bandit.campaign": ("BanditCampaign", "Choice"),
    "acquire.loops.labelling": ("LabellingCampaign", "Proposal"),
    "acquire.loops.tuning.campaign": ("TuningCampaign", "Trial"),
    "acquire.models.predictor": ("Predictor",),
}


def __getattr__(name: str) -> object:
    for module, names in _HEAVY.items():
        if name in names:
            return getattr(_import_module(module), name)
    raise AttributeError(f"module 'acquire' has no attribute {name!r}")
