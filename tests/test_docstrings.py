"""Everything public says what it does, and documents each of its arguments."""

import dataclasses
import inspect
import re

import pytest

import acquire
from acquire.integrations.optuna import AcquireSampler
from acquire.integrations.sklearn import AcquireSearchCV
from acquire.loops.core.notebook import Batch

EXPORTED = [getattr(acquire, name) for name in acquire.__all__ if name != "__version__"]
CLASSES = [acquire.LabellingCampaign, acquire.TuningCampaign, acquire.BanditCampaign, acquire.Predictor, Batch]
METHODS = [method for cls in CLASSES for name, method in inspect.getmembers(cls, inspect.isfunction) if name[0] != "_"]
PUBLIC = [
    *(found for found in EXPORTED if inspect.isfunction(found) or dataclasses.is_dataclass(found)),
    *dict.fromkeys(METHODS),
    AcquireSampler,
    AcquireSearchCV,
]


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__qualname__)
def test_the_docstring_lists_exactly_the_arguments(public):
    summary, *sections = inspect.cleandoc(public.__doc__).split("\n\n")
    listing = "".join(section for section in sections if section.startswith(("Args:", "Attributes:")))
    arguments = [name for name in inspect.signature(public).parameters if name != "self"]
    assert summary.endswith(".") and re.findall(r"^    (\w+): \S", listing, re.MULTILINE) == arguments
