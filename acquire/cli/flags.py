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
Batch = Annotated[int | None, Option(metavar="N", help="Proposals in each round. Default: 20 rows, or 1 trial.")]
Budget = Annotated[
    int | None,
    Option(metavar="N", help="The most answers to ask for. Default: 200 labels or 50 trials; none for people."),
]
Classes = Annotated[str | None, Option(metavar="A,B", help="The only labels to accept.")]
Device = Annotated[str | None, Option(metavar="NAME", help="auto (default), cpu, cuda, cuda:N or mps.")]
Strategy = Annotated[
    str | None, Option(metavar="NAME", help="auto (default), another from `acquire methods`, or MODULE:ATTRIBUTE.")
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
Id = Annotated[str | None, Option(metavar="COL", help="The column of ids. Default: id, or row numbers.")]
Ignore = Annotated[str | None, Option(metavar="A,B", help="Columns to show, but not to learn from.")]
Types = Annotated[
    str | None, Option(metavar="COL=TYPE,...", help="Read columns as number, category or date. Default: inferred.")
]
Simulate = Annotated[bool, Option("--simulate", help="Hide the file's answers, and reveal each when asked.")]
Seed = Annotated[int | None, Option(metavar="N", help="Default: 0.")]
NewName = Annotated[str | None, Option("--name", metavar="NAME", help="Default: the file's stem.")]
Objective = Annotated[
    str | None, Option(metavar="MODULE:FUNCTION", help="A function that takes the parameters and returns the results.")
]
Workers = Annotated[int | None, Option(metavar="N", help="Trials to run at once. Default: 1.")]
Timeout = Annotated[
    str | None, Option(metavar="TIME", help="Fail a trial after this long: 90, 15m, 2h. Default: 0, for never.")
]
EarlyStop = Annotated[
    bool | None,
    Option("--early-stop/--no-early-stop", help="Stop hopeless trials by their progress reports. Default: on."),
]
Replicates = Annotated[int | None, Option(metavar="N", help="Trials of each point. Default: 1.")]


def one_name(bare: str | None, flag: str | None) -> str | None:
    if bare is not None and flag is not None and bare != flag:
        raise InputError(f"Two campaigns are named, {bare!r} and {flag!r}. Name one.")
    return flag if bare is None else bare


def settings_of(pairs: list[str] | None, flag: str = "--set", shape: str = "KEY=VALUE") -> dict[str, str]:
    for pair in pairs or []:
        if "=" not in pair:
            raise InputError(f"{flag} {pair} has no value. Write it as {flag} {shape}.")
    return {key: value.strip() for key, _, value in (pair.partition("=") for pair in pairs or [])}
