"""Who is working on a proposal. A lease lasts as long as its process."""

import socket

import psutil

from acquire.storage.database import Database
from acquire.storage.records import ProposalRecord
from acquire.storage.store import Store

RELEASED = ""
"""The holder of a proposal that is ours to answer, but that no process is working on."""


def this_process() -> str:
    return _identity(psutil.Process())


def is_alive(holder: str) -> bool:
    """A SQLite file serves one host, so a holder from another host came along in a copy, and is gone."""
    if holder == RELEASED:
        return False
    try:
        process = psutil.Process(int(holder.split(" ")[0]))
        return _identity(process) == holder and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def reclaim(database: Database, campaign: int, holder: str) -> list[ProposalRecord]:
    """Take over what a process left unfinished. What was handed to a person has no holder, and stays theirs."""
    with database.write() as store:
        abandoned = [p for p in store.proposals(campaign) if p.holder is not None and not is_alive(p.holder)]
        store.set_holder(campaign, [proposal.key for proposal in abandoned], holder)
    return abandoned


def release(store: Store, campaign: int, holder: str) -> None:
    store.set_holder(campaign, [p.key for p in store.proposals(campaign) if p.holder == holder], RELEASED)


def release_pending(store: Store, campaign: int) -> None:
    """What waited for a person becomes ours to answer."""
    store.set_holder(campaign, [p.key for p in store.proposals(campaign) if p.state == "pending"], RELEASED)


def _identity(process: psutil.Process) -> str:
    # The start time tells a process from a later one with the same number.
    return f"{process.pid} {process.create_time():.1f} {socket.gethostname()}"
