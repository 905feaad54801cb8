"""Checks the flags of a suggester, and puts them into a campaign's settings."""

import os
from dataclasses import replace

from acquire.data.files.read import PathLike, decode, existing_file, file_bytes
from acquire.errors import InputError
from acquire.loops.core.options import whole_number
from acquire.loops.labelling.settings import LabellingSettings
from acquire.loops.labelling.suggestions.command import suggester_arguments
from acquire.loops.labelling.suggestions.llm import PREFIX, check_endpoint

_LONGEST_PROMPT = 100_000


def with_suggester(
    settings: LabellingSettings, suggester: str | None, prompt: PathLike | None, max_calls: int | None
) -> LabellingSettings:
    """None keeps a stored value. An empty `suggester` or `prompt` removes it."""
    if suggester is not None:
        if not isinstance(suggester, str):
            raise InputError("suggester takes a command or llm:MODEL, as text. From Python, use suggestions=COLUMN.")
        settings = _with_source(settings, suggester.strip())
    if prompt is not None:
        if not (settings.suggester or "").startswith(PREFIX):
            raise InputError("--suggester-prompt needs --suggester llm:MODEL.")
        settings = replace(settings, suggester_prompt=_template(prompt))
    if max_calls is not None:
        if not settings.suggester:
            raise InputError("--max-calls needs --suggester.")
        settings = replace(settings, max_calls=whole_number("--max-calls", max_calls, least=0))
    return settings


def _with_source(settings: LabellingSettings, suggester: str) -> LabellingSettings:
    if not suggester:
        return replace(settings, suggester=None)
    if settings.suggestions:
        raise InputError("--suggester does not go with --suggestions. Use one of them.")
    if not (task := settings.target_task).takes_prior_knowledge:
        raise InputError(f"--suggester does not go with {task.title}. Leave it out.")
    if not suggester.lower().startswith(PREFIX):
        suggester_arguments(suggester, os.getcwd())
        return replace(settings, suggester=suggester, folder=os.getcwd())
    if not (model := suggester[len(PREFIX) :].strip()):
        raise InputError("--suggester llm: names no model. Write llm:MODEL, with the name that the endpoint knows.")
    if not settings.classes:
        raise InputError("--suggester llm:MODEL needs --classes, to tell the model what to choose from.")
    if set(settings.schema["kinds"].values()) <= {"image", "unused"}:
        raise InputError("--suggester llm:MODEL reads texts and tables. For images or arrays, give a command.")
    check_endpoint()
    return replace(settings, suggester=PREFIX + model)


def _template(prompt: PathLike) -> str | None:
    """The text of a file, or the text itself if it is several words and no file."""
    is_text = isinstance(prompt, str) and len(prompt.split()) != 1 and not os.path.isfile(os.path.expanduser(prompt))
    template = str(prompt) if is_text else decode(file_bytes(existing_file(prompt)))
    if len(template) > _LONGEST_PROMPT:
        raise InputError(f"--suggester-prompt is over {_LONGEST_PROMPT:,} characters, the limit. Shorten it.")
    return template.strip() or None
