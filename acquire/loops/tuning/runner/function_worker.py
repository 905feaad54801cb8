"""Runs trials as a Python function, in long-lived worker processes or in the caller's own."""

import base64
import inspect
import json
import sys
from collections.abc import Callable, Iterable
from contextlib import closing, redirect_stderr, redirect_stdout
from pathlib import Path
from subprocess import PIPE
from typing import Any

from acquire.errors import InputError
from acquire.loops.core.processes import Process, ProcessSet
from acquire.loops.tuning.fidelity.levels import Fidelity
from acquire.loops.tuning.runner import worker_main
from acquire.loops.tuning.runner.attempt import Attempt, Ending, ending_of, log_tail
from acquire.loops.tuning.settings import TuningSettings
from acquire.registry import import_named

_TAIL_BYTES = 2000


def function_name(objective: object) -> str:
    """Return the name that a campaign stores for a `module:function` or a function."""
    if callable(objective):
        return f"<{getattr(objective, '__name__', type(objective).__name__).strip('<>')}>"
    module, _, name = str(objective).strip().rpartition(":")
    if not module or not name:
        raise InputError(f"--objective {objective} names no function. Write MODULE:FUNCTION, as in train:evaluate.")
    return f"{module.removeprefix('./').removesuffix('.py').replace('/', '.')}:{name}"


def check_function(settings: TuningSettings, given: object) -> None:
    """Check that the objective can be imported, and called with and without the conditional parameters."""
    name, parameters = settings.objective, {key: p for key, p in settings.space.parameters.items() if not p.context}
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
        keywords = worker_main.with_checkpoint(
            function, dict.fromkeys(keys), "." if Fidelity.of(settings.space) else None
        )
        try:
            inspect.signature(function).bind(**keywords)
        except ValueError:  # A compiled function need not tell its signature.
            return
        except TypeError as error:
            raise InputError(f"--objective {name} cannot be called with the parameters ({error}). {fix}.") from None


def packed(function: Callable[..., Any]) -> str:
    """Serialise a function for a worker process."""
    import cloudpickle

    try:
        return base64.b64encode(cloudpickle.dumps(function)).decode()
    except Exception as error:
        raise InputError(
            f"The objective cannot be sent to another process ({error}), as workers and a timeout need. "
            "Name it as 'module:function'."
        ) from None


def _follow(messages: Iterable[worker_main.Message], attempt: Attempt, reply: Callable[[str], None]) -> Ending | None:
    """Answer a trial's messages until it ends, and return how it ended, or None if the messages broke off."""
    for message in messages:
        if "end" in message:
            fault = message["end"] or attempt.output.finish()
            return Ending("failed", fault) if fault else Ending("done")
        if attempt.output.take(message["report"]) and attempt.is_hopeless():
            reply("stop")
            return Ending("stopped")
        reply("go")
    return None


class InlineWorker:
    """Runs trials in the caller's own thread, where the function can see and change the caller's variables."""

    def __init__(self, settings: TuningSettings, function: Callable[..., Any]) -> None:
        self._function, self._objective = function, settings.space.targets[0]

    def run(self, attempt: Attempt) -> Ending:
        keywords = worker_main.with_checkpoint(self._function, attempt.point, attempt.checkpoint)
        with (
            attempt.log.open("a", encoding="utf-8", errors="replace") as log,
            redirect_stdout(log),
            redirect_stderr(log),
            closing(worker_main.evaluate(self._function, keywords, self._objective)) as messages,
        ):
            return _follow(messages, attempt, lambda word: None) or Ending("interrupted")

    def close(self) -> None:
        pass


class FunctionWorker:
    """Runs trials in a process that imports the function once, and is replaced only if it dies or times out."""

    def __init__(
        self, settings: TuningSettings, processes: ProcessSet, environment: dict[str, str], function: str | None
    ) -> None:
        self._settings, self._processes, self._environment = settings, processes, environment
        source = {"function": function} if function else {"name": settings.objective}
        self._setup = source | {"path": [*sys.path, settings.folder], "objective": settings.space.targets[0]}
        self._process: Process | None = None

    def run(self, attempt: Attempt) -> Ending:
        if self._process is None or self._process.status is not None:
            self._start(attempt)
        process, timeout = self._process, self._settings.timeout
        assert process
        process.send(json.dumps({"point": attempt.point, "log": str(attempt.log), "environment": attempt.environment}))
        ending = _follow((json.loads(line.text) for line in process.lines(timeout) if line.text), attempt, process.send)
        if ending is None or process.cause:
            self.close()
            return ending_of(process, timeout, _last_line(attempt.log)) or Ending("failed", "it ended its process")
        return ending

    def close(self) -> None:
        if self._process:
            self._process.close()
            self._process = None

    def _start(self, attempt: Attempt) -> None:
        self.close()
        with attempt.log.open("ab") as log:
            words = [sys.executable, "-P", worker_main.__file__]
            self._process = Process(
                words, self._settings.folder, self._environment, processes=self._processes, stdin=PIPE, stderr=log
            )
        self._process.send(json.dumps(self._setup))
        # The import does not count towards the timeout.
        next(self._process.lines(), None)


def _last_line(log: Path) -> str:
    lines = log_tail(log, _TAIL_BYTES).decode(errors="replace").replace("\0", "").strip().splitlines()
    return lines[-1].strip()[:300] if lines else ""
