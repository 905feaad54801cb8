"""Trials as a Python function: in worker processes that stay, or in the caller's own."""

import base64
import inspect
import json
import sys
from collections.abc import Callable, Iterable
from contextlib import closing, redirect_stderr, redirect_stdout
from typing import Any

from acquire.errors import InputError
from acquire.loops.methods import import_named
from acquire.loops.tuning.running import evaluating
from acquire.loops.tuning.running.attempts import Attempt, Ending, ending_of
from acquire.loops.tuning.running.children import Child, Family
from acquire.loops.tuning.settings import TuningSettings


def function_name(objective: object) -> str:
    """What a campaign remembers of a `module:function` or a function."""
    if callable(objective):
        return f"<{getattr(objective, '__name__', type(objective).__name__).strip('<>')}>"
    module, _, name = str(objective).strip().rpartition(":")
    if not module or not name:
        raise InputError(f"--objective {objective} names no function. Write MODULE:FUNCTION, as in train:evaluate.")
    return f"{module.removeprefix('./').removesuffix('.py').replace('/', '.')}:{name}"


def check_function(settings: TuningSettings, given: object) -> None:
    """That it can be imported, and called with the parameters, with and without the conditional ones."""
    name, parameters = settings.objective, settings.space.parameters
    assert name
    try:
        with redirect_stdout(sys.stderr):
            function = given if callable(given) else import_named(name, settings.folder)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"--objective {name} cannot be imported ({type(error).__name__}: {error}). Check its module:function."
        ) from None
    always = [key for key, parameter in parameters.items() if not parameter.when]
    for keys, fix in ((parameters, "It gets each parameter as a keyword"), (always, "Give conditional ones a default")):
        try:
            inspect.signature(function).bind(**dict.fromkeys(keys))
        except ValueError:  # A compiled function need not tell its signature.
            return
        except TypeError as error:
            raise InputError(f"--objective {name} cannot be called with the parameters ({error}). {fix}.") from None


def packed(function: Callable[..., Any]) -> str:
    """For a worker process."""
    import cloudpickle

    try:
        return base64.b64encode(cloudpickle.dumps(function)).decode()
    except Exception as error:
        raise InputError(
            f"The objective cannot be sent to another process ({error}), as workers and a timeout need. "
            "Name it as 'module:function'."
        ) from None


def _followed(messages: Iterable[evaluating.Message], attempt: Attempt, reply: Callable[[str], None]) -> Ending | None:
    """None if the messages broke off."""
    for message in messages:
        if "end" in message:
            fault = message["end"] or attempt.transcript.finish()
            return Ending("failed", fault) if fault else Ending("done")
        if attempt.transcript.take(message["report"]) and attempt.is_hopeless():
            reply("stop")
            return Ending("stopped")
        reply("go")
    return None


class InlineWorker:
    """In the caller's own thread, where the function can see and change the caller's variables."""

    def __init__(self, settings: TuningSettings, function: Callable[..., Any]) -> None:
        self._function, self._objective = function, settings.space.targets[0]

    def run(self, attempt: Attempt) -> Ending:
        with (
            attempt.log.open("a", encoding="utf-8", errors="replace") as log,
            redirect_stdout(log),
            redirect_stderr(log),
            closing(evaluating.evaluate(self._function, attempt.point, self._objective)) as messages,
        ):
            return _followed(messages, attempt, lambda word: None) or Ending("interrupted")

    def close(self) -> None:
        pass


class FunctionWorker:
    """Its process imports the function once, and is replaced only if it dies or times out."""

    def __init__(
        self, settings: TuningSettings, family: Family, environment: dict[str, str], function: str | None
    ) -> None:
        self._settings, self._family, self._environment = settings, family, environment
        source = {"function": function} if function else {"name": settings.objective}
        self._setup = source | {"path": [*sys.path, settings.folder], "objective": settings.space.targets[0]}
        self._child: Child | None = None

    def run(self, attempt: Attempt) -> Ending:
        if self._child is None or self._child.status is not None:
            self._start(attempt)
        child, timeout = self._child, self._settings.timeout
        assert child
        child.say(json.dumps({"point": attempt.point, "log": str(attempt.log), "environment": attempt.environment}))
        ending = _followed(map(json.loads, filter(None, child.lines(timeout))), attempt, child.say)
        if ending is None or child.cause:
            self.close()
            return ending_of(child, attempt, timeout) or Ending("failed", "it ended its process")
        return ending

    def close(self) -> None:
        if self._child:
            self._child.close()
            self._child = None

    def _start(self, attempt: Attempt) -> None:
        self.close()
        with attempt.log.open("ab") as log:
            words = [sys.executable, "-P", evaluating.__file__]
            self._child = Child(self._family, words, self._settings.folder, self._environment, log, listens=True)
        self._child.say(json.dumps(self._setup))
        # The import does not count towards the timeout.
        next(self._child.lines(None))
