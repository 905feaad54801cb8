"""Trials on related problems, which `--from` copies into a campaign. They guide its search, and are never its own."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from acquire.spaces.parameters import Point
from acquire.storage.store import Store

EARLIER = "earlier"
"""The role of the parts that hold them. The last part is the one in use."""


@dataclass(frozen=True)
class EarlierTrials:
    """One source's trials. `gains` has a value or None for each point, by our objective's name: higher is better."""

    name: str
    points: list[Point]
    gains: dict[str, list[float | None]]


def save_earlier(store: Store, campaign: int, sources: Sequence[EarlierTrials]) -> None:
    content = json.dumps([vars(source) for source in sources]).encode()
    store.add_part(campaign, EARLIER, sum(len(source.points) for source in sources), {}, {"json": content})


def load_earlier(store: Store, part: int) -> list[EarlierTrials]:
    return [EarlierTrials(**source) for source in json.loads(store.content(part)["json"])]
