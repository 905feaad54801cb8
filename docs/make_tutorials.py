"""Runs the tutorials, and writes their output and pictures afresh. The pictures need Chromium.

A tutorial's commands are the lines of its `console` blocks that start with `$`. The tests run them with `replay` too.
"""

import contextlib
import io
import re
import runpy
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

from PIL import Image

import acquire
from acquire.cli import main

TUTORIALS = Path(__file__).resolve().parent / "tutorials"
EXAMPLES = TUTORIALS.parent.parent / "examples"
# A command, and the output beneath it.
STEP = re.compile(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)


def replay(page: str) -> str:
    """The page with today's output beneath each command. The commands run in the current folder."""
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.db", "*.csv", "*-logs"))
    return STEP.sub(lambda step: f"$ {step[1]}\n{output_of(step[1])}", page)


def output_of(command: str) -> str:
    """What a command prints on both streams. It runs in this process, so that torch is imported once."""
    program, *arguments = shlex.split(command)
    if program == "cat":
        return Path(arguments[0]).read_text(encoding="utf-8-sig")
    if program == "head":
        _, count, file = arguments
        return "".join(Path(file).read_text(encoding="utf-8-sig").splitlines(keepends=True)[: int(count)])
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        if program == "python":
            with mock.patch.object(sys, "argv", arguments):
                runpy.run_path(arguments[0], run_name="__main__")
        else:
            run_acquire(arguments, printed)
    return printed.getvalue().replace(sys.executable, "python").replace(f"{Path.cwd()}/", "")


def run_acquire(arguments: list[str], printed: io.StringIO) -> None:
    try:
        main([re.sub(r"^python\b", sys.executable, argument) for argument in arguments])
    except SystemExit as exit:
        if exit.code:
            raise RuntimeError(f"acquire {shlex.join(arguments)} failed:\n{printed.getvalue()}") from None


def draw_pictures(page: str) -> None:
    """Draws each picture that the page shows. `CAMPAIGN-CHART.png` is the report's chart whose name starts so."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        tab = browser.new_page(viewport={"width": 720, "height": 360})
        figures = acquire.figures(acquire.resume())
        for file, chart in re.findall(r"\]\((\w+-(\w+)\.png)\)", page):
            figure = next(figure for name, figure in figures.items() if name.replace(" ", "_").startswith(chart))
            tab.set_content(figure.update_layout(width=700, height=340).to_html(config={"staticPlot": True}))
            picture = Image.open(io.BytesIO(tab.locator(".plotly-graph-div").screenshot()))
            picture.convert("RGB").quantize(64).save(TUTORIALS / file, optimize=True)


if __name__ == "__main__":
    for path in [Path(name).resolve() for name in sys.argv[1:]] or sorted(TUTORIALS.glob("*.md")):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            page = replay(path.read_text(encoding="utf-8"))
            path.write_text(page, encoding="utf-8")
            draw_pictures(page)
