"""`acquire doctor` finds what is wrong, changes nothing, and gives no secret away."""

import json
import shutil
import sqlite3
from contextlib import closing
from importlib import metadata
from pathlib import Path

import pytest
import torch
from helpers import animals
from pretend_cuda import Graph
from pretend_device import pretend

import acquire
from acquire.diagnosis import device_checks
from acquire.strategies.selection import half_precision

OLD = Path(__file__).parents[1] / "storage/formats/1/stored.db"


@pytest.fixture
def small(monkeypatch):
    for name, value in {"_LABELS": 10, "_ROWS": 120, "_STEPS": 4}.items():
        monkeypatch.setattr(device_checks, name, value)
    monkeypatch.setattr("acquire.surrogates.gp._kernels._ITERATIONS", 1)
    monkeypatch.setattr(half_precision, "has_triton", lambda: False)


@pytest.fixture
def no_checks(monkeypatch):
    monkeypatch.setattr(device_checks, "_checks", dict)


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_a_sound_gpu_is_compared_with_the_cpu(small, cli, kind):
    with pretend(kind) as gpu:
        result = cli("doctor")
    assert result.status == 0 and "No problem was found." in result.out and not Path("acquire.db").exists()
    assert f"torch {metadata.version('torch')}" in result.out and "[postgres] psycopg" in result.out
    assert result.out.count("times as fast, differs by") == 5 and bool(gpu.cuda.replays) == (kind == "cuda")


def test_wrong_results_errors_and_failed_fast_paths_are_each_reported(small, monkeypatch):
    def fault(name, tensors):
        if name == "pdist":
            raise RuntimeError("CUDA error: misaligned address")
        if name == "baddbmm" and tensors[1].shape[1] > 100:
            tensors[0].data[..., 0] += 1

    monkeypatch.setattr(Graph, "replay", lambda graph: None)
    with pretend("cuda") as gpu:
        gpu.fault = fault
        found = acquire.doctor()
    graph, gp, scoring, *_ = found["problems"]
    assert not found["ok"] and graph.startswith("cuda:0: Training by a CUDA graph failed")
    assert "'fit a GP'" in gp and "misaligned" in gp and "differ from the CPU's" in scoring


def test_a_card_without_kernels_is_named(no_checks, cli):
    with pretend("cuda") as gpu:
        gpu.fault = lambda *_: torch._check(False, lambda: "no kernel image is available")
        result = cli("doctor")
    assert result.status == 1 and "Pretend GPU, sm_90" in result.out and "(no kernel image is available)" in result.out


def test_the_database_is_described(no_checks, db):
    empty = acquire.doctor()
    assert empty["ok"] and (empty["database"]["format"], empty["database"]["campaigns"]) == (None, 0)
    acquire.label(animals(9), simulate=True)
    found = acquire.doctor(db)["database"]
    assert found["campaigns"] == 1 and found["format"] == found["latest_format"] and found["writable"]
    if db != "acquire.db":
        read_only = f"{db}{'&' if '?' in db else '?'}options=-c%20default_transaction_read_only%3Don"
        assert found["kind"] == "postgresql" and "cannot be written" in acquire.doctor(read_only)["problems"][0]


def test_an_old_database_is_not_upgraded(no_checks, cli):
    shutil.copy(OLD, "acquire.db")
    assert "which the next command upgrades" in cli("doctor").out
    assert Path("acquire.db").read_bytes() == OLD.read_bytes()


@pytest.mark.parametrize("damage", ["a page", "a parent"])
def test_damage_that_status_would_not_meet_is_found(no_checks, cli, damage):
    shutil.copy(OLD, "acquire.db")
    with closing(sqlite3.connect("acquire.db")) as connection, connection:
        query = "SELECT (rootpage - 1) * page_size FROM sqlite_master, pragma_page_size WHERE name = 'chunks'"
        (start,) = connection.execute(query).fetchone()
        connection.execute("DELETE FROM campaigns WHERE ?", [damage == "a parent"])
    if damage == "a page":
        with open("acquire.db", "r+b") as file:
            file.seek(start)
            file.write(b"\xff" * 64)
    result = cli("doctor", "--json")
    found = json.loads(result.out)
    assert result.status == 1 and "is damaged" in found["problems"][0] and found["devices"][0]["device"] == "cpu"


def test_a_missing_package_and_a_broken_torch_are_reported(monkeypatch):
    monkeypatch.setattr(metadata, "requires", lambda _: ["absent-a>=1", "absent-b; extra == 'web'"])
    monkeypatch.setattr(device_checks, "torch_build", lambda: __import__("absent_library"))
    found = acquire.doctor()
    assert found["extras"] == {"web": {"absent-b": None}} and found["database"]
    assert [problem.split(":")[0] for problem in found["problems"]] == ["packages", "torch"]


@pytest.mark.parametrize(
    "location",
    [
        "postgresql://me@corp:hunter2 hunter2@{socket}/db",
        "postgresql://{socket}/db?user=me&password=hunter2",
        "postgresql://me@{socket}/db?pasword=hunter2",
        "postgresql://me@{socket}/db?oauth_client_secret=hunter2",
        "mysql://me:hunter2@{socket}/db",
        "dbname=db password='hunter2 hunter2'",
    ],
)
def test_no_password_or_key_is_shown(cli, monkeypatch, tmp_path, location):
    secrets = {"OPENAI_API_KEY": "sk-hunter2-key", "ACQUIRE_TOKEN": "hunter2", "PGPASSWORD": "hunter2"}
    secrets["ACQUIRE_DB"] = location.format(socket=str(tmp_path).replace("/", "%2F"))  # No server is in that folder.
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(device_checks, "_checks", lambda: {"quoting": (lambda _: int("sk-hunter2-key"), 0)})
    result = cli("doctor")
    assert result.status == 1 and "OPENAI_API_KEY=(set)" in result.out and "2 problems" in result.out
    assert "hunter2" not in result.out + result.err + json.dumps(acquire.doctor())
