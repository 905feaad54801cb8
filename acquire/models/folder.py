"""An exported model on disk: JSON and safetensors, each under a checksum. Nothing in it is ever run or unpickled."""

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

from acquire.data.reading import PathLike
from acquire.data.writing import draft_of, write_whole
from acquire.errors import InputError, listed

FORMAT = 1
MANIFEST, WEIGHTS = "model.json", "weights.safetensors"
_ENCODER_FILES = (".json", ".txt", ".safetensors", ".model")

Json = dict[str, Any]


def writable_folder(folder: PathLike) -> Path:
    """Only an earlier export is ever replaced."""
    path = Path(os.path.expanduser(folder)).resolve()
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"The folder of {folder} does not exist, or is read-only. Create it, or name another.")
    names = sorted(os.listdir(path)) if path.is_dir() else [path.name] * path.exists()
    others = [name for name in names if name not in (MANIFEST, WEIGHTS, "text-encoder", "image-encoder", ".DS_Store")]
    if others or (names and WEIGHTS not in names):
        raise InputError(
            f"{folder} holds something that is no exported model ({listed(others or names, 3)}). Name a new folder."
        )
    return path


def write_folder(path: Path, described: Json, tensors: Mapping[str, Any], encoders: Mapping[str, str]) -> None:
    """`encoders` are folders to copy in, by kind."""
    own = {
        k: (v.detach().cpu() if isinstance(v, Tensor) else torch.from_numpy(np.array(v))) for k, v in tensors.items()
    }
    with draft_of(path) as draft:
        new = draft / "new"
        new.mkdir(parents=True)
        write_whole(new / WEIGHTS, safetensors.torch.save({k: v.contiguous().clone() for k, v in own.items()}))
        for kind, source in encoders.items():
            shutil.copytree(source, new / f"{kind}-encoder", ignore=_not_a_models)
        files = {file.relative_to(new).as_posix(): _checksum(file) for file in sorted(new.rglob("*")) if file.is_file()}
        manifest = json.loads(json.dumps({"format": FORMAT, **described, "files": files}))
        write_whole(new / MANIFEST, json.dumps(manifest | {"checksum": _seal(manifest)}, indent=1).encode())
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
    if checksum != _seal(manifest):
        raise damaged(MANIFEST, "has changed")
    for name, expected in manifest["files"].items():
        if not (path / name).is_file() or _checksum(path / name) != expected:
            raise damaged(name, "has changed" if (path / name).exists() else "is missing")
    return path.resolve(), manifest, safetensors.torch.load((path / WEIGHTS).read_bytes())


def _seal(manifest: Json) -> str:
    return hashlib.sha256(json.dumps(manifest).encode()).hexdigest()


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _not_a_models(folder: str, names: list[str]) -> list[str]:
    return [n for n in names if n.startswith(".") or not (n.endswith(_ENCODER_FILES) or Path(folder, n).is_dir())]
