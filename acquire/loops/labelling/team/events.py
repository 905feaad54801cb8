"""Picks out of the answer log what a history shows beside its rounds: skips, undos, corrections and new classes."""

from collections.abc import Sequence

from acquire.loops.labelling.settings import LabellingSettings
from acquire.storage.records import AnswerRecord, Json, PartRecord


def events_in(log: Sequence[AnswerRecord], settings: LabellingSettings, pool: Sequence[PartRecord]) -> list[Json]:
    """Return each event's `id`, its kind as `event`, the answer `before` it, the `answer` after, and who it is `by`."""
    events, standing = [], dict[str, Json]()
    task, target = settings.target_task, settings.target
    labels = (label for part in pool for label in [*part.details["labels"], *part.details.get("relabelled", ())])
    known = {*(settings.classes or ()), *task.classes_in(map(task.read_label, labels))}
    known |= {name for change in settings.relabelled for name in change["new"]}
    known |= {settings.answer_of({one.target: name}) for one in settings.each_target() for name in one.classes or ()}
    for entry in log:
        before, answer = standing.get(entry.key, {}), entry.answer or {}
        if entry.state != "opinion":
            standing[entry.key] = answer
        if entry.parameters or entry.source == "relabel":  # `relabelled` lists these.
            continue
        event = {"id": entry.key, "before": before, "answer": answer, "by": entry.person}
        if entry.state == "skipped":
            events.append(event | {"event": "skip"})
        elif entry.source == "undo":
            events.append(event | {"event": "undo", "before": before if entry.state == "pending" else {}})
        elif entry.state == "done" and any(answer.get(name) != value for name, value in before.items()):
            events.append(event | {"event": "correction"})
        if target in answer and not settings.classes and not settings.simulate:
            new = task.classes_in([answer[target]]).keys() - known
            events += [event | {"event": "new class", "before": {}, "answer": {target: name}} for name in sorted(new)]
            known |= new
    return events
