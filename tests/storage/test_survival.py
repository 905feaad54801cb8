"""Kills, crowds, dropped connections and failing disks."""

import os
import sqlite3
import threading
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import soak
from helpers import animals, answer, exported, start
from servers import PASSWORD, free_port
from sqlalchemy import event
from tuning_helpers import LINE, wait_until

import acquire
from acquire.data.files.write import write_whole
from acquire.loops.core import leases
from acquire.loops.core.propose import Ask
from acquire.storage import store


@pytest.mark.slow
def test_kills_lose_nothing(db):
    assert soak.kills(5).total() == 5


def test_a_crowd_shares_one_budget(db):
    soak.crowd(4, 24)
    assert acquire.resume().status()["state"] == "done"


def renewed_holders(campaign):
    with campaign._database.read() as opened:
        return opened.renewed_holders(1)


def test_another_machines_trial_is_taken_over_only_once_its_lease_has_run_out(db, monkeypatch):
    # The database's clock moves only when the test moves it. Leases are still renewed every few real moments.
    clock = [datetime(2030, 1, 1)]
    monkeypatch.setattr(store.Store, "now", lambda _: clock[0])
    monkeypatch.setattr(store, "LEASE_SECONDS", 0.2)
    campaign = acquire.tune(LINE, objective=lambda x: x, strategy="random", budget=3)
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(leases, "this_process", lambda: "1 0.0 another-host")
        elsewhere.setattr(leases, "_release", lambda *_: None)
        with leases.holding(campaign._database, 1) as holder:
            campaign._propose(Ask(holder=holder))
            clock[0] += timedelta(hours=1)
            wait_until(lambda: holder in renewed_holders(campaign))
            assert leases.reclaim(campaign._database, 1, "me") == []
    wait_until(lambda: not any("renew" in thread.name for thread in threading.enumerate()))
    clock[0] += timedelta(hours=1)
    assert (campaign.run()["done"], campaign.status()["rounds"]) == (3, 3)


def test_a_campaign_is_copied_whole_there_and_back(postgres, cli):
    frame, server = animals(), postgres.new_database()
    acquire.tune(LINE, db=server, name="other").ask(2)
    campaign = start(frame, name="pets")
    answer(campaign, frame, 6)
    campaign.tell({campaign.ask(3, by="ana")[0].id: "owl", "r0": "dog"})
    result = cli("copy", "--to", server)
    assert result.status == 0 and "w0rd" not in result.out
    assert cli("copy", "--to", server).status == 2
    acquire.copy("pets", db=server, to="backup.db", new_name="kept")
    copies = acquire.resume("pets", db=server), acquire.resume(db="backup.db")
    for copy in copies:
        assert (
            copy.history() | {"name": "pets"} == campaign.history()
            and copy.status()["people"] == campaign.status()["people"]
        )
    assert [p.id for p in copies[0].ask(4)] == [p.id for p in copies[1].ask(4)] == [p.id for p in campaign.ask(4)]


def test_a_password_is_never_shown(postgres, cli):
    good, closed = postgres.new_database(), f"127.0.0.1:{free_port()}"
    animals().assign(label="").to_csv("pool.csv", index=False)
    results = [
        cli("run", "pool.csv", "--strategy=random", "--db", good),
        cli("status", "--db", good),
        cli("list", good, "--json"),
    ]
    for url in (
        good + "x",
        good.replace("w0rd", "w0rd2"),
        good.replace("://", ":/"),
        f"postgresql://me@{closed}/a?password={PASSWORD}",
    ):
        results.append(cli("status", "--db", url, "--json"))
    assert [result.status for result in results] == [0, 0, 2, 2, 2, 2, 2]
    said = "".join(result.out + result.err for result in results) + repr(acquire.resume(db=good))
    assert "s3cr" not in said and "w0rd" not in said and "***" in said


@pytest.mark.parametrize("moment", ["before_cursor_execute", "commit", "after the commit"])
def test_a_dropped_connection_is_retried_and_nothing_is_stored_twice(postgres, moment, monkeypatch):
    campaign = acquire.tune(LINE, strategy="random", db=(url := postgres.new_database()))
    engine, drops, statements = campaign._database._backend._engine, [], []

    def drop(*arguments):
        is_writing = not isinstance(arguments[-1], bool) or arguments[2].startswith("INSERT INTO proposals")
        has_written = any(statement.startswith("INSERT INTO proposals") for statement in statements)
        if not drops and is_writing and (moment == "before_cursor_execute" or has_written):
            drops.append(1)
            name = url.rpartition("/")[2]
            postgres.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")

    def commit_and_drop(connection, commit=engine.dialect.do_commit):
        commit(connection)
        drop(None)
        connection.execute("SELECT 1")
        connection.rollback()

    event.listen(engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))
    if moment == "after the commit":
        monkeypatch.setattr(engine.dialect, "do_commit", commit_and_drop)
    else:
        event.listen(engine, moment, drop)
    assert [trial.id for trial in campaign.ask(2)] == ["0", "1"]
    assert drops and campaign.status()["pending"] == 2


def test_a_finished_trial_outlives_a_crash_of_the_database(postgres):
    runs = []

    def objective(x):
        runs.append(x)
        if len(runs) == 2:
            postgres.crash()
            threading.Timer(0.3, postgres.start).start()
        return x

    campaign = acquire.tune(LINE, objective=objective, strategy="random", budget=3, db=postgres.new_database())
    assert campaign.run()["done"] == 3 and list(campaign.export()["loss"]) == runs


def test_a_full_disk_and_a_read_only_database_are_named_and_lose_nothing():
    frame = animals(2000)
    campaign = start(frame)
    campaign.tell({"r0": "cat"})
    for pragma, words in (("max_page_count = 1", "full.*Free some space"), ("query_only = 1", "readonly.*writable")):
        hindered = acquire.resume()
        event.listen(
            hindered._database._backend._engine, "connect", lambda c, _, pragma=pragma: c.execute(f"PRAGMA {pragma}")
        )
        with pytest.raises(acquire.AcquireError, match=words):
            hindered.tell(frame[["id", "label"]])
    assert exported(campaign) == {"r0": "cat"}


def test_a_file_that_cannot_be_finished_leaves_the_old_one(monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    Path("a.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(acquire.AcquireError, match="No space left"):
        write_whole(Path("a.csv"), b"new")
    assert os.listdir() == ["a.csv"] and Path("a.csv").read_text() == "old"


@pytest.mark.parametrize(
    "damage", ["cut short", "UPDATE campaigns SET settings = '{'", "UPDATE chunks SET content = x'00'"]
)
def test_a_damaged_database_is_named_and_left_alone(damage, cli):
    start(animals())
    if damage == "cut short":
        os.truncate("acquire.db", 9000)
    else:
        with sqlite3.connect("acquire.db") as connection:
            connection.execute(damage)
    before, result = Path("acquire.db").read_bytes(), cli("export", "--out=a.csv")
    assert result.status == 1 and "is damaged" in result.err and Path("acquire.db").read_bytes() == before
