"""Throwaway servers on loopback: PostgreSQL, PgBouncer, nginx and `acquire serve`. Benchmarks use them too."""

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


class PgBouncer:
    """Pools a `Postgres` server's connections by transaction. It has one, which it resets after each."""

    def __init__(self, postgres):
        self._program, self._postgres = program("pgbouncer", "/usr/sbin"), postgres
        self._folder, self.port = Path(tempfile.mkdtemp()), free_port()

    def __enter__(self):
        (self._folder / "users").write_text(f'"me" "{PASSWORD}"')
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = md5\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n"
            "server_reset_query_always = 1\nlog_connections = 0\nlog_disconnections = 0\n"
        )
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(self._folder, user)
        self._process = subprocess.Popen(
            [self._program, "pgbouncer.ini"], cwd=self._folder, user=user, stderr=subprocess.PIPE, text=True
        )
        assert any("process up" in line for line in self._process.stderr), "PgBouncer did not start"
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()
        shutil.rmtree(self._folder)

    def new_database(self):
        return self._postgres.new_database().replace(f":{self._postgres.port}/", f":{self.port}/")


class Nginx:
    """Serves a `location` block over TLS, with a certificate of its own making."""

    def __init__(self, location):
        self._program, self._location = program("nginx", "/usr/sbin"), location
        self._folder, self._port = Path(tempfile.mkdtemp()), free_port()
        self.address, self.certificate = f"https://127.0.0.1:{self._port}", self._folder / "certificate"

    def __enter__(self):
        key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key"
        request = f"req -x509 {key} -out certificate -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        subprocess.run([program("openssl"), *request.split()], cwd=self._folder, check=True, capture_output=True)
        folders = "".join(f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self._folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid pid; error_log stderr notice; events {{}} http {{ access_log off; "
            f"{folders} server {{ listen 127.0.0.1:{self._port} ssl; ssl_certificate certificate; "
            f"ssl_certificate_key key; {self._location} }} }}"
        )
        command = [self._program, "-p", self._folder, "-c", "nginx.conf", "-e", "stderr"]
        self._process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert any("RLIMIT_NOFILE" in line for line in self._process.stderr), "nginx did not start"
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()
        shutil.rmtree(self._folder)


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
    """The headless shell draws no window around a page, and so takes less than half the CPU time."""
    path = shutil.which("chromium-headless-shell") or program("chromium")
    return playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
