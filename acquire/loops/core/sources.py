"""Where answers come from, and the loop that keeps a source that needs no person supplied with proposals."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from acquire.loops.core import leases
from acquire.loops.core.propose import Ask
from acquire.loops.core.stored import StoredCampaign
from acquire.storage.records import Json, ProposalRecord

Propose = Callable[[Ask], list[ProposalRecord]]
Report = Callable[[Json], None]
"""Passes the status on to the caller, with these keys added."""


@dataclass(frozen=True)
class Origin:
    """Who gave an answer, and whether it is trusted. A figure from answers that are not is only agreement with them."""

    name: str
    is_trusted: bool


PERSON = Origin("person", is_trusted=True)
KNOWN = Origin("known", is_trusted=True)
LABELLER = Origin("labeller", is_trusted=False)
"""A command may be a model, and nothing shows that it is not."""

UNTRUSTED = {"labeller": LABELLER}
"""By the `source` that the log of answers gives them."""


def origin_of(source: str) -> Origin:
    """The origin of an entry in the log of answers. A simulation stands in for a person."""
    return KNOWN if source == "pool" else UNTRUSTED.get(source, PERSON)


@dataclass(frozen=True)
class Work:
    """The proposals that one process is to answer. They are leased to `holder`, if there is one."""

    stored: StoredCampaign
    propose: Propose
    holder: str | None

    def take(self, size: int | None = None, *, may_wait: bool = True) -> list[ProposalRecord]:
        """Take what was left unfinished, or else a new batch. Empty once the campaign has nothing more for us.

        With `may_wait`, it first waits for other processes to finish, in order to take over if one dies.
        """
        if self.holder is None:
            return self.stored.pending() or self.propose(Ask(size=size))
        ours = self.stored.database, self.stored.id, self.holder
        batch = leases.reclaim(*ours) or self.propose(Ask(size=size, holder=self.holder))
        return leases.wait_for_others(*ours) if may_wait and not batch else batch


class AnswerSource(ABC):
    """Gets answers to proposals, and stores each as it comes."""

    is_paid_for = True
    """Whether an answer has a cost. Its proposal is then leased, so that no two processes pay for it."""

    @abstractmethod
    def serve(self, work: Work, report: Report) -> None:
        """Answer until `work` runs out."""

    def run(self, stored: StoredCampaign, propose: Propose, report: Report) -> None:
        if not self.is_paid_for:
            self.serve(Work(stored, propose, None), report)
            return
        with leases.holding(stored.database, stored.id) as holder:
            self.serve(Work(stored, propose, holder), report)


class BatchSource(AnswerSource):
    """A source that answers one whole batch after another."""

    @abstractmethod
    def answer(self, batch: Sequence[ProposalRecord], report: Report) -> None:
        """Store an answer for each proposal, or skip it."""

    def serve(self, work: Work, report: Report) -> None:
        while batch := work.take():
            self.answer(batch, report)
