"""Time and memory with no setting changed: a round on a table, the command `ask`, and a pool of a million rows.

Times are CPU seconds on one thread, and the sides of a comparison take turns.
"""

import argparse
import compileall
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median

import pandas as pd
import torch
from sklearn import ensemble

import acquire

BATCH, ROUNDS, TIMED_ROUNDS = 25, 12, 6
LETTER_BATCH, LETTER_LABELS, REPEATS = 50, 300, 5
ROWS, FEATURES, LARGE_ROUNDS = 1_000_000, 64, 4


def later_rounds(table: pd.DataFrame) -> tuple[float, float]:
    """The mean seconds of an `ask` in the last rounds, and of a forest's fit and scoring on the same labels."""
    rows, y, has_classes = table.iloc[:, :-1], table.iloc[:, -1].to_numpy(), table.columns[-1] == "class"
    x = pd.get_dummies(rows).astype(float)
    x = x.fillna(x.median()).fillna(0).to_numpy()
    forest = ensemble.RandomForestClassifier() if has_classes else ensemble.RandomForestRegressor()
    score = forest.predict_proba if has_classes else forest.predict
    known, ours, theirs = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        task = "classify" if has_classes else "regress"
        campaign = acquire.label(rows, task=task, seed=0, device="cpu", db=f"{folder}/a.db")
        for number in range(ROUNDS):
            started = time.process_time()
            batch = campaign.ask(BATCH)
            asked = time.process_time()
            if number >= ROUNDS - TIMED_ROUNDS:
                forest.fit(x[known], y[known])
                score(x)
                ours.append(asked - started)
                theirs.append(time.process_time() - asked)
            known += [int(row.id) for row in batch]
            campaign.tell({row.id: y[int(row.id)] for row in batch})
    return mean(ours), mean(theirs)


def tables(data: Path) -> None:
    print("| table | rows | a round | the forest | ratio |\n" + "| --- " * 5 + "|")
    ratios = []
    for path in sorted((data / "tables").glob("*.csv.gz")):
        table = pd.read_csv(path)
        ours, theirs = later_rounds(table)
        ratios.append(ours / theirs)
        cells = f"{len(table):,} | {ours:.2f} s | {theirs:.2f} s | {ratios[-1]:.1f}"
        print(f"| {path.name.partition('.')[0]} | {cells} |", flush=True)
    print(f"\nThe median ratio is {median(ratios):.1f}, and the highest {max(ratios):.1f}.\n")


def process(folder: str, *words: str) -> tuple[str, float, float]:
    """Run Python, and return its output, its CPU seconds from start to exit, and its peak memory in GiB."""
    environment = os.environ | {"ACQUIRE_CACHE": f"{folder}/cache", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    child = subprocess.Popen(
        [sys.executable, *words], cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    output, (_, status, usage) = child.stdout.read(), os.wait4(child.pid, 0)
    assert status == 0, output
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def command(data: Path) -> None:
    letter = pd.read_csv(data / "letter.csv")
    compileall.compile_dir(Path(acquire.__file__).parent, quiet=1)  # As an install does.
    with tempfile.TemporaryDirectory() as folder:
        rows, kept, copy = letter.drop(columns="letter"), f"{folder}/kept.db", f"{folder}/copy.db"
        campaign = acquire.label(rows, task="classify", batch=LETTER_BATCH, seed=0, name="letter", db=kept)
        for _ in range(LETTER_LABELS // LETTER_BATCH):
            campaign.tell({row.id: letter["letter"][int(row.id)] for row in campaign.ask()})

        def turn() -> tuple[float, float, float]:
            shutil.copy(kept, copy)
            whole = process(folder, "-m", "acquire", "ask", "--db", copy)[1]
            shutil.copy(kept, copy)
            resumed, started = acquire.resume("letter", db=copy), time.process_time()
            resumed.ask()
            return whole, time.process_time() - started, process(folder, "-c", "import torch")[1]

        turns = [turn() for _ in range(REPEATS)]
    whole, round, torch_alone = map(median, zip(*turns, strict=True))
    rest = median(whole - round - torch_alone for whole, round, torch_alone in turns)
    print("| `acquire ask` | the round | importing torch | the rest |\n" + "| --- " * 4 + "|")
    print(f"| {whole:.2f} s | {round:.2f} s | {torch_alone:.2f} s | {rest:.2f} s |\n", flush=True)


def memory(_: Path) -> None:
    """Linux starts a child's peak at its parent's, so the array is made in a process of its own."""
    make = (
        f"import numpy as np; x = np.random.default_rng(0).standard_normal(({ROWS}, {FEATURES}), np.float32); "
        "np.savez('pool.npz', x=x, y=np.digitize(x[:, 0] + x[:, 1] * x[:, 2], [-0.5, 0.5]))"
    )
    print("| rounds in one process | seconds | peak GiB |\n" + "| --- " * 3 + "|")
    with tempfile.TemporaryDirectory() as folder:
        process(folder, "-c", make)
        for rounds in (2, LARGE_ROUNDS):
            flags = ["--simulate", "--strategy=bald", "--batch=100", f"--budget={100 * rounds}", f"--db={rounds}.db"]
            output, seconds, peak = process(folder, "-m", "acquire", "run", "pool.npz", "--target=y", "--json", *flags)
            assert json.loads(output)["done"] == 100 * rounds
            print(f"| {rounds} | {seconds:.0f} | {peak:.2f} |", flush=True)
    print()


def main() -> None:
    parts = {"memory": memory, "tables": tables, "command": command}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.getLogger("acquire").setLevel(logging.ERROR)
    for name, measure in parts.items():
        if name in options.parts:
            measure(options.data)


if __name__ == "__main__":
    main()
