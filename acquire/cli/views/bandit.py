"""Words a bandit's status and history for a person."""

from collections.abc import Mapping
from typing import Any

from acquire.cli.output import table
from acquire.errors import listed

Json = Mapping[str, Any]


def status_lines(status: Json) -> dict[str, str]:
    def action(found: Json) -> str:
        mean = "" if found["mean_reward"] is None else f", mean {found['mean_reward']:.4g}"
        return f"{found['action']} ({found['chosen']:,} times{mean})"

    lines = {
        "choices": f"{status['done']:,} rewarded, {status['pending']:,} waiting",
        "actions": listed(map(action, sorted(status["actions"], key=lambda found: -found["chosen"]))),
        "context": listed(status["columns"] or ["none"]),
        "rounds": f"{status['rounds']:,}; strategy {status['strategy']}, surrogate {status['surrogate']}",
    }
    if metrics := status["metrics"]:
        regret = f"; {metrics['regret']:,.6g} less than each row's best action gives" if "regret" in metrics else ""
        lines["reward"] = f"{metrics['mean_reward']:.4g} a choice, {metrics['total_reward']:,.6g} in all{regret}"
    return lines


def show_choices(history: Json) -> None:
    table(
        ["round", "strategy", "id", "action", "probability", "reward"],
        (
            [r["round"], r["strategy"], c["id"], c["action"], f"{c['probability']:.3g}", c["answer"].get("reward", "")]
            for r in history["rounds"]
            for c in r["proposals"]
        ),
    )
