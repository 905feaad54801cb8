"""The labels that are most likely wrong: those that a model fitted on the other labels contradicts."""

import numpy as np
import torch

from acquire.loops.devices import find_device
from acquire.loops.fitting import Fitter
from acquire.loops.opinions import conflicts, voices_in
from acquire.loops.snapshot import Snapshot
from acquire.loops.stored import StoredCampaign
from acquire.models.fitted import Classes, Model
from acquire.notes import note
from acquire.progress import progress_bar
from acquire.seeds import derive_seed
from acquire.storage.backend import retried
from acquire.storage.records import Json

_FOLDS = 5
_LEAST_LABELS = 10


@retried
def review(stored: StoredCampaign, fitter: Fitter, most: int, device: str | None) -> Json:
    snapshot = Snapshot.of(stored)
    with stored.database.read() as store:
        voices = voices_in(store.answer_log(stored.id), snapshot.settings.target)
    disputed, found = conflicts(voices), suspects(snapshot, fitter, most, device) if most else []
    if most and not _can_judge(snapshot):
        note(f"Wrong labels can be looked for once there are {_LEAST_LABELS} answers, of two kinds at least.")
    return {"conflicts": disputed, "suspects": [case | {"by": voices[case["id"]].author} for case in found]}


@torch.inference_mode(False)
def suspects(snapshot: Snapshot, fitter: Fitter, most: int, device_name: str | None) -> list[Json]:
    """The most doubtful first. `doubt` runs from 0 to 1."""
    if not _can_judge(snapshot):
        return []
    device, rows = (
        find_device(device_name or snapshot.settings.device, is_small=snapshot.is_small),
        np.array(list(snapshot.answers)),
    )
    features = fitter.encoded(snapshot, device).features
    found: list[Json] = []
    order = np.random.default_rng(derive_seed(snapshot.record.seed, "review")).permutation(rows)
    with progress_bar("Cross-checking", _FOLDS) as update:
        for fold in map(np.sort, np.array_split(order, _FOLDS)):
            held = set(fold.tolist())
            others = {row: answer for row, answer in snapshot.training.items() if row not in held}
            if len(set(others.values())) > 1:
                model, answers = fitter.fit(snapshot, device, others), [snapshot.answers[row] for row in fold.tolist()]
                doubts = _doubts(model, model.pooled(features, fold), answers)
                cases = zip(
                    snapshot.pool.ids(fold.tolist()), answers, model.predict(features, fold), doubts, strict=True
                )
                found += [{"id": id, "answer": answer, **said, "doubt": doubt} for id, answer, said, doubt in cases]
            update(advance=1)
    return sorted((case for case in found if case["doubt"] > 0), key=lambda case: -case["doubt"])[:most]


def _can_judge(snapshot: Snapshot) -> bool:
    return len(snapshot.training) >= _LEAST_LABELS and snapshot.is_ready


def _doubts(model: Model, pooled: torch.Tensor, answers: list[str | float]) -> list[float]:
    """How much likelier the best class is than the one given, or how far a value lies beyond two deviations."""
    if isinstance(model.target, Classes):
        numbers, chances = {name: number for number, name in enumerate(model.target.names)}, pooled.exp().tolist()
        # A class with no other example cannot be judged.
        return [max(row) - row[numbers[a]] if a in numbers else 0.0 for row, a in zip(chances, answers, strict=True)]
    distances = (model.target.encode(answers) - pooled[:, 0]).abs() / pooled[:, 1].sqrt()
    doubts: list[float] = (1 - 2 / distances.clamp(min=2)).tolist()
    return doubts
