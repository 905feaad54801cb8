"""Orders the rows of a class that has been split, so that the most useful are asked again first."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from acquire.devices import falling_back
from acquire.loops.labelling.choosing.fit import Fitter, device_for
from acquire.loops.labelling.snapshot import Snapshot
from acquire.loops.labelling.stored import rows_of
from acquire.strategies.base import Request
from acquire.strategies.pool.model_free import CoverPool

_MOST_ORDERED = 200


@falling_back
def most_useful_first(snapshot: Snapshot, fitter: Fitter, rows: Sequence[int]) -> list[int]:
    """Put first the rows that stand for most of the others, as no answer yet tells the new classes apart.

    Audit rows alternate with those, since the grade lacks these classes until they are back.
    """
    audited = set(rows_of(snapshot.audited))
    others = np.array([row for row in rows if row not in audited], dtype=np.int64)
    device = device_for(snapshot)
    request = Request(
        features=fitter.encoded(snapshot, device).features,
        open_rows=others,
        taken_rows=others[:0],
        size=min(len(others), _MOST_ORDERED),
        seed=snapshot.seed("split"),
        device=device,
    )
    covering = CoverPool().select(request).rows if len(others) else []
    pairs = zip_longest(covering, (row for row in rows if row in audited))
    return list(dict.fromkeys([*(row for pair in pairs for row in pair if row is not None), *rows]))
