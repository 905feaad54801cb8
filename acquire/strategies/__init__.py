"""Ways to choose the next rows, trials or actions. The names here are public; see docs/extending.md.

Each built-in strategy is here too, under its class's name, and is imported when it is first asked for.
"""

from acquire.discovery import lazy_exports
from acquire.strategies.base import (
    BanditStrategy,
    Batch,
    ChecksModel,
    MayNeedNoModel,
    Request,
    SearchStrategy,
    Strategy,
)

__all__ = ["BanditStrategy", "Batch", "ChecksModel", "MayNeedNoModel", "Request", "SearchStrategy", "Strategy"]
__getattr__, __dir__ = lazy_exports(__name__, [f"{__name__}.{folder}" for folder in ("pool", "space", "bandit")])
