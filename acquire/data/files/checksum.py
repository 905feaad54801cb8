"""Tells whether a file's content has changed."""

import hashlib
from pathlib import Path


def file_checksum(path: Path) -> str:
    """Return the file's SHA-256 in hexadecimal. Campaigns and exported models store it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
