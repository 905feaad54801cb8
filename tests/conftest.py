import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import settings

# Before torch is imported, here and in child processes: parallel tests would fight over the cores.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ACQUIRE_CACHE", str(tmp_path / ".cache"))
    monkeypatch.delenv("ACQUIRE_DB", raising=False)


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
