"""Campaigns, their rows, rounds, proposals and answers."""

from datetime import datetime

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _created_at() -> sa.Column[datetime]:
    return sa.Column("created_at", sa.DateTime, nullable=False, server_default=sa.func.current_timestamp())


def _belongs_to(table: str, column: str, parent: str) -> sa.Column[int]:
    return sa.Column(column, sa.Integer, sa.ForeignKey(f"{parent}.id", name=f"fk_{table}_{column}"), nullable=False)


def upgrade() -> None:
    op.create_table(
        "campaigns",
        sa.Column("id", sa.Integer),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("seed", sa.BigInteger, nullable=False),
        sa.Column("budget", sa.BigInteger),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("grade", sa.JSON),
        _created_at(),
        sa.PrimaryKeyConstraint("id", name="pk_campaigns"),
        sa.UniqueConstraint("name", name="uq_campaigns_name"),
    )
    op.create_table(
        "parts",
        sa.Column("id", sa.Integer),
        _belongs_to("parts", "campaign_id", "campaigns"),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_parts"),
    )
    op.create_index("ix_parts_campaign_id", "parts", ["campaign_id"])
    op.create_table(
        "chunks",
        _belongs_to("chunks", "part_id", "parts"),
        sa.Column("format", sa.Text),
        sa.Column("position", sa.Integer),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("part_id", "format", "position", name="pk_chunks"),
    )
    op.create_table(
        "rounds",
        _belongs_to("rounds", "campaign_id", "campaigns"),
        sa.Column("number", sa.Integer),
        sa.Column("strategy", sa.Text, nullable=False),
        sa.Column("surrogate", sa.Text, nullable=False),
        sa.Column("device", sa.Text, nullable=False),
        sa.Column("fit_seconds", sa.Double, nullable=False),
        sa.Column("select_seconds", sa.Double, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("grade", sa.JSON),
        _created_at(),
        sa.PrimaryKeyConstraint("campaign_id", "number", name="pk_rounds"),
    )
    op.create_table(
        "proposals",
        sa.Column("id", sa.Integer),
        _belongs_to("proposals", "campaign_id", "campaigns"),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("round", sa.Integer),
        sa.Column("position", sa.BigInteger),
        sa.Column("parameters", sa.JSON),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("answer", sa.JSON),
        sa.Column("reason", sa.JSON, nullable=False),
        sa.Column("holder", sa.Text),
        sa.Column("lease_until", sa.DateTime),
        sa.PrimaryKeyConstraint("id", name="pk_proposals"),
        sa.UniqueConstraint("campaign_id", "key", name="uq_proposals_campaign_id_key"),
    )
    op.create_table(
        "answers",
        sa.Column("id", sa.Integer),
        _belongs_to("answers", "proposal_id", "proposals"),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("answer", sa.JSON),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("step", sa.Double),
        sa.Column("parameters", sa.JSON),
        sa.Column("remark", sa.Text),
        _created_at(),
        sa.PrimaryKeyConstraint("id", name="pk_answers"),
    )
    op.create_index("ix_answers_proposal_id", "answers", ["proposal_id"])
