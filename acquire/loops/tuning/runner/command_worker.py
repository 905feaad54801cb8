"""Runs trials as a command. No shell is involved, so a value is one argument, whatever it holds."""

import os
from subprocess import PIPE
from urllib.parse import quote

from acquire.errors import InputError, listed
from acquire.loops.core.processes import Process, ProcessSet, find_program
from acquire.loops.tuning.fidelity.levels import Fidelity
from acquire.loops.tuning.runner import placeholders
from acquire.loops.tuning.runner.attempt import Attempt, Ending, ending_of
from acquire.loops.tuning.runner.metrics_file import FORMATS, MetricsFile
from acquire.loops.tuning.runner.parse_output import OutputParser
from acquire.loops.tuning.settings import TuningSettings
from acquire.spaces.parameters import Choice

_ID = "{id}"


def check_command(settings: TuningSettings) -> None:
    assert settings.command
    program, parameters = settings.command[0], settings.space.parameters
    if not os.path.isdir(settings.folder):
        raise InputError(f"The trials' folder, {settings.folder}, is gone. Run `acquire tune` from where it is now.")
    if not placeholders.has_placeholder(program, parameters) and not find_program(program, settings.folder):
        raise InputError(
            f"The trial's program, {program!r}, was not found or cannot be run. "
            "Give the command word by word after --, as in: -- python train.py --lr {lr}"
        )
    placeholders.note_misspelt([word.replace(_ID, "") for word in settings.command], parameters)


def check_metrics(settings: TuningSettings, *, is_shared: bool = False) -> None:
    """Check `--metrics`. `is_shared` says that trials run side by side, whatever `workers` is."""
    if not (name := settings.metrics):
        return
    if not settings.command:
        raise InputError("--metrics names a file that a trial's command writes. Give the command after --.")
    if not name.lower().endswith(FORMATS):
        raise InputError(f"--metrics {name} is of no format that acquire reads. Use {listed(FORMATS)}.")
    is_in_checkpoint = "{checkpoint}" in name and Fidelity.of(settings.space)
    is_own = _ID in name or is_in_checkpoint or placeholders.has_placeholder(name, settings.space.parameters)
    if (is_shared or settings.workers > 1) and not is_own:
        raise InputError(
            f"Trials that run at once would all write {name}. Put {_ID} in its name, in --metrics and in the command."
        )


class CommandWorker:
    def __init__(self, settings: TuningSettings, processes: ProcessSet, environment: dict[str, str]) -> None:
        self._settings, self._processes, self._environment = settings, processes, environment

    def run(self, attempt: Attempt) -> Ending:
        settings, output = self._settings, attempt.output
        command, parameters = settings.command or [], settings.space.parameters
        environment, metrics, point = self._environment | attempt.environment, None, attempt.point
        if attempt.checkpoint:
            parameters = {"checkpoint": Choice(type="choice", values=[attempt.checkpoint]), **parameters}
            point = {"checkpoint": attempt.checkpoint, **point}
        with attempt.log.open("ab", buffering=0) as log:
            try:
                if settings.metrics:
                    id = quote(environment["ACQUIRE_TRIAL"], safe="")
                    command = [word.replace(_ID, id) for word in command]
                    name = "".join(placeholders.filled_in([settings.metrics.replace(_ID, id)], parameters, point))
                    environment["ACQUIRE_METRICS"], metrics = name, MetricsFile(name, settings.folder)
                program, *arguments = placeholders.filled_in(command, parameters, point)
                process = Process(
                    [find_program(program, settings.folder) or program, *arguments], settings.folder,
                    environment, processes=self._processes, stderr=PIPE, log=log,
                )  # fmt: skip
            except (OSError, ValueError) as error:
                return Ending("failed", f"it could not start ({error})")
            with process:
                for line in process.lines(settings.timeout):
                    if output.read_line(line.text, is_stderr=line.is_stderr) and attempt.is_hopeless():
                        process.end("hopeless")
        complaint = (output.last_error or output.last_line)[:300]
        complaint += placeholders.advice(command, parameters, attempt.point, complaint)
        if ending := ending_of(process, settings.timeout, complaint):
            return ending
        if metrics and (fault := metrics.read_into(output, settings.space.targets)):
            return Ending("failed", fault)
        fault = output.finish()
        if fault and "reported no" in fault:
            fault += f" ({_what_it_printed(output)}). Print a line like {settings.space.targets[0]}=0.5"
        return Ending("failed", fault) if fault else Ending("done")

    def close(self) -> None:
        pass


def _what_it_printed(output: OutputParser) -> str:
    if not output.last_line:
        return "it printed nothing"
    others = f"; it did report {listed(output.other_names)}" if output.other_names else ""
    return f"its last line was {output.last_line[:100]!r}{others}"
