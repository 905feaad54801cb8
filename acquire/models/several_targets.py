"""The model of a campaign with several targets: one model for each, and one pass over the rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, cast

from acquire.data.files.read import PathLike
from acquire.data.pools.build import Source
from acquire.errors import InputError, listed, suggest
from acquire.models.decisions import DecisionOptions, Rules
from acquire.models.labelling_model import Json, LabellingModel, Reading
from acquire.models.predictor import AnyRows, Predictor


@dataclass(frozen=True)
class _Joined(LabellingModel):
    """The first target's model, which also reads rows for the `others`. All have the same encoder."""

    others: tuple[LabellingModel, ...]

    @classmethod
    def of_each(cls, first: LabellingModel, *others: LabellingModel) -> Self:
        return cls(**vars(first), others=others)

    @property
    def targets(self) -> list[str]:
        return [core.schema.target for core in (self, *self.others)]

    @property
    def classes(self) -> list[str] | None:
        return [name for core in (self, *self.others) for name in core.model.target.classes or ()] or None

    def read(self, source: Source, spellings: Json) -> Reading:
        rows, pool, features = self.encode(source, spellings)
        forecasts = {core.schema.target: core.model.forecast(features) for core in self.others}
        first = self.reading(rows, pool, features)
        return replace(first, forecasts={**first.forecasts, **forecasts})


class SeveralPredictor(Predictor):
    """Predicts all targets at once. `predictor[target]` is the `Predictor` of one."""

    def __init__(self, each: Mapping[str, Predictor], save: Callable[[PathLike], None]) -> None:
        self._each, abouts = dict(each), {name: one.about for name, one in each.items()}
        about = next(iter(abouts.values())) | {"targets": list(each), "classes": None, "quality": None}
        about["task"] = ",".join(own["task"] for own in abouts.values())
        about["surrogate"] = "+".join(dict.fromkeys(own["surrogate"] for own in abouts.values()))
        for count in ("labels", "audit_rows"):
            about[count] = max(own[count] for own in abouts.values())

        def core() -> LabellingModel:
            return _Joined.of_each(*(cast(LabellingModel, one._core) for one in each.values()))

        super().__init__(next(iter(each.values()))._placed.derived(core), about | {"by_target": abouts}, save)

    def __getitem__(self, target: str) -> Predictor:
        if target not in self._each:
            raise InputError(f"This model has no target {target!r}. {suggest(target, list(self._each))}")
        return self._each[target]

    @property
    def classes_(self) -> Any:
        """For each target that has classes, by name."""
        return {name: one.classes_ for name, one in self._each.items() if one.about["classes"]}

    def predict_proba(self, X: AnyRows) -> Any:
        """`[rows, classes]` for each target that has classes, by name."""
        return {name: self[name].predict_proba(X) for name in self.classes_} or super().predict_proba(X)

    def _rules(self, X: AnyRows, options: DecisionOptions) -> dict[str, Rules]:
        if stray := options.flags & {"--costs", "--max-error", "--class-shares", "--coverage"}:
            raise InputError(
                f"{listed(sorted(stray))} is for one target. Choose it with --target, or as model[TARGET]."
            )
        return {name: one._rules(X, options)[name] for name, one in self._each.items()}
