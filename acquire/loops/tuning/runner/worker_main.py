"""Calls a trial's function, and turns its results into messages. Run as a program, it serves trial after trial.

The program reads a line of JSON that names the function, then one for each trial, and answers each with lines of JSON.
What the function prints goes to the trial's log.
"""

import base64
import inspect
import json
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress
from copy import deepcopy
from itertools import count
from typing import Any

Message = dict[str, Any]
"""Either a `report`, or the `end`, which is None or the text of an error."""


def with_checkpoint(function: Callable[..., Any], point: Mapping[str, object], folder: str | None) -> dict[str, object]:
    """Return the function's keywords: the parameters, and the `checkpoint` folder if it has one of that name."""
    with suppress(ValueError):  # A compiled function need not tell its signature.
        if folder and "checkpoint" in inspect.signature(function).parameters:
            return {"checkpoint": folder, **point}
    return dict(point)


def evaluate(
    function: Callable[..., Any], point: Mapping[str, object], objective: str
) -> Generator[Message, None, None]:
    """Call the function, and yield its reports and its end.

    A bare number is the `objective`. A generator's yields are progress reports, and what it returns is final.
    """
    try:
        result = function(**deepcopy(point))  # It may change a list that it is given.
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
        keywords = with_checkpoint(function, request["point"], request["environment"].get("ACQUIRE_CHECKPOINT"))
        with closing(evaluate(function, keywords, setup["objective"])) as messages:
            for message in messages:
                print(json.dumps(message), file=replies)
                # Each report waits for "go", so that a hopeless trial costs no new process.
                if "report" in message and requests.readline().strip() != "go":
                    break


if __name__ == "__main__":
    _serve()
