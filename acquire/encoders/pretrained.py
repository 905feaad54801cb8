"""Loads pretrained encoders. They run no code from a model's folder."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
import torch
from PIL import Image

from acquire.encoders import hub
from acquire.encoders.embedding_cache import Vectors
from acquire.encoders.encoding import Encoding
from acquire.encoders.select import load_failure
from acquire.notes import inform

_IMAGES_AT_ONCE = 16
_MOST_WINDOWS = 16
_FIRST_ENCODING = Encoding()

Embed = Callable[[Iterable[Any]], Vectors]
"""From texts or decoded images to vectors of length 1, `[items, width]`."""


def pretrained(kind: str, name: str, device: torch.device, encoding: Encoding = _FIRST_ENCODING) -> Embed:
    """Load a model, once. With no revision, that of a model of the hub is the cache's, or else the latest."""
    try:
        return _loaded(kind, name, device, replace(encoding, revision=encoding.revision or hub.cached_revision(name)))
    except Exception as error:  # The hub, the network and the model's own classes each have their kinds.
        raise load_failure(kind, name, error) from None


@lru_cache(maxsize=2)
def _loaded(kind: str, name: str, device: torch.device, encoding: Encoding) -> Embed:
    inform(f"Loading the {kind} encoder {name}.")
    load = _text_model if kind == "text" else _image_model
    with _quietly():
        # Without its list of modules, a text model would load all the same, but with another pooling.
        if hub.is_cached(name, "modules.json" if kind == "text" else "config.json", encoding.revision):
            with suppress(OSError, ValueError):  # Some file has yet to be fetched.
                return load(name, device, encoding, True)
        return load(name, device, encoding, os.path.isabs(name) or not hub.is_reachable(name))


@contextmanager
def _quietly() -> Iterator[None]:
    from transformers.utils import logging

    had_bars, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def _text_model(name: str, device: torch.device, encoding: Encoding, is_local: bool) -> Embed:
    from sentence_transformers import SentenceTransformer

    source = {"revision": encoding.revision, "local_files_only": is_local}
    model = SentenceTransformer(name, device=str(device), model_kwargs={"use_safetensors": True}, **source)
    # With None, a model's own default prompt applies, if it has one.
    options = {"prompt": encoding.prefix or None, "normalize_embeddings": True, "show_progress_bar": False}

    def embed(texts: Iterable[str]) -> Vectors:
        """A long text's vector is the mean of its windows', each weighted by its length."""
        split = [_windows(model, text, encoding.prefix) if encoding.version > 1 else {text: 1} for text in texts]
        pieces = [piece for windows in split for piece in windows]
        vectors = np.asarray(model.encode(pieces, batch_size=64, **options), np.float32)
        if len(pieces) == len(split):
            return vectors
        lengths = np.array([length for windows in split for length in windows.values()], np.float32)
        sums = np.add.reduceat(vectors * lengths[:, None], np.cumsum([0, *map(len, split[:-1])]))
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12))

    return embed


def _windows(model: Any, text: str, prefix: str) -> Mapping[str, int]:
    """Cut a text into pieces that the model reads whole, each with its number of tokens."""
    from transformers import PreTrainedTokenizerFast

    tokenizer, most = model.tokenizer, model.max_seq_length
    # Only such a tokenizer says where its tokens lie. A token takes at least a byte.
    if not isinstance(tokenizer, PreTrainedTokenizerFast) or not most or len(f"{prefix}{text}".encode()) + 2 < most:
        return {text: 1}
    size = max(most - len(tokenizer(prefix)["input_ids"]), 1)
    spans = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)["offset_mapping"]
    windows = Counter[str]()
    for start in range(0, min(len(spans), _MOST_WINDOWS * size), size):
        some = spans[start : start + size]
        windows[text[some[0][0] : some[-1][1]]] += len(some)
    return windows if len(spans) > size else {text: 1}


def _image_model(name: str, device: torch.device, encoding: Encoding, is_local: bool) -> Embed:
    from transformers import AutoImageProcessor, AutoModel

    source = {"revision": encoding.revision, "local_files_only": is_local, "trust_remote_code": False}
    processor = AutoImageProcessor.from_pretrained(name, **source)
    model, loading = AutoModel.from_pretrained(name, use_safetensors=True, output_loading_info=True, **source)
    # A classifier's checkpoint has no pooling layer, and a random one would take its place.
    has_pooler = not any("pooler" in key for key in loading["missing_keys"])
    model = getattr(model, "vision_model", model).to(device).eval()

    def processed(images: list[Image.Image], **options: bool) -> torch.Tensor:
        pixels: torch.Tensor = processor(images=images, return_tensors="pt", **options)["pixel_values"]
        return pixels

    height, width = processed([Image.new("RGB", (64, 64))]).shape[-2:]

    @torch.no_grad()
    def embed_some(images: list[Image.Image]) -> torch.Tensor:
        if encoding.version == 1:
            pixels = processed(images)
        else:  # Many processors crop the centre, some as a part of resizing.
            whole = [image.resize((width, height), Image.Resampling.BICUBIC) for image in images]
            pixels = processed(whole, do_resize=False, do_center_crop=False)
        outputs = model(pixel_values=pixels.to(device, model.dtype))
        pooled = outputs.get("pooler_output") if has_pooler else None
        vectors = outputs.last_hidden_state[:, 0] if pooled is None else pooled
        return torch.nn.functional.normalize(vectors.flatten(1).float()).cpu()

    def embed(images: Iterable[Image.Image]) -> Vectors:
        remaining = iter(images)
        groups = iter(lambda: list(islice(remaining, _IMAGES_AT_ONCE)), [])
        return torch.cat([embed_some(group) for group in groups]).numpy()

    return embed
