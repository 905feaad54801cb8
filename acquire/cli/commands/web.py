"""The commands for a browser."""

from contextlib import suppress
from typing import Annotated

from typer import Option, Typer

import acquire
from acquire.cli import flags, output
from acquire.web import public

app = Typer()


@app.command()
def report(
    bare_name: flags.BareName = None,
    out: Annotated[str | None, Option(metavar="FILE.html", help="Default: NAME-report.html.")] = None,
    device: flags.Device = None,
    name: flags.Name = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Write one page of charts that opens with no network."""
    from acquire.loops.core.batch_files import file_stem

    campaign = acquire.resume(flags.one_name(bare_name, name), db=db)
    out = out or f"{file_stem(campaign.name)}-report.html"
    sentences = acquire.report(campaign, out, device=device)
    if as_json:
        output.document({"name": campaign.name, "file": out, "summary": sentences})
    else:
        output.say("\n".join([*sentences, f"Wrote {out}."]))


@app.command()
def serve(
    bare_name: flags.BareName = None,
    port: Annotated[int, Option(metavar="N", help="The port. 0 takes any that is free.")] = 8765,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None, Option(metavar="TEXT", help="The password for visitors. Default: $ACQUIRE_TOKEN.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Another name that visitors use. May be repeated.")
    ] = None,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Serve only this campaign.")] = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Serve the browser pages and the JSON API. They start campaigns, take answers and show reports."""
    with suppress(KeyboardInterrupt):
        public.serve(db, flags.one_name(bare_name, name), host, port, token, allow_host or [])
    if as_json:
        output.document({"stopped": True})
