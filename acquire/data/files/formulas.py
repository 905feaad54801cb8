"""Keeps a spreadsheet from running a CSV cell as a formula, by a leading apostrophe that reading removes."""

import pyarrow.compute as pc

from acquire.data.cells.text import Column

# Cells that have such an apostrophe get another, so that the round trip is exact.
_FORMULA = r"'*[=+\-@][\s\S]"
_NUMBER = r"^[+-][\d.,]+([eE][+-]?\d+)?%?$"


def escape_formulas(text: Column) -> Column:
    risky = pc.and_not(pc.match_substring_regex(text, f"^{_FORMULA}"), pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def unescape_formulas(text: Column) -> Column:
    if not pc.any(pc.starts_with(text, "'")).as_py():
        return text
    return pc.if_else(pc.match_substring_regex(text, f"^'{_FORMULA}"), pc.utf8_slice_codeunits(text, 1), text)
