"""The command in a process of its own, forked from one that has torch imported already."""

import multiprocessing
import os

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        "acquire.cli",
        "acquire.loops.opening",
        "acquire.loops.proposing",
        "acquire.surrogates.auto",
        "acquire.loops.tuning.proposing",
        "acquire.loops.tuning.campaign",
        "acquire.loops.exporting",
        "acquire.loops.tuning.running.runner",
        "alembic.command",
        "clevercsv",
        "bs4",
        "psycopg",
    ]
)


def _run(arguments, folder, environment):
    from acquire.cli import main

    os.chdir(folder)
    os.environ.update(environment)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    if "ERRORS_TO" in environment:
        os.dup2(os.open(environment["ERRORS_TO"], os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
    main(arguments)


class Forked:
    """Like `subprocess.Popen`."""

    def __init__(self, *arguments):
        self._process = CONTEXT.Process(target=_run, args=(list(map(str, arguments)), os.getcwd(), dict(os.environ)))
        self._process.start()
        self.kill, self.pid = self._process.kill, self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        return self._process.exitcode
