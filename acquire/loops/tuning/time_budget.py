"""Counts the time that a campaign has spent running, which `--time` limits."""

from collections.abc import Sequence

from acquire.loops.tuning.settings import TuningSettings
from acquire.storage.records import ProposalRecord

SECONDS = "seconds"
"""In the reason of a trial that acquire ran: how long it took."""
ELAPSED = "elapsed"
"""In a trial's reason, under a time budget: the campaign's running time when the trial was last known to run."""


def time_spent(settings: TuningSettings, trials: Sequence[ProposalRecord]) -> float:
    """Return the seconds by the clock: choosing counts, workers overlap, and pauses between runs do not count.

    Trials that ran with no time budget left only their own durations, which are shared among the workers.
    """
    spent = 0.0
    for trial in trials:
        if ELAPSED in trial.reason:
            spent = max(spent, trial.reason[ELAPSED])
        else:
            spent += trial.reason.get(SECONDS, 0) / settings.workers
    return spent


def is_out_of_time(settings: TuningSettings, trials: Sequence[ProposalRecord]) -> bool:
    return settings.time is not None and time_spent(settings, trials) >= settings.time
