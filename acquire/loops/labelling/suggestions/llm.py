"""Suggestions from an LLM, through any endpoint that speaks OpenAI's chat completions. Each call is about one row."""

import os
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from time import sleep
from typing import Any

from acquire.errors import AcquireError, InputError
from acquire.loops.labelling.suggestions.prompt import Message, Prompt, Row
from acquire.notes import note

PREFIX = "llm:"
ADDRESS, KEY = "OPENAI_BASE_URL", "OPENAI_API_KEY"

_SECONDS_FOR_A_REPLY = 300.0
_LONGEST_PAUSE, _LONGEST_WAIT = 60.0, 3600.0
_TRIES_AFTER_A_FAULT = 3
_MOST_REFUSALS_IN_A_ROW = 5
_REFUSES_THE_ROW = (400, 413, 422)


class _RefusedError(AcquireError):
    """The server will not answer this prompt. It may be too long, say, or filtered."""


def check_endpoint() -> None:
    """Rows are sent only to an address that the user has given."""
    if not find_spec("openai"):
        raise InputError("--suggester llm:MODEL needs the extra [llm]. Install it.")
    if not os.environ.get(ADDRESS, "").strip().lower().startswith(("http://", "https://")):
        raise InputError(
            f"--suggester llm:MODEL sends rows to the address in {ADDRESS}. Set that to the endpoint, such as "
            f"http://localhost:8080/v1, and {KEY} to its key if it needs one."
        )


class Llm:
    """A model at the endpoint that the environment names. Neither the address nor the key is kept anywhere else."""

    def __init__(self, model: str) -> None:
        check_endpoint()
        import openai

        self._model, self._key = model, os.environ.get(KEY, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY} holds a character that no key has. Copy the key again.")
        self._client = openai.OpenAI(
            base_url=os.environ[ADDRESS].strip(), api_key=self._key or "none", max_retries=0,
            timeout=_SECONDS_FOR_A_REPLY,
        )  # fmt: skip
        self._options: dict[str, Any] = {"temperature": 0, "max_tokens": 512}

    @property
    def host(self) -> str:
        return self._client.base_url.host

    def suggestions(self, prompt: Prompt, rows: Iterable[tuple[int, Row]]) -> Iterator[tuple[int, str | None]]:
        """Yield each row's number with its class, or None, as soon as that is known."""
        refused: list[int] = []
        with self._client:
            for number, row in rows:
                try:
                    reply = self._reply(prompt.messages(row))
                except _RefusedError:
                    # Only the next reply shows whether the fault is this row's, or that of every request.
                    if len(refused := [*refused, number]) == _MOST_REFUSALS_IN_A_ROW:
                        raise
                    continue
                yield number, prompt.class_in(reply)
                yield from ((number, None) for number in refused)
                refused = []
        yield from ((number, None) for number in refused)

    def _reply(self, messages: list[Message]) -> str:
        """Ask until there is a reply. A rate limit is waited out, and a passing fault is tried again."""
        import openai

        limits, faults, waited = 0, 0, 0.0
        while True:
            try:
                return self._ask(messages)
            except openai.RateLimitError as error:
                pause = _stated_pause(error.response.headers.get("retry-after"), min(2.0**limits, _LONGEST_PAUSE))
                if error.code == "insufficient_quota" or waited + pause > _LONGEST_WAIT:
                    raise self._failure(error) from None
                if not limits:
                    note(f"{self.host} limits the rate of calls. Waiting {pause:g} s.")
                limits += 1
            except (openai.APIConnectionError, openai.InternalServerError) as error:
                if (faults := faults + 1) == _TRIES_AFTER_A_FAULT:
                    raise self._failure(error) from None
                pause = 2.0 ** (faults - 1)
            except openai.APIStatusError as error:
                if error.param not in self._options:
                    kind = _RefusedError if error.status_code in _REFUSES_THE_ROW else AcquireError
                    raise self._failure(error, kind) from None
                del self._options[error.param]  # Reasoning models take neither of them.
                pause = 0.0
            sleep(pause)
            waited += pause

    def _ask(self, messages: Any) -> str:
        try:
            completion = self._client.chat.completions.create(model=self._model, messages=messages, **self._options)
            return str(completion.choices[0].message.content or "") if len(completion.choices) else ""
        except (AttributeError, TypeError, ValueError):  # The client passes on whatever a server sends.
            raise AcquireError(f"{self.host} sent something that is no chat completion. Check {ADDRESS}.") from None

    def _failure(self, error: Exception, kind: type[AcquireError] = AcquireError) -> AcquireError:
        import openai

        # A server's message may quote the key, or a part of it.
        is_about_key = isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError)
        cause = f"it refused the key in {KEY}" if is_about_key else " ".join(str(error).split())
        cause = cause.replace(self._key, "***") if self._key else cause
        return kind(
            f"The call to {self._model} at {self.host} failed ({cause[:300]}). The replies so far are stored. "
            'Run `acquire resume` to try again, or add --suggester "" to go on without suggestions.'
        )


def _stated_pause(header: str | None, default: float) -> float:
    try:
        return max(0.1, float(header or default))
    except ValueError:  # It may also be a date.
        return default
