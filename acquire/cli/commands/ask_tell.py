"""The commands that hand rows or trials out, and take answers in."""

from typing import Annotated, Any

from typer import Argument, Option, Typer

import acquire
from acquire.cli import flags, output, rule_flags
from acquire.cli.views import status as views
from acquire.errors import counted
from acquire.loops.tuning.wording import sentence

app = Typer()


@app.command()
def ask(
    bare_name: flags.BareName = None,
    batch: Annotated[int | None, Option(metavar="N", help="Rows or trials to ask for, this time only.")] = None,
    pending: Annotated[bool, Option("--pending", help="The outstanding ones again, and no new ones.")] = False,
    given: rule_flags.Given = None,
    out: flags.Out = None,
    by: flags.By = None,
    hold: Annotated[
        str | None, Option(metavar="TIME", help="After this long, as in 2h or 3d, the rows go to whoever asks next.")
    ] = None,
    device: flags.Device = None,
    name: flags.Name = None,
    cluster: flags.Cluster = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Write the next rows to label, or trials to run, to a file."""
    from acquire.cli.drive import hand_out

    campaign = acquire.resume(flags.one_name(bare_name, name), db=db, cluster=cluster)
    options = flags.for_people(campaign, by=by, hold=hold) | rule_flags.given(campaign, given)
    proposals = campaign.ask(batch, pending=pending, out=out, device=device, **options)
    hand_out(campaign, proposals, out, views.Hints(db, campaign.name), as_json=as_json, by=by, pending=pending)


@app.command()
def tell(
    file: Annotated[str, Argument(metavar="FILE", help="A table with `id` and the answers' columns.")],
    overrule: Annotated[
        bool,
        Option("--overrule", help="Take this file's values even where they were changed since it was last told."),
    ] = False,
    by: flags.By = None,
    name: flags.Name = None,
    missing: flags.MissingForNow = None,
    sheet: flags.SheetForNow = None,
    decimal: flags.Decimal = None,
    dates: flags.Dates = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Hand in answers: any of them, in any order."""
    campaign = acquire.resume(name, db=db)
    told = campaign.tell(file, overrule=overrule, **flags.for_people(campaign, by=by))
    others = {"corrected": "corrected", "unchanged": "stored already", "empty": "left empty"}
    summary = "".join(f", {told[key]:,} {words}" for key, words in others.items() if told[key])
    _report(campaign, db, {"told": told}, f"Stored {counted(told['new'], 'new answer')}{summary}.", as_json)


@app.command()
def skip(
    ids: Annotated[list[str], Argument(metavar="ID...", help="Ids of pending rows or trials.")],
    by: flags.By = None,
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Set pending rows or trials aside. They cost no budget, and are not proposed again."""
    campaign = acquire.resume(name, db=db)
    campaign.skip(ids, **flags.for_people(campaign, by=by))
    _report(campaign, db, {}, f"Skipped {counted(len(set(ids)), views.noun(campaign.status()))}.", as_json)


@app.command()
def undo(
    ids: Annotated[list[str], Argument(metavar="ID...", help="Ids of answered or skipped rows or trials.")],
    by: flags.By = None,
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Make answered or skipped rows or trials pending again. The history keeps their answers."""
    campaign = acquire.resume(name, db=db)
    campaign.undo(ids, **flags.for_people(campaign, by=by))
    _report(campaign, db, {}, f"Restored {counted(len(set(ids)), views.noun(campaign.status()))}.", as_json)


@app.command()
def release(
    ids: Annotated[list[str] | None, Argument(metavar="[ID...]", help="Default: all of that person's rows.")] = None,
    by: flags.By = None,
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Give pending rows up, to whoever asks next."""
    campaign = flags.labelling(acquire.resume(name, db=db), "`release`")
    count = campaign.release(ids or (), by=by)
    _report(campaign, db, {"released": count}, f"Released {counted(count, 'row')}.", as_json)


@app.command()
def add(
    file: Annotated[
        str, Argument(metavar="FILE", help="More rows; for tuning, also an Optuna database or an Ax snapshot.")
    ],
    study: Annotated[str | None, Option(metavar="NAME", help="The Optuna study, if the file holds several.")] = None,
    name: flags.Name = None,
    missing: flags.MissingForNow = None,
    sheet: flags.SheetForNow = None,
    decimal: flags.Decimal = None,
    dates: flags.Dates = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Add rows or trials to a campaign. Earlier trials are imported, and those with no result are run next.

    Imported trials count as the campaign's own. For those of another problem or data set, use `tune --from`.
    """
    campaign = acquire.resume(name, db=db)
    if isinstance(campaign, acquire.BanditCampaign):
        raise acquire.InputError(f"{campaign.name!r} is a bandit. Give it contexts with `acquire bandit FILE`.")
    counts = campaign.add(file) if study is None else flags.tuning(campaign, "--study").add(file, study=study)
    noun = views.noun(campaign.status())
    owner = "the pool" if noun == "row" else "the campaign"
    summary = f"Added {counted(counts['added'], noun)}; {owner} had {counts['already_there']:,} already"
    answers = f", and {counts['answers']:,} of those brought a new answer" if counts["answers"] else ""
    others = {"queued": "will be run next", "left_out": "left out"}
    rest = "".join(f"; {counts[key]:,} {words}" for key, words in others.items() if key in counts)
    _report(campaign, db, counts, f"{summary}{answers}{rest}.", as_json)


def _report(campaign: "flags.Campaign", db: str | None, counts: dict[str, Any], summary: str, as_json: bool) -> None:
    status = campaign.status()
    is_batch_done = status["kind"] == "tuning" and not status["pending"]
    if is_batch_done:
        status["advice"] = flags.tuning(campaign, "advice").advise()
    if as_json:
        output.document(status | counts)
    else:
        failed = f", {status['failed']:,} failed" if status["failed"] else ""
        output.say(f"{summary} Now {status['done']:,} done{failed} and {status['pending']:,} pending.")
        if is_batch_done:
            output.say(sentence(status["advice"]))
        output.say(views.Hints(db, campaign.name).next_step(status))
