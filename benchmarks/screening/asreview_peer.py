"""Screens with ASReview's default, and stops by buscarpy's test: asreview_peer.py DATA_FOLDER. Writes peers.json.

Run it in an environment of its own, with `pip install asreview buscarpy`.
"""

import json
import sys
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from buscarpy import calculate_h0
from reviews import GENERATED, REVIEWS, finds_in, load, start

# Importing ASReview writes synergy_cache.sqlite into the current folder.
SCRATCH = TemporaryDirectory()
with chdir(SCRATCH.name):
    import asreview
    from asreview.models.models import get_ai_config

SEEDS = 5


def screened(papers, is_relevant, batch, seed, features):
    cycle = asreview.ActiveLearningCycle.from_meta(get_ai_config()["value"])
    cycle.n_query = batch
    if not features:
        features.append(cycle.transform(papers))
    labels = is_relevant.astype(int)
    simulation = asreview.Simulate(features[0], labels, cycle, skip_transform=True, print_progress=False)
    simulation.label(start(is_relevant, seed))
    simulation.review()
    return finds_in(simulation._results["record_id"].to_numpy(int), is_relevant)


def buscar_stop(finds, rows, batch):
    """The papers read when the test first passes. It looks after each batch."""
    labels = np.isin(np.arange(1, rows + 1), finds).astype(int)
    return next((read for read in range(2 + batch, rows, batch) if calculate_h0(labels[:read], rows) < 0.05), rows)


if __name__ == "__main__":
    results = {"versions": {name: version(name) for name in ("asreview", "buscarpy")}}
    for name in (*REVIEWS, GENERATED):
        (papers, is_relevant, batch), features = load(sys.argv[1], name), []
        orders = [screened(papers, is_relevant, batch, seed, features) for seed in range(SEEDS)]
        results[name] = [{"finds": finds, "stop": buscar_stop(finds, len(papers), batch)} for finds in orders]
        print(name, [run["stop"] for run in results[name]], flush=True)
    lines = [f" {json.dumps(name)}: {json.dumps(value, separators=(',', ':'))}" for name, value in results.items()]
    Path(__file__).with_name("peers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
