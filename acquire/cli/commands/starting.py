"""The commands that start a campaign, or carry one on."""

from typing import Annotated

from typer import Argument, Option, Typer

import acquire
from acquire.cli import flags, views

app = Typer()


@app.command()
def run(
    pool: Annotated[
        str | None,
        Argument(metavar="[POOL]", help="A table, an array, a file of texts or a folder of images. Default: a demo."),
    ] = None,
    target: flags.Target = None,
    id: flags.Id = None,
    ignore: flags.Ignore = None,
    types: flags.Types = None,
    text: flags.Text = None,
    encoder: flags.Encoder = None,
    task: flags.Task = None,
    classes: flags.Classes = None,
    strategy: flags.Strategy = None,
    surrogate: flags.Surrogate = None,
    settings: flags.Set = None,
    batch: flags.Batch = None,
    budget: flags.Budget = None,
    simulate: flags.Simulate = False,
    labeller: flags.Labeller = None,
    no_prompt: flags.NoPrompt = False,
    test: flags.Test = None,
    targets: Annotated[str | None, Option(metavar="FILE", help="For epig: rows whose predictions matter.")] = None,
    audit: flags.Audit = None,
    until: flags.Until = None,
    overlap: flags.Overlap = None,
    by: flags.By = None,
    seed: flags.Seed = None,
    device: flags.Device = None,
    name: flags.NewName = None,
    decimal: flags.Decimal = None,
    dates: flags.Dates = None,
    cluster: flags.Cluster = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Start a labelling campaign, or carry on the one of this name."""
    from acquire.cli.driving import drive

    campaign = acquire.label(
        pool, target, id=id, ignore=ignore, types=types, task=task, classes=classes, strategy=strategy,
        surrogate=surrogate, set=flags.settings_of(settings), batch=batch, budget=budget, simulate=simulate or None,
        labeller=labeller, test=test, audit=audit, seed=seed, device=device, name=name, db=db, text=text,
        encoder=encoder, targets=targets, until=until, overlap=overlap, cluster=cluster,
    )  # fmt: skip
    drive(campaign, views.Hints(db, campaign.name), no_prompt=no_prompt, as_json=as_json, by=by)


@app.command()
def tune(
    space: Annotated[str, Argument(metavar="SPACE", help="A YAML file of parameters, or a table of candidate rows.")],
    command: Annotated[
        list[str] | None, Argument(metavar="[-- COMMAND {parameter}...]", help="Runs a trial, and prints its results.")
    ] = None,
    minimize: Annotated[list[str] | None, Option(metavar="COL", help="A result to lower. May be repeated.")] = None,
    maximize: Annotated[list[str] | None, Option(metavar="COL", help="A result to raise. May be repeated.")] = None,
    require: Annotated[
        list[str] | None, Option(metavar="'COL <= N'", help="A limit on a result. May be repeated.")
    ] = None,
    id: flags.Id = None,
    ignore: flags.Ignore = None,
    types: flags.Types = None,
    descriptors: Annotated[
        list[str] | None, Option(metavar="COL=FILE", help="Numbers that describe a column's values. May be repeated.")
    ] = None,
    simulate: flags.Simulate = False,
    objective: flags.Objective = None,
    workers: flags.Workers = None,
    timeout: flags.Timeout = None,
    early_stop: flags.EarlyStop = None,
    replicates: flags.Replicates = None,
    strategy: flags.Strategy = None,
    surrogate: flags.Surrogate = None,
    settings: flags.Set = None,
    batch: flags.Batch = None,
    budget: flags.Budget = None,
    seed: flags.Seed = None,
    device: flags.Device = None,
    name: flags.NewName = None,
    decimal: flags.Decimal = None,
    dates: flags.Dates = None,
    cluster: flags.Cluster = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Start a tuning campaign, or carry on the one of this name."""
    from acquire.cli.driving import drive

    campaign = acquire.tune(
        space, minimize=minimize, maximize=maximize, require=require, id=id, ignore=ignore, types=types,
        descriptors=flags.settings_of(descriptors, "--descriptors", "COL=FILE"), simulate=simulate or None,
        command=command, objective=objective, workers=workers, timeout=timeout, early_stop=early_stop,
        replicates=replicates, strategy=strategy, surrogate=surrogate, set=flags.settings_of(settings), batch=batch,
        budget=budget, seed=seed, device=device, name=name, db=db, cluster=cluster,
    )  # fmt: skip
    drive(campaign, views.Hints(db, campaign.name), no_prompt=True, as_json=as_json)


@app.command()
def bandit(
    file: Annotated[
        str | None, Argument(metavar="[CONTEXTS]", help="A table with a row for each choice. Default: no context.")
    ] = None,
    actions: Annotated[str | None, Option(metavar="A,B", help="What can be chosen. More may be added later.")] = None,
    out: flags.Out = None,
    simulate: Annotated[bool, Option("--simulate", help="The table has a column of rewards for each action.")] = False,
    batch: Annotated[int | None, Option(metavar="N", help="Choices with no context, or in a simulated round.")] = None,
    budget: Annotated[int | None, Option(metavar="N", help="Steps to simulate. Default: 1,000.")] = None,
    window: Annotated[int | None, Option(metavar="N", help="Learn only from the last N rewards. 0 for all.")] = None,
    discount: Annotated[
        str | None, Option(metavar="FACTOR", help="Each newer reward fades the others by this.")
    ] = None,
    refit: Annotated[int | None, Option(metavar="N", help="Rewards between fits. Default: a tenth, up to 50.")] = None,
    ignore: flags.Ignore = None,
    strategy: flags.Strategy = None,
    surrogate: flags.Surrogate = None,
    settings: flags.Set = None,
    seed: flags.Seed = None,
    device: flags.Device = None,
    name: Annotated[str | None, Option(metavar="NAME", help="Default: bandit, or a simulated table's stem.")] = None,
    decimal: flags.Decimal = None,
    dates: flags.Dates = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Choose an action for each context, and learn from the rewards that `tell` brings."""
    from acquire.cli.driving import drive, hand_out
    from acquire.loops.bandit.contexts import check_choosing

    check_choosing(file, batch, out, simulate=simulate)
    campaign = acquire.bandit(
        actions, simulate=file if simulate else None, ignore=ignore, window=window, discount=discount, refit=refit,
        strategy=strategy, surrogate=surrogate, set=flags.settings_of(settings), batch=batch if simulate else None,
        budget=budget, seed=seed, device=device, name=name, db=db,
    )  # fmt: skip
    hints = views.Hints(db, campaign.name)
    if not simulate:
        hand_out(campaign, campaign.choose(file or batch or 1, out=out), out, hints, as_json=as_json)
        return
    drive(campaign, hints, no_prompt=True, as_json=as_json)
    if out:
        campaign.export(out)


@app.command()
def resume(
    bare_name: flags.BareName = None,
    budget: flags.Budget = None,
    batch: flags.Batch = None,
    classes: flags.Classes = None,
    strategy: flags.Strategy = None,
    surrogate: flags.Surrogate = None,
    settings: flags.Set = None,
    labeller: flags.Labeller = None,
    no_prompt: flags.NoPrompt = False,
    audit: flags.Audit = None,
    until: flags.Until = None,
    overlap: flags.Overlap = None,
    by: flags.By = None,
    objective: flags.Objective = None,
    workers: flags.Workers = None,
    timeout: flags.Timeout = None,
    early_stop: flags.EarlyStop = None,
    replicates: flags.Replicates = None,
    device: flags.Device = None,
    name: flags.Name = None,
    cluster: flags.Cluster = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Carry a campaign on. Flags left out keep their stored values."""
    from acquire.cli.driving import drive

    campaign = acquire.resume(
        flags.one_name(bare_name, name), classes=classes, strategy=strategy, surrogate=surrogate,
        set=flags.settings_of(settings), batch=batch, budget=budget, labeller=labeller, objective=objective,
        workers=workers, timeout=timeout, early_stop=early_stop, replicates=replicates, device=device, db=db,
        audit=audit, until=until, overlap=overlap, cluster=cluster,
    )  # fmt: skip
    flags.for_people(campaign, by=by)
    drive(campaign, views.Hints(db, campaign.name), no_prompt=no_prompt, as_json=as_json, by=by)
