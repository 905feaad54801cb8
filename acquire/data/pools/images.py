"""Reads image files as rows. They stay where they are, and are known by path and content."""

import hashlib
import io
import os
import unicodedata
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from acquire.data.cells.text import fold, text_column
from acquire.data.files.table import Table
from acquire.errors import InputError, counted, listed
from acquire.notes import note
from acquire.progress import progress_bar

if TYPE_CHECKING:
    from PIL.Image import Image

IMAGE_COLUMN = "image"
_FORMATS = (
    ".png",
    ".jpg",
    ".jpeg",
    ".gif",
    ".bmp",
    ".tif",
    ".tiff",
    ".webp",
    ".avif",
    ".pgm",
    ".ppm",
    ".heic",
    ".heif",
)
_NO_LABEL = ("unlabelled", "unlabeled")
# JPEG files decode much faster at a fraction of their size, and no encoder needs more than this.
_DRAFT_SIDE = 512

Levels = NDArray[np.float64]
Stretch = Callable[[Levels], Levels]
"""Maps the grey levels of a 16-bit or float picture to 0 to 255."""


def over_own_range(values: Levels) -> Levels:
    """Stretch a picture by itself, which shows the most of it."""
    finite = values[np.isfinite(values)]
    return over_range(values, finite.min(), finite.max()) if finite.size else np.zeros_like(values)


def over_range(values: Levels, low: float, high: float) -> Levels:
    """Make `low` black and `high` white. A pixel that is NaN is black."""
    return np.nan_to_num(255 * (values - low) / ((high - low) or 1)).clip(0, 255)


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

    def open(self, stretch: Stretch = over_own_range, *, least_side: int | None = _DRAFT_SIDE) -> "Image":
        """Decode the picture. A JPEG may come reduced, down to `least_side`; None keeps its size."""
        return _decoded(self.content(), stretch, least_side)

    def level_range(self) -> tuple[float, float]:
        """Return the darkest and brightest level of a 16-bit or float picture, and NaN for any other."""
        with _opened(self.content()) as image:
            values = np.asarray(image if _is_deep(image) else [], dtype=np.float64)
        finite = values[np.isfinite(values)]
        return (finite.min(), finite.max()) if finite.size else (np.nan, np.nan)


def folder_table(folder: Path, target: str, classes: Collection[str] | None) -> Table:
    """List a folder's images.

    An image's id is its path within the folder. Its label is its subfolder, if `classes` allow that one.
    """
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
    """Return each file's SHA-256, or '' for one that cannot be read as an image. A note names those."""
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
    """Return the file that a cell names. Cells are in composed Unicode, and a file that came from a Mac may not be."""
    path = folder / cell
    decomposed = folder / unicodedata.normalize("NFD", cell)
    return decomposed if decomposed != path and decomposed.exists() else path


@cache
def _register_heif() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener()


@contextmanager
def _opened(content: bytes) -> Iterator["Image"]:
    from PIL import Image

    _register_heif()
    with warnings.catch_warnings(action="ignore"):
        yield Image.open(io.BytesIO(content))


def _is_deep(image: "Image") -> bool:
    return image.mode.startswith(("I", "F"))


def _decoded(content: bytes, stretch: Stretch = over_own_range, least_side: int | None = _DRAFT_SIDE) -> "Image":
    """Decode an image: upright, in RGB and on white."""
    from PIL import Image, ImageOps

    with _opened(content) as opened:
        opened.draft(None, (least_side, least_side) if least_side else None)
        image = ImageOps.exif_transpose(opened)
    if _is_deep(image):  # Pillow would clip 16-bit grey at 255.
        image = Image.fromarray(stretch(np.asarray(image, dtype=np.float64)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
