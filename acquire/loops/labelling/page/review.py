"""Lists the rows that a review asks about: those on which people disagree, then those that a model doubts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from acquire.loops.labelling.answering.read_labels import position_of
from acquire.loops.labelling.quality.reviews import checked
from acquire.loops.labelling.stored import StoredLabelling
from acquire.loops.labelling.team.second_opinions import conflicts, opinions_in
from acquire.storage.records import Json
from acquire.storage.store import Store


@dataclass(frozen=True)
class Case:
    """The `answer` that stands and who it is `by`; the `others`' answers; what a model has in its place. By target."""

    answer: Json
    by: str | None
    others: dict[str, Json] = field(default_factory=dict)
    prediction: Json = field(default_factory=dict)

    @property
    def undisputed(self) -> Json:
        rivals = [self.prediction, *self.others.values()]
        return {t: value for t, value in self.answer.items() if all(rival.get(t, value) == value for rival in rivals)}


def open_cases(store: Store, stored: StoredLabelling, suspects: Sequence[Json]) -> dict[str, Case]:
    """`suspects` are what `review` found earlier. Those that have been checked or changed since are left out."""
    settings, pool, done = stored.settings(store), stored.pool(store), checked(store, stored.id)
    opinions, cases = opinions_in(store.answer_log(stored.id), settings.target), {}
    for found in conflicts(settings.target_task, opinions):
        others = {person: settings.by_target(answer) for person, answer in found["others"].items()}
        cases[found["id"]] = Case(settings.by_target(found["answer"]), found["by"], others)
    for found in (found for found in suspects if found["id"] not in done):
        id, target = found["id"], found.get("target", settings.target)
        (given,) = pool.labels_at([position_of(pool, id, "")])
        answer = settings.by_target(opinions[id].answer if id in opinions or not given else settings.read_label(given))
        if answer.get(target) == found["answer"]:
            cases.setdefault(id, Case(answer, found["by"])).prediction[target] = found["prediction"]
    return cases
