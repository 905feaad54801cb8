"""Every surrogate with its defaults: on a table, on corrupted images, and on a regression."""

import argparse
import logging
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import torch

import acquire

EVERY = [method["name"] for method in acquire.methods()["surrogates"]]


def corrupted(result: dict, key: str) -> float:
    return fmean(entry[key] for entry in result["shift"] if entry["kind"] != "labels")


def letter(data: Path) -> tuple[dict, dict]:
    rows = pd.read_csv(data / "letter.csv")
    given = {"train": rows[:1000], "target": "letter", "test": rows[16_000:], "hold_out": "W,X,Y,Z"}
    return given, {"accuracy": ".1%", "nll": ".2f", "raw ece": ".3f", "ece": ".3f", "ood_auroc": ".2f"}


def mnist(data: Path) -> tuple[dict, dict]:
    arrays = np.load(data / "mnist.npz")
    train, test = (
        {key: arrays[f"{key}_{part}"][rows] for key in "xy"}
        for part, rows in (("train", slice(2000)), ("test", slice(None, None, 5)))
    )
    return {"train": train, "test": test}, {
        "accuracy": ".1%",
        "ece": ".3f",
        "corrupted accuracy": ".1%",
        "corrupted ece": ".3f",
    }


def concrete(data: Path) -> tuple[dict, dict]:
    rows = pd.read_csv(data / "concrete.csv").sample(frac=1, random_state=0)
    return {"train": rows[:300], "target": "strength", "test": rows[300:]}, {
        "rmse": ".2f",
        "log_likelihood": ".2f",
        "coverage_90": ".0%",
    }


def table(given: dict, formats: dict, arms: dict[str, dict]) -> None:
    formats = formats | {"fit_seconds": ".1f", "parameters": ","}
    print("\n| surrogate |", " | ".join(formats), "|\n" + "| --- " * (len(formats) + 1) + "|")
    for name, arm in arms.items():
        (result,) = acquire.evaluate(**given, **arm, device="cpu")["results"]
        if "ece" in result:
            result |= {f"corrupted {key}": corrupted(result, key) for key in ("accuracy", "ece")}
            result["raw ece"] = result["uncalibrated"]["ece"]
        print(f"| {name} |", " | ".join(f"{result[key]:{form}}" for key, form in formats.items()), "|", flush=True)


def main() -> None:
    sets = {"letter": letter, "concrete": concrete, "mnist": mnist, "augmix": mnist}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=sets, default=list(sets))
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.getLogger("acquire").setLevel(logging.ERROR)
    for name in options.sets:
        arms = {f"`{s}`": {"surrogate": s} for s in EVERY if (name, s) != ("concrete", "duq")}
        if name == "augmix":
            arms = {
                f"{network}{', AugMix' * on}": {
                    "surrogate": "deterministic",
                    "set": {"network": network, "augment": False, "augmix": on},
                }
                for network in ("dense", "conv")
                for on in (False, True)
            }
        table(*sets[name](options.data), arms)


if __name__ == "__main__":
    main()
