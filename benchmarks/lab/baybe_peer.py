"""Runs BayBE with its defaults on the measured screens, and caches the rows that it tried in baybe.json.

BayBE needs an environment of its own: `pip install 'baybe[chem]'`. Screens that are cached are not run again.
"""

import argparse
import json
import time
import warnings
from importlib.metadata import version
from pathlib import Path

from screens import BATCH, Screen, measured, published

CACHE = Path(__file__).with_name("baybe.json")
SEEDS = {"direct arylation": 40, "perovskite": 12, "crossed barrel": 10}
SEEDS_FOR_OTHERS = 10


def search_space(screen: Screen):
    from baybe.parameters import NumericalDiscreteParameter, SubstanceParameter
    from baybe.searchspace import SearchSpace

    parameters = [
        SubstanceParameter(name, screen.smiles[name])
        if name in screen.smiles
        else NumericalDiscreteParameter(name, sorted(set(screen.rows[name])))
        for name in screen.rows
    ]
    return SearchSpace.from_dataframe(screen.rows, parameters)


def tried_rows(screen: Screen, space, seed: int) -> list[int]:
    from baybe import Campaign, Settings
    from baybe.targets import NumericalTarget

    table, tried = screen.rows.assign(gain=screen.gains, row=range(len(screen.rows))), []
    with Settings(random_seed=seed):
        campaign = Campaign(space, NumericalTarget("gain").to_objective())
        while not screen.is_over(tried):
            told = campaign.recommend(BATCH).merge(table)
            campaign.add_measurements(told.drop(columns="row"))
            tried += told["row"].tolist()
    return tried


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the tables")
    parser.add_argument("--reactions", nargs="+", type=Path, default=[], help="more tables, as GAUCHE ships them")
    options = parser.parse_args()
    screens = measured(options.data) | {path.stem: published(path) for path in options.reactions}
    warnings.simplefilter("ignore")
    cached = json.loads(CACHE.read_text()) if CACHE.exists() else {}
    if cached.get("version") != version("baybe"):
        cached = {"version": version("baybe")}
    for name in [name for name in screens if name not in cached]:
        space, started = search_space(screens[name]), time.process_time()
        runs = [tried_rows(screens[name], space, seed) for seed in range(SEEDS.get(name, SEEDS_FOR_OTHERS))]
        seconds = (time.process_time() - started) * BATCH / sum(map(len, runs))
        cached[name] = {"seconds a batch": round(seconds, 2), "runs": runs}
        lines = [f'"{key}": {json.dumps(value)}' for key, value in cached.items()]
        CACHE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
