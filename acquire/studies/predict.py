"""Implements `predict`, from a file of rows to a file of predictions."""

from collections.abc import Callable
from pathlib import Path

from acquire.data.files.write import writable_path
from acquire.errors import InputError
from acquire.models.decisions import DecisionOptions
from acquire.models.predictor import Predictor
from acquire.progress import progress_bar
from acquire.storage.records import Json


def predict_file(predictor: Callable[[], Predictor], file: str, out: str | None, options: DecisionOptions) -> Json:
    """Write a file's predictions. The names are checked before a model is fitted or loaded."""
    if out is None:
        raise InputError("predict needs a file to write. Add --out predictions.csv.")
    path, source = writable_path(out), Path(file).expanduser()
    if not source.exists():
        raise InputError(f"{source} does not exist. Check its name and folder.")
    if path.resolve() in (source.resolve(), options.costs and Path(str(options.costs)).resolve()):
        raise InputError(f"{path} is being read. Name another file with --out.")
    model = predictor()
    with progress_bar("Predicting", None) as update:
        return model._write(file, path, options, lambda rows: update(advance=rows))
