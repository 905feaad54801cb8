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

app = Typer(
    help="Decide what to label next. Try `acquire run` for a demo.",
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
    id: Annotated[str | None, Option(metavar="COL", help="The column of ids. Default: id, or row numbers.")] = None,
    ignore: Annotated[str | None, Option(metavar="A,B", help="Columns to show, but not to learn from.")] = None,
    types: Annotated[
        str | None, Option(metavar="COL=TYPE,...", help="Read columns as number, category or date. Default: inferred.")
    ] = None,
    task: Annotated[str | None, Option(metavar="classify|regress", help="Default: from the known answers.")] = None,
    classes: flags.Classes = None,
    strategy: flags.Strategy = None,
    surrogate: flags.Surrogate = None,
    settings: flags.Set = None,
    batch: flags.Batch = None,
    budget: flags.Budget = None,
    simulate: Annotated[
        bool, Option("--simulate", help="Hide the pool's answers, and reveal each when asked.")
    ] = False,
    labeller: flags.Labeller = None,
    no_prompt: flags.NoPrompt = False,
    test: Annotated[str | None, Option(metavar="FILE", help="Labelled rows that grade each round.")] = None,
    audit: Annotated[float | None, Option(metavar="SHARE", help="Only 0 in this version.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Default: 0.")] = None,
    device: flags.Device = None,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Default: the pool file's stem.")] = None,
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
    device: flags.Device = None,
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Carry a campaign on. Flags left out keep their stored values."""
    from acquire.cli.driving import drive

    campaign = acquire.resume(
        flags.one_name(bare_name, name), classes=classes, strategy=strategy, surrogate=surrogate,
        set=flags.settings_of(settings), batch=batch, budget=budget, labeller=labeller, device=device, db=db,
    )  # fmt: skip
    drive(campaign, views.Hints(db, campaign.name), no_prompt=no_prompt, as_json=as_json)


@app.command()
def ask(
    bare_name: flags.BareName = None,
    batch: Annotated[int | None, Option(metavar="N", help="Rows to ask for, this time only.")] = None,
    pending: Annotated[bool, Option("--pending", help="The outstanding rows again, and no new ones.")] = False,
    out: flags.Out = None,
    device: flags.Device = None,
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Write the next rows to label to a file."""
    from acquire.cli.driving import announce

    campaign = acquire.resume(flags.one_name(bare_name, name), db=db)
    proposals = campaign.ask(batch, pending=pending, out=out, device=device)
    status, hints = campaign.status(), views.Hints(db, campaign.name)
    if proposals and not out and not as_json:
        out = campaign._hand_out(proposals)
    if not proposals:
        cause = "No rows are pending." if pending else "Nothing more can be asked for."
        output.say(f"{cause} {hints.next_step(status)}", stderr=as_json)
    elif out:
        announce(out, len(proposals), status["target"], hints, stderr=as_json)
    if as_json:
        output.document(status | {"file": out, "proposals": [asdict(proposal) for proposal in proposals]})


@app.command()
def tell(
    file: Annotated[str, Argument(metavar="FILE", help="A table with `id` and the target's column.")],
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
    ids: Annotated[list[str], Argument(metavar="ID...", help="Ids of pending rows.")],
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Set aside pending rows that cannot be labelled."""
    campaign = acquire.resume(name, db=db)
    campaign.skip(ids)
    _report(campaign, db, {}, f"Skipped {counted(len(set(ids)), 'row')}.", as_json)


@app.command()
def add(
    file: Annotated[str, Argument(metavar="FILE", help="Rows like the pool's. Those it has already are left alone.")],
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Add rows to the pool."""
    campaign = acquire.resume(name, db=db)
    counts = campaign.add(file)
    summary = f"Added {counted(counts['added'], 'row')}; the pool had {counts['already_there']:,} already"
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
    """Write every answered row, with its label, to a file."""
    if out is None:
        raise acquire.InputError("export needs a file to write. Add --out labels.csv.")
    campaign = acquire.resume(flags.one_name(bare_name, name), db=db)
    rows = len(campaign.export(out))
    if as_json:
        output.document({"name": campaign.name, "file": out, "rows": rows})
    else:
        output.say(f"Wrote {counted(rows, 'answered row')} to {out}.")


def _read(report: "Callable[[Store, int], dict[str, Any]]", db: str | None, name: str | None) -> dict[str, Any]:
    """A report straight from the store; a campaign object would import pandas."""
    from acquire.loops.lookup import find_campaign
    from acquire.storage.database import Database

    database = Database(db)
    record = find_campaign(database, name)
    with database.read() as store:
        return report(store, record.id)


def _report(
    campaign: "acquire.LabellingCampaign", db: str | None, counts: dict[str, Any], summary: str, as_json: bool
) -> None:
    status = campaign.status()
    if as_json:
        output.document(status | counts)
    else:
        output.say(f"{summary} Now {status['done']:,} done and {status['pending']:,} pending.")
        output.say(views.Hints(db, campaign.name).next_step(status))
