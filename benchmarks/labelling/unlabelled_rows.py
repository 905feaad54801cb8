"""Whether the unlabelled rows help with pictures and tables: unlabelled_rows.py DATA.

`auto` is set against two models that also use the pool: the class centres that texts get, here placed by the labels
alone, and label spreading over a graph of neighbours. All learn from the same rows, which are spread over the pool.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import pairwise_distances_argmin
from sklearn.semi_supervised import LabelSpreading

from acquire.encoders.features import InputLayout
from acquire.encoders.scaling import Scaler
from acquire.surrogates._prior.corrected import Corrected
from acquire.surrogates._prior.means import Centres
from acquire.surrogates.auto import Auto
from acquire.surrogates.base import predictor
from acquire.surrogates.likelihoods import Categorical

POOL, TEST, LABELS = 3000, 1000, 100


def data_sets(data: Path):
    mnist = np.load(data / "mnist.npz")
    pixels = mnist["x_train"][: POOL + TEST].reshape(POOL + TEST, -1).astype(float)
    yield "mnist", Scaler.alike(pixels)(pixels), mnist["y_train"][: POOL + TEST], (1, 28, 28)
    for file in [data / "letter.csv", *sorted((data / "tables").glob("*.csv*"))]:
        rows = pd.read_csv(file).sample(frac=1, random_state=0)[: POOL + TEST]
        if target := next((name for name in ("letter", "class") if name in rows), None):
            values = pd.get_dummies(rows.drop(columns=target)).to_numpy(float)
            yield file.name.split(".")[0], Scaler.fit(values)(values), pd.factorize(rows[target])[0], None


def accuracies(x: np.ndarray, y: np.ndarray, image: tuple[int, int, int] | None) -> dict[str, float]:
    pool, cut, y = x[: 3 * len(x) // 4], 3 * len(x) // 4, y.astype(np.int64)
    clusters = MiniBatchKMeans(LABELS, random_state=0).fit(pool).cluster_centers_
    rows = np.unique(pairwise_distances_argmin(clusters, pool))
    layout, likelihood = InputLayout(image, pool=pool), Categorical(int(y.max()) + 1)
    centres = Corrected(prior=Centres, layout=replace(layout, image=None, embeddings=(x.shape[1],)))
    predicted = {}
    for name, surrogate in {"auto": Auto(layout=layout), "centres": centres}.items():
        posterior = surrogate.fit(torch.from_numpy(x[rows]), torch.from_numpy(y[rows]), likelihood, 0)
        with torch.no_grad():
            outputs = predictor(posterior, likelihood, 20, 0)(torch.from_numpy(x[cut:]))
        predicted[name] = likelihood.probabilities(outputs).argmax(1).numpy()
    known = np.where(np.isin(np.arange(cut), rows), y[:cut], -1)
    predicted["graph"] = LabelSpreading("knn", alpha=0.9, max_iter=200).fit(pool, known).predict(x[cut:])
    return {name: round(100 * float(np.mean(found == y[cut:])), 1) for name, found in predicted.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    for title, *data_set in data_sets(parser.parse_args().data):
        print(title, accuracies(*data_set), flush=True)
