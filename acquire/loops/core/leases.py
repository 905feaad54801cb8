"""Who is working on a proposal. On this machine a lease lasts as long as its process; on another, until it runs out."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from acquire.errors import AcquireError
from acquire.notes import inform
from acquire.storage import store as storing
from acquire.storage.backend import retried
from acquire.storage.database import Database
from acquire.storage.records import ProposalRecord
from acquire.storage.store import Store

RELEASED = ""
"""The holder of a proposal that is ours to answer, but that no process is working on."""


def this_process() -> str:
    return _identity(psutil.Process())


def is_alive(holder: str, renewed: set[str]) -> bool:
    """`renewed` are the holders whose leases have not run out."""
    if holder == RELEASED or holder.split(" ", 2)[-1] != _machine():
        return holder in renewed
    try:
        process = psutil.Process(int(holder.split(" ")[0]))
        return _identity(process) == holder and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


@contextmanager
def holding(database: Database, campaign: int) -> Iterator[str]:
    """Gives this process's name as a holder. Its leases are renewed meanwhile, and released at the end."""
    holder, is_over = this_process(), threading.Event()

    def renew() -> None:
        while not is_over.wait(storing.LEASE_SECONDS / 4):
            with suppress(AcquireError), database.write() as store:  # The work itself will meet any lasting fault.
                store.renew(campaign, holder)

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield holder
    finally:
        is_over.set()
        with suppress(AcquireError):  # They end with the process anyway.
            _release(database, campaign, holder)


@retried
def reclaim(database: Database, campaign: int, holder: str) -> list[ProposalRecord]:
    """Take over what a process left unfinished. What was handed to a person has no holder, and stays theirs."""
    with database.read() as store:
        if not _abandoned(store, campaign):
            return []
    with database.write() as store:
        found = _abandoned(store, campaign)
        store.set_holder(campaign, [proposal.key for proposal in found], holder)
    return found


def wait_for_others(database: Database, campaign: int, holder: str) -> list[ProposalRecord]:
    """Until other processes have finished their share, or one has died. Returns what it left."""
    pause = 0.05
    while not (found := reclaim(database, campaign, holder)) and _others_hold(database, campaign, holder):
        if pause == 0.4:
            inform("Waiting for the work of other processes, to take it over if one dies. Ctrl-C leaves it to them.")
        time.sleep(min(pause, 2))
        pause *= 2
    return found


def release_pending(store: Store, campaign: int) -> None:
    """What waited for a person becomes ours to answer."""
    store.set_holder(campaign, [p.key for p in store.proposals(campaign) if p.state == "pending"], RELEASED)


def _abandoned(store: Store, campaign: int) -> list[ProposalRecord]:
    held = store.held(campaign)
    renewed = store.renewed_holders(campaign) if held else set()
    return [proposal for proposal in held if not is_alive(proposal.holder or RELEASED, renewed)]


@retried
def _others_hold(database: Database, campaign: int, holder: str) -> bool:
    with database.read() as store:
        return any(proposal.holder != holder for proposal in store.held(campaign))


@retried
def _release(database: Database, campaign: int, holder: str) -> None:
    with database.write() as store:
        store.set_holder(campaign, [p.key for p in store.held(campaign) if p.holder == holder], RELEASED)


def _identity(process: psutil.Process) -> str:
    # The start time tells a process from a later one with the same number.
    return f"{process.pid} {process.create_time():.1f} {_machine()}"


def _machine() -> str:
    """Containers may share a host name, and not see each other's processes."""
    namespace = "/proc/self/ns/pid"
    return socket.gethostname() + (f"/{os.stat(namespace).st_ino}" if os.path.exists(namespace) else "")
