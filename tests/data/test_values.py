"""Numbers, dates and labels, as people type them."""

import datetime

import numpy as np
import pytest

from acquire import InputError
from acquire.data.cells.text import text_column
from acquire.data.files.table import Table
from acquire.data.pools.column_types import infer_kinds, spelling_of, values_of
from acquire.data.pools.labels import infer_task, read_classes, read_numbers

NAN = float("nan")


def place(row):
    return f"row {row}"


def table_of(cells, decimal="."):
    return Table("t.csv", {"c": text_column(cells)}, range(2, 2 + len(cells)), "line", decimal)


def read(cells, decimal=".", earlier=None):
    table = table_of(cells, decimal)
    kind = infer_kinds(table, ["c"])["c"]
    return kind, values_of(table.columns["c"], kind, spelling_of(table, "c", kind, earlier)).tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-2", "", "0.85"],
        ["1.2345e3", "-2.0", "NA", "+.85"],
        ["1,234.5", "-2", "n/a", "0.85%"],
        ["1234,5", "-2", "?", "0,85"],
        ["1.234,5", "\N{MINUS SIGN}2", "NaN", "0,85 %"],
        ["1\N{NO-BREAK SPACE}234,5", "-\N{FULLWIDTH DIGIT TWO}", "", "0.85"],
    ],
)
def test_ways_to_write_numbers(cells, caplog):
    assert read(cells) == ("number", pytest.approx([1234.5, -2, NAN, 0.85], nan_ok=True))
    assert not caplog.text


def test_a_two_way_number_follows_the_separator_in_a_feature_and_is_refused_in_an_answer(caplog):
    assert read(["1,234", "7"], ".")[1] == [1234, 7]
    assert read(["1,234", "7"], ",")[1] == [1.234, 7]
    assert "line 2: '1,234' in column 'c' could be read two ways" in caplog.text
    with pytest.raises(InputError, match="row 1: '1,234' could have a decimal comma"):
        read_numbers(["7", "1,234"], place)
    assert read_numbers(["0,5", "1,234", ""], place) == [0.5, 1.234, None]


@pytest.mark.parametrize("stray", ["about 3", "inf", "#DIV/0!"])
def test_a_stray_cell_is_named_and_does_not_make_categories(stray, caplog):
    assert read(["1", "2", stray, "4"]) == ("number", pytest.approx([1, 2, NAN, 4], nan_ok=True))
    assert f"t.csv, line 4: '{stray}' in column 'c' is not a number" in caplog.text
    with pytest.raises(InputError, match=r"row 1: .* is not a finite number"):
        read_numbers(["1", stray], place)


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d/%m/%y", "%d-%b-%y",
     "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d 02:00:00+02:00", "%d/%m/%Y %H:%M"],
)  # fmt: skip
def test_ways_to_write_dates(form):
    dates = [datetime.date(2024, 5, 2), datetime.date(2024, 3, 15), datetime.date(2023, 12, 1)]
    expected = [(date - datetime.date(1970, 1, 1)).days for date in dates]
    assert read([*(date.strftime(form) for date in dates), ""]) == (
        "date",
        pytest.approx([*expected, NAN], nan_ok=True),
    )


def test_day_or_month_first_is_never_guessed():
    with pytest.raises(InputError, match="line 3: '01/02/2024' in column 'c' could have the day or the month first"):
        read(["01/01/2024", "01/02/2024"])
    assert np.diff(read(["01/01/2024", "01/02/2024"], earlier="%d/%m/%Y")[1]) == [31]


@pytest.mark.parametrize("cells", [["May", "June"], ["1-2", "3-4"], ["a", "1"], ["10:30", "11:00"], ["1.2.3", "1.2.4"]])
def test_look_alikes_are_categories(cells):
    assert infer_kinds(table_of(cells), ["c"]) == {"c": "category"}


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        ([], "classify"),
        (["1", "2", ""], "classify"),
        (["1.0", "2.0"], "classify"),
        (["1", "2.5"], "regress"),
        (["1", "2,5"], "regress"),
        ([str(n) for n in range(50)], "classify"),
        ([str(n) for n in range(51)], "regress"),
        (["1.1", "1.10", "NA"], "classify"),
    ],
)
def test_the_task_follows_the_known_answers(cells, task):
    assert infer_task(cells, place) == task


def test_one_word_among_many_values_does_not_make_them_classes():
    with pytest.raises(InputError, match=r"row 30: the answer 'lost' is not a number.*--task"):
        infer_task([*(f"{n}.5" for n in range(30)), "lost"], place)


def test_new_spellings_of_one_class_merge_into_the_commonest():
    assert read_classes(["Cat", "cat", "", "cat"], place, [], closed=False) == ["cat", "cat", None, "cat"]


def test_a_pools_own_labels_merge_too_unless_they_are_symbols():
    cells = ["Cat", "cat", "cat", "Co", "CO", "1", "1", "1.0"]
    assert read_classes(cells, place, [], closed=False, distinct=True) == [*["cat"] * 3, "Co", "CO", *"111"]


def test_a_label_that_fits_two_classes_is_refused():
    with pytest.raises(InputError, match="row 0: 'Ab' could be ab, AB"):
        read_classes(["Ab"], place, ["ab", "AB"], closed=False)


def test_too_many_classes_are_refused():
    with pytest.raises(InputError, match="over 1,000 classes"):
        read_classes([f"c{n}" for n in range(1001)], place, [], closed=False)


def test_a_whole_number_that_pandas_gave_a_point_is_the_same_class():
    assert read_classes(["1.0", "2", "01", "1.10"], place, ["1", "2.0", "1.1"], closed=False) == [
        "1",
        "2.0",
        "01",
        "1.10",
    ]


def test_odd_regression_answers_are_named(caplog):
    assert read_numbers(["0.5", "50%"], place) == [0.5, 50]
    assert "row 1: took '50%' as 50" in caplog.text
    with pytest.raises(InputError, match="row 0: '1e200' is beyond"):
        read_numbers(["1e200"], place)
