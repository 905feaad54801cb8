"""acquire decides what to label or try next.

The names here, and those exported by `acquire.surrogates` and `acquire.strategies`, are public.
Everything else is private. Importing this module loads nothing heavy.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from acquire.api.campaigns import bandit, campaigns, copy, delete, methods, rename, resume
from acquire.api.labelling import label
from acquire.api.studies import compare, doctor, evaluate, load_model
from acquire.api.tuning import tune
from acquire.data.cells.locale import reading
from acquire.errors import AcquireError, InputError
from acquire.version import __version__
from acquire.web.public import figures, report

if TYPE_CHECKING:
    from acquire.loops.bandit.campaign import BanditCampaign, Choice
    from acquire.loops.labelling.campaign import LabellingCampaign, Proposal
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
    "delete",
    "doctor",
    "evaluate",
    "figures",
    "label",
    "load_model",
    "methods",
    "reading",
    "rename",
    "report",
    "resume",
    "tune",
]
_HEAVY = {
    "acquire.loops.bandit.campaign": ("BanditCampaign", "Choice"),
    "acquire.loops.labelling.campaign": ("LabellingCampaign", "Proposal"),
    "acquire.loops.tuning.campaign": ("TuningCampaign", "Trial"),
    "acquire.models.predictor": ("Predictor",),
}


def __getattr__(name: str) -> object:
    for module, names in _HEAVY.items():
        if name in names:
            return getattr(_import_module(module), name)
    raise AttributeError(f"module 'acquire' has no attribute {name!r}")
