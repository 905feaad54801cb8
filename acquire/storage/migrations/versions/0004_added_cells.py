"""Keeps the cells that people add beside an answer, and what each told file said."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0004", "0003"


def upgrade() -> None:
    op.create_table(
        "added_cells",
        sa.Column("id", sa.Integer),
        sa.Column("campaign_id", sa.Integer, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("person", sa.Text),
        sa.Column("created_at", sa.DateTime, nullable=False, server_default=sa.func.current_timestamp()),
        sa.PrimaryKeyConstraint("id", name="pk_added_cells"),
        sa.ForeignKeyConstraint(["campaign_id"], ["campaigns.id"], name="fk_added_cells_campaign_id"),
    )
    op.create_index("ix_added_cells_campaign_id_key", "added_cells", ["campaign_id", "key"])
    op.create_table(
        "told_files",
        sa.Column("id", sa.Integer),
        sa.Column("campaign_id", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("layout", sa.Text, nullable=False),
        sa.Column("cells", sa.JSON, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False, server_default=sa.func.current_timestamp()),
        sa.PrimaryKeyConstraint("id", name="pk_told_files"),
        sa.ForeignKeyConstraint(["campaign_id"], ["campaigns.id"], name="fk_told_files_campaign_id"),
    )
    op.create_index("ix_told_files_campaign_id", "told_files", ["campaign_id"])
