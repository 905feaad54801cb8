from pathlib import Path

import pytest
from helpers import animals, answer, exported, start, truth
from servers import PgBouncer

import acquire
from acquire import AcquireError, InputError
from acquire.errors import without_passwords
from acquire.storage.database import Database
from acquire.storage.postgres import connection_parameters


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("me@corp:hunter2@127.0.0.1/db", {"user": "me@corp", "password": "hunter2", "host": "127.0.0.1"}),
        ("me:hunter2@/?#%@127.0.0.1:1/db", {"password": "hunter2@/?#%", "port": "1", "dbname": "db"}),
        ("me:hunter2%40@127.0.0.1:1,127.0.0.2:2/db", {"password": "hunter2@", "host": "127.0.0.1,127.0.0.2"}),
        ("127.0.0.1:1,127.0.0.2:2/db", {"port": "1,2", "user": None}),
        ("me@%2Ftmp%2Fsockets/db", {"host": "/tmp/sockets", "user": "me", "password": None}),
        ("127.0.0.1:1/db?application_name=a@b", {"host": "127.0.0.1", "application_name": "a@b", "user": None}),
        ("me:hunter2@[::1]:1/db?options=-c+search_path=x", {"host": "::1", "options": "-c search_path=x"}),
    ],
)
def test_a_url_is_read_as_meant_and_shown_without_its_password(url, expected):
    found = connection_parameters(f"postgresql://{url}", "")
    assert {key: found.get(key) for key in expected} == expected
    shown = without_passwords(f"postgresql://{url}")
    assert "hunter2" not in shown if "hunter2" in url else shown == f"postgresql://{url}"


@pytest.mark.parametrize("rest", ["[::1/db", "127.0.0.1/db?sslmod=require"])
def test_a_refusal_by_libpq_shows_no_password(rest):
    with pytest.raises(InputError, match="is no URL") as refusal:
        Database(f"postgresql://me@corp:hunter2@{rest}")
    assert "hunter2" not in str(refusal.value)


def test_a_campaign_runs_behind_pgbouncer(postgres):
    frame = animals(30)
    with PgBouncer(postgres) as pooler:
        first = start(frame, db=(url := pooler.new_database()), strategy="random")
        second = acquire.resume(db=url)
        # psycopg would prepare a statement from its fifth use on.
        asked = [row.id for _ in range(6) for campaign in (first, second) for row in answer(campaign, frame, 1)]
        assert exported(first) == {id: truth(frame)[id] for id in asked} and len(set(asked)) == 12
        for purpose in ("read", "write"):
            with Database(url)._backend.transaction(purpose) as connection:
                assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == "1min"


def test_a_file_that_is_moved_is_said_to_be_and_no_other_takes_its_place():
    campaign = start(frame := animals(9), strategy="random")
    answer(campaign, frame, 2)
    with pytest.raises(AcquireError, match="was moved"), campaign._database.write() as store:  # noqa: PT012
        Path("acquire.db").rename("moved.db")
        store.update_campaign(campaign._id, budget=5)
    with pytest.raises(AcquireError, match="was moved"):
        campaign.ask()
    assert not Path("acquire.db").exists()
    assert acquire.resume(db="moved.db").status()["done"] == 2


def test_a_windows_path_with_an_at_sign_is_a_file():
    Path("C:/Users/me@corp").mkdir(parents=True)
    for location in ("C:/Users/me@corp/a.db", "sqlite:///C:/Users/me@corp/a.db"):
        database = Database(location)
        assert (database.name, database.path) == (location, Path("C:/Users/me@corp/a.db").resolve())
