"""Carries a campaign on as far as its source of answers allows."""

import sys
from typing import Any

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from acquire import LabellingCampaign
from acquire.cli import output
from acquire.cli.prompt import Prompt
from acquire.cli.views import Hints, headline, show_status
from acquire.errors import counted


def drive(campaign: LabellingCampaign, hints: Hints, *, no_prompt: bool, as_json: bool) -> None:
    file = None
    if campaign.status()["answers_from"] != "people":
        _run_with_progress(campaign)
    elif sys.stdin.isatty() and sys.stderr.isatty() and not no_prompt:
        Prompt(campaign).run()
    elif batch := campaign.ask(pending=True) or campaign.ask():
        file = campaign._hand_out(batch)
    status = campaign.status()
    if file:
        announce(file, status["pending"], status["target"], hints, stderr=as_json)
    if as_json:
        output.document(status | {"file": file})
    elif not file:
        show_status(status, hints)


def announce(file: str, rows: int, target: str, hints: Hints, *, stderr: bool) -> None:
    output.say(f"{file} has {counted(rows, 'row')} to label. Fill in the column {target!r}, then run:", stderr=stderr)
    output.say(f"  {hints.command('tell', file)}", stderr=stderr)


def _run_with_progress(campaign: LabellingCampaign) -> None:
    columns = (TextColumn("Labelling"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    console = output.console(stderr=True)
    first = campaign.status()
    shown = first["graded_on"], first["done"]
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=_total(first), completed=first["done"])

        def update(status: dict[str, Any]) -> None:
            nonlocal shown
            bar.update(task, total=_total(status), completed=status["done"])
            if status["graded_on"] != shown[0]:
                console.print(f"{status['graded_on']:>7,} labels   {headline(status['metrics'])}")
            elif status["done"] != shown[1] and not status["needs_grading"]:
                console.print(f"{status['done']:>7,} labels")
            shown = status["graded_on"], status["done"]

        campaign.run(update)


def _total(status: dict[str, Any]) -> int:
    possible = int(status["done"] + status["pending"] + status["open"])
    return min(possible, status["budget"] or possible)
