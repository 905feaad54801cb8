"""`evaluate`: fits surrogates on labelled rows, or takes a model as it is, and sets each the same exam."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median

import numpy as np
import torch

from acquire.data.features import Features
from acquire.data.intake import Rows, read_source
from acquire.data.labels import Answer
from acquire.errors import AcquireError, InputError
from acquire.evaluation.assessment import Exam, Observed
from acquire.evaluation.forecasts import ClassForecast
from acquire.loops.creation import check_models, draft_campaign, with_held_out_rows
from acquire.loops.devices import find_device
from acquire.loops.exams import Paper, without_classes
from acquire.loops.methods import Method, method_of
from acquire.loops.options import Changes, Fixed, variants
from acquire.models.embedding.cache import Cache
from acquire.models.encoder import Encoder
from acquire.models.fitted import Model
from acquire.notes import held_notes, note
from acquire.progress import progress_bar
from acquire.seeds import derive_seed
from acquire.storage.records import Json
from acquire.surrogates.contract import check_size, with_layout

_MOST_ROWS_TO_CALIBRATE = 1000
# Beyond this, the rows held out to calibrate by are too few to be worth a second fit.
_REFITTED_UP_TO = 10_000


@torch.inference_mode(False)
def evaluate_surrogates(
    train: Rows, paper: Paper, surrogates: Sequence[object], fixed: Fixed, changes: Changes
) -> Json:
    with held_notes():
        source, shared = read_source(train, fixed.expected_columns()), replace(changes, set=None)
        draft = draft_campaign(source, {}, fixed, shared)
        draft = with_held_out_rows(draft) if paper.test is None else draft
        pool, settings = without_classes(draft.pool, paper.hold_out, draft.settings), draft.settings
        rows = np.flatnonzero(pool.is_labelled)
        answers = list(map(settings.read_label, pool.labels_at(rows)))
        if len(set(answers)) < 2:
            raise InputError(f"{source.table.source} needs two different answers in {settings.target!r} to learn from.")
        methods = {}
        for chosen, change in variants(settings, changes, "surrogate", surrogates):
            check_models(pool, chosen, change, is_new=False)
            methods[name := chosen.surrogate.strip("<>")] = method_of(chosen, "surrogate", change.supplied())
            check_size(methods[name].instance, name, len(rows))
        read = paper.read(pool.schema, pool.parts[0], settings, pool.distinct_labels, draft.parts.get("test"))
    device, cache = find_device(settings.device), Cache.of_user()
    encoder, features = Encoder.fit(pool, cache, device)
    exam, layout = read.exam(encoder, cache, device), replace(encoder.layout, pool=features)

    def assess(method: Method) -> Json:
        def fit(some: Sequence[int]) -> tuple[Model, float]:
            x, started = torch.from_numpy(features[rows[some]]).to(device), time.perf_counter()
            model = Model.fit(
                with_layout(method.instance, layout), settings.task, x, [answers[i] for i in some], draft.seed
            )
            return model, time.perf_counter() - started

        model, seconds, temperature = _fitted_and_calibrated(
            fit, lambda some: features[rows[some]], answers, draft.seed
        )
        return assessed(model, temperature, exam) | {"fit_seconds": seconds}

    return summary(settings.task, exam, _each(methods, assess), len(rows))


def assessed(model: Model, temperature: float | None, exam: Exam) -> Json:
    started, forecast = time.perf_counter(), model.forecast
    raw = forecast(exam.x)
    seconds, first, latencies = time.perf_counter() - started, exam.x[np.arange(1)], []
    if not np.isfinite(raw.doubts()["entropy"]).all():
        raise AcquireError("Its predictions are not finite.")
    for _ in range(5):
        started = time.perf_counter()
        forecast(first)
        latencies.append(time.perf_counter() - started)
    observed = Observed.of(raw, exam.answers, temperature)
    return observed.under_shift(lambda x: forecast(x).tempered(temperature or 1.0), exam).summary(exam.groups) | {
        "temperature": temperature,
        "fit_seconds": None,
        "predict_seconds": seconds,
        "latency_seconds": median(latencies),
        "parameters": sum(tensor.numel() for tensor in model.posterior.tensors().values()),
    }


def summary(task: str, exam: Exam, results: list[Json], train_rows: int | None) -> Json:
    strangers = 0 if exam.strangers is None else len(exam.strangers)
    return {
        "task": task,
        "train_rows": train_rows,
        "test_rows": len(exam.answers),
        "ood_rows": strangers,
        "results": results,
    }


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
    """A model, the seconds of its fit, and the temperature that a fit without some of the rows needed on those."""
    order = np.random.default_rng(derive_seed(seed, "calibration")).permutation(len(answers))
    held, kept = (np.sort(part).tolist() for part in np.split(order, [min(len(order) // 5, _MOST_ROWS_TO_CALIBRATE)]))
    if len(held) < 2 or len({answers[row] for row in kept}) < 2:
        return *fit(range(len(answers))), None
    model, seconds = fit(kept)
    forecast = model.forecast(inputs(held))
    temperature = forecast.best_temperature(forecast.truth([answers[row] for row in held]))
    if len(answers) <= _REFITTED_UP_TO or (isinstance(forecast, ClassForecast) and -1 in forecast.truth(answers)):
        model, seconds = fit(range(len(answers)))
    return model, seconds, temperature
