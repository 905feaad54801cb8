"""Flags that several commands share."""

from typing import Annotated

from typer import Argument, Option

from acquire.errors import InputError

Db = Annotated[
    str | None,
    Option("--db", metavar="PATH|URL", help="The database. Default: $ACQUIRE_DB, or acquire.db.", show_default=False),
]
Name = Annotated[
    str | None, Option("--name", metavar="NAME", help="The campaign. Not needed while the database holds one.")
]
BareName = Annotated[str | None, Argument(metavar="[NAME]", help="The campaign, as with --name.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON document.")]
Out = Annotated[str | None, Option(metavar="FILE", help="A .csv, .tsv, .xlsx, .parquet or .jsonl file to write.")]
Batch = Annotated[int | None, Option(metavar="N", help="Rows in each round. Default: 20.")]
Budget = Annotated[
    int | None,
    Option(metavar="N", help="The most answers to ask for. Default: 200, or no limit when people answer."),
]
Classes = Annotated[str | None, Option(metavar="A,B", help="The only labels to accept.")]
Device = Annotated[str | None, Option(metavar="NAME", help="auto (default), cpu, cuda, cuda:N or mps.")]
Strategy = Annotated[
    str | None, Option(metavar="NAME", help="auto (default), bald, entropy, margin, random or MODULE:ATTRIBUTE.")
]
Surrogate = Annotated[
    str | None, Option(metavar="NAME", help="auto (default), ensemble, dropout, gp or MODULE:ATTRIBUTE.")
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting that `acquire methods` lists. May be repeated."),
]
Labeller = Annotated[
    str | None, Option(metavar="COMMAND", help="A command that reads rows and prints labels, as JSON Lines.")
]
NoPrompt = Annotated[bool, Option("--no-prompt", help="Write the batch to a file, even at a terminal.")]


def one_name(bare: str | None, flag: str | None) -> str | None:
    if bare is not None and flag is not None and bare != flag:
        raise InputError(f"Two campaigns are named, {bare!r} and {flag!r}. Name one.")
    return flag if bare is None else bare


def settings_of(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or []:
        if "=" not in pair:
            raise InputError(f"--set {pair} has no value. Write it as --set KEY=VALUE.")
    return {key: value.strip() for key, _, value in (pair.partition("=") for pair in pairs or [])}
