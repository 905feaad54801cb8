"""What a caller may say about a labelling campaign, and the part of it that may change at any time."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from acquire.data.cells.numbers import share_in
from acquire.data.cells.text import cell_text
from acquire.data.files.read import PathLike, decode, existing_file, file_bytes
from acquire.data.pools.column_types import Kind
from acquire.errors import InputError
from acquire.loops.core.options import Names, SharedChanges, Types, column_types, name_list
from acquire.loops.labelling.answering.labeller import labeller_arguments
from acquire.loops.labelling.class_file import Classes, read_class_list
from acquire.loops.labelling.quality.goals import read_goal
from acquire.loops.labelling.settings import LabellingSettings
from acquire.loops.labelling.several.options import classes_by_target, target_names, tasks_of
from acquire.loops.labelling.suggestions.options import with_suggester
from acquire.registry import UnknownSetting

_LONGEST_INSTRUCTIONS = 20_000


@dataclass(frozen=True, kw_only=True)
class Changes(SharedChanges):
    labeller: str | None = None
    classes: Classes | None = None
    instructions: PathLike | None = None
    suggester: str | None = None
    suggester_prompt: PathLike | None = None
    max_calls: int | None = None
    audit: float | str | None = None
    until: float | str | None = None
    find: object = None
    overlap: float | str | None = None

    def class_names(self) -> list[str] | None:
        return None if self.classes is None else list(self._descriptions)

    def for_target(self, name: str, targets: Sequence[str]) -> Self:
        """Keep only the classes that are this target's, if there are several."""
        return replace(self, classes=classes_by_target(self.classes, targets).get(name)) if len(targets) > 1 else self

    @cached_property
    def _descriptions(self) -> dict[str, str]:
        return {} if self.classes is None else read_class_list(self.classes)

    def _with_classes(self, settings: LabellingSettings) -> LabellingSettings:
        if self.classes is not None:
            if not settings.target_task.has_classes:
                raise InputError(f"--classes does not go with {settings.target_task.title}. Leave it out.")
            for name in self._descriptions:
                settings.target_task.check_class_name(name)
            # Bare names keep the descriptions that they were given before.
            described = self._descriptions if any(self._descriptions.values()) else settings.descriptions or {}
            kept = {name: text for name, text in described.items() if text and name in self._descriptions}
            settings = replace(settings, classes=self.class_names(), descriptions=kept)
        return settings

    def applied_to(self, settings: LabellingSettings) -> LabellingSettings:
        for one in settings.each_target():
            settings = settings.with_target(self.for_target(one.target, settings.target_names)._with_classes(one))
        if self.instructions is not None:
            settings = replace(settings, instructions=_instructions_in(self.instructions))
        if self.labeller is not None:
            settings = self._with_labeller(settings, self.labeller)
        settings = with_suggester(settings, self.suggester, self.suggester_prompt, self.max_calls)
        if self.audit is not None:
            settings = replace(settings, audit=share_in("--audit", self.audit))
        if self.overlap is not None:
            settings = replace(settings, overlap=share_in("--overlap", self.overlap))
        if self.find is not None:
            if not settings.target_task.has_one_class:
                raise InputError(f"--find looks for one class, so it does not go with {settings.target_task.title}.")
            settings = replace(settings, find=cell_text(self.find) or None)
        if self.until is not None:
            if settings.targets and str(self.until).strip().lower() not in ("", "none"):
                raise InputError("--until judges one target, and there are several. Use --budget, and see `status`.")
            settings = replace(settings, **read_goal(self.until, settings))
        return self._with_methods(replace(settings, missing=self.marks(settings.missing)))

    def _with_methods(self, settings: LabellingSettings) -> LabellingSettings:
        """The methods must suit every target. With several, a setting goes to those whose methods have it."""
        for one in settings.each_target():
            change = replace(self, set=None) if settings.targets else self
            settings = replace(settings, **change.shared_values(one, one.task))
        for key, value in (self.set or {}).items() if settings.targets else ():
            refusals = []
            for place in range(len(settings.targets)):
                one = settings.each_target()[place]
                try:
                    settings = replace(settings, **replace(self, set={key: value}).shared_values(one, one.task))
                except UnknownSetting as error:
                    refusals.append(error)
                    if len(refusals) == len(settings.targets):
                        raise
        return settings

    def _with_labeller(self, settings: LabellingSettings, command: str) -> LabellingSettings:
        if not isinstance(command, str):
            raise InputError("labeller takes a command, as text. To answer from Python, use ask and tell.")
        if not command.strip():
            return replace(settings, labeller=None)
        if settings.simulate:
            raise InputError("--labeller does not go with --simulate, which answers from the pool. Use one of them.")
        labeller_arguments(command, os.getcwd())
        return replace(settings, labeller=command, folder=os.getcwd())


@dataclass(frozen=True, kw_only=True)
class Fixed:
    """What is settled when a campaign is created. None takes the default, or the stored value."""

    targets: Sequence[str] = ()
    id: str | None = None
    ignore: Sequence[str] | None = None
    types: Mapping[str, Kind] | None = None
    tasks: Sequence[str | None] = (None,)
    simulate: bool | None = None
    seed: int | None = None
    encoder: str | None = None
    group: str | None = None
    sheet: str | None = None
    suggestions: str | None = None
    suggestion_confidence: str | None = None

    @classmethod
    def given(
        cls, target: object, id: object, ignore: Names | None, text: Names | None, types: Types | None, **others: Any
    ) -> Self:
        targets, task = target_names(target), others.pop("task", None)
        for keyword in ("suggestions", "suggestion_confidence", "group"):
            if not isinstance(others.get(keyword), str | int | None):
                raise InputError(f"{keyword} names a column. Put the values in a column of the pool, and name that.")
            others[keyword] = cell_text(others.get(keyword)) or None
        texts: dict[str, Kind] = dict.fromkeys(name_list(text or []), "text")
        return cls(
            targets=targets,
            tasks=tasks_of(task, targets or ["label"]) if task else [None] * (len(targets) or 1),
            id=cell_text(id) or None,
            ignore=None if ignore is None else name_list(ignore),
            types=column_types(types or {}, ("number", "category", "date", "text", "image", "smiles")) | texts,
            **others,
        )

    @property
    def target(self) -> str | None:
        """With several, their joined names."""
        return ", ".join(self.targets) or None

    @property
    def task(self) -> str | None:
        """With several targets, their joined tasks, if all are given."""
        return None if None in self.tasks else ",".join(map(str, self.tasks))

    def each_target(self) -> list[Self]:
        pairs = zip(self.targets, self.tasks, strict=False)
        return [replace(self, targets=[name], tasks=[task]) for name, task in pairs] or [self]

    def require_one_target(self, command: str) -> None:
        if len(self.targets) > 1:
            raise InputError(f"{command} takes one target. Run it for each, with the others in --ignore.")

    def expected_columns(self) -> list[str]:
        """The target first."""
        return [*(self.targets or ["label"]), self.id or "id", *(self.types or ()), *filter(None, [self.suggestions])]


def _instructions_in(given: PathLike) -> str | None:
    """Return the text of a file, or the text itself. A string never names a file, as it may come from a browser."""
    text = decode(file_bytes(existing_file(given))) if isinstance(given, os.PathLike) else given
    if not isinstance(text, str) or "\0" in text:
        raise InputError("--instructions takes plain text. Save a document as a .txt file first.")
    if len(text) > _LONGEST_INSTRUCTIONS:
        raise InputError(f"--instructions may have {_LONGEST_INSTRUCTIONS:,} characters at most. Shorten them.")
    return cell_text(text.replace("\r\n", "\n")) or None


def variants(
    settings: LabellingSettings, changes: Changes, role: str, choices: Sequence[object]
) -> list[tuple[LabellingSettings, Changes]]:
    """With each choice as the surrogate or the strategy. A setting goes to those that have it, and must suit one."""
    found, refusals = [], defaultdict(list)
    if not choices:
        raise InputError(f"--{role} names nothing. Give one or more, separated by commas.")
    for choice in choices:
        change = replace(changes, **{role: choice, "set": None})  # type: ignore[arg-type]
        chosen = change.applied_to(settings)
        for key, value in (changes.set or {}).items():
            try:
                chosen = replace(change, set={key: value}).applied_to(chosen)
            except UnknownSetting as error:
                refusals[key].append(error)
        found.append((chosen, replace(change, set=changes.set)))
    if errors := next((errors for errors in refusals.values() if len(errors) == len(choices)), None):
        raise errors[0]
    return found
