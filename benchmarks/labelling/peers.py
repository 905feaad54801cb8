"""scikit-activeml's strategies on acquire's own features, with the scikit-learn model that suits each pool."""

import json
import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from pools import TEXT_MODEL, Task
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from acquire.data.pools.build import read_source
from acquire.data.pools.pool import Pool
from acquire.encoders.embedding_cache import Cache
from acquire.encoders.encoder import Encoder
from acquire.loops.labelling.create import draft_campaign
from acquire.loops.labelling.options import Changes, Fixed

CACHE = Path(__file__).with_name("peers.json")
STRATEGIES = ["random", "margin", "BADGE", "CLUE", "FALCUN", "MaxHerding"]
# BADGE holds rows x classes x features numbers, and MaxHerding rows x rows, so they compare a new sample each round.
SAMPLES = {"BADGE": 2000, "CLUE": 3000, "MaxHerding": 2000}


def features_of(task: Task, is_text: bool) -> tuple[np.ndarray, ...]:
    source, test = (read_source(rows, [task.target]) for rows in (task.pool, task.test))
    fixed = Fixed(targets=[task.target], simulate=True, encoder=TEXT_MODEL if is_text else None)
    draft, cache, cpu = draft_campaign(source, {"test": test}, fixed, Changes()), Cache.of_user(), torch.device("cpu")
    held = Pool(draft.schema, [draft.parts["test"]])
    encoder, x = Encoder.fit(draft.pool, cache, cpu)
    x, held_x = (rows[np.arange(len(rows))] for rows in (x, encoder(held, cache, cpu)))
    classes, y = np.unique(draft.pool.labels.to_pylist(), return_inverse=True)
    scale = x.shape[1] ** -0.5 if is_text else 1  # Of length 1, as the logistic model's C expects.
    return x * scale, y, held_x * scale, np.searchsorted(classes, held.labels.to_pylist())


def accuracy(strategy: str, features: tuple, batch: int, labels: int, seed: int, is_text: bool) -> float:
    from skactiveml import pool
    from skactiveml.classifier import SklearnClassifier

    x, truth, held_x, held_y = features
    random = np.random.default_rng(seed)
    model = LogisticRegression(C=100, max_iter=300) if is_text else RandomForestClassifier(random_state=seed)
    classifier = SklearnClassifier(model, classes=np.unique(truth), random_state=seed)
    known = random.choice(len(x), labels if strategy == "random" else batch, replace=False)
    while len(known) < labels:
        others = random.permutation(np.setdiff1d(np.arange(len(x)), known))[: SAMPLES.get(strategy)]
        rows, y = np.append(known, others), np.append(truth[known], np.full(len(others), np.nan))
        chooser, given = {
            "margin": (pool.UncertaintySampling("margin_sampling", random_state=seed), {"clf": classifier}),
            "BADGE": (pool.Badge(random_state=seed), {"clf": classifier}),
            "CLUE": (pool.Clue(random_state=seed), {"estimator": classifier}),
            "FALCUN": (pool.Falcun(random_state=seed), {"clf": classifier}),
            "MaxHerding": (pool.MaxHerding(metric_dict={"gamma": 0.5}, random_state=seed), {}),
        }[strategy]
        known = np.union1d(known, rows[chooser.query(x[rows], y, batch_size=batch, **given)])
    return model.fit(x[known], truth[known]).score(held_x, held_y)


def peer_accuracies(name: str, task: Task, strategy: str, labels: int) -> np.ndarray:
    """For each of five seeds. They are cached by scikit-activeml's version."""
    key = f"scikit-activeml {version('scikit-activeml')}; {name}; {strategy}; {labels} labels"
    if key not in _cached():
        features = features_of(task, name == "CLINC150")
        with warnings.catch_warnings(action="ignore"):
            found = [
                round(accuracy(strategy, features, task.batch, labels, s, name == "CLINC150"), 4) for s in range(5)
            ]
        lines = (f"{json.dumps(k)}: {json.dumps(v)}" for k, v in sorted((_cached() | {key: found}).items()))
        CACHE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return np.array(_cached()[key])


def _cached() -> dict[str, list[float]]:
    return json.loads(CACHE.read_text()) if CACHE.exists() else {}
