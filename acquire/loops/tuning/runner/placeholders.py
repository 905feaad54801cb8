"""Puts a trial's values into its command."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from acquire.errors import nearest
from acquire.notes import note
from acquire.spaces.parameters import Choice, Parameter, Point, Value, value_text

_BRACES = re.compile(r"\{([^{}]+)\}")
_OPTION = re.compile(r"--?[^\W\d][\w.-]*")
# `--key={name}`, `-k{name}`, and Hydra's `key={name}`, `++key={name}` and `group/key@package={name}`.
_ASSIGNMENT = re.compile(r"[-+~]*[\w./@-]+=\{[^{}]+\}|-\w\{[^{}]+\}")

Parameters = Mapping[str, Parameter]


@dataclass(frozen=True)
class _Placeholder:
    """`{name}`, `{*name}` which `spreads` a list, `{name?}` which `skips_null`, or the `switch` `{name:--on:--off}`."""

    name: str
    spreads: bool = False
    skips_null: bool = False
    switch: tuple[str, str] | None = None

    def words(self, point: Point) -> list[str]:
        """Return what it stands for, which is nothing if the parameter is inactive."""
        value = point.get(self.name)
        if self.name not in point or (self.skips_null and value is None):
            return []
        if self.switch:
            return [flag] if (flag := self.switch[0 if value else 1]) else []
        return [_spelt(item) for item in (value if self.spreads and isinstance(value, list) else [value])]


def filled_in(command: Sequence[str], parameters: Parameters, point: Point) -> list[str]:
    """Return the command with a point's values in it.

    An argument that is only an inactive parameter, or assigns one, is left out, and so is the option that takes it.
    Within other text, such a parameter is empty.
    """

    def text(match: re.Match[str]) -> str:
        found = _parse(match[1], parameters)
        return " ".join(found.words(point)) if found else match[0]

    words: list[str] = []
    for before, word in zip(["", *command], command, strict=False):
        found = next(_placeholders(word, parameters), None)
        if found and _BRACES.fullmatch(word):
            is_flag = found.switch or _is_choice_of_flags(parameters[found.name])
            if not (values := found.words(point)) and not is_flag and _OPTION.fullmatch(before):
                words.pop()
            words += values
        elif not (found and _ASSIGNMENT.fullmatch(word) and not found.words(point)):
            words.append(_BRACES.sub(text, word))
    return words


def has_placeholder(word: str, parameters: Parameters) -> bool:
    return any(_placeholders(word, parameters))


def note_misspelt(command: Sequence[str], parameters: Parameters) -> None:
    for name in dict.fromkeys(name for word in command for name in _BRACES.findall(word)):
        if not _parse(name, parameters) and (close := nearest(name, parameters, cutoff=0.7)):
            note(f"The command's {{{name}}} is no parameter, so it is passed as it stands. Did you mean {{{close}}}?")


def advice(command: Sequence[str], parameters: Parameters, point: Point, complaint: str) -> str:
    """Return how else to write an option, if the script's `complaint` quotes a switch's, a list's or a null value."""
    for option, name in re.findall(rf"(?<!\S)({_OPTION.pattern})[ =]\{{([^{{}}]+)\}}", " ".join(command)):
        if name not in point or not re.search("argument|option|value", complaint, re.IGNORECASE):
            continue
        value = point[name]
        if _is_switch(parameters[name]) and (value_text(value) in complaint or "not take a value" in complaint):
            return f". If {option} takes no value, write {{{name}:{option}}} in place of the two"
        if isinstance(value, list) and value_text(value) in complaint:
            return f". To pass each item as an argument, write {option} {{*{name}}}"
        if value is None and "null" in complaint:
            return f". To leave {option} out when it is null, write {option} {{{name}?}}"
    return ""


def _placeholders(word: str, parameters: Parameters) -> Iterator[_Placeholder]:
    return (found for inside in _BRACES.findall(word) if (found := _parse(inside, parameters)))


def _parse(inside: str, parameters: Parameters) -> _Placeholder | None:
    """Return what the text between braces means, or None if it is the script's own, as JSON would be."""
    if inside in parameters:
        return _Placeholder(inside)
    if inside.startswith("*") and inside[1:] in parameters:
        return _Placeholder(inside[1:], spreads=True)
    if inside.endswith("?") and inside[:-1] in parameters:
        return _Placeholder(inside[:-1], skips_null=True)
    name, *flags = inside.split(":", 2)
    if name in parameters and _is_switch(parameters[name]):
        return _Placeholder(name, switch=(flags[0], "".join(flags[1:])))
    return None


def _is_switch(parameter: Parameter) -> bool:
    return isinstance(parameter, Choice) and all(isinstance(value, bool) for value in parameter.values)


def _is_choice_of_flags(parameter: Parameter) -> bool:
    return isinstance(parameter, Choice) and all(_OPTION.match(value_text(value)) for value in parameter.values)


def _spelt(value: Value) -> str:
    """Spell a value for a command. argparse takes -5e-05 for an option, so a negative number has no exponent."""
    return f"{Decimal(repr(value)):f}" if isinstance(value, float) and value < 0 else value_text(value)
