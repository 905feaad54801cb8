"""Label scikit-learn's wine data from Python, stopping and resuming on the way."""

import tempfile

from sklearn.datasets import load_wine

import acquire

wines = load_wine(as_frame=True).frame.sample(frac=1, random_state=0).reset_index(drop=True)
pool, test = wines[:120], wines[120:]


def taste(proposal: acquire.Proposal) -> int:
    """Stands in for whoever labels. With no id column, an id is the row's position."""
    return pool["target"][int(proposal.id)]


with tempfile.TemporaryDirectory() as folder:
    db = f"{folder}/wine.db"
    campaign = acquire.label(pool.assign(target=None), "target", test=test, batch=6, budget=24, db=db)
    campaign.tell({proposal.id: taste(proposal) for proposal in campaign.ask()})

    campaign = acquire.resume(db=db)  # This could be another process, days later.
    while batch := campaign.ask():
        campaign.tell({proposal.id: taste(proposal) for proposal in batch})

    for round in campaign.history()["rounds"]:
        print(f"{round['done']} labels: accuracy {round['metrics']['accuracy']:.1%}")
