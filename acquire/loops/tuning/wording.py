"""Words parts of a tuning status. Every command imports this, so it imports neither the store nor the spaces."""

from acquire.storage.records import Json

_VERDICTS = {"go on": "Go on", "slowing": "Gains are slowing", "stop": "Little is left to gain", None: "No advice"}


def sentence(advice: Json) -> str:
    """Word the advice: its verdict, and then its evidence."""
    return f"{_VERDICTS[advice['verdict']]}: {advice['evidence']}."


def caveat(status: Json | None) -> str:
    """Say that the best is not at full fidelity, if that is so. `status` is what `fidelity_status` gave."""
    if status is None or status["is_full"] or status["best_at"] is None:
        return ""
    full = f"{status['parameter']}={status['levels'][-1]:g}"
    return f"This is not at full fidelity: no trial has finished with {full} yet."


def duration(seconds: float) -> str:
    """Spell a length of time as `--time` takes it, such as 1.5h."""
    size, unit = next(((size, unit) for size, unit in ((3600, "h"), (60, "m")) if seconds >= size), (1, "s"))
    return f"{round(seconds / size, 2):g}{unit}"
