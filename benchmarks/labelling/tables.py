"""Error and confidence with acquire's defaults on ordinary tables, beside a random forest and extra trees.

A quarter of each table is held out, and 200 labels are chosen from the rest in batches of 25. The forests choose
classes by margin and values at random. The error is the share of wrong classes, or the RMSE over the values' deviation.
"""

import argparse
import json
import logging
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn import datasets, ensemble

import acquire

CACHE = Path(__file__).with_suffix(".json")
LABELS, BATCH, MOST_ROWS = 200, 25, 4000
FORESTS = ["RandomForest", "ExtraTrees"]
# The last column of each table is its target, and is named for its task.
TASKS = {"class": "classify", "value": "regress"}
OTHER_FILES = {
    "adult.csv.gz": ("income", "class"),
    "mammography.csv": ("calcification", "class"),
    "concrete.csv": ("strength", "value"),
    "energy.csv": ("heating_load", "value"),
    "power.csv": ("power_output", "value"),
    "crossed_barrel.csv": ("toughness", "value"),
    "direct_arylation.csv": ("yield", "value"),
}
BUNDLED = {"breast_cancer": "class", "diabetes": "value", "digits": "class"}


def main_tables(data: Path) -> dict[str, pd.DataFrame]:
    return {path.name.partition(".")[0]: pd.read_csv(path) for path in sorted((data / "tables").glob("*.csv.gz"))}


def other_tables(data: Path) -> dict[str, pd.DataFrame]:
    found = {name.partition(".")[0]: (pd.read_csv(data / name), *target) for name, target in OTHER_FILES.items()}
    for name, kind in BUNDLED.items():
        found[name] = getattr(datasets, f"load_{name}")(as_frame=True).frame, "target", kind
    tables = {}
    for name, (rows, target, kind) in found.items():
        some = rows.sample(MOST_ROWS, random_state=0).reset_index(drop=True) if len(rows) > MOST_ROWS else rows
        answers = some[target].astype(str) if kind == "class" else some[target]
        tables[name] = some.drop(columns=[target, "split"], errors="ignore").assign(**{kind: answers})
    return tables


def held_out(table: pd.DataFrame, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(len(table)) < len(table) // 4


def error_of(predictions: np.ndarray, answers: pd.Series) -> float:
    if answers.name == "class":
        return float(np.mean(predictions != answers))
    return float(np.sqrt(np.mean((predictions - answers) ** 2)) / answers.std(ddof=0))


def forest_error(forest: str, table: pd.DataFrame, seed: int) -> float:
    x, y, is_held = pd.get_dummies(table.iloc[:, :-1]).astype(float), table.iloc[:, -1], held_out(table, seed)
    x = x.fillna(x.median()).fillna(0).to_numpy()
    pool, answers, is_class = x[~is_held], y[~is_held].to_numpy(), y.name == "class"
    model = getattr(ensemble, forest + ("Classifier" if is_class else "Regressor"))(random_state=seed)
    order = np.random.default_rng(seed).permutation(len(pool))
    known = order[: BATCH if is_class else LABELS]
    while len(known) < LABELS:
        shares = np.sort(model.fit(pool[known], answers[known]).predict_proba(pool))
        margins = shares[:, -1] - shares[:, -2] if shares.shape[1] > 1 else np.zeros(len(pool))
        margins += 1e-6 * order / len(pool)  # Ties are broken at random.
        margins[known] = np.inf
        known = np.append(known, margins.argsort()[:BATCH])
    return error_of(model.fit(pool[known], answers[known]).predict(x[is_held]), y[is_held])


def better_forest(name: str, table: pd.DataFrame, seeds: int) -> float:
    """The lower of the two forests' mean errors. They are cached by scikit-learn's version."""
    cached, means = json.loads(CACHE.read_text()) if CACHE.exists() else {}, []
    for forest in FORESTS:
        errors = cached.setdefault(f"scikit-learn {version('scikit-learn')}; {name}; {forest}", [])
        errors += [round(forest_error(forest, table, seed), 5) for seed in range(len(errors), seeds)]
        means.append(np.mean(errors[:seeds]))
    lines = (f"{json.dumps(key)}: {json.dumps(errors)}" for key, errors in sorted(cached.items()))
    CACHE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return min(means)


def campaign_result(table: pd.DataFrame, seed: int) -> dict[str, float]:
    """The error and, for classes, the mean confidence minus the accuracy, in points."""
    target, is_held = table.columns[-1], held_out(table, seed)
    campaign = acquire.label(
        table[~is_held].reset_index(drop=True), target, task=TASKS[target], simulate=True, audit=0,
        batch=BATCH, budget=LABELS, seed=seed, device="cpu", db=":memory:",
    )  # fmt: skip
    campaign.run()
    model, rows = campaign.model(), table[is_held].drop(columns=target)
    error = error_of(model.predict(rows), table[target][is_held])
    confidence = model.predict_proba(rows).max(1).mean() if target == "class" else np.nan
    return {"error": error, "excess": 100 * (confidence - (1 - error))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data")
    parser.add_argument("--others", action="store_true", help="use the other benchmarks' tables, and scikit-learn's")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tables", nargs="+", help="only these")
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.getLogger("acquire").setLevel(logging.ERROR)

    print("| table | our error | the better forest's | ratio | confidence minus accuracy | its range |")
    print("| --- " * 6 + "|")
    ratios = []
    for name, table in (other_tables if options.others else main_tables)(options.data).items():
        if options.tables and name not in options.tables:
            continue
        results = pd.DataFrame([campaign_result(table, seed) for seed in range(options.seeds)])
        errors, excess, peer = results["error"], results["excess"], better_forest(name, table, options.seeds)
        ratios.append(errors.mean() / peer)
        cells = [name, f"{errors.mean():.4f} ± {errors.sem():.4f}", f"{peer:.4f}", f"{ratios[-1]:.2f}", "", ""]
        if excess.notna().all():
            cells[-2:] = f"{excess.mean():+.1f} ± {excess.sem():.1f}", f"{excess.min():+.1f} to {excess.max():+.1f}"
        print("|", " | ".join(cells), "|", flush=True)
    print(f"\nThe geometric mean of the ratios is {np.exp(np.log(ratios).mean()):.2f}.")


if __name__ == "__main__":
    main()
