"""Ways to choose the next rows. The names here are public; see docs/extending.md."""

from acquire.strategies.contract import Batch, Request, Strategy

__all__ = ["Batch", "Request", "Strategy"]
