"""Grades the user's own scikit-learn model on the rows that a strategy picked, for `compare --model`."""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from acquire.adapters import Estimator, instance_of
from acquire.data.pools.pool import Pool
from acquire.devices import falling_back, find_device
from acquire.encoders.embedding_cache import Cache
from acquire.encoders.encoder import Encoder
from acquire.errors import AcquireError, InputError
from acquire.evaluation.metrics import classification_metrics, regression_metrics
from acquire.loops.labelling.create import Draft
from acquire.loops.labelling.stored import test_schema
from acquire.registry import import_or_refuse
from acquire.surrogates.estimator import check_sort, fitted_copy
from acquire.tasks import task_named

_TRIAL_ROWS = 200


@dataclass(frozen=True)
class DownstreamModel:
    """An estimator, with the pool's rows and the test rows in the `form` that it takes, and their answers."""

    name: str
    estimator: Any
    has_classes: bool
    form: str
    rows: Any
    answers: list[Any]
    test_rows: Any
    test_answers: list[Any]

    @classmethod
    def of(cls, model: object, draft: Draft) -> Self:
        """Find the first form of the rows on which `model` passes a trial fit, or else refuse it."""
        name = model if isinstance(model, str) else (model if isinstance(model, type) else type(model)).__name__
        estimator, task = _estimator(model, f"--model {name}"), task_named(draft.settings.task)
        if task.is_multi_label:
            raise InputError(f"--model does not go with {task.title}. Give the estimator as --surrogate.")
        check_sort(estimator, is_for_values=not task.has_classes)
        pools = draft.pool, Pool(test_schema(draft.schema), [draft.parts["test"]])
        answers, test_answers = (list(map(task.read_label, pool.labels.to_pylist())) for pool in pools)
        order, failures = np.random.default_rng(0).permutation(len(answers)).tolist(), []
        for form, (rows, test_rows) in _forms(estimator, pools, draft.settings.device):
            found = cls(name, estimator, task.has_classes, form, rows, answers, test_rows, test_answers)
            try:
                for labels in (_TRIAL_ROWS, max(draft.settings.batch, 2)):
                    found.metrics(order[:labels], 0)
            except AcquireError as error:
                failures.append(f"Given {form}: {error}")
            else:
                return found
        raise InputError(f"--model {name} failed a trial fit. {' '.join(failures)}")

    def metrics(self, picked: Sequence[int], seed: int) -> dict[str, float]:
        """Fit on the `picked` rows of the pool, and grade on the test rows."""
        answers = np.array([self.answers[row] for row in picked])
        classes, numbers = np.unique(answers, return_inverse=True)
        rows = (
            self.rows.take(picked, axis=0)
            if isinstance(self.rows, pd.DataFrame | pd.Series)
            else self.rows[np.array(picked)]
        )
        fitted = fitted_copy(self.estimator, rows, numbers if self.has_classes else answers, seed)
        try:
            with warnings.catch_warnings(action="ignore"):
                predicted = np.reshape(fitted.predict(self.test_rows), len(self.test_answers))
        except Exception as error:  # An estimator may raise anything.
            raise AcquireError(
                f"{self.name} cannot predict the test rows from {len(picked)} labels ({str(error)[:300]})."
            ) from error
        if self.has_classes:
            return classification_metrics(classes[predicted].tolist(), self.test_answers)
        return regression_metrics(predicted.tolist(), [0.0] * len(predicted), self.test_answers)


def _estimator(model: object, label: str) -> Estimator:
    found = import_or_refuse(model.strip(), os.getcwd(), label) if isinstance(model, str) else model
    if not isinstance(estimator := instance_of(found, label), Estimator):
        raise InputError(f"{label} is no scikit-learn estimator. Name one, such as sklearn.svm:SVC.")
    return estimator


def _forms(estimator: Estimator, pools: Sequence[Pool], device_name: str) -> Iterator[tuple[str, list[Any]]]:
    """Yield each form that the estimator may want its rows in, best first, with each pool's rows in that form.

    Only a pipeline does its own encoding.
    """
    schema = pools[0].schema
    if any(isinstance(part, Pipeline) for part in (estimator, *estimator.get_params().values())):
        if schema.shape is not None:
            yield "the array's values", [pool.array_rows(np.arange(len(pool))) for pool in pools]
        else:
            frames = [_frame(pool) for pool in pools]
            yield "the columns", frames
            texts = [name for name, kind in schema.kinds.items() if kind == "text" or len(schema.kinds) == 1]
            if texts:
                yield "the texts", [frame[texts].fillna("").astype(str).agg(" ".join, axis=1) for frame in frames]
    yield "encoded features", _encoded(pools, device_name)


@falling_back
def _encoded(pools: Sequence[Pool], device_name: str) -> list[Any]:
    device, cache = find_device(device_name), Cache.of_user()
    encoder, features = Encoder.fit(pools[0], cache, device)
    return [features, encoder(pools[1], cache, device)[np.arange(len(pools[1]))]]


def _frame(pool: Pool) -> pd.DataFrame:
    """The pool's columns: numbers as numbers with NaN where empty, and the rest as text."""
    frame = pd.DataFrame(pool.cells(range(len(pool)), typed=True))
    for name, kind in pool.schema.kinds.items():
        if kind == "number":
            frame[name] = pd.to_numeric(frame[name], errors="coerce")
        elif kind == "text":
            frame[name] = frame[name].fillna("")
    return frame
