"""Implements `evaluate`: fits surrogates, or takes a fitted model, and grades each on the same test set."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median

import numpy as np
import torch

from acquire.data.pools.build import Rows, read_source
from acquire.data.pools.labels import Answer
from acquire.devices import falling_back, find_device
from acquire.encoders.embedding_cache import Cache
from acquire.encoders.encoder import Encoder
from acquire.encoders.features import Features, InputLayout
from acquire.encoders.words import take
from acquire.errors import AcquireError, InputError
from acquire.evaluation.summary import Observed, TestSet
from acquire.loops.labelling.create import check_models, draft_campaign, with_held_out_rows
from acquire.loops.labelling.options import Changes, Fixed, variants
from acquire.models.fitted import Model
from acquire.notes import held_notes, note
from acquire.progress import progress_bar
from acquire.registry import Method, method_of
from acquire.seeds import derive_seed
from acquire.storage.records import Json
from acquire.studies.test_set import TestSetReader, without_classes
from acquire.surrogates.base import check_size, with_layout

_MOST_ROWS_TO_CALIBRATE = 1000
# Beyond this, the rows held out to calibrate by are too few to be worth a second fit.
_REFITTED_UP_TO = 10_000


@torch.inference_mode(False)
def evaluate_surrogates(
    train: Rows, reader: TestSetReader, surrogates: Sequence[object], fixed: Fixed, changes: Changes
) -> Json:
    fixed.require_one_target("evaluate")
    with held_notes():
        source, shared = read_source(train, fixed.expected_columns()), replace(changes, set=None)
        draft = draft_campaign(source, {}, fixed, shared)
        draft = with_held_out_rows(draft) if reader.test is None else draft
        pool, settings = without_classes(draft.pool, reader.hold_out, draft.settings), draft.settings
        rows = np.flatnonzero(pool.is_labelled)
        answers = list(map(settings.read_label, pool.labels_at(rows)))
        if len(set(answers)) < 2:
            raise InputError(f"{source.table.source} needs two different answers in {settings.target!r} to learn from.")
        methods = {}
        for chosen, change in variants(settings, changes, "surrogate", surrogates):
            check_models(pool, chosen, change)
            methods[name := chosen.surrogate.strip("<>")] = method_of(chosen, "surrogate", change.method_objects())
            check_size(methods[name].instance, name, len(rows))
        read = reader.read(pool.schema, pool.parts[0], settings, pool.distinct_labels, draft.parts.get("test"))

    @falling_back
    def encoded() -> tuple[Features, TestSet, InputLayout]:
        device, cache = find_device(settings.device), Cache.of_user()
        encoder, features = Encoder.fit(pool, cache, device)
        return features, read.test_set(encoder, cache, device), replace(encoder.layout, pool=features)

    features, test_set, layout = encoded()

    @falling_back
    def assess(method: Method) -> Json:
        device = find_device(settings.device)

        def fit(some: Sequence[int]) -> tuple[Model, float]:
            x, started = torch.from_numpy(features[rows[some]]).to(device), time.perf_counter()
            values: Sequence[Answer] = [answers[i] for i in some]
            if method.name == "auto":
                values = settings.target_task.without_wild_answers(values, features[rows[some]])
            model = Model.fit(with_layout(method.instance, layout), settings.task, x, values, draft.seed)
            return model, time.perf_counter() - started

        model, seconds, temperature = _fitted_and_calibrated(
            fit, lambda some: features[rows[some]], answers, draft.seed
        )
        return assessed(model, temperature, test_set) | {"fit_seconds": seconds}

    names = subject(source.table.source, read.name, settings.target)
    return names | summary(settings.task, test_set, _each(methods, assess), len(rows))


def assessed(model: Model, temperature: float | None, test_set: TestSet) -> Json:
    started, forecast = time.perf_counter(), model.forecast
    raw = forecast(test_set.x)
    seconds, first, latencies = time.perf_counter() - started, take((test_set.x, np.arange(1))), []
    if not np.isfinite(raw.doubts()["entropy"]).all():
        raise AcquireError("Its predictions are not finite.")
    for _ in range(5):
        started = time.perf_counter()
        forecast(first)
        latencies.append(time.perf_counter() - started)
    observed = Observed.of(raw, test_set.answers, temperature)
    observed = observed.under_shift(lambda x: forecast(x).tempered(temperature or 1.0), test_set)
    return observed.summary(test_set.groups) | {
        "temperature": temperature,
        "fit_seconds": None,
        "predict_seconds": seconds,
        "latency_seconds": median(latencies),
        "parameters": sum(tensor.numel() for tensor in model.posterior.tensors().values()) or None,
    }


def subject(data: str, test_data: str | None, target: str) -> Json:
    """Name what was evaluated. `test_data` is None if the test rows came with the `data`."""
    return {"data": data, "test_data": test_data, "target": target}


def summary(task: str, test_set: TestSet, results: list[Json], train_rows: int | None) -> Json:
    ood = 0 if test_set.ood is None else len(test_set.ood)
    counts = {"train_rows": train_rows, "test_rows": len(test_set.answers), "ood_rows": ood}
    return {"task": task, **counts, "results": results}


def _each(methods: dict[str, Method], assess: Callable[[Method], Json]) -> list[Json]:
    results = []
    with progress_bar("Evaluating", len(methods)) as update:
        for name, method in methods.items():
            try:
                results.append({"surrogate": name, **assess(method)})
            except Exception as error:  # A user's own surrogate may raise anything.
                cause = str(error) if isinstance(error, AcquireError) else f"{type(error).__name__}: {error}"
                results.append({"surrogate": name, "error": cause})
            update(advance=1)
    failures = [f"{result['surrogate']} failed: {result['error']}" for result in results if "error" in result]
    if len(failures) == len(results):
        raise AcquireError("\n".join(failures))
    for failure in failures:
        note(failure)
    return results


def _fitted_and_calibrated(
    fit: Callable[[Sequence[int]], tuple[Model, float]],
    inputs: Callable[[Sequence[int]], Features],
    answers: Sequence[Answer],
    seed: int,
) -> tuple[Model, float, float | None]:
    """Return a model, the seconds of its fit, and a temperature from rows that an earlier fit left out."""
    order = np.random.default_rng(derive_seed(seed, "calibration")).permutation(len(answers))
    held, kept = (np.sort(part).tolist() for part in np.split(order, [min(len(order) // 5, _MOST_ROWS_TO_CALIBRATE)]))
    if len(held) < 2 or len({answers[row] for row in kept}) < 2:
        return *fit(range(len(answers))), None
    model, seconds = fit(kept)
    forecast = model.forecast(inputs(held))
    temperature = forecast.best_temperature(forecast.truth([answers[row] for row in held]))
    if len(answers) <= _REFITTED_UP_TO or model.target.classes != model.target.of(answers).classes:
        model, seconds = fit(range(len(answers)))
    return model, seconds, temperature
