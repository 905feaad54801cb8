"""The least error that each tuner has seen on real tuning problems, at three budgets.

The peers' results are cached, since SMAC3 and Syne Tune may need an environment of their own. Only the tuners named
by `--run` are run. A table has those with any results, on the tasks and seeds that they all have.
"""

import argparse
import json
import logging
import warnings
from functools import partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import numpy as np
import real_acquire as ours
from real_peers import optuna_errors, smac_errors, syne_tune_errors
from scipy.stats import rankdata
from yahpo import EPOCHS, HELD_OUT, TUNED_ON, Task

CACHE = Path(__file__).with_name("real_peers.json")
PACKAGES = {"Optuna": "optuna", "SMAC3": "smac", "Syne": "syne-tune"}
MARKS = {"trials": (15, 30, 50), "epochs": (5, 10, 20), "priors": (30,)}
TUNERS = {
    "trials": {
        "acquire": ours.full_trials,
        "Optuna GP": partial(optuna_errors, sampler="GPSampler"),
        "Optuna TPE": partial(optuna_errors, sampler="TPESampler"),
        "SMAC3": smac_errors,
        "Syne Tune CQR": syne_tune_errors,
        "Optuna random": partial(optuna_errors, sampler="RandomSampler"),
    },
    "epochs": {
        "acquire, fidelity": ours.with_fidelity,
        "acquire, reports": ours.with_reports,
        "Optuna TPE Hyperband": partial(optuna_errors, sampler="TPESampler", by_epoch=True),
        "SMAC3 Hyperband": partial(smac_errors, by_epoch=True),
        "Syne Tune ASHA CQR": partial(syne_tune_errors, by_epoch=True),
    },
    "priors": {
        "acquire, cold, 30 trials": ours.full_trials,
        "acquire, cold, 8 trials": lambda task, seed: islice(ours.full_trials(task, seed), 8),
        "acquire, related, 8 trials": lambda task, seed: islice(ours.from_related(task, seed), 8),
        "acquire, related and tuned, 8 trials": lambda task, seed: islice(ours.from_tuned(task, seed), 8),
        "acquire, shuffled, 30 trials": partial(ours.from_related, shuffled=True),
    },
}


def measure(table: str, tuner: str, task: Task, seed: int) -> dict:
    marks = np.array(MARKS[table]) * (EPOCHS if table == "epochs" else 1)
    errors = np.minimum.accumulate(list(islice(TUNERS[table][tuner](task, seed), marks[-1])))
    return {"errors": errors[marks.clip(max=len(errors)) - 1].round(5).tolist()}


def read(path: Path | None) -> dict:
    return json.loads(path.read_text()) if path and path.exists() else {}


def keep(path: Path, key: str, found: dict) -> None:
    lines = (f"{json.dumps(k)}: {json.dumps(v)}" for k, v in sorted((read(path) | {key: found}).items()))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def show(table: str, tuners: list[str], runs: list[str], results: dict) -> None:
    tuners = [tuner for tuner in tuners if any(f"{table}; {tuner}; {run}" in results for run in runs)]
    runs = [run for run in runs if all(f"{table}; {tuner}; {run}" in results for tuner in tuners)]
    if not tuners or len(runs) < 2:
        return
    found = [[results[f"{table}; {tuner}; {run}"] for run in runs] for tuner in tuners]
    errors = np.array([[run["errors"] for run in each] for each in found])
    # Tasks differ far more than tuners do, so a standard error is of the difference from the first row.
    spread = (errors - errors[0]).std(1, ddof=1) / np.sqrt(len(runs))
    print(f"\n{len(runs)} runs. Mean error, the standard error of its difference from the first row, and mean rank.\n")
    print(f"| {table} |", " | ".join(map(str, MARKS[table])), "|\n" + "| --- " * (len(MARKS[table]) + 1) + "|")
    for tuner, *columns in zip(tuners, errors.mean(1), spread, rankdata(errors, axis=0).mean(1), strict=True):
        cells = (f"{error:.3f} ± {doubt:.3f} ({rank:.1f})" for error, doubt, rank in zip(*columns, strict=True))
        print(f"| {tuner} |", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds yahpo/")
    parser.add_argument("--tables", nargs="+", choices=MARKS, default=list(MARKS))
    parser.add_argument("--run", nargs="*", default=["acquire"], help="how the names of the tuners to run begin")
    parser.add_argument("--without", nargs="+", default=[], help="likewise, of those to leave out")
    parser.add_argument("--tasks", nargs="+", default=TUNED_ON + HELD_OUT)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="a file for acquire's own results, to carry on from")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)

    results = read(CACHE) | read(options.keep)
    for table in options.tables:
        tuners = [tuner for tuner in TUNERS[table] if not tuner.startswith(tuple(options.without))]
        names = [name for name in options.tasks if table != "epochs" or name.startswith("lcbench")]
        runs = {f"{name}; seed {seed}": (name, seed) for seed in range(options.seeds) for name in names}
        for run, (name, seed) in runs.items():
            for tuner in tuners:
                if tuner.startswith(tuple(options.run)) and (key := f"{table}; {tuner}; {run}") not in results:
                    results[key] = measure(table, tuner, Task(options.data / "yahpo", name), seed)
                    if package := PACKAGES.get(tuner.split()[0]):
                        keep(CACHE, key, results[key] | {"version": version(package)})
                    elif options.keep:
                        keep(options.keep, key, results[key])
        show(table, tuners, list(runs), results)


if __name__ == "__main__":
    main()
