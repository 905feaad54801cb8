"""Gives guarantees about new rows, from randomly drawn ones that the model never saw."""

import math

import numpy as np

from acquire.errors import InputError
from acquire.evaluation.confidence_bounds import share_at_most
from acquire.evaluation.forecasts import Floats, Rows

_MOST_STARTS = 3


def rows_for_error(rate: float, risk: float) -> int:
    """Return the fewest rows that can show an error rate this low, by all being right."""
    return math.ceil(math.log(risk) / math.log1p(-rate))


def least_confidence(confidence: Floats, is_wrong: Rows, cuts: Floats, rate: float, risk: float) -> float:
    """Return the lowest of `cuts` from which the error rate is at most `rate`, but for `risk`, or else infinity.

    This is fixed-sequence testing (Angelopoulos et al. 2021): it lowers the cut until a test fails. One early mistake
    would end that, so a large audit shares the risk between a few starts. The cuts must not depend on the answers.
    """
    if len(confidence) < (needed := rows_for_error(rate, risk)):
        raise _too_few(
            f"An error rate of at most {100 * rate:g}%, with {100 * (1 - risk):g}% confidence,", needed, confidence
        )
    starts = max(
        m for m in range(1, _MOST_STARTS + 1) if rows_for_error(rate, risk / m) * 2.5 ** (m - 1) <= len(confidence)
    )
    counts = [
        (cut, int(np.sum(confidence >= cut)), int(is_wrong[confidence >= cut].sum())) for cut in np.sort(cuts)[::-1]
    ]
    lowest = math.inf
    for start in range(starts):
        for cut, accepted, wrong in counts:
            if accepted >= rows_for_error(rate, risk / starts) * 2.5**start:
                if share_at_most(wrong, accepted, risk / starts) > rate:
                    break
                lowest = min(lowest, float(cut))
    return lowest


def conformal_bound(scores: Floats, coverage: float) -> float:
    """Return a bound that a new row's score meets with a chance of at least `coverage`."""
    if (rank := math.ceil((len(scores) + 1) * coverage - 1e-9)) > len(scores):
        raise _too_few(f"A coverage of {100 * coverage:g}%", math.ceil(coverage / (1 - coverage) - 1e-9), scores)
    return float(np.sort(scores)[rank - 1])


def _too_few(promise: str, needed: int, have: Floats) -> InputError:
    return InputError(
        f"{promise} takes at least {needed:,} audit rows that the model has not trained on, and there are "
        f"{len(have):,}. Ask for less, or label more with a higher --audit and export again."
    )
