"""The command that checks the installation, the database and the devices."""

from typer import Exit, Typer

import acquire
from acquire.cli import flags, output
from acquire.cli.views.doctor import show_findings

app = Typer()


@app.command()
def doctor(db: flags.Db = None, as_json: flags.AsJson = False) -> None:
    """Check the installation, the database and each device. The output is what a bug report needs."""
    found = acquire.doctor(db)
    (output.document if as_json else show_findings)(found)
    if not found["ok"]:
        raise Exit(1)
