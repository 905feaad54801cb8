"""A lab campaign by spreadsheet, with a formula standing in for the bench. The yields are made up.

It writes reactions.csv, a table of conditions to choose from, and then does what a chemist would do with:

    acquire tune reactions.csv --maximize "Yield (%)" --batch 4
    acquire tell reactions-batch-1.csv
    acquire ask
    acquire best
"""

import itertools
import math
import random

import pandas as pd

import acquire

YIELD = "Yield (%)"
# Each catalyst's best temperature and highest yield, and each solvent's effect.
CATALYSTS = {"A": (60, 62), "B": (100, 93), "C": (80, 78), "D": (120, 45)}
SOLVENTS = {"toluene": 0.8, "ethanol": 0.55, "dioxane": 1.0}


def run_experiment(row) -> float:
    best_temperature, peak = CATALYSTS[row["Catalyst"]]
    warmth = math.exp(-(((row["Temperature (C)"] - best_temperature) / 45) ** 2))
    conversion = 1 - math.exp(-row["Hours"] / 2)
    return round(max(peak * SOLVENTS[row["Solvent"]] * warmth * conversion + random.gauss(0, 2), 0), 1)


random.seed(0)
conditions = itertools.product(CATALYSTS, SOLVENTS, range(40, 141, 20), [1, 2, 4, 8])
table = pd.DataFrame(conditions, columns=["Catalyst", "Solvent", "Temperature (C)", "Hours"])
table.assign(**{YIELD: None}).to_csv("reactions.csv", index=False)

campaign = acquire.tune("reactions.csv", maximize=YIELD, batch=4, budget=28)
while campaign.ask(pending=True, out="bench.csv") or campaign.ask(out="bench.csv"):
    sheet = pd.read_csv("bench.csv")
    sheet[YIELD] = sheet.apply(run_experiment, axis=1)
    sheet.to_csv("bench.csv", index=False)
    campaign.tell("bench.csv")
    status = campaign.status()
    print(f"{status['done']} of {len(table)} experiments: best yield {status['metrics'][YIELD]}%")
print(campaign.best()["best"][0]["parameters"])
