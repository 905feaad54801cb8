"""acquire decides what to label or try next.

The names here, and those exported by `acquire.surrogates` and `acquire.strategies`, are public.
Everything else is private. Importing this module loads nothing heavy.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from acquire.errors import AcquireError, InputError
from acquire.loops.api import campaigns, compare, label, methods, resume, tune

if TYPE_CHECKING:
    from acquire.loops.labelling import LabellingCampaign, Proposal
    from acquire.loops.tuning.campaign import Trial, TuningCampaign

__version__ = "0.1.0"
__all__ = [
    "AcquireError",
    "InputError",
    "LabellingCampaign",
    "Proposal",
    "Trial",
    "TuningCampaign",
    "campaigns",
    "compare",
    "label",
    "methods",
    "resume",
    "tune",
]


def __getattr__(name: str) -> object:
    if name in ("LabellingCampaign", "Proposal"):
        return getattr(_import_module("acquire.loops.labelling"), name)
    if name in ("TuningCampaign", "Trial"):
        return getattr(_import_module("acquire.loops.tuning.campaign"), name)
    raise AttributeError(f"module 'acquire' has no attribute {name!r}")
