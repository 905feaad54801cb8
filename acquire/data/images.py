"""Image files as rows. They stay where they are, and are known by path and content."""

import hashlib
import io
import os
import unicodedata
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from acquire.data.cells import fold, text_column
from acquire.data.table import Table
from acquire.errors import InputError, counted, listed
from acquire.notes import note
from acquire.progress import progress_bar

if TYPE_CHECKING:
    from PIL.Image import Image

IMAGE_COLUMN = "image"
_FORMATS = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".pgm", ".ppm", ".heic")
_NO_LABEL = ("unlabelled", "unlabeled")
# JPEG files decode much faster at a fraction of their size, and no encoder needs more than this.
_DRAFT_SIDE = 512


@dataclass(frozen=True)
class ImageFile:
    path: Path
    sha256: str

    def content(self) -> bytes:
        if not self.path.is_file():
            raise InputError(
                f"{self.path}, an image of this campaign, is gone. Put it back or, if its folder moved, "
                "give the pool's new path to `acquire run` once, with the campaign's --name."
            )
        content = self.path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise InputError(f"{self.path} has changed since it joined the campaign. Put it back, or delete it.")
        return content

    def open(self) -> "Image":
        return _decoded(self.content())


def folder_table(folder: Path, target: str, classes: Collection[str] | None) -> Table:
    """An image's id is its path within the folder. Its label is its subfolder, if `classes` allow that one."""
    files = []
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        found = (Path(parent, name) for name in names if not name.startswith("."))
        files += [path.relative_to(folder) for path in found if path.suffix.lower() in _FORMATS]
    if not files:
        raise InputError(f"{folder} is a folder with no images ({listed(_FORMATS[:4])} and so on). Name a file.")
    files.sort()
    allowed = None if classes is None else set(map(fold, classes))

    def label(file: Path) -> str:
        name = file.parts[0] if len(file.parts) > 1 else ""
        return name if (fold(name) not in _NO_LABEL if allowed is None else fold(name) in allowed) else ""

    paths = text_column(file.as_posix() for file in files)
    columns = {"id": paths, IMAGE_COLUMN: paths, target: text_column(map(label, files))}
    return Table(str(folder), columns, range(1, len(files) + 1), "image")


def hashes_of(folder: Path, paths: Sequence[str], source: str) -> list[str]:
    """Each file's SHA-256, or '' for one that cannot be read as an image. Those are named."""
    hashes, faults = [], []
    with progress_bar("Reading images", len(paths)) as update:
        for path in paths:
            try:
                content = image_path(folder, path).read_bytes()
                _decoded(content)
                hashes.append(hashlib.sha256(content).hexdigest())
            except Exception as error:  # Pillow's decoders raise many kinds.
                hashes.append("")
                cause = "no image that can be read" if "cannot identify" in str(error) else error
                faults.append(f"{path or 'an empty cell'} ({getattr(error, 'strerror', None) or cause})")
            update(advance=1)
    if len(faults) == len(paths):
        raise InputError(f"{source} has no image that can be read: {listed(faults, 3)}. Save them as PNG or JPEG.")
    if faults:
        note(f"{source}: set aside {counted(len(faults), 'unreadable image')}: {listed(faults, 20)}.")
    return hashes


def image_path(folder: Path, cell: str) -> Path:
    """Cells are in composed Unicode, and a file that came from a Mac may not be."""
    path = folder / cell
    decomposed = folder / unicodedata.normalize("NFD", cell)
    return decomposed if decomposed != path and decomposed.exists() else path


def _decoded(content: bytes) -> "Image":
    """Upright, in RGB, on white."""
    from PIL import Image, ImageOps

    with warnings.catch_warnings(action="ignore"):
        opened = Image.open(io.BytesIO(content))
        opened.draft(None, (_DRAFT_SIDE, _DRAFT_SIDE))
        image = ImageOps.exif_transpose(opened)
    if image.mode.startswith(("I", "F")):  # Pillow would clip 16-bit grey at 255.
        values = np.asarray(image, dtype=np.float64)
        image = Image.fromarray((255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
