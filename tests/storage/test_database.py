import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine

from acquire import AcquireError, InputError
from acquire.storage import migrations, store, tables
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


def test_the_revisions_build_exactly_the_declared_tables():
    with_a_trial()
    assert [script.revision for script in ScriptDirectory(FOLDER).walk_revisions()][::-1] == list(migrations.REVISIONS)
    with create_engine("sqlite:///a.db").connect() as connection:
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


def test_content_is_sliced_and_joined_again(monkeypatch):
    monkeypatch.setattr(store, "_CHUNK_BYTES", 7)
    database, campaign = with_a_trial()
    content = {"parquet": bytes(range(100)), "npy": b"short"}
    with database.write() as writer:
        writer.add_part(campaign, "pool", 3, {}, content)
        assert writer.content(writer.parts(campaign, "pool")[0].id) == content


def test_a_failed_transaction_leaves_nothing():
    database, campaign = with_a_trial()
    before = Path("a.db").read_bytes()
    with pytest.raises(AcquireError, match="not stored"), database.write() as writer:
        writer.add_proposals(campaign, [ProposalRecord("1", 2), ProposalRecord("0", 2)])
    assert Path("a.db").read_bytes() == before


def test_a_writer_holds_the_lock_from_its_start():
    database, _ = with_a_trial()
    with database.write(), closing(sqlite3.connect("a.db", timeout=0)) as other:
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            other.execute("BEGIN IMMEDIATE")
        assert other.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_a_newer_format_is_refused_untouched():
    with_a_trial()
    sql("a.db", "UPDATE acquire_version SET version_num = '9999'")
    before = Path("a.db").read_bytes()
    with pytest.raises(InputError, match="newer acquire"):
        Database("a.db").exists()
    assert Path("a.db").read_bytes() == before


def test_the_file_of_an_interrupted_creation_is_used():
    Path("a.db").touch()
    assert not Database("a.db").exists()
    assert with_a_trial()[0].exists()


def test_a_refused_url_does_not_show_its_password():
    with pytest.raises(InputError, match="postgresql is not supported") as refusal:
        Database("postgresql://me:secret@localhost/db")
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
            "    with op.batch_alter_table('proposals', recreate='always') as batch:\n"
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


def test_an_upgrade_that_would_orphan_rows_is_rolled_back(next_revision):
    with_a_trial()
    before = Path("a.db").read_bytes()
    next_revision("op.execute('DELETE FROM proposals')")
    with pytest.raises(AcquireError, match="not upgraded"):
        Database("a.db").exists()
    assert Path("a.db").read_bytes() == before
