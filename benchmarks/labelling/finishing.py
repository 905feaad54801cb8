"""Finishing a data set that a machine labelled first: the checks that it takes until 5% and 2% of labels are wrong.

Texts: 5,000 rows of CLINC150, each suggested the class whose name is nearest. Table: 3,000 rows of `letter`, suggested
by a logistic regression that saw 300 other rows. cleanlab ranks the labels by cross-validated probabilities, refitted
after each batch: with only the checked labels corrected, and with the issues that it finds relabelled too. That way
needs `pip install cleanlab`.
"""

import argparse
import logging
import time
import warnings
from bisect import bisect
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pools import TEXT_MODEL, clinc
from scipy.stats import binomtest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import acquire
from acquire.encoders.embedding_cache import Cache
from acquire.evaluation.sampling import Design
from acquire.loops.labelling.quality.tally import Entry, Tally
from acquire.loops.labelling.snapshot import Snapshot

TEXT_ROWS, TABLE_ROWS, BATCH, GOALS, GRADING_BUDGET = 5000, 3000, 100, (0.05, 0.02), 400


def texts(data: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows with their `label`, `machine` and `sure`, and their features."""
    rows = clinc(data, "train").sample(TEXT_ROWS, random_state=0).rename(columns={"intent": "label"})
    names = np.array(sorted(set(rows["label"])))
    x, named = embedded(list(rows["text"])), embedded([name.replace("_", " ") for name in names])
    return suggested(rows[["text", "label"]], names, x @ named.T), 10 * x


def embedded(texts: list[str]) -> np.ndarray:
    def encode() -> dict[str, np.ndarray]:
        from sentence_transformers import SentenceTransformer

        return {"vectors": SentenceTransformer(TEXT_MODEL).encode(texts, normalize_embeddings=True)}

    return Cache.of_user().arrays(["finishing benchmark", TEXT_MODEL, texts], encode)["vectors"]


def table(data: Path) -> tuple[pd.DataFrame, np.ndarray]:
    rows = pd.read_csv(data / "letter.csv").rename(columns={"letter": "label"}).sample(TABLE_ROWS + 300, random_state=0)
    x = StandardScaler().fit_transform(rows.drop(columns="label"))
    weak = LogisticRegression(max_iter=500).fit(x[TABLE_ROWS:], rows["label"][TABLE_ROWS:])
    return suggested(rows[:TABLE_ROWS], weak.classes_, weak.predict_proba(x[:TABLE_ROWS])), x[:TABLE_ROWS]


def suggested(rows: pd.DataFrame, names: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
    margins = np.diff(np.sort(scores)[:, -2:])[:, 0]
    return rows.assign(machine=names[scores.argmax(1)], sure=margins).reset_index(drop=True)


def start(rows: pd.DataFrame, seed: int, **options):
    known = {"suggestions": "machine", "suggestion_confidence": "sure"}
    return acquire.label(rows.assign(label=None), "label", batch=BATCH, seed=seed, db=":memory:", **known, **options)


def finish(rows: pd.DataFrame, goal: float, seed: int, fits: dict) -> tuple[dict[int, float], dict]:
    """Run to the goal. Gives the true error by the number of checks, and the last status.

    `fits` keeps this seed's models by their training rows. A check adds none, and all goals begin alike.
    """
    campaign, truth, errors = start(rows, seed, until=f"error={goal}"), rows["label"].to_numpy(), {}
    fitter = campaign._rounds.fitter
    fit = fitter.fit

    def fit_and_measure(snapshot: Snapshot, device: torch.device):
        """Measure each round's own model, as an export would fit it a second time."""
        if (training := tuple(snapshot.training)) not in fits:
            model, features = fit(snapshot, device), fitter.encoded(snapshot, device).features
            fits[training] = model, np.array([p["prediction"] for p in model.predict_pool(features)])
        model, labels = fits[training]
        errors[len(snapshot.answers)] = np.delete(labels != truth, list(snapshot.answers)).sum() / len(truth)
        return model

    fitter.fit = fit_and_measure
    while batch := campaign.ask():
        campaign.tell({proposal.id: truth[int(proposal.id)] for proposal in batch})
    status = campaign.status()
    errors[status["done"]] = (campaign.export(all=True)["label"].to_numpy() != truth).mean()
    return errors, status


def grading(rows: pd.DataFrame, seed: int) -> str:
    """Spend every answer on grading the suggestions, and say how many plain random rows give as narrow an interval."""
    campaign, accuracy = start(rows, seed, audit=1, budget=GRADING_BUDGET), (rows["machine"] == rows["label"]).mean()
    while batch := campaign.ask():
        campaign.tell({proposal.id: rows["label"][int(proposal.id)] for proposal in batch})
    low, high = campaign.status()["suggestions"]["interval"]

    def one_look(count: int) -> float:
        return np.ptp(binomtest(round(accuracy * count), count).proportion_ci())

    def any_look(count: int) -> float:
        """The same bets on even draws, with the true accuracy as the only model."""
        design, widths = Design(np.full(len(rows), 1 - accuracy), np.ones(len(rows))), []
        is_wrong, bet = (rows["machine"] != rows["label"]).to_numpy(), design.bet_for(count, 0.025)
        for drawn in (design.draw(count, seed) for seed in range(5)):
            entries = [
                Entry(row, "", 0, [*values, bet]) for row, values in zip(drawn, design.estimates(drawn), strict=True)
            ]
            found = Tally("", len(rows), {}, entries).count(lambda entry: bool(is_wrong[entry.id]), (0.025, 0.025))
            widths.append((found.high - found.low) / len(rows))
        return np.mean(widths)

    times = [
        bisect(range(10, len(rows), 10), low - high, key=lambda n: -width(n)) * 10 / GRADING_BUDGET
        for width in (one_look, any_look)
    ]
    plain = "plain sampling takes {:.2f} times the rows for one look, and {:.2f} for any number".format(*times)
    return f"{low:.1%} to {high:.1%}, truly {accuracy:.1%}; {plain}"


def by_cleanlab(rows: pd.DataFrame, x: np.ndarray, seed: int) -> list[dict[int, float]]:
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores
    from sklearn.model_selection import KFold

    warnings.simplefilter("ignore", ConvergenceWarning)  # Each fit goes on from where the last one stopped.
    names, truth = np.unique(rows["label"], return_inverse=True)
    labels, is_checked, plain, relabelled = np.searchsorted(names, rows["machine"]), np.zeros(len(rows), bool), {}, {}
    folds = [
        (LogisticRegression(max_iter=15, warm_start=True), *split)
        for split in KFold(3, shuffle=True, random_state=seed).split(x)
    ]
    while (labels != truth).mean() > min(GOALS):
        chances = np.zeros((len(rows), len(names)))
        for model, train, test in folds:
            if len(np.unique(labels[train])) != len(vars(model).get("classes_", ())):
                vars(model).pop("coef_", None)  # A warm start needs the same classes.
            model.fit(x[train], labels[train])
            chances[np.ix_(test, model.classes_)] = model.predict_proba(x[test])
        is_issue = find_label_issues(labels, chances, filter_by="confident_learning", n_jobs=1) & ~is_checked
        relabelled[int(is_checked.sum())] = (np.where(is_issue, chances.argmax(1), labels) != truth).mean()
        quality = np.where(is_checked, np.inf, get_label_quality_scores(labels, chances, method="normalized_margin"))
        some = np.argsort(quality)[:BATCH]
        is_checked[some], labels[some] = True, truth[some]
        plain[int(is_checked.sum())] = (labels != truth).mean()
    return [plain, plain | {checks: min(error, plain.get(checks, 1)) for checks, error in relabelled.items()}]


def checks_to(errors: dict[int, float]) -> list[int | None]:
    return [min((checks for checks, error in errors.items() if error <= goal), default=None) for goal in GOALS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sets", nargs="+", default=["texts", "table"])
    parser.add_argument("--ways", nargs="+", default=["0.05", "0.02", "cleanlab", "grading"], help="Goals, or these.")
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.getLogger("acquire").setLevel(logging.ERROR)
    for name in options.sets:
        rows, x = {"texts": texts, "table": table}[name](options.data)
        print(f"{name}: {(rows['machine'] != rows['label']).mean():.1%} of the suggestions are wrong", flush=True)
        for seed in options.seeds:
            fits = {}
            for way in options.ways:
                started = time.process_time()
                if way == "cleanlab":
                    found = "checks to 5% and 2%: {}, relabelled {}".format(*map(checks_to, by_cleanlab(rows, x, seed)))
                elif way == "grading":
                    found = grading(rows, seed)
                else:
                    errors, status = finish(rows, float(way), seed, fits)
                    shown = status["dataset_error"]
                    found = (
                        f"checks to 5% and 2%: {checks_to(errors)}; stopped at {status['done']}, "
                        f"{shown['rows']} in the last check, with {errors[status['done']]:.2%} wrong "
                        f"and at most {shown['interval'][1]:.2%} shown"
                    )
                print(f"  seed {seed}, {way}: {found} ({time.process_time() - started:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
