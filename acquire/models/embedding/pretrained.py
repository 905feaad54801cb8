"""Pretrained encoders. They run no code from a model's folder, and read only safetensors weights."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from acquire.data.images import ImageFile
from acquire.models.embedding.cache import Vectors
from acquire.models.embedding.choice import load_failure
from acquire.notes import inform

_IMAGES_AT_ONCE = 16

Embed = Callable[[Sequence[Any]], Vectors]
"""From texts or image files to vectors of length 1, `[items, width]`."""


@lru_cache(maxsize=2)
def pretrained(kind: str, name: str, device: torch.device) -> Embed:
    inform(f"Loading the {kind} encoder {name}.")
    try:
        with _quietly():
            return (_text_model if kind == "text" else _image_model)(name, device)
    except Exception as error:  # The hub, the network and the model's own classes each have their kinds.
        raise load_failure(kind, name, error) from None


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


def _text_model(name: str, device: torch.device) -> Embed:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, device=str(device), model_kwargs={"use_safetensors": True})
    return lambda texts: np.asarray(
        model.encode(list(texts), batch_size=64, normalize_embeddings=True, show_progress_bar=False), np.float32
    )


def _image_model(name: str, device: torch.device) -> Embed:
    from transformers import AutoImageProcessor, AutoModel

    processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    model, loading = AutoModel.from_pretrained(
        name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    # A classifier's checkpoint has no pooling layer, and a random one would take its place.
    has_pooler = not any("pooler" in key for key in loading["missing_keys"])
    model = getattr(model, "vision_model", model).to(device).eval()

    @torch.no_grad()
    def embed_some(files: Sequence[ImageFile]) -> torch.Tensor:
        pixels = processor(images=[file.open() for file in files], return_tensors="pt")["pixel_values"]
        outputs = model(pixel_values=pixels.to(device, model.dtype))
        pooled = outputs.get("pooler_output") if has_pooler else None
        vectors = outputs.last_hidden_state[:, 0] if pooled is None else pooled
        return torch.nn.functional.normalize(vectors.flatten(1).float()).cpu()

    def embed(files: Sequence[ImageFile]) -> Vectors:
        starts = range(0, len(files), _IMAGES_AT_ONCE)
        return torch.cat([embed_some(files[start : start + _IMAGES_AT_ONCE]) for start in starts]).numpy()

    return embed
