import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from helpers import animals, start
from sqlalchemy import inspect, text

import acquire
from acquire import AcquireError, InputError
from acquire.errors import without_passwords
from acquire.storage import migrations, postgres, store, tables
from acquire.storage.database import Database
from acquire.storage.records import AnswerRecord, ProposalRecord, RoundRecord

FOLDER = Path(migrations.__file__).parent


def sql(path, query):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(query).fetchall()


def with_a_trial(location="a.db"):
    database = Database(location)
    with database.write() as writer:
        campaign = writer.add_campaign("svm", "tuning", 0, 50, {"minimize": ["loss"]})
        writer.add_round(campaign, RoundRecord(1, "ei", "gp", "cpu", 0.1, 0.2, {}))
        writer.add_proposals(campaign, [ProposalRecord("0", 1, parameters={"C": 0.1, "kernel": "rbf"}, holder="me")])
        writer.add_answers(campaign, [AnswerRecord("0", "done", {"loss": 0.31, "Yield (%)": 2}, "trial")])
    return database, campaign


def dump(db):
    """Every row, by table."""
    with Database(db)._backend.transaction("read") as connection:
        names = inspect(connection).get_table_names()
        return {name: sorted(map(repr, connection.execute(text(f"SELECT * FROM {name}")))) for name in names}


def test_the_revisions_build_exactly_the_declared_tables(db):
    database, _ = with_a_trial(db)
    assert [script.revision for script in ScriptDirectory(FOLDER).walk_revisions()][::-1] == list(migrations.REVISIONS)
    with database._backend.transaction("read") as connection:
        context = MigrationContext.configure(connection, opts={"version_table": migrations.VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []


@pytest.mark.parametrize("location", ["a.db", "sqlite:///a.db", "odd ?name#%20.db", ":memory:"])
def test_the_tables_hold_a_trial_and_keep_its_earlier_results(location):
    database, campaign = with_a_trial(location)
    with database.write() as writer:
        writer.add_answers(campaign, [AnswerRecord("0", "failed", None, "tell")])
    with database.read() as reader:
        assert reader.proposals(campaign) == [ProposalRecord("0", 1, None, {"C": 0.1, "kernel": "rbf"}, "failed")]
        assert [entry.answer for entry in reader.answer_log(campaign)] == [{"loss": 0.31, "Yield (%)": 2}, None]
    assert [path.name for path in Path().iterdir()] == {":memory:": [], "sqlite:///a.db": ["a.db"]}.get(
        location, [location]
    )


def test_content_is_sliced_and_joined_again(db, monkeypatch):
    monkeypatch.setattr(store, "_CHUNK_BYTES", 7)
    database, campaign = with_a_trial(db)
    content = {"parquet": bytes(range(100)), "npy": b"short"}
    with database.write() as writer:
        writer.add_part(campaign, "pool", 3, {}, content)
        assert writer.content(writer.parts(campaign, "pool")[0].id) == content


def test_a_failed_transaction_leaves_nothing_in_the_database_or_in_memory(db):
    database, campaign = with_a_trial(db)
    before = dump(db)

    def add_a_new_one_and_a_repeat():
        with database.write() as writer:
            writer.add_proposals(campaign, [ProposalRecord("1", 2)])
            assert len(writer.proposals(campaign)) == 2
            writer.add_proposals(campaign, [ProposalRecord("0", 2)])

    with pytest.raises(AcquireError, match="not stored"):
        add_a_new_one_and_a_repeat()
    with database.read() as reader:
        assert dump(db) == before and len(reader.proposals(campaign)) == 1


def test_a_process_sees_each_kind_of_change_that_another_makes(db):
    (ours, campaign), theirs = with_a_trial(db), Database(db)
    for change in (
        lambda writer: writer.add_proposals(campaign, [ProposalRecord("a\0é", 2)]),
        lambda writer: writer.set_holder(campaign, ["a\0é"], "me"),
        lambda writer: writer.set_reasons(campaign, {"0": {"why": "\0"}}),
        lambda writer: writer.add_answers(campaign, [AnswerRecord("a\0é", "failed", None, "trial", remark="\0")]),
    ):
        with ours.read() as reader:
            before = reader.proposals(campaign)
        with theirs.write() as writer:
            change(writer)
        with ours.read() as reader:
            assert before != reader.proposals(campaign) == reader.afresh().proposals(campaign)
            assert reader.proposals(campaign)[-1].key == "a\0é"


def test_more_keys_than_a_query_takes_and_the_databases_own_clock(db):
    database, campaign = with_a_trial(db)
    with database.write() as writer:
        assert list(writer.proposals_by_key(campaign, list(map(str, range(70_000))))) == ["0"]
        assert abs(writer.now() - datetime.now(UTC).replace(tzinfo=None)).total_seconds() < 30


def test_a_second_writer_waits_and_then_says_so(db, monkeypatch):
    monkeypatch.setenv("ACQUIRE_DB_WAIT", "0.1")
    database, _ = with_a_trial(db)
    with database.write(), pytest.raises(AcquireError, match=r"lock.*not stored"), Database(db).write():
        pass


def test_a_writer_holds_the_lock_from_its_start():
    database, _ = with_a_trial()
    with database.write(), closing(sqlite3.connect("a.db", timeout=0)) as other:
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            other.execute("BEGIN IMMEDIATE")
        assert other.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_a_newer_format_is_refused_untouched(db):
    with with_a_trial(db)[0].write() as writer:
        writer.connection.execute(text("UPDATE acquire_version SET version_num = '9999'"))
    before = dump(db)
    with pytest.raises(InputError, match="newer acquire"):
        Database(db).exists()
    assert dump(db) == before


def test_the_file_of_an_interrupted_creation_is_used():
    Path("a.db").touch()
    assert not Database("a.db").exists()
    assert with_a_trial()[0].exists()


def test_a_refused_url_does_not_show_its_password():
    with pytest.raises(InputError, match="mysql is not supported") as refusal:
        Database("mysql://me:secret@localhost/db")
    assert "secret" not in str(refusal.value)


@pytest.fixture
def next_revision(tmp_path, monkeypatch):
    """Installs one more revision, whose upgrade rebuilds a parent table and then runs the given line."""

    def install(last_line):
        shutil.copytree(FOLDER, tmp_path / "migrations")
        (tmp_path / "migrations/versions/next.py").write_text(
            "import sqlalchemy as sa\nfrom alembic import op\n"
            f"revision, down_revision = 'next', {migrations.REVISIONS[-1]!r}\n"
            "def upgrade():\n"
            "    how = 'always' if op.get_bind().dialect.name == 'sqlite' else 'auto'\n"
            "    with op.batch_alter_table('proposals', recreate=how) as batch:\n"
            "        batch.add_column(sa.Column('extra', sa.Text))\n"
            f"    {last_line}\n"
        )
        monkeypatch.setattr(migrations, "__file__", str(tmp_path / "migrations/__init__.py"))
        monkeypatch.setattr(migrations, "REVISIONS", (*migrations.REVISIONS, "next"))

    return install


def test_an_upgrade_keeps_child_rows_and_a_backup(next_revision):
    with_a_trial()
    answers, old = sql("a.db", "SELECT * FROM answers"), migrations.REVISIONS[-1]
    next_revision("pass")
    assert Database("a.db").exists()
    assert sql("a.db", "SELECT key, extra FROM proposals") == [("0", None)]
    assert sql("a.db", "SELECT * FROM answers") == sql(f"a.db.format-{old}.bak", "SELECT * FROM answers") == answers
    assert sql(f"a.db.format-{old}.bak", "SELECT * FROM acquire_version") == [(old,)]


def test_an_upgrade_that_would_orphan_rows_is_rolled_back(db, next_revision):
    with_a_trial(db)
    before = dump(db)
    next_revision("op.execute('DELETE FROM proposals')")
    with pytest.raises(AcquireError, match=r"not upgraded|not stored"):
        Database(db).exists()
    assert dump(db) == before


def test_the_first_format_is_upgraded_with_its_child_rows(db):
    with Database(db)._backend.transaction("upgrade") as connection:
        config = Config(attributes={"connection": connection, "version_table": migrations.VERSION_TABLE})
        config.set_main_option("script_location", str(FOLDER))
        command.upgrade(config, "0001")
        for values in (
            "campaigns (name, kind, seed, settings) VALUES ('old', 'tuning', 0, '{}')",
            "proposals (campaign_id, key, state, answer, reason) VALUES (1, '0', 'done', '[2]', '{}')",
            "answers (proposal_id, state, answer, source) VALUES (1, 'done', '[1]', 'tell'), "
            "(1, 'done', '[2]', 'tell')",
        ):
            connection.execute(text(f"INSERT INTO {values}"))
    with Database(db).read() as reader:
        assert [p.answer for p in reader.proposals(1)] == [[2]] and [a.answer for a in reader.answer_log(1)] == [
            [1],
            [2],
        ]


@pytest.mark.parametrize(
    "to", ["host=127.0.0.1 password=hunter2 dbname=x", "me:hunter2@127.0.0.1:5432/x", ":memory:", "no/x.db"]
)
def test_a_copy_that_would_be_no_backup_is_refused(to):
    start(animals(9))
    with pytest.raises(acquire.InputError, match=r"--to|postgresql://") as caught:
        acquire.copy(to=to)
    assert "hunter2" not in str(caught.value)


def test_a_password_in_the_query_stays_whole_and_hidden():
    location = "postgresql://127.0.0.1:5432/db?user=me&password=s3cr@tw0rd"
    found = postgres.connection_parameters(location, "")
    assert (found["host"], found["port"], found["password"]) == ("127.0.0.1", "5432", "s3cr@tw0rd")
    assert without_passwords(location).endswith("db?user=me&password=***")
