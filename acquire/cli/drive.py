"""Carries a campaign on as far as its source of answers allows."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from acquire.cli import output
from acquire.cli.prompt import Prompt
from acquire.cli.views.labelling import estimate, progress_of
from acquire.cli.views.status import Hints, Json, headline, noun, show_status
from acquire.cli.views.tuning import trial_line
from acquire.errors import counted, listed
from acquire.notes import note
from acquire.progress import progress_bar


def drive(
    campaign: Any,
    hints: Hints,
    *,
    no_prompt: bool,
    as_json: bool,
    by: str | None = None,
    given: Json | None = None,
) -> None:
    named: dict[str, Any] = {} if by is None else {"by": by}
    file, first = None, campaign.status()
    if given and (first["answers_from"] != "people" or first["pending"]):
        note("--given is for a new batch of trials that you run, so it is not used. See `acquire ask --given`.")
    new = named | {"given": given} if given else named
    if first["answers_from"] != "people":
        _run_with_progress(campaign, first)
    elif first["kind"] == "labelling" and sys.stdin.isatty() and sys.stderr.isatty() and not no_prompt:
        Prompt(campaign, by).run()
    elif first["kind"] != "bandit" and (batch := campaign.ask(pending=True, **named) or campaign.ask(**new)):
        file = campaign._write_batch(batch, **named)
    if first["kind"] == "tuning" and not file:
        campaign.advise()
    status = campaign.status()
    if file:
        announce(file, len(batch), status, hints, stderr=as_json)
    if as_json:
        output.document(status | {"file": file})
    elif not file:
        show_status(status, hints)


def hand_out(
    campaign: Any,
    proposals: Sequence[Any],
    out: str | None,
    hints: Hints,
    *,
    as_json: bool,
    by: str | None = None,
    pending: bool = False,
) -> None:
    """With no `out`, they go to a file that we name, or only into the JSON."""
    status = campaign.status()
    if proposals and not out and not as_json:
        out = campaign._write_batch(proposals, **({} if by is None else {"by": by}))
    if not proposals:
        cause = f"No {noun(status)}s are pending." if pending else "Nothing more can be asked for."
        cause += f" {out} was written with no {noun(status)}s." if out else ""
        output.say(f"{cause} {hints.next_step(status)}", stderr=as_json)
    elif out:
        announce(out, len(proposals), status, hints, stderr=as_json)
    if as_json:
        output.document(status | {"file": out, "proposals": [asdict(proposal) for proposal in proposals]})


def announce(file: str, count: int, status: Json, hints: Hints, *, stderr: bool) -> None:
    if status["kind"] == "labelling":
        columns = (
            f"columns {listed(map(repr, status['targets']))}" if status["targets"] else f"column {status['target']!r}"
        )
        task = f"{counted(count, 'row')} to label. Fill in the {columns}"
    elif status["kind"] == "bandit":
        task = f"{counted(count, 'choice')} in the column 'action'. Fill in 'reward' as it comes"
    else:
        task = f"{counted(count, 'trial')} to run. Fill in {listed(map(repr, status['targets']))} (or 'failed')"
    output.say(f"{file} has {task}, then run:", stderr=stderr)
    output.say(f"  {hints.command('tell', file)}", stderr=stderr)


def _run_with_progress(campaign: Any, first: Json) -> None:
    shown = first
    with progress_bar(first["kind"].capitalize(), _total(first)) as move:
        move(completed=_ended(first))

        def update(status: Json) -> None:
            nonlocal shown
            move(total=_total(status), completed=_ended(status))
            if line := trial_line(status) if "trial" in status else "quality" in status and _labels_line(status, shown):
                output.say(line, stderr=True)
            shown = status

        campaign.run(update)


def _labels_line(status: Json, before: Json) -> str | None:
    if status["recall"] and status["done"] != before["done"]:
        return f"{status['done']:>7,} labels   {progress_of(status['recall'])}"
    if status["graded_on"] != before["graded_on"] and not status["needs_grading"] and status["quality"]:
        return f"{status['done'] + status['known']:>7,} labels   {estimate(status['quality'])}"
    if status["targets"] and status["metrics"] != before["metrics"] and not status["needs_grading"]:
        return f"{status['done'] + status['known']:>7,} labels   {headline(status)}"
    return f"{status['done']:>7,} labels" if status["done"] != before["done"] and not status["needs_grading"] else None


def _ended(status: Json) -> int:
    return int(status["done"] + status["failed"] + status.get("stopped", 0))


def _total(status: Json) -> int | None:
    possible = None if status.get("open") is None else _ended(status) + status["pending"] + status["open"]
    return min((limit for limit in (possible, status["budget"]) if limit is not None), default=None)
