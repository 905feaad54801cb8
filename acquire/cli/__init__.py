"""The `acquire` command: parse, call the library, print. This module imports little, so that Ctrl-C is caught early."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import NoReturn

_INTERRUPTED = 130


def main(arguments: list[str] | None = None) -> NoReturn:
    arguments = sys.argv[1:] if arguments is None else arguments
    as_json = "--json" in takewhile(lambda word: word != "--", arguments)  # A trial's command follows --.
    # Before torch loads. Its threads would spin between small steps, which on a busy machine is many times slower.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Imports and stored rows make many objects and little garbage. Searching them slows short commands.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        with _restoring_keyboard_interrupt():
            from acquire.cli.run import run

            status = run(arguments, as_json=as_json)
    except KeyboardInterrupt:
        status = _INTERRUPTED
    if status == _INTERRUPTED:
        _say_interrupted(as_json=as_json)
    sys.exit(status)


@contextmanager
def _restoring_keyboard_interrupt() -> Iterator[None]:
    """Turn any error after Ctrl-C into KeyboardInterrupt. A compiled module that is loading raises ImportError."""
    if threading.current_thread() is not threading.main_thread() or (
        signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    ):
        yield
        return
    pressed = threading.Event()

    def interrupt(*_: object) -> None:
        pressed.set()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except Exception:
        if pressed.is_set():
            raise KeyboardInterrupt from None
        raise
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _say_interrupted(*, as_json: bool) -> None:
    """Print the message without `output.error`, whose libraries may be half imported."""
    import json

    message = "Interrupted. Every answer so far is stored; `acquire resume` carries on."
    print(f"\n{message}", file=sys.stderr)
    if as_json:
        print(json.dumps({"error": message}))
