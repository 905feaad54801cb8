"""As much of Windows as can be tried elsewhere: the names that only POSIX has are taken away before any import."""

import subprocess
import sys
from pathlib import Path

import pytest

from acquire.loops.core import processes

PROGRAM = """
import os, select, signal, sys
import psutil  # It has a part for each system, and this machine's needs these names.

for module, names in [
    (signal, "SIGKILL SIGHUP SIGQUIT SIGALRM SIGPIPE SIGUSR1 SIGSTOP alarm setitimer pthread_kill"),
    (os, "killpg setsid getpgid setpgid nice set_blocking"),
    (select, "select"),
]:
    for name in names.split():
        delattr(module, name)

import pandas as pd
import acquire

table = pd.DataFrame({"size": [1.5, 7, 3, 9], "y": None})
labeller = f'"{sys.executable}" -S label.py'
labelling = acquire.label(table, "y", labeller=labeller, strategy="random", audit=0, budget=2, db=":memory:")
assert labelling.run()["done"] == 2

sheet = acquire.tune(table, maximize="y", strategy="random", db=":memory:")
sheet.ask(2, out="batch.csv")
pd.read_csv("batch.csv").assign(y=[1, 2]).to_csv("batch.csv", index=False)
assert sheet.tell("batch.csv")["new"] == 2

space = {"parameters": {"x": {"type": "float", "low": 0, "high": 1}}, "minimize": ["loss"]}
for way in [{"command": [sys.executable, "-S", "-c", "print({x})"]}, {"objective": lambda x: x, "timeout": 600}]:
    assert acquire.tune(space, strategy="random", budget=2, db=":memory:", **way).run()["done"] == 2

from acquire.loops.core.processes import Process, ProcessSet
from tuning_helpers import is_gone, wait_until

parent = "import subprocess; child = subprocess.Popen(['sleep', '600']); print(child.pid); child.wait()"
for stop in (lambda: process.end("timeout"), lambda: running.close()):
    running = ProcessSet()
    with Process([sys.executable, "-S", "-c", parent], ".", {}, processes=running) as process:
        child = int(next(process.lines()).text)
        stop()
        wait_until(lambda: is_gone(child) and process.status is not None)
"""


@pytest.mark.slow
def test_labelling_spreadsheets_and_trials_need_nothing_that_only_posix_has():
    Path("label.py").write_text("import json, sys\nfor r in sys.stdin: print(json.dumps(json.loads(r) | {'y': 'a'}))")
    start = f"import sys; sys.path.append({str(Path(__file__).parent)!r})"
    result = subprocess.run([sys.executable, "-c", start + PROGRAM], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_a_backslash_in_a_windows_command_is_part_of_a_path(monkeypatch):
    monkeypatch.setattr(processes, "_IS_WINDOWS", True)
    assert processes.command_words(r'C:\py\python.exe "my files\a.py" #1') == [
        r"C:\py\python.exe",
        r"my files\a.py",
        "#1",
    ]
