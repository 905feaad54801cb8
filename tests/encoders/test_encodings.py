"""How pictures and texts reach their encoder, and that what is stored keeps its own way. No test needs a network."""

import json
import shutil
from pathlib import Path

import huggingface_hub.constants
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from servers import free_port

import acquire
from acquire.encoders import pretrained
from acquire.encoders.encoding import Encoding
from acquire.loops.labelling.snapshot import Snapshot

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
WORDS = ["query", ":", "good", "fine", "bad", "poor", "film", "book"]
TEXTS = pd.DataFrame(
    [(f"{word} {thing}", word in ("good", "fine")) for word in WORDS[2:6] for thing in WORDS[6:]],
    columns=["text", "label"],
)
KNOWN = TEXTS.assign(label=[*TEXTS["label"][:-1], None])
CLASSES = {"classes": "a,b"}


def vectors(campaign):
    """The features, before they are centred and scaled."""
    encoded = campaign._rounds.fitter.encoded(Snapshot.of(campaign._stored), torch.device("cpu"))
    (embedding,) = encoded.encoder.embeddings
    return encoded.features[np.arange(len(encoded.features))] / embedding.factor + embedding.centre


def as_released(campaign):
    """The campaign as it would be had it been stored before encodings were."""
    with campaign._database.write() as store:
        settings = store.campaign(campaign._id).settings
        schema = {key: value for key, value in settings["schema"].items() if key != "encodings"}
        store.update_campaign(campaign._id, settings=settings | {"schema": schema})
    return acquire.resume()


def save(folder, arrays, suffix="png"):
    Path(folder).mkdir()
    for number, array in enumerate(arrays):
        Image.fromarray(array).save(f"{folder}/{number}.{suffix}")


def text_model(folder):
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(words), intermediate_size=16, **SMALL)).save_pretrained(folder)
    BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained(folder)


def test_the_edges_of_a_wide_picture_count_but_not_in_an_older_campaign():
    from transformers import Dinov2Config, Dinov2Model
    from transformers.models.bit.image_processing_pil_bit import BitImageProcessorPil

    Dinov2Model(Dinov2Config(image_size=28, **SMALL)).save_pretrained("dino")
    BitImageProcessorPil(size={"shortest_edge": 32}, crop_size={"height": 28, "width": 28}).save_pretrained("dino")
    grey = np.full((40, 120), 128, np.uint8)
    save("photos", [grey, np.where(np.arange(120) < 30, 255, grey).astype(np.uint8)])
    campaign = acquire.label("photos", encoder="./dino", **CLASSES)
    assert np.abs(np.subtract(*vectors(campaign))).max() > 0.01
    assert np.allclose(*vectors(as_released(campaign)), atol=1e-6)


def test_deep_pictures_share_one_range_but_not_in_an_older_campaign():
    ramp = np.tile(np.arange(32, dtype=np.uint16), (32, 1))
    save("scans", [ramp + 500, ramp + 30_250, ramp + 60_000])
    campaign = acquire.label("scans", encoder="pixels", **CLASSES)
    assert vectors(campaign).mean(1) == pytest.approx([0, 0.5, 1], abs=0.01)
    assert vectors(as_released(campaign)).mean(1) == pytest.approx([0.5] * 3, abs=0.01)


def test_an_export_keeps_the_range_of_its_pool():
    save("scans", [np.full((8, 8), level, np.uint16) for level in (500, 900, 50_000, 60_000)])
    campaign = acquire.label("scans", encoder="pixels", surrogate="gp", **CLASSES)
    campaign.tell({"0.png": "a", "1.png": "a", "2.png": "b", "3.png": "b"})
    campaign.model().save("model")
    save("bright", [np.full((8, 8), 55_000, np.uint16)])
    assert acquire.load_model("model").predict("bright").tolist() == ["b"]


def test_a_pixel_that_is_nan_spoils_no_other():
    ramp = np.tile(np.linspace(0, 1, 32, dtype=np.float32), (32, 1))
    holed = ramp.copy()
    holed[0, 0] = np.nan
    save("floats", [ramp, holed], "tif")
    assert np.allclose(*vectors(acquire.label("floats", encoder="pixels", **CLASSES)))


def test_a_phones_pictures_are_read():
    import pillow_heif

    Path("phone").mkdir()
    for name, colour in (("red.HEIC", (255, 0, 0)), ("blue.heif", (0, 0, 255))):
        pillow_heif.from_pillow(Image.new("RGB", (64, 64), colour)).save(f"phone/{name}")
    colours = vectors(acquire.label("phone", encoder="pixels", **CLASSES)).reshape(2, 3, -1).mean(2)
    assert colours == pytest.approx(np.array([[0, 0, 1], [1, 0, 0]]), abs=0.05)


@pytest.mark.parametrize(
    ("model", "prefix"),
    [
        ("intfloat/multilingual-e5-large", "query: "),
        ("/hub/models--intfloat--e5-small-v2/snapshots/0a1b", "query: "),
        ("intfloat/multilingual-e5-large-instruct", ""),
        ("/e5/base5", ""),
    ],
)
def test_which_models_get_a_prefix(model, prefix):
    assert Encoding.current("text", model).prefix == prefix


def test_e5_gets_its_prefix_in_an_export_too_but_not_in_an_older_campaign():
    from sentence_transformers import SentenceTransformer

    text_model("e5-tiny")
    theirs, texts = SentenceTransformer("e5-tiny"), TEXTS["text"].tolist()
    campaign = acquire.label(KNOWN, text="text", encoder="e5-tiny", surrogate="gp")
    expected = theirs.encode([f"query: {text}" for text in texts], normalize_embeddings=True)
    assert np.allclose(vectors(campaign), expected, atol=1e-5)
    (model := campaign.model()).save("model")
    assert np.allclose(acquire.load_model("model").predict_proba(TEXTS), model.predict_proba(TEXTS), atol=1e-5)
    assert np.allclose(vectors(as_released(campaign)), theirs.encode(texts, normalize_embeddings=True), atol=1e-5)


def test_a_long_text_is_read_whole_but_not_in_an_older_campaign():
    from sentence_transformers import SentenceTransformer

    text_model("bert")
    window = SentenceTransformer("bert").max_seq_length - 2
    pool = pd.DataFrame({"text": ["film " * window + "good " * 100, "film " * window + "bad " * 100, "book"]})
    campaign = acquire.label(pool, text="text", encoder="./bert", **CLASSES)
    first, rest = SentenceTransformer("bert").encode(["film " * window, "good " * 100], normalize_embeddings=True)
    mean = window * first + 100 * rest
    assert np.allclose(vectors(campaign)[0], mean / np.linalg.norm(mean), atol=1e-5)
    assert np.allclose(vectors(as_released(campaign))[:2], first, atol=1e-5)


def test_an_encoder_with_a_pickled_module_is_exported_whole_and_without_the_pickle():
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.base.modules import Dense

    text_model("bert")
    SentenceTransformer(modules=[*SentenceTransformer("bert"), dense := Dense(16, 4)]).save("dense")
    Path("dense/2_Dense/model.safetensors").unlink()
    torch.save(dense.state_dict(), "dense/2_Dense/pytorch_model.bin")
    (model := acquire.label(KNOWN, text="text", encoder="dense", surrogate="gp").model()).save("model")
    assert not list(Path("model").rglob("*.bin"))
    assert np.allclose(acquire.load_model("model").predict_proba(TEXTS), model.predict_proba(TEXTS), atol=1e-5)


def test_a_cached_model_needs_no_hub_and_keeps_its_revision(monkeypatch, tmp_path):
    closed = f"http://127.0.0.1:{free_port()}"
    monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", closed)
    template = closed + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("time.sleep", lambda seconds: pytest.fail("The hub was tried again."))
    cached, first, second = tmp_path / "hub/models--ours--tiny", "a" * 40, "b" * 40
    text_model(cached / "snapshots" / first)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(first)
    campaign = acquire.label(KNOWN, text="text", encoder="ours/tiny", surrogate="gp")
    (model := campaign.model()).save("model")
    (embedding,) = json.loads(Path("model/model.json").read_text())["model"]["encoder"]["embeddings"]
    assert embedding["encoding"]["revision"] == first

    expected = model.predict_proba(TEXTS)
    shutil.copytree(cached / "snapshots" / first, cached / "snapshots" / second)
    (cached / "snapshots" / second / "model.safetensors").write_bytes(b"another model")
    (cached / "refs/main").write_text(second)
    pretrained._loaded.cache_clear()
    assert np.allclose(acquire.load_model("model").predict_proba(TEXTS[::-1]), expected[::-1], atol=1e-5)
    with pytest.raises(acquire.InputError, match="cannot be loaded"):
        acquire.label(KNOWN, text="text", encoder="ours/absent", name="other")
