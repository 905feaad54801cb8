"""Throwaway servers on loopback: PostgreSQL, and `acquire serve`. Benchmarks use them too."""

import glob
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import pytest

PASSWORD = "s3cr@t/w0rd"


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([*folders, os.environ["PATH"]]))
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, *, durable=False):
        self._programs = Path(program("initdb", *sorted(glob.glob("/usr/lib/postgresql/*/bin")))).parent
        self._folder, self.port, self._numbers = Path(tempfile.mkdtemp()), free_port(), count()
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        self._options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={'on' if durable else 'off'}"

    def __enter__(self):
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(
            "initdb",
            "-D",
            "data",
            "-U",
            "me",
            "-A",
            "md5",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--no-sync",
            "--no-locale",
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", self._options, "-w", "start")

    def crash(self):
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def execute(self, query):
        import psycopg

        with psycopg.connect(
            host="127.0.0.1", port=self.port, user="me", password=PASSWORD, dbname="postgres", autocommit=True
        ) as connection:
            connection.execute(query)

    def new_database(self):
        self.execute(f"CREATE DATABASE {(name := f'test{next(self._numbers)}')}")
        return f"postgresql://me:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def _run(self, name, *arguments):
        subprocess.run(
            [self._programs / name, *arguments],
            cwd=self._folder,
            user=self._user,
            check=True,
            stdout=subprocess.DEVNULL,
        )


class Served:
    """`acquire serve` on the current folder's database."""

    def __init__(self, port=0):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "acquire", "serve", f"--port={port}"], stderr=subprocess.PIPE, text=True
        )
        line = self.process.stderr.readline()
        self.address, self.port = re.search(r"(http://127.0.0.1:(\d+))/", line).groups()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


def chromium(playwright):
    return playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu", "--disable-quic"])
