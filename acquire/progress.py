"""Shows progress bars on standard error, at a terminal only. They may be nested."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

_shown: ContextVar["Progress | None"] = ContextVar("progress", default=None)


def bars_console() -> "Console | None":
    """Return the console of the bars that are showing, if any. Other lines must go through it."""
    bars = _shown.get()
    return bars.console if bars and not bars.disable else None


@contextmanager
def progress_bar(title: str, total: int | None) -> Iterator[Callable[..., None]]:
    """Show a bar, and yield a function that updates it by `advance`, or by `completed` and `total`."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    with ExitStack() as stack:
        if (bars := _shown.get()) is None:
            console = Console(stderr=True)
            columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
            bars = Progress(
                *columns,
                TimeRemainingColumn(),
                console=console,
                transient=True,
                redirect_stdout=False,
                disable=not (console.is_terminal or console.is_jupyter),
            )
            stack.enter_context(bars)
            stack.callback(_shown.reset, _shown.set(bars))
        task = bars.add_task(title, total=total)
        stack.callback(bars.remove_task, task)
        yield lambda **change: bars.update(task, **change)
