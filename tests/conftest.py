import gc
import json
import os
from dataclasses import dataclass
from functools import cache

import pytest
import typer.main
from hypothesis import settings
from sqlalchemy import create_engine

from acquire.storage.backend import JSON_OPTIONS
from acquire.storage.upgrade import stored_revision, upgrade

# Before torch is imported, here and in child processes: parallel tests would fight over the cores.
os.environ["OMP_NUM_THREADS"] = "1"
# As the command does. Imports make many objects and little garbage.
gc.set_threshold(100_000)
# Typer would build the parser of every command for each call.
typer.main.get_command = cache(typer.main.get_command)

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()


def pytest_sessionfinish():
    gc.freeze()


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ACQUIRE_CACHE", str(tmp_path / ".cache"))
    monkeypatch.delenv("ACQUIRE_DB", raising=False)


@cache
def statements_of_an_empty_database():
    with create_engine("sqlite://").begin() as connection:
        upgrade(connection, "empty", None)
        _begin, *statements, _commit = connection.connection.iterdump()
    return statements


@cache
def first_engine():
    engine = create_engine("sqlite://", execution_options={"compiled_cache": {}}, **JSON_OPTIONS)
    engine.connect().close()
    return engine


@pytest.fixture(autouse=True)
def quick_sqlite(request, monkeypatch):
    """Outside tests/storage, SQLite databases are migrated once, share compiled queries, and wait for no disk."""

    def engine_like_the_first(*arguments, **options):
        engine = create_engine(*arguments, execution_options=first_engine().get_execution_options(), **options)
        engine.dialect = first_engine().dialect  # It is part of a compiled query's key.
        return engine

    def copy_or_upgrade(connection, name, path):
        if connection.dialect.name != "sqlite" or stored_revision(connection, name):
            upgrade(connection, name, path)
        else:
            for statement in statements_of_an_empty_database():
                connection.exec_driver_sql(statement)

    if request.path.parent.name != "storage":
        monkeypatch.setattr("acquire.storage.database.upgrade", copy_or_upgrade)
        monkeypatch.setattr("acquire.storage.sqlite.create_engine", engine_like_the_first)
        monkeypatch.setattr("acquire.storage.sqlite._SYNCHRONOUS", "OFF")


@pytest.fixture
def short_climbs(monkeypatch):
    """For tests of which trials are allowed, and not of how good they are."""
    monkeypatch.setattr("acquire.strategies.optim.continuous._ITERATIONS", 2)


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs the command in this process."""
    from acquire.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        return Result(exit.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def postgres():
    from servers import Postgres

    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request, monkeypatch):
    """An empty database of each kind, which is also the default."""
    location = "acquire.db" if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    monkeypatch.setenv("ACQUIRE_DB", location)
    return location
