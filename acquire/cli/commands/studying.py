"""The commands that study labelled rows, and store nothing."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import acquire
from acquire.cli import flags, output

if TYPE_CHECKING:
    pass

app = Typer()


@app.command()
def compare(
    pool: Annotated[str, Argument(metavar="POOL", help="Labelled rows, in any form that `run` takes.")],
    target: flags.Target = None,
    strategy: Annotated[str, Option(metavar="A,B", help="The strategies to compare with random.")] = "auto",
    seeds: Annotated[int, Option(metavar="N", help="Replays of each strategy.")] = 5,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="accuracy (default) or balanced_accuracy; rmse (default) or mae.")
    ] = None,
    test: flags.Test = None,
    id: flags.Id = None,
    ignore: flags.Ignore = None,
    types: flags.Types = None,
    text: flags.Text = None,
    encoder: flags.Encoder = None,
    task: flags.Task = None,
    surrogate: flags.Surrogate = None,
    settings: flags.Set = None,
    batch: flags.Batch = None,
    budget: flags.Budget = None,
    seed: flags.Seed = None,
    device: flags.Device = None,
    db: flags.UnusedDb = None,
    as_json: flags.AsJson = False,
) -> None:
    """Replay strategies on a labelled pool, and show the labels that each saves against random."""
    from acquire.cli.quality_views import show_comparison

    found = acquire.compare(
        pool, target, strategy=strategy, seeds=seeds, metric=metric, test=test, id=id, ignore=ignore, types=types,
        text=text, encoder=encoder, task=task, surrogate=surrogate, set=flags.settings_of(settings), batch=batch,
        budget=budget, seed=seed, device=device,
    )  # fmt: skip
    (output.document if as_json else show_comparison)(found)
