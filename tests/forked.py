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
        "alembic.command",
    ]
)


def _run(arguments, folder, environment):
    from acquire.cli import main

    os.chdir(folder)
    os.environ.update(environment)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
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
