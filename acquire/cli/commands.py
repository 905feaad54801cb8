"""The commands. What only some of them need is imported inside those, so that the others start quickly."""

from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

import acquire
from acquire.cli import flags, output, views
from acquire.errors import counted

if TYPE_CHECKING:
    from acquire.storage.store import Store

    Campaign = acquire.LabellingCampaign | acquire.TuningCampaign

app = Typer(
    help="Decide what to label or try next. Try `acquire run` for a demo.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        output.say(f"acquire {acquire.__version__}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    pool: Annotated[
        str | None,
        Argument(metavar="[POOL]", help="A CSV, TSV, xlsx, Parquet, JSON Lines, .npy or .npz file. Default: a demo."),
    ] = None,
    target: Annotated[str | None, Option(metavar="COL", help="The column of answers. Default: label.")] = None,
    id: flags.Id = None,
    ignore: flags.Ignore = None,
    types: flags.Types = None,
    task: Annotated[str | None, Option(metavar="classify|regress", help="Default: from the known answers.")] = None,
    classes: flags.Classes = None,
    strategy: flags.Strategy = None,
    surrogate: flags.Surrogate = None,
    settings: flags.Set = None,
    batch: flags.Batch = None,
    budget: flags.Budget = None,
    simulate: flags.Simulate = False,
    labeller: flags.Labeller = None,
    no_prompt: flags.NoPrompt = False,
    test: Annotated[str | None, Option(metavar="FILE", help="Labelled rows that grade each round.")] = None,
    audit: Annotated[float | None, Option(metavar="SHARE", help="Only 0 in this version.")] = None,
    seed: flags.Seed = None,
    device: flags.Device = None,
    name: flags.NewName = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Start a labelling campaign, or carry on the one of this name."""
    from acquire.cli.driving import drive

    campaign = acquire.label(
        pool, target, id=id, ignore=ignore, types=types, task=task, classes=classes, strategy=strategy,
        surrogate=surrogate, set=flags.settings_of(settings), batch=batch, budget=budget, simulate=simulate or None,
        labeller=labeller, test=test, audit=audit, seed=seed, device=device, name=name, db=db,
    )  # fmt: skip
    drive(campaign, views.Hints(db, campaign.name), no_prompt=no_prompt, as_json=as_json)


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
        budget=budget, seed=seed, device=device, name=name, db=db,
    )  # fmt: skip
    drive(campaign, views.Hints(db, campaign.name), no_prompt=True, as_json=as_json)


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
    objective: flags.Objective = None,
    workers: flags.Workers = None,
    timeout: flags.Timeout = None,
    early_stop: flags.EarlyStop = None,
    replicates: flags.Replicates = None,
    device: flags.Device = None,
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Carry a campaign on. Flags left out keep their stored values."""
    from acquire.cli.driving import drive

    campaign = acquire.resume(
        flags.one_name(bare_name, name), classes=classes, strategy=strategy, surrogate=surrogate,
        set=flags.settings_of(settings), batch=batch, budget=budget, labeller=labeller, objective=objective,
        workers=workers, timeout=timeout, early_stop=early_stop, replicates=replicates, device=device, db=db,
    )  # fmt: skip
    drive(campaign, views.Hints(db, campaign.name), no_prompt=no_prompt, as_json=as_json)


@app.command()
def ask(
    bare_name: flags.BareName = None,
    batch: Annotated[int | None, Option(metavar="N", help="Rows or trials to ask for, this time only.")] = None,
    pending: Annotated[bool, Option("--pending", help="The outstanding ones again, and no new ones.")] = False,
    out: flags.Out = None,
    device: flags.Device = None,
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Write the next rows to label, or trials to run, to a file."""
    from acquire.cli.driving import announce

    campaign: Any = acquire.resume(flags.one_name(bare_name, name), db=db)
    proposals = campaign.ask(batch, pending=pending, out=out, device=device)
    status, hints = campaign.status(), views.Hints(db, campaign.name)
    if proposals and not out and not as_json:
        out = campaign._hand_out(proposals)
    if not proposals:
        cause = f"No {views.noun(status)}s are pending." if pending else "Nothing more can be asked for."
        output.say(f"{cause} {hints.next_step(status)}", stderr=as_json)
    elif out:
        announce(out, len(proposals), status, hints, stderr=as_json)
    if as_json:
        output.document(status | {"file": out, "proposals": [asdict(proposal) for proposal in proposals]})


@app.command()
def tell(
    file: Annotated[str, Argument(metavar="FILE", help="A table with `id` and the answers' columns.")],
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Hand in answers: any of them, in any order."""
    campaign = acquire.resume(name, db=db)
    told = campaign.tell(file)
    others = {"corrected": "corrected", "unchanged": "stored already", "empty": "left empty"}
    summary = "".join(f", {told[key]:,} {words}" for key, words in others.items() if told[key])
    _report(campaign, db, {"told": told}, f"Stored {counted(told['new'], 'new answer')}{summary}.", as_json)


@app.command()
def skip(
    ids: Annotated[list[str], Argument(metavar="ID...", help="Ids of pending rows or trials.")],
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Set aside pending rows that cannot be labelled, or trials that cannot be run."""
    campaign = acquire.resume(name, db=db)
    campaign.skip(ids)
    _report(campaign, db, {}, f"Skipped {counted(len(set(ids)), views.noun(campaign.status()))}.", as_json)


@app.command()
def undo(
    ids: Annotated[list[str], Argument(metavar="ID...", help="Ids of answered or skipped rows or trials.")],
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Make answered or skipped rows or trials pending again. The history keeps their answers."""
    campaign = acquire.resume(name, db=db)
    campaign.undo(ids)
    _report(campaign, db, {}, f"Restored {counted(len(set(ids)), views.noun(campaign.status()))}.", as_json)


@app.command()
def add(
    file: Annotated[
        str, Argument(metavar="FILE", help="A table; for tuning, also an Optuna database or an Ax snapshot.")
    ],
    study: Annotated[str | None, Option(metavar="NAME", help="The Optuna study, if the file holds several.")] = None,
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Add rows to a pool or a table of candidates, or import earlier trials."""
    campaign = acquire.resume(name, db=db)
    counts = campaign.add(file) if study is None else _tuning(campaign, "--study").add(file, study=study)
    noun = views.noun(campaign.status())
    owner = "the pool" if noun == "row" else "the campaign"
    summary = f"Added {counted(counts['added'], noun)}; {owner} had {counts['already_there']:,} already"
    answers = f", and {counts['answers']:,} of those brought a new answer" if counts["answers"] else ""
    _report(campaign, db, counts, f"{summary}{answers}.", as_json)


@app.command()
def status(
    bare_name: flags.BareName = None, name: flags.Name = None, db: flags.Db = None, as_json: flags.AsJson = False
) -> None:
    """Show where a campaign stands."""
    from acquire.loops import reports

    report = _read(reports.status, db, flags.one_name(bare_name, name))
    if as_json:
        output.document(report)
    else:
        views.show_status(report, views.Hints(db, report["name"]))


@app.command()
def history(
    bare_name: flags.BareName = None, name: flags.Name = None, db: flags.Db = None, as_json: flags.AsJson = False
) -> None:
    """Show each round; with --json, each proposal too."""
    from acquire.loops import reports

    (output.document if as_json else views.show_history)(_read(reports.history, db, flags.one_name(bare_name, name)))


@app.command()
def best(
    bare_name: flags.BareName = None, name: flags.Name = None, db: flags.Db = None, as_json: flags.AsJson = False
) -> None:
    """Show a tuning campaign's best trial, or its Pareto set."""
    from acquire.cli.tuning_views import show_best

    campaign = _tuning(acquire.resume(flags.one_name(bare_name, name), db=db), "`best`")
    if as_json:
        output.document(campaign.best())
    else:
        show_best(campaign.best(), campaign.status())


@app.command("list")
def list_campaigns(db: flags.Db = None, as_json: flags.AsJson = False) -> None:
    """List the database's campaigns."""
    statuses = acquire.campaigns(db)
    if as_json:
        output.document({"campaigns": statuses})
    else:
        views.show_campaigns(statuses)


@app.command()
def methods(db: Annotated[str | None, Option(hidden=True)] = None, as_json: flags.AsJson = False) -> None:
    """List the surrogates, the strategies and their settings."""
    (output.document if as_json else views.show_methods)(acquire.methods())


@app.command()
def export(
    bare_name: flags.BareName = None,
    out: flags.Out = None,
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Write every answered row or finished trial to a file. For tuning, a .json file is an Ax snapshot."""
    if out is None:
        raise acquire.InputError("export needs a file to write. Add --out labels.csv.")
    campaign = acquire.resume(flags.one_name(bare_name, name), db=db)
    rows = len(campaign.export(out))
    if as_json:
        output.document({"name": campaign.name, "file": out, "rows": rows})
    else:
        noun = "answered row" if campaign.status()["kind"] == "labelling" else "finished trial"
        output.say(f"Wrote {counted(rows, noun)} to {out}.")


def _tuning(campaign: "Campaign", feature: str) -> "acquire.TuningCampaign":
    if not isinstance(campaign, acquire.TuningCampaign):
        raise acquire.InputError(f"{feature} is for tuning, and {campaign.name!r} labels rows. See `acquire status`.")
    return campaign


def _read(report: "Callable[[Store, int], dict[str, Any]]", db: str | None, name: str | None) -> dict[str, Any]:
    """A report straight from the store; a campaign object would import pandas."""
    from acquire.loops.lookup import find_campaign
    from acquire.storage.database import Database

    database = Database(db)
    record = find_campaign(database, name)
    with database.read() as store:
        return report(store, record.id)


def _report(campaign: "Campaign", db: str | None, counts: dict[str, Any], summary: str, as_json: bool) -> None:
    status = campaign.status()
    if as_json:
        output.document(status | counts)
    else:
        output.say(f"{summary} Now {status['done']:,} done and {status['pending']:,} pending.")
        output.say(views.Hints(db, campaign.name).next_step(status))
