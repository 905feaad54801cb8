"""Calls a trial's function, and words what it gives as messages. As a program, it does so for trial after trial.

The program reads a line of JSON that names the function, then one for each trial, and answers each
with lines of JSON. What the function prints goes to the trial's log.
"""

import base64
import json
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress
from itertools import count
from typing import Any

Message = dict[str, Any]
"""Either a `report`, or the `end`, which is None or the text of an error."""


def evaluate(
    function: Callable[..., Any], point: Mapping[str, object], objective: str
) -> Generator[Message, None, None]:
    """A bare number is the `objective`. A generator's yields are progress reports, and what it returns is final."""
    try:
        result = function(**point)
        if isinstance(result, Generator):
            with closing(result) as steps:
                try:
                    for step in count(1):
                        yield {"report": {"step": step} | _numbers(next(steps), objective)}
                except StopIteration as end:
                    result = end.value
        yield {"report": _numbers(result, objective)}
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        yield {"end": f"it raised {type(error).__name__}: {str(error)[:300]}".removesuffix(": ")}
    else:
        yield {"end": None}


def _numbers(result: Any, objective: str) -> dict[str, float]:
    numbers = {}
    for name, value in (result if isinstance(result, Mapping) else {objective: result}).items():
        with suppress(TypeError, ValueError, RuntimeError, OverflowError):
            numbers[str(name)] = float(value.item() if hasattr(value, "item") else value)
    return numbers


def _serve() -> None:
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    setup = json.loads(requests.readline())
    sys.path[:] = setup["path"]
    if "name" in setup:
        function = pkgutil.resolve_name(setup["name"])
    else:
        import cloudpickle

        function = cloudpickle.loads(base64.b64decode(setup["function"]))
    print("{}", file=replies)
    for request in map(json.loads, requests):
        os.environ.update(request["environment"])
        with open(request["log"], "ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        with closing(evaluate(function, request["point"], setup["objective"])) as messages:
            for message in messages:
                print(json.dumps(message), file=replies)
                # Each report waits for the word to go on, so that a hopeless trial costs no new process.
                if "report" in message and requests.readline().strip() != "go":
                    break


if __name__ == "__main__":
    _serve()
