"""The commands that study or predict rows, and store nothing."""

from typing import Annotated, Any

from typer import Argument, Option, Typer

import acquire
from acquire.cli import flags, output
from acquire.errors import counted

app = Typer()


@app.command()
def compare(
    pool: Annotated[str, Argument(metavar="POOL", help="Labelled rows, in any form that `run` takes.")],
    target: flags.Targets = None,
    strategy: Annotated[str, Option(metavar="A,B", help="The strategies to compare with random.")] = "auto",
    seeds: Annotated[int, Option(metavar="N", help="Replays of each strategy.")] = 5,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="accuracy (default) or balanced_accuracy; rmse (default) or mae.")
    ] = None,
    model: Annotated[
        str | None,
        Option(
            metavar="ESTIMATOR", help="Grade this scikit-learn model, as MODULE:ATTRIBUTE, fitted on the chosen rows."
        ),
    ] = None,
    test: flags.Test = None,
    id: flags.Id = None,
    ignore: flags.Ignore = None,
    group: flags.Group = None,
    types: flags.Types = None,
    text: flags.Text = None,
    encoder: flags.Encoder = None,
    task: flags.Task = None,
    surrogate: flags.Surrogate = None,
    settings: flags.Set = None,
    batch: flags.Batch = None,
    budget: flags.Budget = None,
    seed: flags.Seed = None,
    report: flags.Report = None,
    device: flags.Device = None,
    missing: flags.MissingForNow = None,
    sheet: flags.SheetForNow = None,
    decimal: flags.Decimal = None,
    dates: flags.Dates = None,
    cluster: flags.Cluster = None,
    db: flags.UnusedDb = None,
    as_json: flags.AsJson = False,
) -> None:
    """Compare strategies on a labelled pool. Shows how many labels each saves over random picks."""
    from acquire.cli.views.labelling import show_comparison

    _check_report(report)
    found = acquire.compare(
        pool, flags.one_target(target), strategy=strategy, seeds=seeds, metric=metric, test=test, id=id,
        ignore=ignore, types=types,
        text=text, encoder=encoder, task=task, surrogate=surrogate, set=flags.settings_of(settings), batch=batch,
        budget=budget, seed=seed, device=device, cluster=cluster, model=model,
        group=group,
    )  # fmt: skip
    (output.document if as_json else show_comparison)(found)
    _write_report(found, report)


@app.command()
def evaluate(
    train: Annotated[
        str | None, Argument(metavar="[TRAIN]", help="Labelled rows to fit on. Default: the campaign's own model.")
    ] = None,
    target: flags.Targets = None,
    test: flags.Test = None,
    surrogate: Annotated[str | None, Option(metavar="A,B", help="The surrogates to fit. Default: auto.")] = None,
    ood: Annotated[
        str | None, Option(metavar="FILE", help="Out-of-distribution rows, to be told from test rows.")
    ] = None,
    hold_out: Annotated[
        str | None, Option(metavar="A,B", help="Classes to keep out of training, and use as --ood.")
    ] = None,
    by: Annotated[str | None, Option(metavar="COL", help="Also report for each value of this column.")] = None,
    model: flags.ModelFolder = None,
    predictions: Annotated[
        str | None, Option(metavar="FILE", help="Grade these instead: prediction, with std or p_CLASS if known.")
    ] = None,
    id: flags.Id = None,
    ignore: flags.Ignore = None,
    group: flags.Group = None,
    types: flags.Types = None,
    text: flags.Text = None,
    encoder: flags.Encoder = None,
    task: flags.Task = None,
    settings: flags.Set = None,
    seed: flags.Seed = None,
    report: flags.Report = None,
    device: flags.Device = None,
    name: flags.Name = None,
    missing: flags.MissingForNow = None,
    sheet: flags.SheetForNow = None,
    decimal: flags.Decimal = None,
    dates: flags.Dates = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Grade surrogates on test rows. Covers accuracy, calibration, out-of-distribution rows, shift and cost."""
    from acquire.cli.views.evaluation import show_evaluation

    _check_report(report)
    found = acquire.evaluate(
        train, flags.one_target(target), test=test, surrogate=surrogate, ood=ood, hold_out=hold_out, by=by, model=model,
        predictions=predictions, id=id, ignore=ignore, types=types, text=text, encoder=encoder, task=task,
        set=flags.settings_of(settings), seed=seed, device=device, name=name, db=db,
        group=group,
    )  # fmt: skip
    (output.document if as_json else show_evaluation)(found)
    _write_report(found, report)


@app.command()
def predict(
    file: Annotated[str, Argument(metavar="FILE", help="Rows, in any form that `run` takes, and of any length.")],
    out: flags.Out = None,
    model: flags.ModelFolder = None,
    target: Annotated[str | None, Option(metavar="COL", help="Predict only this one of several targets.")] = None,
    costs: Annotated[str | None, Option(metavar="FILE", help="Choose the action of least expected cost.")] = None,
    max_error: Annotated[
        str | None, Option(metavar="RATE", help="Accept only predictions that err at most this often; defer the rest.")
    ] = None,
    confidence: Annotated[str, Option(metavar="SHARE", help="How sure --max-error must be.")] = "0.95",
    coverage: Annotated[
        str | None, Option(metavar="SHARE", help="Conformal sets or intervals that hold the truth this often.")
    ] = None,
    class_shares: Annotated[
        str | None, Option(metavar="estimate|A=0.9,B=0.1", help="Correct for other class frequencies than the pool's.")
    ] = None,
    surrogate: Annotated[
        str | None, Option(metavar="MODULE:ATTRIBUTE", help="Your own, if --model was fitted with one.")
    ] = None,
    network: Annotated[
        str | None, Option(metavar="MODULE:ATTRIBUTE", help="Your own, if --model was fitted with one.")
    ] = None,
    device: flags.Device = None,
    name: flags.Name = None,
    sheet: flags.SheetForNow = None,
    decimal: flags.Decimal = None,
    dates: flags.Dates = None,
    db: flags.Db = None,
    as_json: flags.AsJson = False,
) -> None:
    """Predict rows with an exported model, or with the campaign's own."""
    from acquire.models.decisions import DecisionOptions
    from acquire.studies.predict import predict_file

    options = DecisionOptions(
        costs=costs, max_error=max_error, confidence=confidence, coverage=coverage, class_shares=class_shares
    )

    def predictor() -> Any:
        if model is None:
            return flags.with_model(acquire.resume(name, db=db)).model(device=device)
        return acquire.load_model(model, surrogate=surrogate, network=network, device=device or "auto")

    counts = predict_file(lambda: predictor()[target] if target else predictor(), file, out, options)
    if as_json:
        output.document(counts | {"file": out})
    else:
        remarks = {"deferred": "deferred to a person", "unusual": "unlike any row seen"}
        ending = "".join(f"; {counts[key]:,} {words}" for key, words in remarks.items() if counts[key])
        output.say(f"Wrote {counted(counts['rows'], 'prediction')} to {out}{ending}.")


def _check_report(report: str | None) -> None:
    if report is not None:
        from acquire.web.report import page_path

        page_path(report)


def _write_report(found: dict[str, Any], report: str | None) -> None:
    if report is not None:
        acquire.report(found, report)
        output.say(f"Wrote {report}.", stderr=True)
