"""The commands that show or save what a campaign holds."""

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, Typer

import acquire
from acquire.cli import flags, output, views
from acquire.errors import counted, without_passwords

if TYPE_CHECKING:
    from acquire.storage.store import Store

app = Typer()
_EXPORTED = {"row": "answered row", "trial": "finished trial", "choice": "choice"}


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

    campaign = flags.tuning(acquire.resume(flags.one_name(bare_name, name), db=db), "`best`")
    if as_json:
        output.document(campaign.best())
    else:
        show_best(campaign.best(), campaign.status())


@app.command()
def review(
    bare_name: flags.BareName = None,
    top: Annotated[int, Option(metavar="N", help="How many doubtful labels to list.")] = 20,
    out: flags.Out = None,
    device: flags.Device = None,
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """List the labels that are most likely wrong, and those on which people disagree."""
    from acquire.cli.quality_views import show_review

    campaign = flags.labelling(acquire.resume(flags.one_name(bare_name, name), db=db), "`review`")
    found = campaign.review(top, out=out, device=device)
    if as_json:
        output.document(found | {"file": out})
    else:
        show_review(found, out, views.Hints(db, campaign.name).command)


@app.command("list")
def list_campaigns(db: flags.Db = None, as_json: flags.AsJson = False) -> None:
    """List the database's campaigns."""
    statuses = acquire.campaigns(db)
    if as_json:
        output.document({"campaigns": statuses})
    else:
        views.show_campaigns(statuses)


@app.command()
def methods(db: flags.UnusedDb = None, as_json: flags.AsJson = False) -> None:
    """List the surrogates, the strategies and their settings."""
    (output.document if as_json else views.show_methods)(acquire.methods())


@app.command()
def export(
    bare_name: flags.BareName = None,
    out: flags.Out = None,
    model: Annotated[str | None, Option(metavar="DIR", help="A folder to write the model to.")] = None,
    train_on_all: Annotated[
        bool, Option("--train-on-all", help="Train on the audit rows too, and give up the guarantees.")
    ] = False,
    device: flags.Device = None,
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Write the answers to a file, or the model to a folder. For tuning, a .json file is an Ax snapshot."""
    if model is None and (out is None or train_on_all):
        raise acquire.InputError("export needs something to write. Add --out labels.csv, or --model DIR.")
    campaign = acquire.resume(flags.one_name(bare_name, name), db=db)
    done: dict[str, Any] = {"name": campaign.name, "file": out, "rows": None, "model": model}
    if model is not None:
        from acquire.models.folder import writable_folder

        writable_folder(model)
        options = {"train_on_all": True} if train_on_all and flags.labelling(campaign, "--train-on-all") else {}
        fitted = flags.with_model(campaign).model(device=device, **options)
    if out is not None:
        done["rows"], noun = len(campaign.export(out)), views.noun(campaign.status())
        output.say(f"Wrote {counted(done['rows'], _EXPORTED[noun])} to {out}.", stderr=as_json)
    if model is not None:
        fitted.save(model)
        done["about"] = about = fitted.about
        audit = f", with {counted(about['audit_rows'], 'random row')} to calibrate by" * bool(about["audit_rows"])
        output.say(
            f"Wrote {about['surrogate']}, fitted on {counted(about['labels'], 'answer')}{audit}, to {model}.",
            stderr=as_json,
        )
        output.say(
            f"Use it with: {shlex.join(['acquire', 'predict', 'FILE', '--model', model])} --out FILE", stderr=as_json
        )
    if as_json:
        output.document(done)


@app.command()
def copy(
    bare_name: flags.BareName = None,
    to: Annotated[str | None, Option(metavar="PATH|URL", help="The database to copy into.")] = None,
    new_name: Annotated[str | None, Option("--as", metavar="NAME", help="The copy's name. Default: the same.")] = None,
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Copy a campaign, with its whole history, into another database. That is also how to back it up."""
    copied = acquire.copy(flags.one_name(bare_name, name), to=to, new_name=new_name, db=db)
    if as_json:
        output.document(copied)
    else:
        output.say(
            f"Copied {counted(copied['done'], 'answer')} as {copied['name']!r} to {without_passwords(to or '')}."
        )


def _read(report: "Callable[[Store, int], dict[str, Any]]", db: str | None, name: str | None) -> dict[str, Any]:
    """A report straight from the store; a campaign object would import pandas."""
    from acquire.loops.reports import report_of
    from acquire.storage.database import Database

    return report_of(Database(db), name, report)
