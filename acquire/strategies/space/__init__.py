"""Strategies for tuning, which choose points of a space. One method to a file."""

from acquire.discovery import lazy_exports

__getattr__, __dir__ = lazy_exports(__name__, [__name__])
