"""On a CUDA GPU: the doctor, the tests that need one, and then the speed of training, of scoring and of a GP's fit."""

import argparse
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from acquire.devices import failed_paths
from acquire.strategies import Request
from acquire.strategies.pool.bald import Bald
from acquire.strategies.selection import half_precision
from acquire.strategies.selection.chunks import of_rows
from acquire.strategies.selection.device_pool import kept_on
from acquire.surrogates import Categorical, Ensemble, Gaussian
from acquire.surrogates.gp.gp import GP

FEATURES, WIDTH, CLASSES, MEMBERS, LABELS, MINIBATCH, STEPS, ROWS = 384, 256, 10, 16, 2000, 128, 300, 10**6
CARD = torch.device("cuda")


def seconds(work, repeats: int = 3) -> float:
    """The median, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        torch.cuda.synchronize()
        started = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:] or times)


def one_by_one(x: torch.Tensor, y: torch.Tensor) -> None:
    for _ in range(MEMBERS):
        layers = nn.Linear(FEATURES, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, CLASSES)
        network = nn.Sequential(*layers).to(CARD)
        optimiser = torch.optim.AdamW(network.parameters())
        for rows in torch.randint(LABELS, (STEPS, MINIBATCH), device=CARD):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(x[rows]), y[rows]).backward()
            optimiser.step()


def training():
    x = torch.randn(LABELS, FEATURES, device=CARD)
    y = x[:, :CLASSES].argmax(1)
    fit = partial(
        Ensemble(members=MEMBERS, width=WIDTH, steps=STEPS, minibatch=MINIBATCH).fit, x, y, Categorical(CLASSES), 0
    )
    slow, first, later = seconds(partial(one_by_one, x, y), 1), seconds(fit, 0), seconds(fit)
    print(f"training: one by one {slow:.2f} s; ours {first:.3f} s, then {later:.3f} s: {slow / later:.0f} times")
    return fit()


def scoring(posterior) -> None:
    square = torch.randn(8192, 8192, device=CARD, dtype=torch.half)
    floor = seconds(lambda: square @ square, 9) / 8192**3 * MEMBERS * ROWS * WIDTH * (FEATURES + WIDTH + CLASSES)
    pool, rows = torch.randn(ROWS, FEATURES, device=CARD).cpu().numpy(), np.arange(ROWS)
    model = {"draws": posterior.draw(MEMBERS, 0), "likelihood": Categorical(CLASSES)}
    for place, features in (("on the card", kept_on(CARD, pool)), ("in host memory", pool)):
        request = Request(
            features=features, open_rows=rows, taken_rows=rows[:0], size=100, seed=0, device=CARD, **model
        )
        plain = partial(of_rows, request, Bald()._scorer(request), rows)
        half = partial(
            of_rows, request, partial(half_precision.halved, model["draws"].network.map(torch.Tensor.half)), rows, 2**15
        )
        ours, top = partial(Bald().scores, request), set(plain().topk(100).indices.tolist())
        for name, work in (("float32", plain), ("float16", half), ("ours", ours)):
            took, kept = seconds(work), len(top & set(np.argsort(np.asarray(work()))[-100:].tolist()))
            print(f"BALD, pool {place}, {name}: {took:.4f} s, {took / floor:.1f} times the floor; top 100 kept {kept}")


def gp_fits() -> None:
    for points in (100, 500, 2000):
        x = torch.randn(points, 8)
        cpu, card = (
            seconds(partial(GP().fit, x.to(d), x.sin().sum(1).to(d) / 2, Gaussian(), 0), 1) for d in ("cpu", CARD)
        )
        print(f"a GP on {points} points: {cpu:.2f} s on {torch.get_num_threads()} cores, {card:.2f} s on the card")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip-tests", action="store_true")
    status = 0
    if not torch.cuda.is_available():
        parser.exit(2, "torch finds no CUDA GPU.\n")
    if not parser.parse_args().skip_tests:
        tests = ["tests/surrogates", "tests/strategies", "tests/devices/test_real_gpu.py"]
        tests += ["-k", "cuda or gpu", "-q", "-n", "6", "--tb=short"]
        for command in (["acquire", "doctor", "--db", ":memory:"], ["pytest", *tests]):
            status |= subprocess.call([sys.executable, "-m", *command], cwd=Path(__file__).parents[2])
    print(torch.cuda.get_device_name(), "with torch", torch.__version__, flush=True)
    scoring(training())
    gp_fits()
    if failed := failed_paths(torch.device("cuda", 0)):
        print("These times are without the fast paths that failed:", failed)
    sys.exit(status or bool(failed))


if __name__ == "__main__":
    main()
