"""The command in a process of its own, forked from one that has torch imported already."""

import gc
import multiprocessing
import os
import signal

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        "acquire.cli.run",
        "acquire.cli.drive",
        "acquire.loops.labelling.open",
        "acquire.loops.labelling.propose",
        "acquire.surrogates.auto",
        "acquire.loops.tuning.propose",
        "acquire.loops.tuning.campaign",
        "acquire.loops.labelling.exports.export_model",
        "acquire.loops.tuning.runner.scheduler",
        "acquire.surrogates.ensembles.deterministic",
        "alembic.command",
        "alembic.config",
        "clevercsv",
        "bs4",
        "psycopg",
        "pytest",
        "rich.progress",
        "sqlalchemy.dialects.postgresql",
        "sqlalchemy.dialects.sqlite",
    ]
)
# Each child imports this. Searching the objects that it inherits would copy all their memory.
gc.freeze()


def _die_after(statements, once_past):
    """Kill this process at an exact point: that many SQL statements after the first that starts with `once_past`."""
    from sqlalchemy import Engine, event

    counted = []

    @event.listens_for(Engine, "after_cursor_execute")
    def count(connection, cursor, statement, *_):
        if counted or statement.lstrip().startswith(once_past):
            counted.append(statement)
        if len(counted) > statements:
            os.kill(os.getpid(), signal.SIGKILL)


def _run(arguments, folder, environment, die_after):
    from acquire.cli import main

    os.chdir(folder)
    os.environ.clear()  # It is that of the test that first forked.
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job passes it on as ignored.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    if "ERRORS_TO" in environment:
        os.dup2(os.open(environment["ERRORS_TO"], os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
    if die_after:
        _die_after(*die_after)
    main(arguments)


class Forked:
    """Like `subprocess.Popen`."""

    def __init__(self, *arguments, die_after=None):
        given = list(map(str, arguments)), os.getcwd(), dict(os.environ), die_after
        self._process = CONTEXT.Process(target=_run, args=given)
        self._process.start()
        self.kill, self.pid = self._process.kill, self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        return self._process.exitcode
