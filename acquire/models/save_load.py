"""Saves a fitted model with its surrogate's settings, and loads it again."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from acquire.data.files.read import PathLike
from acquire.devices import check_device
from acquire.encoders import hub
from acquire.encoders.select import PIXELS, TFIDF
from acquire.errors import InputError
from acquire.models import folder as folders
from acquire.models.labelling_model import LabellingModel, group_of
from acquire.models.placement import Core, Placed
from acquire.models.predictor import Predictor
from acquire.models.several_targets import SeveralPredictor
from acquire.models.tuning_model import TuningModel
from acquire.registry import Method, built_in_name, method_of
from acquire.settings import Json
from acquire.surrogates.base import HasCandidates, Restorable
from acquire.surrogates.gp.warped_gp import WarpedGP
from acquire.version import __version__


@dataclass(frozen=True)
class _Choice:
    """As much of a campaign's settings as names a surrogate."""

    kind: Any
    surrogate: str
    strategy: str = "auto"
    folder: str = field(default_factory=os.getcwd)
    overrides: Mapping[str, Json] = field(default_factory=dict)


def load_model(folder: PathLike, surrogate: object, network: object, device_name: str | None) -> Predictor:
    path, manifest, tensors = folders.read_folder(folder)
    check_device(device_name := device_name or "cpu")
    if "targets" not in manifest:
        return _loaded(folder, path, manifest, tensors, surrogate, network, device_name)[0]
    each = [
        _loaded(folder, path, own, group_of(tensors, str(place)), surrogate, network, device_name)
        for place, own in enumerate(manifest["targets"])
    ]
    return as_one_predictor(*zip(*each, strict=True))


def _loaded(
    folder: PathLike,
    path: Path,
    manifest: Json,
    tensors: Mapping[str, Tensor],
    surrogate: object,
    network: object,
    device_name: str,
) -> tuple[Predictor, Method]:
    with _refusing_a_misfit(folder):
        method = _restorer(manifest, surrogate, network)
        for embedding in manifest["model"].get("encoder", {}).get("embeddings", ()):
            if (copied := path / f"{embedding['kind']}-encoder").is_dir():
                embedding["model"] = str(copied)
    placed = Placed(partial(_restored, folder, manifest, tensors, method), device_name)
    placed.core()  # A folder that does not fit is refused now, and not at the first prediction.
    return Predictor(placed, manifest["about"], partial(_save, placed, manifest["about"], method)), method


def _restored(
    folder: PathLike, manifest: Json, tensors: Mapping[str, Tensor], method: Method, on: torch.device
) -> Core:
    with _refusing_a_misfit(folder):
        about = manifest["about"]
        kind = LabellingModel if about["kind"] == "labelling" else TuningModel
        return kind.from_parts(manifest["model"] | {"task": about["task"]}, tensors, method.instance, on)


@contextmanager
def _refusing_a_misfit(folder: PathLike) -> Iterator[None]:
    try:
        yield
    except (InputError, torch.AcceleratorError, torch.OutOfMemoryError):
        raise
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"The model in {folder} does not fit its surrogate ({error!r:.200}). Pass the one that it was made with."
        ) from None


def _restorer(manifest: Json, surrogate: object, network: object) -> Method:
    """The folder may name a user's code, but only the caller can have it imported."""
    about, settings = manifest["about"], manifest["settings"]
    name = about["surrogate"]
    if surrogate is not None:
        given = surrogate if isinstance(surrogate, str) else "<given>"
        method = method_of(_Choice(about["kind"], given), "surrogate", {"surrogate": surrogate})
        return method.changed(settings) if isinstance(surrogate, str) and surrogate == name else method
    if ":" in name or name.startswith("<"):
        raise InputError(
            f"This model's surrogate is your own, {name}. Pass it again as surrogate=, or with --surrogate."
        )
    values = settings["changes"].get("ensemble", {}) if name == "auto" else settings
    if (own := values.get("network", "dense")) not in ("dense", "conv"):
        if network is None:
            raise InputError(f"This model's network is your own, {own}. Pass it again as network=, or with --network.")
        values["network"] = network
    overrides = {"": {"network": network}} if isinstance(network, str) else {}
    return method_of(_Choice(about["kind"], name, overrides=overrides), "surrogate", {}).changed(settings)


def as_predictor(core: Core, record: Any, about: Json, surrogate: Method) -> Predictor:
    about = {
        "campaign": record.name,
        "kind": record.kind,
        "targets": core.targets,
        "classes": core.classes,
        **about,
        "surrogate": built_in_name(record.kind, surrogate.instance) or surrogate.name,
        "seed": record.seed,
        "acquire": __version__,
        "made": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    placed = Placed.where_fitted(core)
    return Predictor(placed, about, partial(_save, placed, about, surrogate))


def as_one_predictor(each: Sequence[Predictor], surrogates: Sequence[Method]) -> Predictor:
    """Join the predictors of a campaign's several targets. Their folder has each one's manifest under `targets`."""

    def save(folder: PathLike) -> None:
        path, manifests, tensors, copied = folders.writable_folder(folder), [], Json(), dict[str, str]()
        for place, (one, surrogate) in enumerate(zip(each, surrogates, strict=True)):
            manifest, own, copied = _packed(one._placed, one.about, surrogate)
            manifests.append(manifest)
            tensors |= {f"{place}/{key}": value for key, value in own.items()}
        folders.write_folder(path, {"about": joined.about, "targets": manifests}, tensors, copied)

    joined = SeveralPredictor({one.about["targets"][0]: one for one in each}, save)
    return joined


def _save(placed: Placed, about: Json, surrogate: Method, folder: PathLike) -> None:
    folders.write_folder(folders.writable_folder(folder), *_packed(placed, about, surrogate))


def _packed(placed: Placed, about: Json, surrogate: Method) -> tuple[Json, Json, dict[str, str]]:
    """Give the manifest, the tensors, and the encoders' folders to copy."""
    instance = surrogate.instance
    if not isinstance(instance, Restorable | WarpedGP):
        raise InputError(
            f"The surrogate {surrogate.name} has no restore(tensors, likelihood), so it cannot be exported without "
            "pickle. Write the answers with `acquire export --out answers.csv`, and fit your model on that file."
        )
    (described, tensors), copied = placed.core().parts(), {}
    for embedding in described.get("encoder", {}).get("embeddings", ()):
        if os.path.isabs(embedding["model"]):
            copied[embedding["kind"]], embedding["model"] = embedding["model"], f"{embedding['kind']}-encoder"
        elif embedding["model"] not in (TFIDF, PIXELS) and not embedding["encoding"]["revision"]:
            embedding["encoding"]["revision"] = hub.cached_revision(embedding["model"])  # The campaign stored none.
    if "schema" in described:
        described["schema"] = described["schema"] | {"encoders": {}}
    settings = {"changes": instance.changes} if isinstance(instance, HasCandidates) else surrogate.settings
    return {"about": about, "settings": settings, "model": described}, tensors, copied
