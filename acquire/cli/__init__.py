"""The `acquire` command: parse, call the library, print."""

import atexit
import gc
import io
import os
import sys
from itertools import takewhile
from typing import NoReturn

import typer

from acquire.cli import output
from acquire.cli.commands import app
from acquire.errors import AcquireError, InputError


def main(arguments: list[str] | None = None) -> NoReturn:
    arguments = sys.argv[1:] if arguments is None else arguments
    as_json = "--json" in takewhile("--".__ne__, arguments)  # What follows -- is a trial's command.
    # Before torch loads. Its threads would spin between small steps, which on a busy machine is many times slower.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Imports and stored rows make many objects and little garbage. Searching them slows short commands.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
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
    if status == 130:
        message = "Interrupted. Every answer so far is stored; `acquire resume` carries on."
        output.error(message, as_json=as_json, lead="\n")
    sys.exit(status)
