"""Carries a campaign on as far as its source of answers allows."""

import sys
from typing import TYPE_CHECKING, Any, cast

from acquire.cli import output
from acquire.cli.prompt import Prompt
from acquire.cli.quality_views import estimate
from acquire.cli.tuning_views import trial_line
from acquire.cli.views import Hints, Json, show_status
from acquire.errors import counted, listed
from acquire.progress import progress_bar

if TYPE_CHECKING:
    from acquire import LabellingCampaign, TuningCampaign


def drive(
    campaign: "LabellingCampaign | TuningCampaign",
    hints: Hints,
    *,
    no_prompt: bool,
    as_json: bool,
    by: str | None = None,
) -> None:
    named: Json = {} if by is None else {"by": by}
    file, first, either = None, campaign.status(), cast(Any, campaign)
    if first["answers_from"] != "people":
        _run_with_progress(campaign, first)
    elif first["kind"] == "labelling" and sys.stdin.isatty() and sys.stderr.isatty() and not no_prompt:
        Prompt(either, by).run()
    elif batch := campaign.ask(pending=True, **named) or campaign.ask(**named):
        file = either._hand_out(batch, **named)
    status = campaign.status()
    if file:
        announce(file, len(batch), status, hints, stderr=as_json)
    if as_json:
        output.document(status | {"file": file})
    elif not file:
        show_status(status, hints)


def announce(file: str, count: int, status: Json, hints: Hints, *, stderr: bool) -> None:
    if status["kind"] == "labelling":
        task = f"{counted(count, 'row')} to label. Fill in the column {status['target']!r}"
    else:
        task = f"{counted(count, 'trial')} to run. Fill in {listed(map(repr, status['targets']))} (or 'failed')"
    output.say(f"{file} has {task}, then run:", stderr=stderr)
    output.say(f"  {hints.command('tell', file)}", stderr=stderr)


def _run_with_progress(campaign: "LabellingCampaign | TuningCampaign", first: Json) -> None:
    shown = first
    with progress_bar(first["kind"].capitalize(), _total(first)) as move:
        move(completed=_ended(first))

        def update(status: Json) -> None:
            nonlocal shown
            move(total=_total(status), completed=_ended(status))
            if line := trial_line(status) if "trial" in status else _labels_line(status, shown):
                output.say(line, stderr=True)
            shown = status

        campaign.run(update)


def _labels_line(status: Json, before: Json) -> str | None:
    if status["graded_on"] != before["graded_on"] and not status["needs_grading"] and status["quality"]:
        return f"{status['done'] + status['known']:>7,} labels   {estimate(status['quality'])}"
    return f"{status['done']:>7,} labels" if status["done"] != before["done"] and not status["needs_grading"] else None


def _ended(status: Json) -> int:
    return int(status["done"] + status["failed"] + status.get("stopped", 0))


def _total(status: Json) -> int | None:
    possible = None if status["open"] is None else _ended(status) + status["pending"] + status["open"]
    return min((limit for limit in (possible, status["budget"]) if limit is not None), default=None)
