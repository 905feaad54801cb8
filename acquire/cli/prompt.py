"""Takes answers typed at a terminal, and stores each as it is entered."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from acquire import InputError, LabellingCampaign, Proposal
from acquire.cli.output import say
from acquire.cli.views.labelling import progress_of
from acquire.errors import listed
from acquire.tasks import task_named
from acquire.tasks.base import Task

_COMMANDS = {"skip": "skip", "undo": "undo", "quit": "quit", ":s": "skip", ":u": "undo", ":q": "quit"}
_COLUMNS_SHOWN, _CLASSES_SHOWN = 40, 60


@dataclass
class Prompt:
    campaign: LabellingCampaign
    by: str | None = None
    _queue: list[Proposal] = field(default_factory=list)
    _handled: list[Proposal] = field(default_factory=list)

    def run(self) -> None:
        """Ask until the person quits, or nothing is left to ask."""
        say("Type each answer and press Enter. Or type skip, undo or quit (:s, :u, :q).", stderr=True)
        status = self.campaign.status()
        if status["targets"]:
            say("Enter alone leaves a target unanswered.", stderr=True)
        if instructions := status["instructions"]:
            say(f"\n{instructions}", stderr=True)
        while self._queue or self._refill():
            status = self.campaign.status()
            self._show(self._queue[0], status["done"], status["budget"])
            if status["recall"]:
                say(progress_of(status["recall"]), stderr=True, style="dim")
            if not self._take_row(status["targets"] or {status["target"]: status}):
                return

    def _refill(self) -> bool:
        self._queue = self.campaign.ask(pending=True, by=self.by)
        if not self._queue:
            if self.campaign.status()["state"] == "waiting":
                say("\nChoosing the next rows...", stderr=True, style="dim")
            self._queue = self.campaign.ask(by=self.by)
        return bool(self._queue)

    def _show(self, proposal: Proposal, done: int, budget: int | None) -> None:
        say(f"\nid {proposal.id}   ({done:,}{f' of {budget:,}' if budget else ''} done)", stderr=True, style="bold")
        shown = list(proposal.row.items())[:_COLUMNS_SHOWN]
        width = max(len(name) for name, _ in shown)
        for name, cell in shown:
            say(f"  {name:<{width}}  {'' if cell is None else cell}", stderr=True)
        if len(proposal.row) > len(shown):
            say(f"  and {len(proposal.row) - len(shown):,} more columns", stderr=True)
        if "suggestion" in proposal.reason and not proposal.reason.get("audit"):
            say(f"suggested: {proposal.reason['suggestion']}", stderr=True)
        if kept := proposal.reason.get("kept_tags"):
            say(f"its other tags: {kept} (they stay if you type only the split's new tags)", stderr=True)

    def _take_row(self, targets: Mapping[str, Any]) -> bool:
        """Ask for each target that the row lacks, until one is answered or a command moves on. Return False to quit."""
        row, outcomes = self._queue[0], list[str]()
        for target, own in targets.items():
            if target in row.reason.get("known", ()):
                say(f"{target}: {row.reason['known'][target]}", stderr=True)
                continue
            task, classes = task_named(own["task"]), own["classes"] or {}
            outcomes.append(self._take_answer(row, target, task, classes, may_pass=len(targets) > 1))
            if outcomes[-1] in _COMMANDS:
                return outcomes[-1] != "quit"
        if "answer" in outcomes:
            self._queue.pop(0)
        return True

    def _take_answer(self, row: Proposal, target: str, task: Task, classes: dict[str, int], *, may_pass: bool) -> str:
        """Read lines until one deals with the target. Return the command's name, `answer`, or '' for none."""
        if classes:
            say(f"{task.class_noun[1]}: {listed(classes, _CLASSES_SHOWN)}", stderr=True, style="dim")
        if task.how_to_answer:
            say(task.how_to_answer, stderr=True, style="dim")
        while True:
            say(f"{target}> ", stderr=True, end="")
            line = sys.stdin.readline()
            typed = line.strip()
            # A class may be named like a command; the short forms still work then.
            command = None if typed in classes else _COMMANDS.get(typed.lower())
            if not line or command == "quit":
                return "quit"
            try:
                if command:
                    self._apply(command, row)
                    return command
                if not self.campaign.tell({row.id: {target: typed}}, by=self.by)["empty"]:
                    if not self._is_begun(row):
                        self._handled.append(row)
                    return "answer"
                if may_pass:
                    return ""
            except InputError as error:
                say(str(error), stderr=True, style="red")

    def _is_begun(self, row: Proposal) -> bool:
        """Return whether one of the row's targets has just been answered."""
        return self._handled[-1:] == [row]

    def _apply(self, command: str, row: Proposal) -> None:
        """Undo or skip. If some of this row's targets are answered, undo takes those back, and skip keeps them."""
        is_begun = self._is_begun(row)
        if command == "undo":
            if not self._handled:
                raise InputError("Nothing to undo since this prompt started. `acquire tell` corrects older answers.")
            self.campaign.undo(self._handled[-1].id, by=self.by)
            undone = self._handled.pop()
            if not is_begun:  # A row that is begun is still first in the queue.
                self._queue.insert(0, undone)
            return
        if not is_begun:
            self.campaign.skip(row.id, by=self.by)
            self._handled.append(row)
        self._queue.pop(0)
