"""The model that users get: it takes raw rows, and needs no database."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from acquire.data.cells import as_text
from acquire.data.costs import CostSource
from acquire.data.intake import Rows, Source
from acquire.data.reading import PathLike
from acquire.data.streaming import stream_sources
from acquire.data.writing import write_stream
from acquire.errors import InputError, listed
from acquire.evaluation.forecasts import Floats
from acquire.evaluation.frequencies import estimated_shares
from acquire.models.deciding import Rules, Wishes
from acquire.models.surface import Surface
from acquire.models.trained import Json, Reading, Trained
from acquire.notes import held_notes, inform

AnyRows = Rows | pd.Series | Sequence[Any]
_VALUES_FOR_SHARES = 2**20


class Predictor:
    """Made by `acquire.load_model`, or by a campaign's `model()`. `about` says where it came from."""

    def __init__(self, core: Trained | Surface, about: Json, save: Callable[[PathLike], None]) -> None:
        self._core, self.about, self._save = core, about, save

    def __repr__(self) -> str:
        return f"<Predictor of {listed(map(repr, self._core.targets))}, from campaign {self.about['campaign']!r}>"

    @property
    def classes_(self) -> np.ndarray[Any, Any]:
        """As text, in the order of `predict_proba`'s columns."""
        if self._core.classes is None:
            raise AttributeError("This model predicts values, so it has no classes.")
        return np.array(self._core.classes, dtype=object)

    @property
    def feature_names_in_(self) -> np.ndarray[Any, Any]:
        return np.array(self._core.columns, dtype=object)

    def predict(self, X: AnyRows, return_std: bool = False) -> Any:
        """`[rows]`, or `[rows, results]` for several. `return_std` also gives the deviations of values."""
        if self._core.classes:
            if return_std:
                raise InputError("return_std is for values, and this model predicts classes. Use predict_proba.")
            return self.classes_[self.predict_proba(X).argmax(1)]
        blocks = [[(f.at(0), f.spread) for f in forecasts] for forecasts in self._forecasts(X)]
        middle, spread = np.concatenate([np.zeros((len(self._core.targets), 2, 0)), *blocks], 2).transpose(1, 2, 0)
        middle, spread = (values[:, 0] if values.shape[1] == 1 else values for values in (middle, spread))
        return (middle, spread) if return_std else middle

    def predict_proba(self, X: AnyRows) -> Floats:
        """`[rows, classes]`."""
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
        """The table that `acquire predict` writes. The keywords mirror its flags."""
        wishes = Wishes(
            costs=costs, max_error=max_error, confidence=confidence, coverage=coverage, class_shares=class_shares
        )
        with held_notes():
            frame: pd.DataFrame = pa.concat_tables(self._tables(X, wishes)).to_pandas()
        return frame

    def save(self, folder: PathLike) -> None:
        """As `acquire export --model`."""
        self._save(folder)

    def _write(self, X: AnyRows, path: Any, wishes: Wishes, advance: Callable[[int], None]) -> Json:
        """For the command line: stream `decide` into a file, and count its rows."""
        counts = {"unusual": 0, "deferred": 0}

        def counted(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
            for table in tables:
                counts["unusual"] += int(table["unusual"].to_numpy().sum())
                if "action" in table.column_names:
                    counts["deferred"] += sum(action in (None, "defer") for action in table["action"].to_pylist())
                advance(len(table))
                yield table

        with held_notes():
            return {"rows": write_stream(path, counted(self._tables(X, wishes)))} | counts

    def _readings(self, X: AnyRows) -> Iterator[tuple[Source, Reading]]:
        core, spellings, rows = self._core, dict[str, Any](), self._as_rows(X)
        if isinstance(rows, pd.DataFrame | np.ndarray) and not len(rows):
            return
        for source in stream_sources(rows, [core.targets[0], core.id_column or "id", *core.columns]):
            if len(source.table):
                yield source, core.read(source, spellings)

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
        every = list(self._core.schema.kinds) if isinstance(self._core, Trained) else columns
        if (names := next((names for names in (columns, every) if len(names) == frame.shape[1]), None)) is None:
            raise InputError(f"The rows have {frame.shape[1]} values each, and the model needs {listed(columns)}.")
        return frame.set_axis(names, axis=1)

    def _forecasts(self, X: AnyRows) -> list[list[Any]]:
        rules, blocks = Rules.of(Wishes(), self._core.classes, self._core.calibration), []
        with held_notes():
            for source, reading in self._readings(X):
                if lost := np.setdiff1d(np.arange(len(source.table)), reading.rows).tolist():
                    raise InputError(f"{source.table.place(lost[0])} has no image that can be read. Mend or drop it.")
                blocks.append([rules.adjusted(forecast) for forecast in reading.forecasts.values()])
        return blocks

    def _tables(self, X: AnyRows, wishes: Wishes) -> Iterator[pa.Table]:
        core, start = self._core, 0
        rules = Rules.of(wishes, core.classes, core.calibration)
        if wishes.costs is not None and len(core.targets) > 1:
            raise InputError("--costs is for one result, and this model has several. Leave it out.")
        rules = self._with_estimated_shares(X, rules) if wishes.estimates_shares else rules
        for source, reading in self._readings(X):
            table = source.table
            named = (core.id_column and table.find(core.id_column)) or table.find("id")
            ids = as_text(table.columns[named]) if named else pa.array(np.arange(start, start + len(table)))
            columns = {"id": ids.cast(pa.large_string()).take(reading.rows)}
            for target, forecast in reading.forecasts.items():
                prefix = f"{target}_" if len(core.targets) > 1 else ""
                columns |= {prefix + name: values for name, values in rules.columns(forecast).items()}
            start += len(table)
            yield pa.table(columns | {"unusual": reading.is_unusual})
        if not start:
            raise InputError("There are no rows to predict. Give at least one.")

    def _with_estimated_shares(self, X: AnyRows, rules: Rules) -> Rules:
        """From a first pass, which keeps a random sample of bounded size."""
        assert self._core.calibration and self._core.classes
        before, random = self._core.calibration.shares, np.random.default_rng(0)
        kept = np.zeros((0, 1 + len(before)))
        with held_notes(drop=True):
            for _, reading in self._readings(X):
                chances = rules.adjusted(*reading.forecasts.values()).probabilities
                kept = np.vstack([kept, np.hstack([random.random((len(chances), 1)), chances])])
                kept = kept[np.argsort(kept[:, 0])[: max(_VALUES_FOR_SHARES // len(before), 10_000)]]
        shares = estimated_shares(kept[:, 1:], before) if len(kept) else before
        named = zip(self._core.classes, shares, strict=True)
        inform(f"Estimated class shares: {listed(f'{name} {share:.1%}' for name, share in named)}.")
        return replace(rules, factors=shares / before)


def _plain(row: object) -> object:
    return row.ravel() if isinstance(row, np.ndarray) else row
