"""A bandit's status and history."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from acquire.loops.bandit.settings import REWARD, BanditSettings
from acquire.loops.core.budget import budget_left
from acquire.loops.core.status import round_summary, shared_status
from acquire.storage.records import Json, ProposalRecord
from acquire.storage.store import Store


def status(store: Store, campaign: int) -> Json:
    record, choices = store.campaign(campaign), store.proposals(campaign)
    settings = BanditSettings.of(record)
    by_arm = defaultdict(list)
    for choice in choices:
        by_arm[choice.reason["arm"]].append(choice)
    rewards = [choice.answer[REWARD] for choice in choices if choice.answer]
    size = max(len(rewards) // 20, 10)
    return {
        **shared_status(record, settings, choices, left=budget_left(record.budget, choices), has_more=True),
        "metrics": _metrics(choices),
        "curve": [fmean(rewards[start : start + size]) for start in range(0, len(rewards) - size + 1, size)],
        "actions": [
            {"action": action, "chosen": len(by_arm[arm]), "mean_reward": _metrics(by_arm[arm]).get("mean_reward")}
            for arm, action in enumerate(settings.actions)
        ],
        **{name: getattr(settings, name) for name in ("columns", "window", "discount", "refit")},
    }


def history(store: Store, campaign: int) -> Json:
    by_round = defaultdict(list)
    for choice in store.proposals(campaign):
        by_round[choice.round].append(choice)
    rounds, done = [], 0
    for record in store.rounds(campaign):
        choices = by_round[record.number]
        done += sum(choice.state == "done" for choice in choices)
        described = [
            {"id": c.key, "state": c.state, **(c.parameters or {}), "answer": c.answer or {}, "reason": c.reason}
            | {"probability": c.reason["probabilities"][c.reason["arm"]]}
            for c in choices
        ]
        rounds.append(round_summary(record) | {"done": done, "metrics": _metrics(choices), "proposals": described})
    return {"rounds": rounds, "unasked": []}


def _metrics(choices: Sequence[ProposalRecord]) -> Json:
    """A simulation knows the `regret`: how much more each row's best action would have given."""
    if not (rewards := [choice.answer[REWARD] for choice in choices if choice.answer]):
        return {}
    regrets = [choice.reason["regret"] for choice in choices if "regret" in choice.reason]
    return {"mean_reward": fmean(rewards), "total_reward": sum(rewards)} | ({"regret": sum(regrets)} if regrets else {})
