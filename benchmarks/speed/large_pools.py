"""Rounds on pools of 32 features, each from a new process: memory-mapped arrays, and a million-row table."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

FEATURES, LABELS, BLOCK = 32, 100, 100_000
FLAGS = ["--classes=a,b", "--no-prompt", "--device=cpu"]
METHODS = {"default": [], "dropout": ["--surrogate=dropout", "--strategy=bald"]}


def command(folder: str, *words: str) -> tuple[dict, float, float]:
    """Its JSON, its CPU seconds, and its peak memory in GB."""
    environment = os.environ | {"ACQUIRE_CACHE": f"{folder}/cache", "OMP_NUM_THREADS": "1"}
    process = subprocess.Popen(
        [sys.executable, "-m", "acquire", *words, "--json"],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    document, (_, status, usage) = json.load(process.stdout), os.wait4(process.pid, 0)
    assert status == 0, document
    return document, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def measure(folder: str, file: str, rows: int, method: str) -> None:
    _, creating, first_memory = command(folder, "run", file, *FLAGS, *METHODS[method])
    first = np.random.default_rng(0).standard_normal((LABELS, FEATURES), np.float32)
    Path(folder, "told.csv").write_text(
        "id,label\n" + "".join(f"{i},{'ab'[int(x[0] > 0)]}\n" for i, x in enumerate(first))
    )
    command(folder, "tell", "told.csv")
    _, asking, memory = command(folder, "ask")
    cells = f"{creating:.1f} | {asking:.1f} | {max(memory, first_memory):.2f}"
    print(f"| {method} | {rows:,} rows, {Path(file).suffix} | {cells} |", flush=True)


def blocks(rows: int):
    random = np.random.default_rng(0)
    return (random.standard_normal((BLOCK, FEATURES), np.float32) for _ in range(rows // BLOCK))


def measure_all(method: str, sizes: list[int], formats: list[str]) -> None:
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            with open(f"{folder}/pool.npy", "wb") as file:
                np.lib.format.write_array_header_1_0(
                    file, {"descr": "<f4", "fortran_order": False, "shape": (rows, FEATURES)}
                )
                file.writelines(block.tobytes() for block in blocks(rows))
            measure(folder, "pool.npy", rows, method)
    for format in formats:
        with tempfile.TemporaryDirectory() as folder:
            tables = (
                pa.table({f"x{i}": column for i, column in enumerate(b.astype(float).round(4).T)})
                for b in blocks(10**6)
            )
            write = pyarrow.csv.write_csv if format == "csv" else pyarrow.parquet.write_table
            write(pa.concat_tables(tables), f"{folder}/pool.{format}")
            measure(folder, f"pool.{format}", 10**6, method)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[10**5, 10**6, 10**7])
    parser.add_argument("--tables", nargs="*", default=["csv", "parquet"])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options = parser.parse_args()
    print("| method | pool | `run`, s | a later `ask`, s | peak GB |\n" + "| --- " * 5 + "|")
    for method in options.methods:
        measure_all(method, options.rows, options.tables)


if __name__ == "__main__":
    main()
