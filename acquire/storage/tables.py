"""Defines the tables, for every kind of campaign. A change here needs a revision in `migrations`."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    func,
)

# SQLite can only alter constraints that have names.
metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)
_JSON = JSON(none_as_null=True)


class _AnyText(TypeDecorator[str]):
    """Text that may hold NUL. PostgreSQL refuses that, so there a Unicode noncharacter stands for it."""

    impl, cache_ok = Text, True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value.replace("\0", "\ufdd0") if value and dialect.name == "postgresql" else value

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return value.replace("\ufdd0", "\0") if value and dialect.name == "postgresql" else value


campaigns = Table(
    "campaigns",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("seed", BigInteger, nullable=False),
    Column("budget", BigInteger),
    Column("settings", _JSON, nullable=False),
    Column("grade", _JSON),
    Column("created_at", DateTime, nullable=False, server_default=func.current_timestamp()),
)

# One for each file that joined the pool or the test set.
parts = Table(
    "parts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("campaign_id", ForeignKey("campaigns.id"), nullable=False, index=True),
    Column("role", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("details", _JSON, nullable=False),
)

# A part's Parquet or .npy bytes, in slices that any database takes.
chunks = Table(
    "chunks",
    metadata,
    Column("part_id", ForeignKey("parts.id"), primary_key=True),
    Column("format", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

rounds = Table(
    "rounds",
    metadata,
    Column("campaign_id", ForeignKey("campaigns.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("strategy", Text, nullable=False),
    Column("surrogate", Text, nullable=False),
    Column("device", Text, nullable=False),
    Column("fit_seconds", Double, nullable=False),
    Column("select_seconds", Double, nullable=False),
    Column("details", _JSON, nullable=False),
    Column("grade", _JSON),
    Column("created_at", DateTime, nullable=False, server_default=func.current_timestamp()),
)

# A pool's row (`position`) or a trial (`parameters`). With no round, nobody asked for its answer.
# `state` and `answer` repeat its latest entry in `answers`. `revision` grows with each change to the campaign's.
proposals = Table(
    "proposals",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("campaign_id", ForeignKey("campaigns.id"), nullable=False),
    Column("key", _AnyText, nullable=False),
    Column("round", Integer),
    Column("position", BigInteger),
    Column("parameters", _JSON),
    Column("state", Text, nullable=False),
    Column("answer", _JSON),
    Column("reason", _JSON, nullable=False),
    Column("holder", Text),
    Column("lease_until", DateTime),
    Column("revision", BigInteger, nullable=False, server_default="0"),
    UniqueConstraint("campaign_id", "key"),
    Index(None, "campaign_id", "revision"),
)

# Append-only: each answer, correction, second opinion, skip, undo and failure. A trial's progress report has a
# `step`; `parameters` are those really used, where they differ from those proposed.
answers = Table(
    "answers",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("proposal_id", ForeignKey("proposals.id"), nullable=False, index=True),
    Column("state", Text, nullable=False),
    Column("answer", _JSON),
    Column("source", Text, nullable=False),
    Column("step", Double),
    Column("parameters", _JSON),
    Column("remark", _AnyText),
    Column("created_at", DateTime, nullable=False, server_default=func.current_timestamp()),
    Column("person", Text),
)

# Each person who has been handed a row. `until` is in UTC, by the database's clock.
assignments = Table(
    "assignments",
    metadata,
    Column("proposal_id", ForeignKey("proposals.id"), primary_key=True),
    Column("person", Text, primary_key=True),
    Column("is_open", Boolean, nullable=False),
    Column("until", DateTime),
)

# Append-only: a cell that someone added beside an answer, such as a note. The latest for a key and a name stands.
# `key` is the id that users see. It need not be a proposal's, as a row can get a note before it is asked for.
added_cells = Table(
    "added_cells",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("campaign_id", ForeignKey("campaigns.id"), nullable=False),
    Column("key", _AnyText, nullable=False),
    Column("name", _AnyText, nullable=False),
    Column("value", _AnyText, nullable=False),
    Column("source", Text, nullable=False),
    Column("person", Text),
    Column("created_at", DateTime, nullable=False, server_default=func.current_timestamp()),
    Index(None, "campaign_id", "key"),
)

# What each file or DataFrame said when it was told, so that telling it again cannot undo a later correction.
told_files = Table(
    "told_files",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("campaign_id", ForeignKey("campaigns.id"), nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("layout", Text, nullable=False),
    Column("cells", _JSON, nullable=False),
    Column("created_at", DateTime, nullable=False, server_default=func.current_timestamp()),
)
