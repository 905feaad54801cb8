"""Three weeks of a coupling screen, kept in .xlsx files. A formula stands in for the bench, so the yields are made up.

Each week is one plate of eight reactions at one temperature. The script does what a chemist would do with:

    acquire ask --given lot=A --out week-2.xlsx
    acquire tell week-2.xlsx
    ...
    acquire best
    acquire export --out screen.xlsx
"""

import math
import random
from pathlib import Path

import pandas as pd

import acquire

SPACE = """
parameters:
  ligand: {type: choice, values: [XPhos, SPhos, PPh3, dppf]}
  solvent: {type: choice, values: [THF, dioxane, toluene]}
  T: {type: float, low: 40, high: 110, step: 5, shared: true}   # the block heats the whole plate
  base: {type: float, low: 1, high: 3, step: 0.25}
  lot: {type: choice, values: [A, B], context: true}            # whichever bottle of catalyst is open
  humidity: {type: float, low: 0, high: 100, context: true}     # read off the wall on the day
forbid: [{solvent: THF, T: "> 65"}]                             # it would boil
maximize: [yield]
results: {yield: {low: 0, high: 100}}
"""
LIGANDS = {"XPhos": 95, "SPhos": 84, "PPh3": 41, "dppf": 63}
SOLVENTS = {"THF": 0.9, "dioxane": 1.0, "toluene": 0.7}


def run_reaction(row) -> float:
    shape = math.exp(-(((row["T"] - 85) / 50) ** 2) - ((row["base"] - 2.25) / 2) ** 2)
    wear = (1.0 if row["lot"] == "A" else 0.95) * (1 - row["humidity"] / 500)
    return round(max(LIGANDS[row["ligand"]] * SOLVENTS[row["solvent"]] * shape * wear + random.gauss(0, 1.5), 0), 1)


def fill_in(file: str, humidity: float) -> pd.DataFrame:
    """Open a week's sheet, and enter the day's humidity and the yields. There is a new column for notes."""
    sheet = pd.read_excel(file, engine="calamine").assign(humidity=humidity, notes="")
    sheet["yield"] = sheet.apply(run_reaction, axis=1).astype(object)
    return sheet


def hand_in(sheet: pd.DataFrame, file: str) -> None:
    sheet.to_excel(file, index=False)
    told = acquire.resume().tell(file)
    best = acquire.resume().status()["best"][0]
    print(f"{file}: {told['new']} new, {told['corrected']} corrected. The best is {best['answer']['yield']}%.")


random.seed(0)
Path("coupling.yaml").write_text(SPACE)
acquire.tune("coupling.yaml", batch=8)

# Week 1: one vial cracks, and a yield is typed with its point in the wrong place.
acquire.resume().ask(given={"lot": "A"}, out="week-1.xlsx")
first = fill_in("week-1.xlsx", humidity=38)
first.loc[2, ["yield", "notes"]] = "failed", "vial cracked"
measured = first.loc[5, "yield"]
first.loc[5, "yield"] = round(measured / 10, 2)
hand_in(first, "week-1.xlsx")

# Week 2: the slip is found, and the old sheet is handed in again. One reaction gets more base than was planned.
first.loc[5, ["yield", "notes"]] = measured, "checked against the chromatogram"
hand_in(first, "week-1.xlsx")
acquire.resume().ask(given={"lot": "A"}, out="week-2.xlsx")
second = fill_in("week-2.xlsx", humidity=61).astype({"base": float})
second.loc[0, ["base", "notes"]] = 2.6, "weighed out 2.6 equivalents"
second.loc[0, "yield"] = run_reaction(second.loc[0])
hand_in(second, "week-2.xlsx")

# Week 3: a new bottle of catalyst.
acquire.resume().ask(given={"lot": "B"}, out="week-3.xlsx")
hand_in(fill_in("week-3.xlsx", humidity=45), "week-3.xlsx")

campaign = acquire.resume()
campaign.export("screen.xlsx")
print(campaign.best()["best"][0]["parameters"])
print(campaign.advise()["evidence"])
