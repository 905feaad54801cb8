"""Pools of texts and images. The pretrained encoders are tiny models built here, so that no test needs a network."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import QUICK, QUICK_FLAGS
from PIL import Image

import acquire
from acquire import InputError
from acquire.data.pools.images import ImageFile, hashes_of
from acquire.encoders import select
from acquire.encoders.embedding_cache import Cache
from acquire.loops.labelling.snapshot import Snapshot

TOPICS = {"money": ["refund", "invoice", "payment"], "parcel": ["delivery", "courier", "package"]}
TICKETS = pd.DataFrame(
    [
        (f"{opening} my {word} {when}", topic)
        for opening, when in itertools.product(["where is", "help with", "about", "cancel"], ["today", "now", "again"])
        for topic, words in TOPICS.items()
        for word in words
    ],
    columns=["message", "label"],
)
GP = {"surrogate": "gp", "simulate": True, "budget": 12, "batch": 6}


@pytest.fixture
def without_extras(monkeypatch):
    monkeypatch.setattr(select, "find_spec", lambda name: None)


def features(campaign):
    encoded = campaign._rounds.fitter.encoded(Snapshot.of(campaign._stored), torch.device("cpu"))
    return encoded.features[np.arange(len(encoded.features))]


def pictures(folder, count=8, subfolders=("across", "down")):
    """Stripes one way or the other, in several formats and sizes."""
    random = np.random.default_rng(len(folder))
    for number, (place, name) in itertools.product(range(count), enumerate(subfolders)):
        stripes = np.tile(np.arange(24 + number) // 6 % 2 * 150, (24 + number, 1)) + random.integers(
            60, size=24 + number
        )
        Path(folder, name).mkdir(parents=True, exist_ok=True)
        image = Image.fromarray((stripes.T if place else stripes).astype(np.uint8))
        image.save(Path(folder, name, f"{number}.{['png', 'JPG'][number % 2]}"))


def test_without_the_extra_texts_get_tfidf_and_a_note(without_extras, caplog):
    status = acquire.label(TICKETS[:48], "label", text="Message", test=TICKETS[48:], **GP).run()
    assert status["metrics"]["accuracy"] == 1 and status["encoders"] == {"text": "tfidf"}
    assert "TF-IDF and SVD" in caplog.text


def test_text_and_table_columns_both_count():
    frame = TICKETS.assign(amount=np.random.default_rng(0).normal(size=72) + np.arange(72) // 6 % 2 * 8)
    frame["label"] += np.where(frame["amount"] > 4, " large", " small")
    options = GP | {"budget": 30, "text": "message", "encoder": "tfidf"}
    assert acquire.label(frame[:54], "label", test=frame[54:], **options).run()["metrics"]["accuracy"] > 0.9


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-16", "\r\n\r\n")])
def test_a_plain_file_is_one_text_a_line(cli, encoding, ending):
    lines = ['crème, "brûlée"; hot', "=1+1", *TICKETS["message"][:4]]
    Path("notes.txt").write_bytes(ending.join(lines).encode(encoding))
    assert cli("run", "notes.txt", "--encoder", "tfidf").status == 0
    sheet = pd.read_csv("notes-batch-1.csv").assign(label=list("ababab"))
    sheet.to_csv("back.csv", index=False)
    Path("more.txt").write_text("=1+1\nsomething new\n")
    assert cli("tell", "back.csv").status == 0 and cli("add", "more.txt", "--json").json["added"] == 1
    assert acquire.resume().export()["text"].tolist() == lines


def test_prose_is_taken_as_text_only_where_there_is_nothing_else(without_extras, caplog):
    TICKETS.to_csv("t.txt", index=False, sep="\t")
    assert acquire.label("t.txt", "label", **GP).status()["encoders"] == {"text": "tfidf"}
    assert acquire.label(TICKETS.assign(n=np.arange(72) % 5), "label", **GP).status()["encoders"] == {}
    assert "start with --text 'message'" in caplog.text


def test_embedding_resumes_after_an_interruption_and_survives_a_damaged_cache(tmp_path):
    cache, seen = Cache(tmp_path / "c"), []

    def embed(texts):
        seen.extend(texts)
        if len(seen) == 6:
            raise KeyboardInterrupt
        return np.float32([[ord(text)] for text in texts])

    with pytest.raises(KeyboardInterrupt):
        cache.embedded("", "model", list("abcdefg"), embed, 2)
    assert cache.embedded("", "model", list("abcdefg"), embed, 2).ravel().tolist() == list(range(97, 104))
    assert "".join(seen) == "abcdefefg"
    for path in cache.folder.iterdir():
        path.write_bytes(path.read_bytes()[:50])
    assert cache.embedded("", "model", ["a", "b"], embed, 2).tolist() == [[97], [98]]


def test_pretrained_encoders_give_their_libraries_own_vectors():
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer, Dinov2Config, Dinov2Model
    from transformers.models.bit.image_processing_pil_bit import BitImageProcessorPil

    def alike(ours, theirs):
        theirs = theirs / np.linalg.norm(theirs, axis=1, keepdims=True)
        theirs = theirs - theirs.mean(0)
        return np.allclose(ours, theirs / np.sqrt(np.mean(theirs**2)), atol=2e-3)

    small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(" ".join(TICKETS["message"]).split()))]
    BertModel(BertConfig(vocab_size=len(words), intermediate_size=16, **small)).save_pretrained("bert")
    BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained("bert")
    campaign = acquire.label(TICKETS, "label", encoder="bert", **GP)
    assert alike(features(campaign), SentenceTransformer("bert").encode(TICKETS["message"].tolist()))

    model = Dinov2Model(Dinov2Config(image_size=28, **small)).eval()
    processor = BitImageProcessorPil(size={"shortest_edge": 28}, crop_size={"height": 28, "width": 28})
    model.save_pretrained("dino")
    processor.save_pretrained("dino")
    pictures("photos")
    images = [Image.open(path).convert("RGB") for path in sorted(Path("photos").glob("*/*"))]
    with torch.no_grad():
        images = [image.resize((28, 28)) for image in images]
        expected = model(**processor(images=images, return_tensors="pt")).pooler_output.numpy()
    assert alike(features(acquire.label("photos", encoder="./dino", **GP)), expected)
    Path("empty").mkdir()
    with pytest.raises(InputError, match="cannot be loaded"):
        acquire.label("photos", encoder="empty", name="other", **GP)


def test_a_folder_of_images_names_the_unreadable_ones_and_learns_from_the_rest(cli, without_extras):
    pictures("photos")
    pictures("held out", 4)
    Path("photos/down/cut.png").write_bytes(Path("photos/down/0.png").read_bytes()[:80])
    Path("photos/down/notes.txt").write_text("no image")
    result = cli(
        "run", "photos", "--simulate", "--test", "held out", "--budget", 8, "--batch", 4, *QUICK_FLAGS, "--json"
    )
    assert "set aside 1 unreadable image: down/cut.png" in result.err and "as small pictures" in result.err
    assert (result.json["rows"], result.json["metrics"]["accuracy"]) == (16, 1) and "conv" in result.json["why"][
        "surrogate"
    ]


def test_images_that_are_deleted_changed_moved_or_added(caplog):
    pictures("photos", 3)
    campaign = acquire.label("photos", encoder="pixels", audit=0, set=QUICK)
    assert "not taken as labels" in caplog.text and Path(campaign.ask(1)[0].row["image"]).is_file()
    Path("photos").rename("moved")
    with pytest.raises(InputError, match="is gone"):
        campaign.ask()
    campaign = acquire.label("moved", name="photos")
    changed, deleted = [
        p
        for p in sorted(Path("moved").glob("*/*"))
        if p.parts[1:] != tuple(campaign.ask(pending=True)[0].id.split("/"))
    ][:2]
    original = changed.read_bytes()
    shutil.copy(deleted, changed)
    with pytest.raises(InputError, match=f"{changed} has changed"):
        campaign.ask()
    changed.write_bytes(original)
    deleted.unlink()
    assert len(campaign.ask()) == 4 and "Passed over 1 deleted image" in caplog.text
    pictures("more", 1)
    assert campaign.add("more")["added"] == 2 and campaign.add("moved") == {
        "added": 0,
        "already_there": 5,
        "answers": 0,
    }


def test_a_table_can_name_its_images_and_they_are_seen_as_people_see_them(tmp_path):
    ramp = np.tile(np.linspace(0, 1, 16), (8, 1))
    Image.fromarray((ramp * 60_000).astype(np.uint16)).save("deep.png")
    turned, exif = Image.fromarray((ramp * 255).astype(np.uint8)).rotate(90, expand=True), Image.Exif()
    exif[0x0112] = 6
    turned.save("turned.png", exif=exif)
    Image.fromarray(np.dstack([0 * ramp, 255 * (1 - ramp)]).astype(np.uint8)).save("clear.png")
    names = ["deep.png", "turned.png", "clear.png"]
    for name, digest in zip(names, hashes_of(tmp_path, names, ""), strict=True):
        assert np.asarray(ImageFile(tmp_path / name, digest).open())[..., 0] == pytest.approx(255 * ramp, abs=1.5)
    pd.DataFrame({"file": [*names, "none.png"], "label": None}).to_csv("p.csv", index=False)
    assert len(acquire.label("p.csv", types="file=image", encoder="pixels").ask()) == 3


def test_channels_may_come_first_or_last():
    x = np.random.default_rng(0).integers(255, size=(6, 9, 10, 3))
    last, first = (features(acquire.label(rows, db=":memory:")) for rows in (x, x.transpose(0, 3, 1, 2)))
    assert last == pytest.approx(first)
