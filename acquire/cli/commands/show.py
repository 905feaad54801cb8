"""The commands that show or save what a campaign holds."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, Typer

import acquire
from acquire.cli import flags, output
from acquire.cli.views import status as views
from acquire.cli.views.labelling import estimate
from acquire.errors import as_typed, counted, without_passwords
from acquire.evaluation.naming import counted_labels
from acquire.loops.tuning.wording import sentence
from acquire.tasks import task_named

if TYPE_CHECKING:
    from acquire.storage.store import Store

app = Typer()
_EXPORTED = {"row": "answered row", "trial": "finished trial", "choice": "choice"}


@app.command()
def status(
    bare_name: flags.BareName = None, name: flags.Name = None, db: flags.Db = None, as_json: flags.AsJson = False
) -> None:
    """Show where a campaign stands."""
    from acquire.loops.core import status as reports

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
    from acquire.loops.core import status as reports

    (output.document if as_json else views.show_history)(_read(reports.history, db, flags.one_name(bare_name, name)))


@app.command()
def best(
    bare_name: flags.BareName = None, name: flags.Name = None, db: flags.Db = None, as_json: flags.AsJson = False
) -> None:
    """Show a tuning campaign's best trial, or its Pareto set."""
    from acquire.cli.views.tuning import show_best

    campaign = flags.tuning(acquire.resume(flags.one_name(bare_name, name), db=db), "`best`")
    advice = campaign.advise()
    if as_json:
        output.document(campaign.best())
    else:
        show_best(campaign.best(), campaign.status())
        output.say(f"\n{sentence(advice)}")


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
    """List likely wrong labels, and disagreements between people."""
    from acquire.cli.views.labelling import show_review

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
    every_row: Annotated[
        bool,
        Option(
            "--all",
            help="Write the unanswered rows too, labelled by the model, and each label's source. "
            "For tuning, write every trial and its state.",
        ),
    ] = False,
    model: Annotated[str | None, Option(metavar="DIR", help="A folder to write the model to.")] = None,
    train_on_all: Annotated[
        bool, Option("--train-on-all", help="Train on the audit rows too. Rules out --max-error and --coverage.")
    ] = False,
    device: flags.Device = None,
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Write the answers to a file, or the model to a folder. For tuning, a .json file is an Ax snapshot."""
    if every_row and out is None:
        raise acquire.InputError("--all needs a file to write the rows to. Add --out labels.csv.")
    if model is None and (out is None or train_on_all):
        raise acquire.InputError("export needs something to write. Add --out labels.csv, or --model DIR.")
    campaign = acquire.resume(flags.one_name(bare_name, name), db=db)
    done: dict[str, Any] = {"name": campaign.name, "file": out, "rows": None, "model": model}
    writes_all_trials = every_row and isinstance(campaign, acquire.TuningCampaign)
    labelling = flags.labelling(campaign, "--all") if every_row and not writes_all_trials else None
    if model is not None:
        from acquire.models.folder import writable_folder

        writable_folder(model)
        options = {"train_on_all": True} if train_on_all and flags.labelling(campaign, "--train-on-all") else {}
        fitted = flags.with_model(campaign).model(device=device, **options)
    if labelling is not None:
        done["rows"], status = len(labelling.export(out, all=True, device=device)), campaign.status()
        done["dataset_error"] = status["dataset_error"]
        _say_all_rows_written(status, done["rows"], out, stderr=as_json)
    elif writes_all_trials:
        done["rows"] = len(flags.tuning(campaign, "--all").export(out, all=True))
        output.say(f"Wrote {counted(done['rows'], 'trial')} to {out}.", stderr=as_json)
    elif out is not None:
        done["rows"], noun = len(campaign.export(out)), views.noun(campaign.status())
        output.say(f"Wrote {counted(done['rows'], _EXPORTED[noun])} to {out}.", stderr=as_json)
    if model is not None:
        fitted.save(model)
        done["about"] = fitted.about
        _say_model_written(done["about"], model, stderr=as_json)
    if as_json:
        output.document(done)


def _say_all_rows_written(status: views.Json, rows: int, out: str | None, *, stderr: bool) -> None:
    answered = [own["answered"] for own in (status["targets"] or {}).values()] or [status["done"] + status["known"]]
    guessed = rows - min(answered)
    output.say(f"Wrote {counted(rows, 'row')} to {out}; the model labelled {guessed:,}.", stderr=stderr)
    if guessed and task_named(status["task"]).has_one_class:
        error = counted_labels(status).get("dataset_error", "unchecked; --until error=0.02 would bound the error")
        output.say(f"The whole data set: {error}.", stderr=stderr)


def _say_model_written(about: views.Json, folder: str, *, stderr: bool) -> None:
    labels = counted(about["labels"], "answer")
    audit = f", with {counted(about['audit_rows'], 'random row')} to calibrate by" if about["audit_rows"] else ""
    output.say(f"Wrote {about['surrogate']}, fitted on {labels}{audit}, to {folder}.", stderr=stderr)
    if quality := about.get("quality"):
        rows = counted(quality["rows"], f"{quality['source']} row")
        output.say(" ".join([f"It has {estimate(quality)} on {rows}.", *quality["notes"]]), stderr=stderr)
    output.say(f"Use it with: {as_typed(['acquire', 'predict', 'FILE', '--model', folder])} --out FILE", stderr=stderr)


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
    from acquire.loops.core.status import report_of
    from acquire.storage.database import Database

    return report_of(Database(db), name, report)
