"""Trials as a command. No shell is involved, so a value is one argument, whatever it holds."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Sequence

from acquire.data.parameters import Point, value_text
from acquire.errors import InputError, nearest
from acquire.loops.tuning.running.attempts import Attempt, Ending, ending_of
from acquire.loops.tuning.running.children import Child, Family
from acquire.loops.tuning.settings import TuningSettings
from acquire.notes import note

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def command_words(command: str | Sequence[object]) -> list[str]:
    try:
        return shlex.split(command) if isinstance(command, str) else [str(word) for word in command]
    except ValueError as error:
        raise InputError(f"{command!r} is not a command ({error}). Check its quotes.") from None


def check_command(settings: TuningSettings) -> None:
    assert settings.command
    program, names = settings.command[0], settings.space.parameters
    if not os.path.isdir(settings.folder):
        raise InputError(f"The trials' folder, {settings.folder}, is gone. Run `acquire tune` from where it is now.")
    is_fixed = not any(name in names for name in _PLACEHOLDER.findall(program))
    if is_fixed and not shutil.which(os.path.join(settings.folder, program) if os.path.dirname(program) else program):
        raise InputError(
            f"The trial's program, {program!r}, was not found or cannot be run. "
            "Give the command word by word after --, as in: -- python train.py --lr {lr}"
        )
    for name in dict.fromkeys(name for word in settings.command for name in _PLACEHOLDER.findall(word)):
        if name not in names and (close := nearest(name, names, cutoff=0.7)):
            note(f"The command's {{{name}}} is no parameter, so it is passed as it stands. Did you mean {{{close}}}?")


def filled_in(command: Sequence[str], names: Collection[str], point: Point) -> list[str]:
    """An option whose parameter is inactive is left out. Anywhere else, such a parameter is empty text."""
    words: list[str] = []
    for before, word in zip(["", *command], command, strict=False):
        if any(name in names and name not in point for name in _PLACEHOLDER.findall(word)):
            if re.fullmatch(r"-*[\w.-]+=\{[^{}]+\}|-\w\{[^{}]+\}", word):
                continue
            if _PLACEHOLDER.fullmatch(word) and re.fullmatch(r"--?[^\W\d][\w.-]*", before):
                words.pop()
                continue
        words.append(_PLACEHOLDER.sub(lambda m: value_text(point.get(m[1], "")) if m[1] in names else m[0], word))
    return words


class CommandWorker:
    def __init__(self, settings: TuningSettings, family: Family, environment: dict[str, str]) -> None:
        self._settings, self._family, self._environment = settings, family, environment

    def run(self, attempt: Attempt) -> Ending:
        settings, transcript = self._settings, attempt.transcript
        words = filled_in(settings.command or [], settings.space.parameters, attempt.point)
        with attempt.log.open("ab", buffering=0) as log:
            try:
                child = Child(self._family, words, settings.folder, self._environment | attempt.environment, log)
            except (OSError, ValueError) as error:
                return Ending("failed", f"it could not start ({error})")
            try:
                for line in child.lines(settings.timeout, log):
                    if transcript.hear(line) and attempt.is_hopeless():
                        child.end("hopeless")
            finally:
                child.close()
        if ending := ending_of(child, attempt, settings.timeout):
            return ending
        fault = transcript.finish()
        if fault and "reported no" in fault:
            said = f"its last line was {transcript.last_line[:100]!r}" if transcript.last_line else "it printed nothing"
            fault += f" ({said}). Print a line like {settings.space.targets[0]}=0.5 on standard output"
        return Ending("failed", fault) if fault else Ending("done")

    def close(self) -> None:
        pass
