"""Derives all randomness from a seed and a purpose, so that no process has to remember a generator."""

import hashlib


def derive_seed(seed: int, *purpose: int | str) -> int:
    digest = hashlib.sha256("/".join(map(str, (seed, *purpose))).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1
