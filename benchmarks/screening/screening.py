"""Screening beside ASReview and buscarpy: screening.py DATA_FOLDER [reviews|generated|stops|speed]...

`reviews` and `generated` give the loss and the share read at the stop, against the peers' runs in peers.json. `stops`
counts early stops in simulated orders, and `speed` times a round. `triptans` was kept out of all tuning.
"""

import json
import logging
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from reviews import GENERATED, REVIEWS, finds_in, load, loss, start
from scipy.stats import hypergeom

import acquire
from acquire.evaluation.recall import Search, is_shown, rows_to_go

SEEDS, RECALL, RISK, KNOWN = 5, 0.95, 0.05, 2


def campaign_on(papers, is_relevant, seed, **options):
    """A screening with the default settings, which knows one relevant and one irrelevant paper."""
    order, answers = start(is_relevant, seed), np.where(is_relevant, "yes", "no")
    pool = pd.DataFrame({"text": (papers["title"] + " " + papers["abstract"]).str.strip(), "included": None})
    pool.loc[order, "included"] = answers[order]
    campaign = acquire.label(pool, "included", text="text", find="yes", seed=seed, db=":memory:", **options)

    def play(size):
        ids = [int(proposal.id) for proposal in campaign.ask(size)]
        campaign.tell({id: answers[id] for id in ids})
        order.extend(ids)

    return play, order


def stop(finds, rows, batch):
    """Replay an order through the rule of `--until`, and return the papers read. The last batch may be short."""
    read = KNOWN
    while True:
        picked = [find - KNOWN for find in finds if KNOWN < find <= read]
        if not (more := rows_to_go(Search(picked, read - KNOWN, rows - read, known=1), RECALL, RISK)):
            return read
        read += min(more, batch)


def compare(folder, names, **options):
    peers, table = json.loads(Path(__file__).with_name("peers.json").read_text()), []
    for name in names:
        papers, is_relevant, batch = load(folder, name)
        for seed, peer in enumerate(peers[name][:SEEDS]):
            play, order = campaign_on(papers, is_relevant, seed, **options)
            while is_relevant[order].sum() < is_relevant.sum():
                play(batch)
            finds, rows = finds_in(order, is_relevant), len(papers)
            read = stop(finds, rows, batch)
            table.append(
                {
                    "review": name,
                    "seed": seed,
                    "loss": loss(finds, rows),
                    "ASReview's": loss(peer["finds"], rows),
                    "read": read / rows,
                    "buscarpy's": peer["stop"] / rows,
                    "read in ASReview's order": stop(peer["finds"], rows, batch) / rows,
                    "recall": np.mean(np.array(finds) <= read),
                    "peers' recall": np.mean(np.array(peer["finds"]) <= peer["stop"]),
                }
            )
    runs = pd.DataFrame(table)
    means = runs.drop(columns="review").groupby("seed").mean().assign(review="mean")
    by_review = pd.concat([runs.drop(columns="seed"), means]).groupby("review", sort=False)
    print(by_review.agg(["mean", "sem"]).round(4).to_string(), "\nleast recall", runs["recall"].min(), flush=True)


def passes_once(search, recall, risk):
    """buscarpy's test, which takes the least p-value of all stretches and does not share its risk between looks."""
    missed = int(search.found / recall + 1) - search.found
    finds = np.arange(min(search.found, 2 * missed) + 1)  # Longer stretches could only make it stop sooner.
    runs = np.array([search.run(count) for count in finds])
    return search.found > 0 and hypergeom.cdf(finds, search.unread + runs, missed + finds, runs).min() < risk


def early_stops(rule, rows, count, share_ranked, odds, screenings=200):
    """The share of screenings that stop too early, when looked at after every row.

    `share_ranked` of the relevant rows are `odds` times as likely to be picked as any other row; the rest are not.
    """
    random, early = np.random.default_rng(0), 0
    weights = np.where(np.arange(rows) < share_ranked * count, odds, 1.0)
    for _ in range(screenings):
        finds = finds_in(np.argsort(random.exponential(1 / weights)), np.arange(rows) < count)
        # The evidence is strongest just before a find.
        moments = [(finds[:found], finds[found] - 1) for found in range(count) if found < RECALL * count]
        early += any(rule(Search(so_far, read, rows - read), RECALL, RISK) for so_far, read in reversed(moments))
    return early / screenings


def stops():
    orders = {"no better than random": (0, 1), "a tenth like noise": (0.9, 100), "all 5 times as likely": (1, 5)}
    for rows, count in ((850, 20), (400, 41), (1700, 45), (20_000, 400)):
        for rule in (is_shown, passes_once):
            print(rule.__name__, rows, count, {name: early_stops(rule, rows, count, *o) for name, o in orders.items()})


def speed(folder):
    """The CPU seconds of an ask and a tell of 10, on 2,000 abstracts, as the answers grow."""
    parts = [load(folder, name) for name in ("kitchenham", "nsaids")]
    papers = pd.concat([papers for papers, _, _ in parts], ignore_index=True)[:2000]
    play, order = campaign_on(papers, np.concatenate([labels for _, labels, _ in parts])[:2000], 0, until="recall=0.99")
    for answers in (50, 300, 1000, 1700):
        play(answers - len(order))
        started = time.process_time()
        for _ in range(5):
            play(10)
        print(f"after {answers} answers: {(time.process_time() - started) / 5:.3f} s")


if __name__ == "__main__":
    logging.getLogger("acquire").setLevel(logging.ERROR)
    folder = sys.argv[1]
    steps = {
        "reviews": lambda: compare(folder, REVIEWS),
        "generated": lambda: compare(folder, [GENERATED], encoder="tfidf"),  # Its words are made up.
        "stops": stops,
        "speed": lambda: speed(folder),
    }
    for step in sys.argv[2:] or steps:
        steps[step]()
