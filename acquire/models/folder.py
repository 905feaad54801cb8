"""Stores an exported model as JSON and safetensors, each under a checksum. Nothing in it is run or unpickled."""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from acquire.data.files.checksum import file_checksum
from acquire.data.files.read import PathLike
from acquire.data.files.write import draft_of, write_whole
from acquire.errors import InputError, listed

FORMAT = 1
MANIFEST, WEIGHTS = "model.json", "weights.safetensors"
_ENCODER_FILES = (".json", ".txt", ".safetensors", ".model")
_SYSTEM_FILES = (".DS_Store", "desktop.ini", "Thumbs.db")

Json = dict[str, Any]


def writable_folder(folder: PathLike) -> Path:
    """Return the path to export to, refusing to replace anything but an earlier export."""
    path = Path(os.path.expanduser(folder)).resolve()
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"The folder of {folder} does not exist, or is read-only. Create it, or name another.")
    names = sorted(os.listdir(path)) if path.is_dir() else [path.name] if path.exists() else []
    others = [
        name for name in names if name not in (MANIFEST, WEIGHTS, "text-encoder", "image-encoder", *_SYSTEM_FILES)
    ]
    if others or (names and WEIGHTS not in names):
        raise InputError(
            f"{folder} holds something that is no exported model ({listed(others or names, 3)}). Name a new folder."
        )
    return path


def write_folder(path: Path, described: Json, tensors: Mapping[str, Any], encoders: Mapping[str, str]) -> None:
    """Write the model, whole or not at all. `encoders` are folders to copy in, by kind."""
    own = {
        k: (v.detach().cpu() if isinstance(v, Tensor) else torch.from_numpy(np.array(v))) for k, v in tensors.items()
    }
    with draft_of(path) as draft:
        new = draft / "new"
        new.mkdir(parents=True)
        write_whole(new / WEIGHTS, safetensors.torch.save({k: v.contiguous().clone() for k, v in own.items()}))
        for kind, source in encoders.items():
            shutil.copytree(source, new / f"{kind}-encoder", ignore=_ignored_files)
            _convert_pickled_weights(Path(source), new / f"{kind}-encoder")
        files = {
            file.relative_to(new).as_posix(): file_checksum(file) for file in sorted(new.rglob("*")) if file.is_file()
        }
        manifest = json.loads(json.dumps({"format": FORMAT, **described, "files": files}))
        write_whole(
            new / MANIFEST, json.dumps(manifest | {"checksum": _manifest_checksum(manifest)}, indent=1).encode()
        )
        if path.exists():
            path.rename(draft / "old")
        new.rename(path)


def read_folder(folder: PathLike) -> tuple[Path, Json, dict[str, Tensor]]:
    path = Path(os.path.expanduser(folder))

    def damaged(name: str, fault: str) -> InputError:
        return InputError(f"The model in {folder} is damaged: {name} {fault}. Copy or export it again.")

    if not (path / MANIFEST).is_file():
        if (path / WEIGHTS).exists():
            raise damaged(MANIFEST, "is missing")
        raise InputError(
            f"{folder} is no exported model: it has no {MANIFEST}. Make one with `acquire export --model`."
        )
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        is_newer, checksum = manifest["format"] > FORMAT, manifest.pop("checksum", None)
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        raise damaged(MANIFEST, "cannot be read") from None
    if is_newer:
        raise InputError(
            f"The model in {folder} has format {manifest['format']}, from a newer acquire. Upgrade acquire."
        )
    if checksum != _manifest_checksum(manifest):
        raise damaged(MANIFEST, "has changed")
    for name, expected in manifest["files"].items():
        if not (path / name).is_file() or file_checksum(path / name) != expected:
            raise damaged(name, "has changed" if (path / name).exists() else "is missing")
    return path.resolve(), manifest, safetensors.torch.load((path / WEIGHTS).read_bytes())


def _manifest_checksum(manifest: Json) -> str:
    return hashlib.sha256(json.dumps(manifest).encode()).hexdigest()


def _convert_pickled_weights(source: Path, copy: Path) -> None:
    """Save as safetensors the weights of an encoder's modules, such as a dense layer, that are only in a pickle."""
    for pickled in source.glob("[!.]*/pytorch_model.bin"):
        if not (converted := copy / pickled.parent.name / "model.safetensors").exists():
            weights = torch.load(pickled, map_location="cpu", weights_only=True)
            write_whole(converted, safetensors.torch.save({k: v.contiguous().clone() for k, v in weights.items()}))


def _ignored_files(folder: str, names: list[str]) -> list[str]:
    return [n for n in names if n.startswith(".") or not (n.endswith(_ENCODER_FILES) or Path(folder, n).is_dir())]
