"""The commands. What only some of them need is imported inside those, so that the others start quickly."""

from typing import Annotated

from typer import Exit, Option, Typer

import acquire
from acquire.cli import output
from acquire.cli.commands import ask_tell, doctor, manage, show, start, studies, web

app = Typer(
    help="Decide what to label or try next. Try `acquire run` for a demo.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (start, ask_tell, show, manage, web, studies, doctor):
    app.add_typer(group.app)


def _show_version(wanted: bool) -> None:
    if wanted:
        output.say(f"acquire {acquire.__version__}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass
