"""The model that users get: it takes raw rows, and needs no database."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from acquire.data.cells.text import as_text
from acquire.data.files.read import PathLike
from acquire.data.files.stream import stream_sources
from acquire.data.files.write import write_stream
from acquire.data.pools.build import Rows, Source
from acquire.errors import InputError, counted, listed
from acquire.evaluation.forecasts import Floats, Forecast
from acquire.models.costs import CostSource
from acquire.models.decisions import DecisionOptions, Rules
from acquire.models.labelling_model import Json, LabellingModel, Reading
from acquire.models.placement import Core, Placed
from acquire.models.targets import target_type
from acquire.models.tuning_model import TuningModel
from acquire.notes import held_notes, note

AnyRows = Rows | pd.Series | Sequence[Any]


class Predictor:
    """A fitted model that takes raw rows. Made by `acquire.load_model`, or by a campaign's `model()`.

    Its attribute `about` says where it came from.
    """

    def __init__(self, placed: Placed, about: Json, save: Callable[[PathLike], None]) -> None:
        self._placed, self.about, self._save = placed, about, save

    @property
    def _core(self) -> Core:
        return self._placed.core()

    def __repr__(self) -> str:
        return f"<Predictor of {listed(map(repr, self._core.targets))}, from campaign {self.about['campaign']!r}>"

    def __getitem__(self, target: str) -> "Predictor":
        """The predictor of one of a labelling campaign's targets."""
        if [target] != self._core.targets:
            raise InputError(
                f"This model predicts {listed(map(repr, self._core.targets))} and cannot be cut to {target!r}."
            )
        return self

    @property
    def classes_(self) -> np.ndarray[Any, Any]:
        """The classes as text, in the order of `predict_proba`'s columns."""
        if self._core.classes is None:
            raise AttributeError("This model predicts values, so it has no classes.")
        return np.array(self._core.classes, dtype=object)

    @property
    def feature_names_in_(self) -> np.ndarray[Any, Any]:
        """The columns that the model reads."""
        return np.array(self._core.columns, dtype=object)

    def predict(self, X: AnyRows, return_std: bool = False) -> Any:
        """Predict each row's class, value or list of tags: `[rows]`, or `[rows, targets]` for several targets.

        Args:
            X: Raw rows with the pool's columns: a DataFrame, an array, a list of dicts or a path.
            return_std: Also return the standard deviations of predicted values.
        """
        if return_std and self._core.classes:
            raise InputError("return_std is for values, and this model predicts classes. Use predict_proba.")
        blocks, targets = self._forecasts(X), len(self._core.targets)

        def joined(part: Callable[[Forecast], Any]) -> Any:
            none = np.zeros((0, targets), object if self._core.classes else float)
            values = np.concatenate([none, *(np.stack(list(map(part, block)), 1) for block in blocks)])
            return values[:, 0] if targets == 1 else values

        predictions = joined(lambda forecast: forecast.for_python)
        return (predictions, joined(lambda forecast: forecast.uncertainty)) if return_std else predictions

    def predict_proba(self, X: AnyRows) -> Floats:
        """Predict the probability of each of `classes_`: `[rows, classes]`.

        Args:
            X: Raw rows with the pool's columns: a DataFrame, an array, a list of dicts or a path.
        """
        if not self._core.classes:
            raise InputError("This model predicts values, not classes. Use predict(X, return_std=True).")
        blocks = [forecast.probabilities for (forecast,) in self._forecasts(X)]
        return np.concatenate([np.zeros((0, len(self._core.classes))), *blocks])

    def decide(
        self,
        X: AnyRows,
        *,
        costs: CostSource | None = None,
        max_error: float | str | None = None,
        confidence: float | str = 0.95,
        coverage: float | str | None = None,
        class_shares: str | Mapping[Any, float] | None = None,
    ) -> pd.DataFrame:
        """Return the table that `acquire predict` writes: predictions, their uncertainty, and any decisions.

        Args:
            X: Raw rows with the pool's columns: a DataFrame, an array, a list of dicts or a path.
            costs: The cost of each mistake, as a dict or a file. Adds the `action` of least expected cost.
            max_error: Accept predictions only so far as at most this share of them is wrong, and defer the rest.
            confidence: How sure the promise of `max_error` must be.
            coverage: Add conformal sets or intervals that hold the truth for this share of rows.
            class_shares: Each class's share among these rows, or `estimate`, where that differs from the pool's.
        """
        options = DecisionOptions(
            costs=costs, max_error=max_error, confidence=confidence, coverage=coverage, class_shares=class_shares
        )
        with held_notes():
            frame: pd.DataFrame = pa.concat_tables(self._tables(X, options)).to_pandas()
        return frame

    def save(self, folder: PathLike) -> None:
        """Export the model, for `acquire.load_model` or `acquire predict`.

        Args:
            folder: Where to write it.
        """
        self._save(folder)

    def _write(self, X: AnyRows, path: Any, options: DecisionOptions, advance: Callable[[int], None]) -> Json:
        """For the command line: stream `decide` into a file, and count its rows."""
        counts = {"unusual": 0, "deferred": 0}

        def counting(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
            for table in tables:
                counts["unusual"] += int(table["unusual"].to_numpy().sum())
                if "action" in table.column_names:
                    counts["deferred"] += sum(action in (None, "defer") for action in table["action"].to_pylist())
                advance(len(table))
                yield table

        with held_notes():
            return {"rows": write_stream(path, counting(self._tables(X, options)))} | counts

    def _readings(self, X: AnyRows) -> Iterator[tuple[Source, Reading]]:
        core, spellings, rows = self._core, dict[str, Any](), self._as_rows(X)
        if isinstance(rows, pd.DataFrame | np.ndarray) and not len(rows):
            return
        for source in stream_sources(rows, [core.targets[0], core.id_column or "id", *core.columns]):
            if len(source.table):
                yield source, self._placed.read(source, spellings)

    def _as_rows(self, X: Any) -> Any:
        """A model of a table also takes its columns' values in their order, or a dict for each row."""
        columns = self._core.columns
        if columns and isinstance(X, Mapping) and X and all(np.ndim(cell) == 0 for cell in X.values()):
            X = [X]
        if not columns or not isinstance(X, np.ndarray | list | tuple | pd.Series):
            return np.asarray(X) if isinstance(X, list | tuple) else X
        frame = pd.DataFrame(X if isinstance(X, np.ndarray) and X.ndim < 3 else list(map(_plain, X)))
        if not isinstance(frame.columns, pd.RangeIndex) or not len(frame):
            return frame
        every = list(self._core.schema.kinds) if isinstance(self._core, LabellingModel) else columns
        if (names := next((names for names in (columns, every) if len(names) == frame.shape[1]), None)) is None:
            raise InputError(f"The rows have {frame.shape[1]} values each, and the model needs {listed(columns)}.")
        return frame.set_axis(names, axis=1)

    def _forecasts(self, X: AnyRows) -> list[list[Any]]:
        rules, blocks = self._rules(X, DecisionOptions()), []
        with held_notes():
            for source, reading in self._readings(X):
                if lost := np.setdiff1d(np.arange(len(source.table)), reading.rows).tolist():
                    raise InputError(f"{source.table.place(lost[0])} has no image that can be read. Mend or drop it.")
                blocks.append([rules[target].adjusted(forecast) for target, forecast in reading.forecasts.items()])
        return blocks

    def _tables(self, X: AnyRows, options: DecisionOptions) -> Iterator[pa.Table]:
        core, rules, start = self._core, self._rules(X, replace(options, against=self.about.get("against"))), 0
        unusual = 0
        if options.costs is not None and len(core.targets) > 1:
            raise InputError("--costs is for one result, and this model has several. Leave it out.")
        for source, reading in self._readings(X):
            table = source.table
            named = (core.id_column and table.find(core.id_column)) or table.find("id")
            ids = as_text(table.columns[named]) if named else pa.array(np.arange(start, start + len(table)))
            columns = {"id": ids.cast(pa.large_string()).take(reading.rows)}
            for target, forecast in reading.forecasts.items():
                prefix = f"{target}_" if len(core.targets) > 1 else ""
                columns |= {
                    prefix + name: values
                    for name, values in rules[target].columns(forecast, reading.is_unusual).items()
                }
            start, unusual = start + len(table), unusual + int(reading.is_unusual.sum())
            columns["unusual"] = reading.is_unusual
            conditions = core.conditions(table) if isinstance(core, TuningModel) else {}
            yield pa.table(columns | {name: cells for name, cells in conditions.items() if name not in columns})
        if not start:
            raise InputError("There are no rows to predict. Give at least one.")
        if options.is_promise:
            self._note_limits_of_promise(unusual)

    def _note_limits_of_promise(self, unusual: int) -> None:
        if unusual:
            note(f"The promise does not cover {counted(unusual, 'unusual row')}, which the audit says nothing about.")
        for message in (self.about.get("quality") or {}).get("notes", ()):
            note(message)

    def _rules(self, X: AnyRows, options: DecisionOptions) -> dict[str, Rules]:
        """By target."""

        def upcoming() -> Iterator[Forecast]:
            with held_notes(drop=True):  # The second pass gives the same notes.
                for _, reading in self._readings(X):
                    yield from reading.forecasts.values()

        rules = target_type(self.about["task"]).rules
        return dict.fromkeys(
            self._core.targets, rules(options, self._core.classes or (), self._core.calibration, upcoming())
        )


def _plain(row: object) -> object:
    return row.ravel() if isinstance(row, np.ndarray) else row
