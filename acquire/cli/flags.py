"""Flags that several commands share, and checks on them."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, CallbackParam, Context, Option

import acquire
from acquire.data.cells.locale import reading
from acquire.errors import InputError

if TYPE_CHECKING:
    from acquire import BanditCampaign, LabellingCampaign, TuningCampaign

    Campaign = LabellingCampaign | TuningCampaign | BanditCampaign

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
Out = Annotated[str | None, Option(metavar="FILE", help="A .csv, .tsv, .xlsx, .parquet, .jsonl or .ris file to write.")]
Batch = Annotated[int | None, Option(metavar="N", help="Proposals in each round. Default: 20 rows, or 1 trial.")]
Budget = Annotated[
    int | None,
    Option(
        metavar="N", help="The most answers to ask for. Default: 200 labels or 50 trials, or no limit if people answer."
    ),
]
Classes = Annotated[
    list[str] | None,
    Option(
        metavar="A,B|FILE",
        help="The only labels to accept. With texts, the names give a first model. Per target: COL=A,B.",
    ),
]
Instructions = Annotated[
    str | None, Option(metavar="TEXT|FILE", help="What people are told before they label. '' removes it.")
]
Suggestions = Annotated[
    str | None,
    Option(metavar="COL", help="Another model's labels, used as hints. Give the target column to re-check its labels."),
]
Suggester = Annotated[
    str | None,
    Option(metavar="COMMAND|llm:MODEL", help="Suggests a label for each row. An LLM is reached at $OPENAI_BASE_URL."),
]
SuggesterPrompt = Annotated[
    str | None, Option(metavar="FILE", help="The LLM's prompt, with {classes}, {examples}, {row} and {target}.")
]
MaxCalls = Annotated[
    int | None, Option(metavar="N", help="The most rows to ask the suggester about. Default: 1,000 for an LLM.")
]
SuggestionConfidence = Annotated[
    str | None, Option(metavar="COL", help="How sure each suggestion is. Higher is surer.")
]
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
Group = Annotated[
    str | None,
    Option(metavar="COL", help="Each row's customer, patient or the like. The model is then graded on unseen groups."),
]
Types = Annotated[
    str | None,
    Option(metavar="COL=TYPE,...", help="Read columns as number, category, date, image or smiles. Default: inferred."),
]
Targets = Annotated[
    list[str] | None,
    Option("--target", metavar="COL", help="The column of answers. Default: label. `run` takes several."),
]
Tasks = Annotated[
    list[str] | None,
    Option(
        "--task", metavar="classify|regress|tags", help="The kind of answer. Default: inferred. Per target: COL=tags."
    ),
]
Text = Annotated[str | None, Option(metavar="A,B", help="Columns of free text, to embed.")]
Encoder = Annotated[
    str | None, Option(metavar="NAME|FOLDER", help="The model that embeds texts or images; or tfidf, or pixels.")
]
Task = Annotated[str | None, Option(metavar="classify|regress|tags", help="The kind of answer. Default: inferred.")]
Test = Annotated[str | None, Option(metavar="FILE", help="Labelled rows to grade by.")]
Audit = Annotated[
    str | None,
    Option(
        metavar="SHARE",
        help="Share of rows drawn at random, to grade the model. Default: 0.1; 0 with --test or --find.",
    ),
]
Until = Annotated[
    str | None,
    Option(
        metavar="GOAL",
        help="Stop once this is proven: accuracy=0.9, f1=0.8, recall=0.95, rmse=2.5, error=0.02. `none` lifts it.",
    ),
]
Find = Annotated[
    str | None, Option(metavar="CLASS", help="Screen: ask first for the rows most likely to be of this class.")
]
Overlap = Annotated[
    str | None, Option(metavar="SHARE", help="Share of each person's batch that another answers too. Default: 0.")
]
By = Annotated[str | None, Option(metavar="PERSON", help="Who is labelling.")]
Simulate = Annotated[bool, Option("--simulate", help="Hide the file's answers, and reveal each when asked.")]
Seed = Annotated[int | None, Option(metavar="N", help="The seed of all random choices. Default: 0.")]
NewName = Annotated[str | None, Option("--name", metavar="NAME", help="The campaign. Default: the file's stem.")]
Objective = Annotated[
    str | None, Option(metavar="MODULE:FUNCTION", help="A function that takes the parameters and returns the results.")
]
Workers = Annotated[int | None, Option(metavar="N", help="Trials to run at once. Default: 1.")]
Timeout = Annotated[
    str | None, Option(metavar="TIME", help="Fail a trial after this long: 90, 15m, 2h. Default: 0, for never.")
]
Time = Annotated[
    str | None,
    Option("--time", metavar="TIME", help="Start no trial after running this long in all: 15m, 2h. 0 lifts it."),
]
Metrics = Annotated[
    str | None, Option(metavar="FILE", help="Read a trial's results from this JSON or CSV file. It may hold {id}.")
]
EarlyStop = Annotated[
    bool | None,
    Option("--early-stop/--no-early-stop", help="Stop hopeless trials by their progress reports. Default: on."),
]
ModelFolder = Annotated[str | None, Option("--model", metavar="DIR", help="A folder from `export --model`.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS|local", help="A Dask cluster to do the work, for this command only.")
]


def _state_convention(context: Context, flag: CallbackParam, value: Any) -> None:
    if value:
        context.with_resource(reading(**{flag.name or "": value}))


Decimal = Annotated[
    str | None, Option(metavar="point|comma", callback=_state_convention, help="How to read a number like 1,234.")
]
Dates = Annotated[
    str | None, Option(metavar="dmy|mdy", callback=_state_convention, help="How to read a date like 01/02/2024.")
]
_SHEET = "The sheet of a workbook to read. Default: the one that has the columns."
Sheet = Annotated[str | None, Option(metavar="NAME", help=_SHEET)]
SheetForNow = Annotated[str | None, Option(metavar="NAME", callback=_state_convention, help=_SHEET)]
Missing = Annotated[
    list[str] | None,
    Option(metavar="VALUE", help="A mark for no answer yet, such as PENDING. It is stored. May be repeated."),
]
MissingForNow = Annotated[
    list[str] | None,
    Option(
        metavar="VALUE",
        callback=_state_convention,
        help="A mark for no answer yet, in this file only. May be repeated.",
    ),
]
Report = Annotated[str | None, Option(metavar="FILE.html", help="Also write a page of charts.")]
Replicates = Annotated[int | None, Option(metavar="N", help="Trials of each point. Default: 1.")]


def text_or_path(given: str | None) -> str | Path | None:
    """Take a text for a path if a file has that name, or if it is one word that ends like a file's name."""
    is_path = given and (os.path.isfile(os.path.expanduser(given)) or re.fullmatch(r"[^\s:]+\.[A-Za-z]{2,4}", given))
    return Path(given) if given and is_path else given


def one_name(bare: str | None, flag: str | None) -> str | None:
    if bare is not None and flag is not None and bare != flag:
        raise InputError(f"Two campaigns are named, {bare!r} and {flag!r}. Name one.")
    return flag if bare is None else bare


def settings_of(pairs: list[str] | None, flag: str = "--set", shape: str = "KEY=VALUE") -> dict[str, str]:
    for pair in pairs or []:
        if "=" not in pair:
            raise InputError(f"{flag} {pair} has no value. Write it as {flag} {shape}.")
    return {key: value.strip() for key, _, value in (pair.partition("=") for pair in pairs or [])}


def classes_of(given: list[str] | None) -> Any:
    """Read --classes, which is repeated for several targets."""
    if given and len(given) > 1 and any("=" in one for one in given):
        return settings_of(given, "--classes", "TARGET=A,B")
    return given[-1] if given else None


def one_target(given: list[str] | None) -> str | None:
    if given and len(set(given)) > 1:
        raise InputError("This command takes one --target. Run it for each, with the others in --ignore.")
    return given[0] if given else None


def labelling(campaign: "Campaign", feature: str) -> "LabellingCampaign":
    if not isinstance(campaign, acquire.LabellingCampaign):
        raise InputError(f"{feature} is for labelling, and {campaign.name!r} is not. Leave it out.")
    return campaign


def tuning(campaign: "Campaign", feature: str) -> "TuningCampaign":
    if not isinstance(campaign, acquire.TuningCampaign):
        raise InputError(f"{feature} is for tuning, and {campaign.name!r} is not. See `acquire status`.")
    return campaign


def with_model(campaign: "Campaign") -> Any:
    if isinstance(campaign, acquire.BanditCampaign):
        raise InputError(f"{campaign.name!r} is a bandit, which has no model to hand out. Use `acquire bandit`.")
    return campaign


def for_people(campaign: "Campaign", **values: str | None) -> dict[str, Any]:
    """Those that were given, as keywords."""
    given = {key: value for key, value in values.items() if value is not None}
    for key in given:
        labelling(campaign, f"--{key}")
    return given
