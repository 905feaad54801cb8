"""Small pools and quick settings, shared by the tests."""

from pathlib import Path

import numpy as np
import pandas as pd

import acquire

QUICK = {"steps": 30, "width": 16, "members": 3}
QUICK_FLAGS = [f"--set={key}={value}" for key, value in QUICK.items()]
ANIMALS = ["cat", "dog", "owl"]


def animals(rows=90, seed=0, first=0):
    """Three well-separated classes, with ids r0, r1 and so on."""
    random = np.random.default_rng(seed)
    kind = np.arange(rows) % 3
    return pd.DataFrame(
        {
            "id": [f"r{first + row}" for row in range(rows)],
            "size": (4 * kind + random.normal(size=rows) / 2).round(4),
            "speed": (4 * (kind == 1) + random.normal(size=rows) / 2).round(4),
            "label": [ANIMALS[number] for number in kind],
        }
    )


def truth(frame):
    return dict(zip(frame["id"], frame["label"], strict=True))


def start(frame, **options):
    """A campaign on the frame, with its labels hidden."""
    return acquire.label(
        frame.assign(label=None), "label", **{"set": QUICK, "surrogate": "ensemble", "audit": 0, **options}
    )


def answer(campaign, frame, batch=None):
    proposals = campaign.ask(batch)
    labels = truth(frame)
    campaign.tell({proposal.id: labels[proposal.id] for proposal in proposals})
    return proposals


def told(campaign, text, name="told.csv"):
    """Writes the text to a file, and tells that."""
    Path(name).write_text(text, encoding="utf-8")
    return campaign.tell(name)


def exported(campaign):
    return truth(campaign.export())


def asked(history):
    return [[proposal["id"] for proposal in round["proposals"]] for round in history["rounds"]]
