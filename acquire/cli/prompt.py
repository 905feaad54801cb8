"""Answers typed at a terminal. Each is stored as it is entered."""

import sys
from dataclasses import dataclass, field

from acquire import InputError, LabellingCampaign, Proposal
from acquire.cli.output import say
from acquire.errors import listed

_COMMANDS = {"skip": "skip", "undo": "undo", "quit": "quit", ":s": "skip", ":u": "undo", ":q": "quit"}
_COLUMNS_SHOWN = 40


@dataclass
class Prompt:
    campaign: LabellingCampaign
    by: str | None = None
    _queue: list[Proposal] = field(default_factory=list)
    _handled: list[Proposal] = field(default_factory=list)

    def run(self) -> None:
        """Until the person quits, or nothing is left to ask."""
        say("Type each answer and press Enter. Or type skip, undo or quit (:s, :u, :q).", stderr=True)
        while self._queue or self._refill():
            status = self.campaign.status()
            self._show(self._queue[0], status["done"], status["budget"], status["classes"])
            if not self._take_answer(status["target"], status["classes"] or {}):
                return

    def _refill(self) -> bool:
        self._queue = self.campaign.ask(pending=True, by=self.by)
        if not self._queue:
            if self.campaign.status()["state"] == "waiting":
                say("\nChoosing the next rows...", stderr=True, style="dim")
            self._queue = self.campaign.ask(by=self.by)
        return bool(self._queue)

    def _show(self, proposal: Proposal, done: int, budget: int | None, classes: dict[str, int] | None) -> None:
        say(f"\nid {proposal.id}   ({done:,}{f' of {budget:,}' if budget else ''} done)", stderr=True, style="bold")
        shown = list(proposal.row.items())[:_COLUMNS_SHOWN]
        width = max(len(name) for name, _ in shown)
        for name, cell in shown:
            say(f"  {name:<{width}}  {'' if cell is None else cell}", stderr=True)
        if len(proposal.row) > len(shown):
            say(f"  and {len(proposal.row) - len(shown):,} more columns", stderr=True)
        if classes:
            say(f"classes: {listed(classes, 30)}", stderr=True, style="dim")

    def _take_answer(self, target: str, classes: dict[str, int]) -> bool:
        """False to quit."""
        while True:
            say(f"{target}> ", stderr=True, end="")
            line = sys.stdin.readline()
            typed = line.strip()
            # A class may be named like a command; the short forms still work then.
            command = None if typed in classes else _COMMANDS.get(typed.lower())
            if not line or command == "quit":
                return False
            try:
                if self._obey(command, typed):
                    return True
            except InputError as error:
                say(str(error), stderr=True, style="red")

    def _obey(self, command: str | None, typed: str) -> bool:
        """Whether to move to another row."""
        if command == "undo":
            if not self._handled:
                raise InputError("Nothing to undo since this prompt started. `acquire tell` corrects older answers.")
            self.campaign.undo(self._handled[-1].id, by=self.by)
            self._queue.insert(0, self._handled.pop())
            return True
        if command == "skip":
            self.campaign.skip(self._queue[0].id, by=self.by)
        elif self.campaign.tell({self._queue[0].id: typed}, by=self.by)["empty"]:
            return False
        self._handled.append(self._queue.pop(0))
        return True
