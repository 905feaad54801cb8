"""Says whether more trials are worth running, from the outlook that the last fit stored. Nothing heavy is imported."""

import json
import zlib
from collections.abc import Sequence

from acquire.errors import counted
from acquire.loops.tuning.fidelity.levels import Fidelity, full_trials
from acquire.loops.tuning.settings import TuningSettings
from acquire.loops.tuning.trials import StoredTrial
from acquire.storage.records import Json

OUTLOOK = "outlook"
"""In a campaign's grade: the fields of an `Outlook`, with its `model`, `results`, `batch` and `basis`."""

_RESULTS_FOR_A_MODEL = 3
_LITTLE_ROOM = 0.02
_LOW_CHANCE = 0.2
_MEASURING_ERROR = 0.2
"""As a share of the range between a result's bounds."""
# A model of fewer results than this, for each parameter and in all, has not earned the right to end a search.
_RESULTS_PER_PARAMETER, _LEAST_RESULTS = 5, 15


def basis_of(settings: TuningSettings, trials: Sequence[StoredTrial]) -> int:
    """Compute a checksum of all that a model learns from, which tells whether an outlook is stale."""
    told = [(t.key, t.state, t.answer, t.point) for t in trials if t.state != "pending" or t.answer]
    return zlib.crc32(json.dumps([settings.edition, settings.surrogate, told], sort_keys=True).encode())


def fresh_outlook(settings: TuningSettings, grade: Json | None, trials: Sequence[StoredTrial]) -> Json | None:
    outlook: Json | None = (grade or {}).get(OUTLOOK)
    return outlook if outlook and outlook["basis"] == basis_of(settings, trials) else None


def needs_fit(settings: TuningSettings, grade: Json | None, trials: Sequence[StoredTrial]) -> bool:
    """Whether there are results enough for a model, and none has seen them."""
    return _full_results(settings, trials) >= _RESULTS_FOR_A_MODEL and fresh_outlook(settings, grade, trials) is None


def advice(settings: TuningSettings, grade: Json | None, trials: Sequence[StoredTrial], *, has_more: bool) -> Json:
    """Give the status's `advice`. Without a model of the present results, `evidence` says why there is none."""
    none = dict.fromkeys(("verdict", "evidence", "chance", "expected_gain", "batch", "model", "results"))
    if not has_more and not any(trial.state == "pending" for trial in trials):
        return none | {"evidence": "nothing is left to try"}
    if not any(trial.answer for trial in trials):
        return none | {"evidence": "there are no results yet"}
    if slip := _impossible_result(settings, trials):
        return none | {"evidence": slip}
    if (fidelity := Fidelity.of(settings.space)) and (full := _full_results(settings, trials)) < _RESULTS_FOR_A_MODEL:
        needed = f"{_RESULTS_FOR_A_MODEL} results at full fidelity ({fidelity.name}={fidelity.levels[-1]:g})"
        return none | {"evidence": f"a model needs {needed}, and has {full or 'none'} so far"}
    if needs_fit(settings, grade, trials):
        stale = "no model has seen the present results; `acquire best` fits one, as does `advise()` in Python"
        return none | {"evidence": stale}
    if "chance" not in (outlook := fresh_outlook(settings, grade, trials) or {}):
        return none | {"evidence": "there are too few different results for a model"}
    figures = {key: outlook[key] for key in none if key in outlook}
    is_early = outlook["results"] < max(_LEAST_RESULTS, _RESULTS_PER_PARAMETER * len(settings.space.parameters))
    evidence = _evidence(settings, outlook)
    if outlook["room"] >= _LITTLE_ROOM:
        verdict = "slowing" if outlook["chance"] < _LOW_CHANCE and not is_early else "go on"
    elif is_early:
        verdict, evidence = "go on", f"{evidence}, but it has seen too little of the space to rule more out"
    else:
        verdict, evidence = "stop", f"{evidence}, and it expects little from the rest of the space"
    return figures | {"verdict": verdict, "evidence": evidence}


def _impossible_result(settings: TuningSettings, trials: Sequence[StoredTrial]) -> str | None:
    """Name a result that lies further outside its bounds than a measuring error would put it."""
    for name, bounds in settings.space.results.items():
        low, high = bounds.ends
        slack = _MEASURING_ERROR * (high - low)
        for trial in trials:
            if name in trial.results and not low - slack <= (value := trial.results[name]) <= high + slack:
                return f"trial {trial.key} has {name} {value:g}, far outside {low:g} to {high:g}; correct that first"
    return None


def _full_results(settings: TuningSettings, trials: Sequence[StoredTrial]) -> int:
    return sum(bool(trial.answer) for trial in full_trials(settings.space, trials))


def _evidence(settings: TuningSettings, outlook: Json) -> str:
    space, chance, gain = settings.space, outlook["chance"], outlook["expected_gain"]
    odds = "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"
    goal = "add to the Pareto set" if space.has_front else "beat the best"
    batch = "the next trial" if outlook["batch"] == 1 else f"the next {outlook['batch']:,} trials"
    model = f"the {outlook['model']} model of {counted(outlook['results'], 'result')}"
    first = next(iter(space.signs))
    gained = "the score" if space.is_weighted else f"the nearness of {first}" if space.match else first
    expected = "" if gain is None else f", and the expected gain in {gained} at {gain:.2g}"
    return f"{model} puts the chance that {batch} will {goal} at {odds}{expected}"
