"""From a campaign to a model that stands alone, and from a folder back to one."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import torch

from acquire.data.reading import PathLike
from acquire.errors import InputError, counted
from acquire.loops.devices import explaining_memory, find_device
from acquire.loops.fitting import Fitter, random_rows
from acquire.loops.methods import Method, Role, built_in_name, method_of
from acquire.loops.snapshot import Snapshot
from acquire.loops.tuning import stored as tuning
from acquire.loops.tuning.rounds import Rounds
from acquire.models import folder as folders
from acquire.models.predictor import Predictor
from acquire.models.surface import Surface
from acquire.models.trained import Trained
from acquire.notes import note
from acquire.storage.records import Json
from acquire.strategies.search.belief import Belief
from acquire.version import __version__

_LEAST_RESULTS = 2


@torch.inference_mode(False)
@explaining_memory()
def labelling_model(snapshot: Snapshot, fitter: Fitter, device_name: str | None, *, train_on_all: bool) -> Predictor:
    training = snapshot.answers if train_on_all else snapshot.training
    if len(set(training.values())) < 2:
        raise InputError(f"Campaign {snapshot.record.name!r} has no model yet. Give it two different answers.")
    device, settings = (
        find_device(device_name or snapshot.settings.device, is_small=snapshot.is_small),
        snapshot.settings,
    )
    encoded, model = fitter.encoded(snapshot, device), fitter.fit(snapshot, device, training)
    audit, answers = random_rows(snapshot, encoded, training)
    if train_on_all and not answers:
        note(
            f"The model also trains on {counted(len(training) - len(snapshot.training), 'audit row')}. "
            "Nothing is left to calibrate it, or to back --max-error and --coverage, and status no longer grades it."
        )
    core = Trained.of(snapshot.pool, encoded.encoder, encoded.features, model, audit, answers)
    about = {"task": settings.task, "labels": len(training), "audit_rows": len(answers)}
    return _predictor(core, snapshot.record, about, fitter.method(snapshot, "surrogate"))


@torch.inference_mode(False)
@torch.no_grad()
def tuning_model(snapshot: tuning.Snapshot, supplied: Mapping[Role, object], device: str | None) -> Predictor:
    surrogate = method_of(snapshot.settings, "surrogate", supplied)
    core = surface_of(snapshot, surrogate, device)
    if core is None:
        raise InputError(f"Campaign {snapshot.record.name!r} has no model yet. Give it {_LEAST_RESULTS} results.")
    return _predictor(
        core, snapshot.record, {"task": "regress", "labels": len(core.points), "audit_rows": 0}, surrogate
    )


def surface_of(snapshot: tuning.Snapshot, surrogate: Method, device: str | None) -> Surface | None:
    targets = snapshot.settings.space.targets
    done = [t for t in snapshot.trials if t.state == "done" and all(name in t.results for name in targets)]
    search = Rounds({}).search(replace(snapshot, trials=done), surrogate, device, 0, {})
    if len(search.trials) < _LEAST_RESULTS:
        return None
    return Surface(
        Belief.of(search, {}), [trial.point for trial in done], (snapshot.settings.table or {}).get("id_column")
    )


@dataclass(frozen=True)
class _Choice:
    """As much of a campaign's settings as names a surrogate."""

    kind: Any
    task: str | None
    surrogate: str
    strategy: str = "auto"
    folder: str = field(default_factory=os.getcwd)
    overrides: Mapping[str, Json] = field(default_factory=dict)


def load_model(folder: PathLike, surrogate: object, network: object, device_name: str | None) -> Predictor:
    path, manifest, tensors = folders.read_folder(folder)
    device, about = find_device(device_name or "cpu"), manifest["about"]
    try:
        method = _restorer(manifest, surrogate, network)
        for embedding in manifest["model"].get("encoder", {}).get("embeddings", ()):
            if (copied := path / f"{embedding['kind']}-encoder").is_dir():
                embedding["model"] = str(copied)
        kind = Trained if about["kind"] == "labelling" else Surface
        core = kind.from_parts(manifest["model"], tensors, method.instance, device)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"The model in {folder} does not fit its surrogate ({error!r:.200}). Pass the one that it was made with."
        ) from None
    return Predictor(core, about, partial(_save, core, about, method))


def _restorer(manifest: Json, surrogate: object, network: object) -> Method:
    """The folder may name a user's code, but only the caller can have it imported."""
    about, settings = manifest["about"], manifest["settings"]
    name, task = about["surrogate"], about["task"] if about["kind"] == "labelling" else None
    if surrogate is not None:
        given = surrogate if isinstance(surrogate, str) else "<given>"
        method = method_of(_Choice(about["kind"], task, given), "surrogate", {"surrogate": surrogate})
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
    return method_of(_Choice(about["kind"], task, name, overrides=overrides), "surrogate", {}).changed(settings)


def _predictor(core: Trained | Surface, record: Any, about: Json, surrogate: Method) -> Predictor:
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
    return Predictor(core, about, partial(_save, core, about, surrogate))


def _save(core: Trained | Surface, about: Json, surrogate: Method, folder: PathLike) -> None:
    path, instance = folders.writable_folder(folder), surrogate.instance
    if not hasattr(instance, "restore") and not hasattr(instance, "fit_response"):
        raise InputError(
            f"The surrogate {surrogate.name} has no restore(tensors, likelihood), so it cannot be exported."
        )
    (described, tensors), copied = core.parts(), {}
    for embedding in described.get("encoder", {}).get("embeddings", ()):
        if os.path.isabs(embedding["model"]):
            copied[embedding["kind"]], embedding["model"] = embedding["model"], f"{embedding['kind']}-encoder"
    if "schema" in described:
        described["schema"] = described["schema"] | {"encoders": {}}
    settings = {"changes": instance.changes} if about["surrogate"] == "auto" else surrogate.settings
    folders.write_folder(path, {"about": about, "settings": settings, "model": described}, tensors, copied)
