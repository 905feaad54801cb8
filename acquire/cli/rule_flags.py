"""The flags for a lab's rules and aims, which a space file can state too."""

from typing import Annotated, Any

from typer import Option

from acquire.cli import flags

Texts = list[str] | None

Match = Annotated[
    Texts, Option(metavar="COL=N|LOW:HIGH", help="A result to keep near a value, or in a window. May be repeated.")
]
Weights = Annotated[
    Texts, Option(metavar="COL=N", help="An objective's weight in one compromise; others weigh 1. May be repeated.")
]
Forbid = Annotated[
    Texts, Option(metavar="RULE", help="Never try this, as in 'solvent=THF|MeCN and T>80'. May be repeated.")
]
AtMost = Annotated[
    Texts, Option(metavar="'N of A,B'", help="At most N of these may differ from zero. May be repeated.")
]
Shared = Annotated[Texts, Option(metavar="COL", help="A setting with one value for a whole batch. May be repeated.")]
Context = Annotated[
    Texts,
    Option(metavar="COL[=VALUES]", help="Measured, not chosen: lot, lot=A|B, humidity=0:100. May be repeated."),
]
Given = Annotated[
    Texts, Option(metavar="COL=VALUE", help="A context's value in the new batch of trials. May be repeated.")
]


def keywords(**given: Texts) -> dict[str, Any]:
    """Turn the flags into keywords of `acquire.tune`. An empty one becomes an empty rule, which lifts the earlier."""
    found: dict[str, Any] = {key: list(filter(None, texts)) for key, texts in given.items() if texts}
    for key in found.keys() & {"match", "weights"}:
        # `a=1,b=2` gives two, unless the comma is a name's.
        pairs = [pair for text in found[key] for pair in (text.split(",") if text.count("=") > 1 else [text])]
        found[key] = flags.settings_of(pairs, f"--{key}", "COL=N")
    if "shared" in found:
        found["shared"] = ",".join(found["shared"])
    return found


def given(campaign: Any, pairs: Texts) -> dict[str, Any]:
    """Turn `--given` into a keyword of `ask`, if it was given."""
    if not pairs:
        return {}
    flags.tuning(campaign, "--given")
    return {"given": flags.settings_of(pairs, "--given", "COL=VALUE")}
