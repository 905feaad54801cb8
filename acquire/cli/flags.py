"""Flags that several commands share, and checks on them."""

from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, CallbackParam, Context, Option

from acquire.data.conventions import reading
from acquire.errors import InputError

if TYPE_CHECKING:
    from acquire import LabellingCampaign, TuningCampaign

    Campaign = LabellingCampaign | TuningCampaign

Db = Annotated[
    str | None,
    Option(
        "--db",
        metavar="PATH|URL",
        help="A SQLite file, or postgresql://... Default: $ACQUIRE_DB, or acquire.db.",
        show_default=False,
    ),
]
UnusedDb = Annotated[str | None, Option(hidden=True)]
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
    str | None, Option(metavar="NAME", help="auto (default), another from `acquire methods`, or MODULE:ATTRIBUTE.")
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
    str | None,
    Option(metavar="COL=TYPE,...", help="Read columns as number, category, date or image. Default: inferred."),
]
Target = Annotated[str | None, Option(metavar="COL", help="The column of answers. Default: label.")]
Text = Annotated[str | None, Option(metavar="A,B", help="Columns of free text, to embed.")]
Encoder = Annotated[
    str | None, Option(metavar="NAME|FOLDER", help="The model that embeds texts or images; or tfidf, or pixels.")
]
Task = Annotated[str | None, Option(metavar="classify|regress", help="Default: from the known answers.")]
Test = Annotated[str | None, Option(metavar="FILE", help="Labelled rows to grade by.")]
Audit = Annotated[
    str | None,
    Option(metavar="SHARE", help="Rows drawn at random, to grade the model. Default: 0.1, or 0 with --test."),
]
Until = Annotated[
    str | None, Option(metavar="GOAL", help="Stop once accuracy=0.9 or rmse=2.5 is shown. `none` lifts the goal.")
]
Overlap = Annotated[
    str | None, Option(metavar="SHARE", help="Rows of each person's batch that another answers too. Default: 0.")
]
By = Annotated[str | None, Option(metavar="PERSON", help="Who is labelling.")]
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
ModelFolder = Annotated[str | None, Option("--model", metavar="DIR", help="A folder from `export --model`.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS|local", help="A Dask cluster to do the work, for this command only.")
]


def _state_convention(context: Context, flag: CallbackParam, value: str | None) -> None:
    if value is not None:
        context.with_resource(reading(**{flag.name or "": value}))


Decimal = Annotated[
    str | None, Option(metavar="point|comma", callback=_state_convention, help="How to read a number like 1,234.")
]
Dates = Annotated[
    str | None, Option(metavar="dmy|mdy", callback=_state_convention, help="How to read a date like 01/02/2024.")
]
Report = Annotated[str | None, Option(metavar="FILE.html", help="Also write a page of charts.")]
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


def labelling(campaign: "Campaign", feature: str) -> "LabellingCampaign":
    if not hasattr(campaign, "review"):
        raise InputError(f"{feature} is for labelling, and {campaign.name!r} is not. Leave it out.")
    return cast("LabellingCampaign", campaign)


def tuning(campaign: "Campaign", feature: str) -> "TuningCampaign":
    if not hasattr(campaign, "best"):
        raise InputError(f"{feature} is for tuning, and {campaign.name!r} is not. See `acquire status`.")
    return cast("TuningCampaign", campaign)


def with_model(campaign: "Campaign") -> Any:
    if not hasattr(campaign, "model"):
        raise InputError(f"{campaign.name!r} is a bandit, which has no model to hand out. Use `acquire bandit`.")
    return campaign


def for_people(campaign: "Campaign", **values: str | None) -> dict[str, Any]:
    """Those that were given, as keywords."""
    given = {key: value for key, value in values.items() if value is not None}
    for key in given:
        labelling(campaign, f"--{key}")
    return given
