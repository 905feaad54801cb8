"""Decides whether a model of the Hugging Face hub is read from this machine's cache, and finds its revision there."""

import os
from pathlib import Path

_SECONDS_TO_ANSWER = 5
_FIRST_FILES = ("config.json", "modules.json")


def cached_revision(name: str) -> str | None:
    """Return the commit that the cache has as a model's latest, or None for a folder or a model that is not there."""
    found = (_cached_file(repository, file, None) for repository in _repositories(name) for file in _FIRST_FILES)
    return next((Path(path).parent.name for path in found if isinstance(path, str)), None)


def is_cached(name: str, file: str, revision: str | None) -> bool:
    """Return whether the cache has a model's file, or knows that there is none."""
    return any(_cached_file(repository, file, revision) is not None for repository in _repositories(name))


def is_reachable(name: str) -> bool:
    """Ask the hub once. Its library would try each of a model's files again and again, for minutes."""
    from huggingface_hub import get_session, hf_hub_url

    try:
        return bool(get_session().head(hf_hub_url(name, "config.json"), timeout=_SECONDS_TO_ANSWER).status_code < 500)
    except Exception:  # The HTTP client, and with it the kinds of error, differs between the library's versions.
        return False


def _repositories(name: str) -> list[str]:
    """sentence-transformers also takes its own models by their bare names."""
    return [] if os.path.isabs(name) else [name] if "/" in name else [name, f"sentence-transformers/{name}"]


def _cached_file(repository: str, file: str, revision: str | None) -> object:
    from huggingface_hub import try_to_load_from_cache

    return try_to_load_from_cache(repository, file, revision=revision)
