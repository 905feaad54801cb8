"""Start-up, and what differs on Windows, as far as that can be imitated."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import animals, start

from acquire import AcquireError, errors

INTERRUPTED_IMPORT = """
import signal, sys

class Interrupting:
    def find_spec(self, name, *_):
        if name == sys.argv[1]:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                if name == "typer":
                    raise
            raise ImportError("as a compiled module does that is interrupted while it loads")

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupting())
from acquire.cli import main
main(["status", "--json"])
"""


@pytest.mark.parametrize("module", ["typer", "sqlalchemy"])
def test_ctrl_c_during_an_import_prints_no_traceback(module):
    ended = subprocess.run([sys.executable, "-c", INTERRUPTED_IMPORT, module], capture_output=True, text=True)
    assert ended.returncode == 130 and "Traceback" not in ended.stderr
    assert json.loads(ended.stdout)["error"].startswith("Interrupted")


def test_a_suggested_command_is_quoted_for_the_systems_shell(monkeypatch):
    words = ["acquire", "tell", r"C:\My data\batch.csv"]
    assert errors.as_typed(words) == r"acquire tell 'C:\My data\batch.csv'"
    monkeypatch.setattr(errors, "os", SimpleNamespace(name="nt"))
    assert errors.as_typed(words) == r'acquire tell "C:\My data\batch.csv"'


def test_a_batch_that_is_open_in_excel_is_named_and_nothing_is_lost(monkeypatch):
    campaign = start(animals(9), strategy="random")
    asked = campaign.ask(3, out="batch.xlsx")

    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(AcquireError, match=r"batch\.xlsx could not be written.*close it"):
        campaign.ask(pending=True, out="batch.xlsx")
    assert [row.id for row in campaign.ask(pending=True)] == [row.id for row in asked]
    assert not [name for name in os.listdir() if name.endswith(".tmp")]
