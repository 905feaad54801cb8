"""Chooses which encoder a pool's texts or images get."""

import os
from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path

from acquire.data.pools.column_types import Kind
from acquire.errors import InputError
from acquire.notes import note

TFIDF, PIXELS = "tfidf", "pixels"
# For each kind of column: the pretrained default, its library and extra, and what stands in without them.
_CHOICES = {
    "text": ("sentence-transformers/all-MiniLM-L6-v2", "sentence_transformers", "text", TFIDF),
    "image": ("facebook/dinov2-small", "transformers", "vision", PIXELS),
}


def choose_encoders(kinds: Collection[Kind], named: str | None) -> dict[str, str]:
    """Return an encoder's name for each kind of column. With both texts and images, `named` is for the texts."""
    present = [kind for kind in _CHOICES if kind in kinds]
    if named and not present:
        raise InputError("--encoder embeds texts or images, and the pool has none. Name its texts with --text.")
    chosen = {}
    for kind in present:
        default, library, extra, plain = _CHOICES[kind]
        if named and kind == present[0]:
            chosen[kind] = encoder_name(named)
        elif find_spec(library):
            chosen[kind] = default
        else:
            how = "by TF-IDF and SVD" if kind == "text" else "as small pictures"
            note(f"The {kind}s are encoded {how}. A pretrained model needs fewer labels: install the extra [{extra}].")
            chosen[kind] = plain
    return chosen


def encoder_name(named: str) -> str:
    """Return the name to store, which for a folder is its whole path."""
    if (word := named.strip().lower().replace("-", "")) in (TFIDF, PIXELS):
        return word
    path = Path(os.path.expanduser(named))
    if not path.is_dir() and (named.startswith((".", "/", "~")) or "\\" in named or path.drive):
        raise InputError(f"--encoder {named} is no folder. Check its path.")
    return str(path.resolve()) if path.is_dir() else named.strip()


def load_failure(kind: str, name: str, error: Exception) -> InputError:
    _, _, extra, plain = _CHOICES[kind]
    if isinstance(error, ImportError):
        return InputError(
            f"The encoder {name} needs the extra [{extra}] ({error}). Install it, or use --encoder {plain}."
        )
    cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
    return InputError(
        f"The {kind} encoder {name} cannot be loaded ({cause}). Check its name and your connection, "
        f"or start with --encoder FOLDER or --encoder {plain}."
    )


def version_of(name: str) -> str:
    """Return a model's cache key, which changes when the files in its folder are replaced."""
    files = sorted(path for path in Path(name).rglob("*") if path.is_file()) if os.path.isabs(name) else []
    return repr([name, *((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files)])
