"""Names what an edit of the space no longer allows, and the rules that it lifted. A person may rely on either."""

from acquire.errors import as_typed, counted, listed
from acquire.loops.tuning.stored import Snapshot
from acquire.loops.tuning.trials import StoredTrial
from acquire.notes import note
from acquire.spaces.space import Space


def objection(snapshot: Snapshot, trial: StoredTrial) -> str:
    """Say what the trial does that is not allowed, as in "breaks `forbid T is > 80`". Empty if nothing.

    One that has been run is held only to the rules, since only those keep it from being the best.
    """
    space = snapshot.settings.space
    if broken := [f"`{rule}`" for rule in space.rules if not rule.allows(trial.point)]:
        return f"breaks {listed(broken)}"
    if trial.state != "pending" or trial.round is None:
        return ""
    if snapshot.rows:
        return "is no longer in the table" if trial.position in snapshot.rows.withdrawn else ""
    chosen = {name: value for name, value in trial.point.items() if name not in space.contexts}
    return "" if space.spans(chosen) else "lies outside the space"


def note_disallowed(snapshot: Snapshot) -> None:
    """Name every pending trial that should not be run as it stands."""
    if unfit := {trial.key: found for trial in snapshot.pending if (found := objection(snapshot, trial))}:
        reasons = listed(f"id {id} {found}" for id, found in unfit.items())
        note(
            f"The space does not allow {counted(len(unfit), 'pending trial')}: {reasons}. "
            f"Set aside what has not been run, as with: {as_typed(['acquire', 'skip', *unfit])}"
        )


def note_lifted(before: Space, after: Space) -> None:
    """Name the rules and constraints that no longer stand as they did."""
    standing = {*map(str, after.rules), *after.constraints}
    if lifted := [f"`{rule}`" for rule in (*map(str, before.rules), *before.constraints) if rule not in standing]:
        note(f"Lifted {listed(lifted, len(lifted))}, so new trials may break that. To keep a rule, give it again too.")
