"""Runs BayBE with its defaults on the problems with rules, and caches each run in baybe_rules.json.

BayBE needs an environment of its own: `pip install baybe`.
"""

import argparse
import json
import warnings
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from rule_problems import BOILS, INGREDIENTS, LOW_BOILING, MOST, PLATE, PROBLEMS, STEP, mixtures, play

CACHE = Path(__file__).with_name("baybe_rules.json")


def search_space(name: str):
    from baybe import constraints as c
    from baybe.parameters import CategoricalParameter, NumericalContinuousParameter, NumericalDiscreteParameter
    from baybe.searchspace import SearchSpace

    if name == "formulation":
        rules = [
            c.ContinuousLinearConstraint(INGREDIENTS, "=", rhs=1),
            c.ContinuousCardinalityConstraint(INGREDIENTS, min_cardinality=1, max_cardinality=MOST),
        ]
        return SearchSpace.from_product([NumericalContinuousParameter(n, (0, 1)) for n in INGREDIENTS], rules)
    if name == "formulation in steps":
        rows = pd.DataFrame(mixtures(round(1 / STEP)), columns=INGREDIENTS)
        return SearchSpace.from_dataframe(rows, [NumericalDiscreteParameter(n, sorted(set(rows[n]))) for n in rows])
    parameters = [
        (CategoricalParameter if isinstance(values[0], str) else NumericalDiscreteParameter)(key, values)
        for key, values in PLATE.items()
    ]
    conditions = [c.SubSelectionCondition(LOW_BOILING), c.ThresholdCondition(BOILS, ">")]
    rules = [c.DiscreteExcludeConstraint(["solvent", "T"], conditions), c.DiscreteBatchConstraint(["T"])]
    return SearchSpace.from_product(parameters, rules)


def run(name: str, seed: int) -> dict:
    from baybe import Campaign, Settings
    from baybe.targets import NumericalTarget

    asked = []
    with Settings(random_seed=seed):
        campaign = Campaign(search_space(name), NumericalTarget("y").to_objective())

        def ask(size: int) -> list[dict]:
            asked.append(campaign.recommend(size))
            return asked[-1].to_dict("records")

        return play(name, seed, ask, lambda results: campaign.add_measurements(asked[-1].assign(y=results)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", choices=PROBLEMS)
    parser.add_argument("seeds", type=int)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cache = json.loads(CACHE.read_text()) if CACHE.exists() else {"version": version("baybe")}
    runs = cache.setdefault(options.problem, [])
    for seed in range(len(runs), options.seeds):
        runs.append(run(options.problem, seed))
        print(options.problem, seed, runs[-1], flush=True)
        CACHE.write_text("{\n" + ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in cache.items()) + "\n}\n")


if __name__ == "__main__":
    main()
