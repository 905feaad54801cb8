"""The commands that change a campaign's classes, or rename or delete it."""

import sys
from typing import Annotated

from typer import Argument, Option, Typer

import acquire
from acquire.cli import flags, output
from acquire.cli.views.labelling import change_line
from acquire.cli.views.status import Hints

app = Typer()


@app.command()
def relabel(
    classes: Annotated[
        list[str], Argument(metavar="OLD... NEW", help="The old classes, then the one that they become.")
    ],
    into: Annotated[
        str | None, Option(metavar="A,B", help="Split OLD into these classes, and ask for its rows again. Omit NEW.")
    ] = None,
    target: Annotated[str | None, Option(metavar="COL", help="Whose classes, if several targets have them.")] = None,
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Rename, merge or split classes, in every answer at once. The history keeps the old ones."""
    campaign = flags.labelling(acquire.resume(name, db=db), "`relabel`")
    change, status = campaign.relabel(*classes, into=into, target=target), campaign.status()
    output.say(change_line(change), stderr=as_json)
    if as_json:
        output.document(status | {"relabelled": change})
    elif len(change["new"]) > 1 and change["rows"]:
        output.say(f"They are pending, the most useful first. Next: {Hints(db, campaign.name).command('ask')}")


@app.command()
def rename(
    old: Annotated[str, Argument(metavar="OLD", help="The campaign.")],
    new: Annotated[str, Argument(metavar="NEW", help="Its new name.")],
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Rename a campaign. To rename a class, use `relabel`."""
    status = acquire.rename(old, new, db=db)
    output.say(f"{old!r} is now named {new!r}. Give that as --name from now on.", stderr=as_json)
    if as_json:
        output.document(status)


@app.command()
def delete(
    bare_name: flags.BareName = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Delete without asking. A script needs this.")] = False,
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Delete a campaign with all its answers and history. It says what would go, and asks first."""
    from acquire.loops.core import manage
    from acquire.storage.database import Database

    name = manage.required_name(flags.one_name(bare_name, name))
    if not yes and sys.stdin.isatty() and sys.stderr.isatty():
        output.say(manage.warning(manage.contents(Database(db), name)), stderr=True)
        output.say("Delete it? [y/N] ", stderr=True, end="")
        if not (yes := sys.stdin.readline().strip().lower() in ("y", "yes")):
            raise acquire.InputError("Nothing was deleted.")
    gone = acquire.delete(name, yes=yes, db=db)
    output.say(f"Deleted {manage.described(gone)}.", stderr=as_json)
    if as_json:
        output.document({"deleted": gone})
