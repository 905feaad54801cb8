"""A stand-in for the lab bench: `python bench.py FILE` fills in a batch's yields. See docs/tutorials/lab_screen.md.

The yields come from a made-up formula, with noise of 2 points. The true best is 92%, give or take that noise.
"""

import csv
import math
import random
import sys

# Each catalyst's best temperature and highest yield, and each solvent's effect.
CATALYSTS = {"A": (60, 60), "B": (95, 94), "C": (80, 75)}
SOLVENTS = {"THF": 0.7, "toluene": 0.8, "dioxane": 1.0}


def measure(row: dict) -> float:
    best_temperature, peak = CATALYSTS[row["catalyst"]]
    warmth = math.exp(-(((float(row["temperature"]) - best_temperature) / 40) ** 2))
    conversion = 1 - math.exp(-float(row["hours"]) / 2)
    noise = random.Random(row["id"]).gauss(0, 2)
    return round(max(peak * SOLVENTS[row["solvent"]] * warmth * conversion + noise, 0), 1)


with open(sys.argv[1], newline="", encoding="utf-8-sig") as file:
    batch = [row | {"yield": measure(row)} for row in csv.DictReader(file)]
with open(sys.argv[1], "w", newline="", encoding="utf-8") as file:
    writer = csv.DictWriter(file, list(batch[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(batch)
