"""Searches a formulation with at most 3 of 8 ingredients, and plates with one temperature, beside BayBE."""

import argparse
import json
import logging
from pathlib import Path

import numpy as np
import torch
from rule_problems import BOILS, INGREDIENTS, LOW_BOILING, MOST, PLATE, PROBLEMS, STEP, play

import acquire

BAYBE = json.loads(Path(__file__).with_name("baybe_rules.json").read_text())


def space_of(name: str) -> dict:
    if name == "plate":
        parameters = {key: {"type": "choice", "values": values, "shared": key == "T"} for key, values in PLATE.items()}
        return {"parameters": parameters, "forbid": [{"solvent": LOW_BOILING, "T": f"> {BOILS}"}]}
    amount = {"type": "float", "low": 0, "high": 1, "step": STEP if name == "formulation in steps" else None}
    return {
        "parameters": dict.fromkeys(INGREDIENTS, amount),
        "constraints": [" + ".join(INGREDIENTS) + " == 1"],
        "at_most": [{"count": MOST, "of": INGREDIENTS}],
    }


def run(name: str, seed: int, strategy: str | None) -> dict:
    campaign, asked = acquire.tune(space_of(name), maximize="y", seed=seed, strategy=strategy, db=":memory:"), []

    def ask(size: int) -> list[dict]:
        asked.append(campaign.ask(size))
        return [trial.parameters for trial in asked[-1]]

    return play(name, seed, ask, lambda ys: campaign.tell({t.id: y for t, y in zip(asked[-1], ys, strict=True)}))


def show(title: str, runs: list[dict]) -> None:
    regrets = [found["regret"] for found in runs]
    print(
        f"{title}, {len(runs)} seeds: median regret {np.median(regrets):.2f}, "
        f"mean {np.mean(regrets):.2f} ± {np.std(regrets, ddof=1) / len(runs) ** 0.5:.2f}; "
        f"{sum(found['broken'] for found in runs)} of {sum(found['proposals'] for found in runs):,} break a rule; "
        f"{np.median([found['seconds'] for found in runs]):.2f} s a batch",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, default=25)
    parser.add_argument("--strategy", help="such as random, for a baseline")
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    for name in options.problems:
        runs = [run(name, seed, options.strategy) for seed in range(options.seeds)]
        show(f"{name}, acquire", runs)
        if theirs := BAYBE.get(name):
            show(f"{name}, acquire on BayBE's seeds", runs[: len(theirs)])
            show(f"{name}, BayBE", theirs)


if __name__ == "__main__":
    main()
