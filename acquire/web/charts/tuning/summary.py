"""Words what a tuning campaign's reader should run or use, how sure that is, and what to do next."""

from collections.abc import Iterator

from acquire.errors import counted, listed
from acquire.loops.tuning.wording import caveat, sentence
from acquire.spaces.limits import shown
from acquire.spaces.space import Space
from acquire.web.charts.axes import Json
from acquire.web.charts.numbers import as_told, estimate, settings_text
from acquire.web.charts.parts import Summary
from acquire.web.wording import plain

_MOST_SETTINGS_IN_A_SENTENCE = 6


def summary(status: Json, found: Json, space: Space) -> Summary:
    done = len(found["done"])
    others = "".join(f", {status[key]:,} {key}" for key in ("failed", "stopped", "pending", "queued") if status[key])
    standing = f"So far, {counted(done, 'trial')} {'is' if done == 1 else 'are'} done{others}."
    to_run = [trial["id"] for trial in found["pending"]] if status["answers_from"] == "people" else []
    runs = [f"Run the pending {'trial' if len(to_run) == 1 else 'trials'}: {listed(to_run, 8)}."]
    return Summary(
        f"{standing} The goal is to {status['goal']}.",
        "What to run" if to_run else "What to use",
        [*(runs if to_run else []), _best(status, found, space)],
        list(_certainty(status, found, space)),
        list(_next_steps(status, found)),
    )


def _best(status: Json, found: Json, space: Space) -> str:
    if not (best := status["best"]):
        if not found["done"]:
            return "There is no best trial yet."
        if not any(space.allows(trial["parameters"]) for trial in found["done"]):
            return "There is no best trial yet, as each one so far breaks a rule."
        return f"No trial meets {listed(space.require)} yet." if space.require else "Each result is only a limit."
    if len(best) > 1:
        reach = ", ".join(f"{name} {as_told(value)}" for name, value in status["metrics"].items())
        return f"Choose among the {len(best):,} trials of the Pareto set. Between them they reach {reach}."
    told, point = shown(best[0]["answer"]), best[0]["parameters"]
    results = ", ".join(f"{name} {as_told(told[name])}" for name in space.targets)
    where = f", at {settings_text(point)}" if len(point) <= _MOST_SETTINGS_IN_A_SENTENCE else ""
    return f"The best {'compromise ' if space.is_weighted else ''}is trial {best[0]['id']}, with {results}{where}."


def _certainty(status: Json, found: Json, space: Space) -> Iterator[str]:
    if warning := caveat(status["fidelity"]):
        yield warning
    elif (fidelity := status["fidelity"]) and fidelity["is_full"]:
        yield f"Only trials at full fidelity, {fidelity['parameter']}={fidelity['levels'][-1]:g}, can be the best."
    if not status["best"]:
        yield "Nothing can be recommended yet."
    elif picks := found.get("picks"):
        yield from _doubts(status["best"], picks, space)
    elif picks is None:
        yield "How noisy the results are cannot be told yet, so the best may be luck."
    else:
        yield "The model sees little noise in the results, but only repeating a trial can confirm that."
    if status["learn_from"]:
        yield f"Earlier trials from {listed(status['learn_from'])} guide the search. None of them counts as a result."


def _doubts(best: list[Json], picks: list[Json], space: Space) -> Iterator[str]:
    """Warn that the best result may be owed to noise or to its contexts, as `acquire best` does."""
    context = picks[0].get("context")
    yield (
        f"The best may be owed to its {listed(context)}."
        if context
        else "The results are noisy, so the best may be luck."
    )
    whose = f"The model's pick for {settings_text(context)}" if context else "The model's pick"
    if len(picks) > 1:
        yield f"{whose} is a Pareto set of {len(picks):,} trials."
        return
    (pick,), is_same = picks, [trial["id"] for trial in best] == [picks[0]["id"]]
    values = ", ".join(f"{name} {estimate(pick['prediction'][name], *pick['interval'][name])}" for name in space.signs)
    yield f"{whose} is {'also ' if is_same else ''}trial {pick['id']}, where it expects {values}, with 90% confidence."


def _next_steps(status: Json, found: Json) -> Iterator[str]:
    if status["advice"]["verdict"]:
        yield sentence(status["advice"])
    elif found["done"]:
        yield plain(sentence(status["advice"]))
    use = "repeat the model's pick to confirm it" if found.get("picks") else "use the best settings"
    if status["pending"] and status["answers_from"] == "people":
        yield "Next, run the pending trials and enter their results."
    elif status["failed"] and not found["done"]:
        yield "Next, find out why the trials failed."
    elif not status["best"] and status["state"] == "exhausted":
        yield "Next, widen the space or loosen the requirements."
    elif status["best"] and (status["state"] == "exhausted" or status["advice"]["verdict"] == "stop"):
        yield f"Next, {use}."
    elif status["state"] == "done":
        yield f"The budget is spent. Next, raise it to go on{f', or {use}' if status['best'] else ''}."
    elif status["answers_from"] == "people":
        given = f", giving the {listed(status['context'])} that you expect" if status["context"] else ""
        yield f"Next, ask for a batch of trials{given}."
    else:
        yield "Next, let the trials run on, or start the campaign again if it was stopped."
