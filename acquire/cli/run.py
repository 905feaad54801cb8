"""Runs a command, and turns its errors into messages and an exit status."""

import io
import sys

import typer

from acquire.cli import output
from acquire.cli.commands import app
from acquire.errors import AcquireError, InputError


def run(arguments: list[str], *, as_json: bool) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Labels may be in any script, whatever the locale.
    with output.showing_notes():
        try:
            status = app(arguments or ["--help"], prog_name="acquire", standalone_mode=False) or 0
        except (AcquireError, OSError) as error:
            status = 2 if isinstance(error, InputError) else 1
            output.error(str(error), as_json=as_json)
        except MemoryError:
            status = 1
            output.error("The machine is out of memory. Every answer so far is stored.", as_json=as_json)
        except typer.TyperException as error:
            status = error.exit_code
            output.error(f"{error.format_message()} See --help.", as_json=as_json)
    return int(status)
