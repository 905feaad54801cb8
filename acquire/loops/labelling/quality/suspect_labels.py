"""The labels that are most likely wrong: those that a model fitted on the other labels contradicts."""

from collections import Counter
from collections.abc import Container, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from acquire.devices import falling_back
from acquire.errors import AcquireError, listed
from acquire.loops.labelling.choosing.fit import Fitter, device_for
from acquire.loops.labelling.groups import cut_between_groups, shuffled_by_group
from acquire.loops.labelling.quality.reviews import checked, remember_listed, review_counts
from acquire.loops.labelling.snapshot import Snapshot
from acquire.loops.labelling.stored import StoredLabelling
from acquire.loops.labelling.team.second_opinions import conflicts, opinions_in
from acquire.notes import note
from acquire.progress import progress_bar
from acquire.seeds import derive_seed
from acquire.storage.backend import retried
from acquire.storage.records import Json

_FOLDS = 5
_LEAST_LABELS, _LEAST_OF_A_CLASS = 10, 5


@retried
def review(stored: StoredLabelling, fitter: Fitter, most: int, device: str | None) -> Json:
    snapshot = Snapshot.of(stored)
    with stored.database.read() as store:
        opinions = opinions_in(store.answer_log(stored.id), snapshot.settings.target)
        done, counts = checked(store, stored.id), review_counts(store, stored.id)
    disputed = conflicts(snapshot.settings.target_task, opinions)
    found: list[Json] = [
        case | ({"target": one.settings.target} if one.whole else {})
        for one in snapshot.each_target
        for case in (suspects(one, fitter, most, device, done) if most else ())
    ]
    found = sorted(found, key=lambda case: -case["doubt"])[:most]
    if most and not any(map(_can_judge, snapshot.each_target)):
        note(f"Wrong labels can be looked for once there are {_LEAST_LABELS} answers, of two kinds at least.")
    # A database that cannot be written to takes no confirmation either.
    with suppress(AcquireError), stored.database.write() as store:
        rows = {case["id"]: snapshot.pool.position(case["id"]) or 0 for case in [*found, *disputed]}
        remember_listed(store, stored.id, {id: snapshot.answers.get(row) for id, row in rows.items()})
    for case in disputed if (settings := snapshot.settings).targets else ():
        case["answer"] = settings.by_target(case["answer"])
        case["others"] = {person: settings.by_target(answer) for person, answer in case["others"].items()}
    found = [case | {"by": opinions[case["id"]].author} for case in found]
    return {"conflicts": disputed, "suspects": found, "reviewed": counts}


def review_columns(cases: Sequence[Json]) -> dict[str, list[Any]]:
    """Give what was `answered` for each conflict or suspect, and what is `suggested` in its place."""

    def shown(case: Json, answer: Any) -> Any:
        answer = {case["target"]: answer} if "target" in case else answer
        return "; ".join(f"{name}: {value}" for name, value in answer.items()) if isinstance(answer, dict) else answer

    return {
        "answered": [shown(case, case["answer"]) for case in cases],
        "suggested": [
            listed(shown(c, a) for a in c["others"].values()) if "others" in c else shown(c, c["prediction"])
            for c in cases
        ],
    }


@torch.inference_mode(False)
@falling_back
def suspects(
    snapshot: Snapshot, fitter: Fitter, most: int, device_name: str | None, done: Container[str]
) -> list[Json]:
    """The most doubtful first, but for the ids that are `done`. `doubt` runs from 0 to 1."""
    if not _can_judge(snapshot):
        return []
    device, rows = device_for(snapshot, device_name), np.array(list(snapshot.answers))
    features = fitter.encoded(snapshot, device).features
    found: list[Json] = []
    order = shuffled_by_group(snapshot.groups, rows, derive_seed(snapshot.record.seed, "review"))
    ends = np.cumsum([len(fold) for fold in np.array_split(order, _FOLDS)]).tolist()
    with progress_bar("Cross-checking", _FOLDS) as update:
        for fold in map(np.sort, cut_between_groups(snapshot.groups, order, ends[:-1])):
            held = set(fold.tolist())
            others = {row: answer for row, answer in snapshot.training.items() if row not in held}
            if held and len(set(others.values())) > 1:
                model, answers = fitter.fit(snapshot, device, others), [snapshot.answers[row] for row in fold.tolist()]
                doubts = model.target.label_doubts(model.pooled(features, fold), answers)
                cases = zip(
                    snapshot.pool.ids(fold.tolist()), answers, model.predict(features, fold), doubts, strict=True
                )
                found += [{"id": id, "answer": answer, **said, "doubt": doubt} for id, answer, said, doubt in cases]
            update(advance=1)
    if snapshot.settings.target_task.has_one_class and (unlearned := _unlearned_classes(found)):
        note(
            f"The model contradicts most answers of class {listed(map(repr, unlearned), 5)}, "
            "so it cannot tell which are wrong there."
        )
        found = [case for case in found if case["answer"] not in unlearned]
    doubted = (case for case in found if case["doubt"] > 0 and case["id"] not in done)
    return sorted(doubted, key=lambda case: -case["doubt"])[:most]


def _unlearned_classes(cases: Sequence[Json]) -> list[str]:
    """List the classes, of some size, whose answers the model contradicts more often than not."""
    sizes = Counter(case["answer"] for case in cases)
    doubted = Counter(case["answer"] for case in cases if case["doubt"] > 0)
    return sorted(name for name, size in sizes.items() if size >= _LEAST_OF_A_CLASS and doubted[name] > size / 2)


def _can_judge(snapshot: Snapshot) -> bool:
    return len(snapshot.training) >= _LEAST_LABELS and snapshot.is_ready
