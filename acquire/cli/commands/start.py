"""The commands that start a campaign, or carry one on."""

from typing import Annotated

from typer import Argument, Option, Typer

import acquire
from acquire.cli import flags
from acquire.cli import rule_flags as rules
from acquire.cli.views import status

app = Typer()


@app.command()
def run(
    pool: Annotated[
        str | None,
        Argument(metavar="[POOL]", help="A table, an array, a file of texts or a folder of images. Default: a demo."),
    ] = None,
    target: flags.Targets = None,
    id: flags.Id = None,
    ignore: flags.Ignore = None,
    group: flags.Group = None,
    types: flags.Types = None,
    text: flags.Text = None,
    missing: flags.Missing = None,
    sheet: flags.Sheet = None,
    encoder: flags.Encoder = None,
    task: flags.Tasks = None,
    classes: flags.Classes = None,
    instructions: flags.Instructions = None,
    suggestions: flags.Suggestions = None,
    suggestion_confidence: flags.SuggestionConfidence = None,
    suggester: flags.Suggester = None,
    suggester_prompt: flags.SuggesterPrompt = None,
    max_calls: flags.MaxCalls = None,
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
    find: flags.Find = None,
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
    from acquire.cli.drive import drive

    campaign = acquire.label(
        pool, target, id=id, ignore=ignore, types=types, task=task, strategy=strategy,
        classes=flags.classes_of(classes),
        surrogate=surrogate, set=flags.settings_of(settings), batch=batch, budget=budget, simulate=simulate or None,
        labeller=labeller, test=test, audit=audit, seed=seed, device=device, name=name, db=db, text=text,
        encoder=encoder, targets=targets, until=until,
        find=find, overlap=overlap, cluster=cluster, missing=missing, sheet=sheet,
        suggestions=suggestions, suggestion_confidence=suggestion_confidence, group=group,
        suggester=suggester, suggester_prompt=suggester_prompt, max_calls=max_calls,
        instructions=flags.text_or_path(instructions),
    )  # fmt: skip
    drive(campaign, status.Hints(db, campaign.name), no_prompt=no_prompt, as_json=as_json, by=by)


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
    results: Annotated[
        list[str] | None, Option(metavar="COL=LOW:HIGH", help="A result's bounds, as in yield=0:100. May be repeated.")
    ] = None,
    match: rules.Match = None,
    weights: rules.Weights = None,
    forbid: rules.Forbid = None,
    at_most: rules.AtMost = None,
    shared: rules.Shared = None,
    context: rules.Context = None,
    given: rules.Given = None,
    id: flags.Id = None,
    ignore: flags.Ignore = None,
    types: flags.Types = None,
    missing: flags.Missing = None,
    sheet: flags.Sheet = None,
    descriptors: Annotated[
        list[str] | None, Option(metavar="COL=FILE", help="Numbers that describe a column's values. May be repeated.")
    ] = None,
    learn_from: Annotated[
        list[str] | None,
        Option("--from", metavar="NAME|FILE", help="Trials on a related problem, to learn from. May be repeated."),
    ] = None,
    simulate: flags.Simulate = False,
    objective: flags.Objective = None,
    workers: flags.Workers = None,
    timeout: flags.Timeout = None,
    time: flags.Time = None,
    metrics: flags.Metrics = None,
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
    from acquire.cli.drive import drive

    campaign = acquire.tune(
        space, minimize=minimize, maximize=maximize, require=require, id=id, ignore=ignore, types=types,
        results=flags.settings_of(results, "--results", "COL=LOW:HIGH"),
        **rules.keywords(match=match, weights=weights, forbid=forbid, at_most=at_most, shared=shared, context=context),
        descriptors=flags.settings_of(descriptors, "--descriptors", "COL=FILE"), simulate=simulate or None,
        command=command, objective=objective, workers=workers, timeout=timeout, early_stop=early_stop,
        time=time, metrics=metrics, learn_from=learn_from or None,
        given=flags.settings_of(given, "--given", "COL=VALUE"),
        replicates=replicates, strategy=strategy, surrogate=surrogate, set=flags.settings_of(settings), batch=batch,
        budget=budget, seed=seed, device=device, name=name, db=db, cluster=cluster, missing=missing, sheet=sheet,
    )  # fmt: skip
    drive(campaign, status.Hints(db, campaign.name), no_prompt=True, as_json=as_json, **rules.given(campaign, given))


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
        str | None, Option(metavar="FACTOR", help="Each new reward multiplies the older ones' weight by this.")
    ] = None,
    refit: Annotated[int | None, Option(metavar="N", help="Rewards between fits. Default: a tenth, up to 50.")] = None,
    ignore: flags.Ignore = None,
    types: flags.Types = None,
    sheet: flags.SheetForNow = None,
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
    """Choose an action for each context. `tell` brings the rewards to learn from."""
    from acquire.cli.drive import drive, hand_out
    from acquire.loops.bandit.contexts import check_choosing

    check_choosing(file, batch, out, simulate=simulate)
    campaign = acquire.bandit(
        actions, simulate=file if simulate else None, ignore=ignore, window=window, discount=discount, refit=refit,
        strategy=strategy, surrogate=surrogate, set=flags.settings_of(settings), batch=batch if simulate else None,
        budget=budget, seed=seed, device=device, name=name, db=db, types=types,
    )  # fmt: skip
    hints = status.Hints(db, campaign.name)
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
    instructions: flags.Instructions = None,
    missing: flags.Missing = None,
    strategy: flags.Strategy = None,
    surrogate: flags.Surrogate = None,
    settings: flags.Set = None,
    suggester: flags.Suggester = None,
    suggester_prompt: flags.SuggesterPrompt = None,
    max_calls: flags.MaxCalls = None,
    labeller: flags.Labeller = None,
    no_prompt: flags.NoPrompt = False,
    audit: flags.Audit = None,
    until: flags.Until = None,
    find: flags.Find = None,
    overlap: flags.Overlap = None,
    by: flags.By = None,
    objective: flags.Objective = None,
    workers: flags.Workers = None,
    timeout: flags.Timeout = None,
    time: flags.Time = None,
    metrics: flags.Metrics = None,
    early_stop: flags.EarlyStop = None,
    replicates: flags.Replicates = None,
    device: flags.Device = None,
    name: flags.Name = None,
    cluster: flags.Cluster = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Carry a campaign on. Flags left out keep their stored values."""
    from acquire.cli.drive import drive

    campaign = acquire.resume(
        flags.one_name(bare_name, name), classes=flags.classes_of(classes), strategy=strategy, surrogate=surrogate,
        set=flags.settings_of(settings), batch=batch, budget=budget, labeller=labeller, objective=objective,
        workers=workers, timeout=timeout, early_stop=early_stop, replicates=replicates, device=device, db=db,
        time=time, metrics=metrics,
        audit=audit, until=until,
        find=find, overlap=overlap, cluster=cluster, missing=missing,
        suggester=suggester, suggester_prompt=suggester_prompt, max_calls=max_calls,
        instructions=flags.text_or_path(instructions),
    )  # fmt: skip
    flags.for_people(campaign, by=by)
    drive(campaign, status.Hints(db, campaign.name), no_prompt=no_prompt, as_json=as_json, by=by)
