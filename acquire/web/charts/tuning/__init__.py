"""Builds a tuning campaign's report."""

from acquire.spaces.space import Space
from acquire.web.charts.axes import Json
from acquire.web.charts.parts import Report
from acquire.web.charts.tuning import model, results, tables
from acquire.web.charts.tuning.summary import summary


def report(status: Json, found: Json, space: Space) -> Report:
    """`found` has what `loops.tuning.report_data` gives: the stored facts and, if there is a model, its findings."""
    panels = [
        *tables.pending(status, found, space),
        *tables.best(status, found, space),
        *tables.model_picks(found, space),
        *results.progress(found["done"], space),
        *results.trade_offs(status, found["done"], space),
        *model.slices(found.get("slices", []), space),
        *model.by_ax(found, space),
        *model.predicted_and_actual(found["done"], space),
        *tables.rules(status, space),
        *tables.failures(status, found),
    ]
    return Report(status["name"], summary(status, found, space), panels)
