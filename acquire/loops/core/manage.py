"""Renames and deletes campaigns of any kind."""

from acquire.errors import InputError, counted
from acquire.loops.core import leases
from acquire.loops.core.lookup import campaign_name, find_campaign
from acquire.loops.core.status import status
from acquire.storage.backend import retried
from acquire.storage.database import Database
from acquire.storage.deleting import delete_campaign
from acquire.storage.records import Json
from acquire.storage.store import Store


@retried
def rename(database: Database, old: str, new: str) -> Json:
    """Rename a campaign, and return its status."""
    campaign, new = find_campaign(database, old).id, campaign_name(new, None, "")
    with database.write() as store:
        if not new or any(other.name == new and other.id != campaign for other in store.campaigns()):
            raise InputError(f"{database.name} has a campaign named {new!r} already. Choose another name.")
        store.update_campaign(campaign, name=new)
        return status(store.afresh(), campaign)


@retried
def contents(database: Database, name: str) -> Json:
    """Count what deleting a campaign would remove."""
    campaign = find_campaign(database, name).id
    with database.read() as store:
        return _contents(store, campaign)


@retried
def delete(database: Database, name: str, *, is_confirmed: bool) -> Json:
    """Delete a campaign that no process is working on, and count what went."""
    name = required_name(name)
    if not is_confirmed:
        raise InputError(f"{warning(contents(database, name))} To go ahead, confirm with --yes.")
    campaign = find_campaign(database, name).id
    with database.write() as store:
        renewed = store.renewed_holders(campaign)
        if any(leases.is_alive(held.holder or leases.RELEASED, renewed) for held in store.held(campaign)):
            raise InputError(f"A process is running {name!r}. Stop it first.")
        gone = _contents(store.afresh(), campaign)
        delete_campaign(store, campaign)
    return gone


def required_name(name: str | None) -> str:
    """Refuse to delete a campaign that is not named, even the only one."""
    if not name:
        raise InputError("delete needs the campaign's name. `acquire list` shows them.")
    return name


def described(held: Json) -> str:
    """Word what `contents` counted."""
    rows = f", its copy of {counted(held['rows'], 'row')}" if held["rows"] else ""
    return (
        f"the {held['kind']} campaign {held['name']!r}: {counted(held['answers'], 'answer')}, "
        f"{held['pending']:,} pending{rows} and the history of {counted(held['rounds'], 'round')}"
    )


def warning(held: Json) -> str:
    return f"This would delete {described(held)}. That cannot be undone; `acquire copy` makes a backup."


def _contents(store: Store, campaign: int) -> Json:
    record, proposals = store.campaign(campaign), store.proposals(campaign)
    return {
        "name": record.name,
        "kind": record.kind,
        "answers": sum(proposal.state not in ("pending", "skipped") for proposal in proposals),
        "pending": sum(proposal.state == "pending" for proposal in proposals),
        "rows": sum(part.size for role in ("pool", "test") for part in store.parts(campaign, role)),
        "rounds": len(store.rounds(campaign)),
    }
