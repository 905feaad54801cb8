"""Numbers each change to a proposal, so that a process need only read what has changed."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0003", "0002"


def upgrade() -> None:
    op.add_column("proposals", sa.Column("revision", sa.BigInteger, nullable=False, server_default="0"))
    op.create_index("ix_proposals_campaign_id_revision", "proposals", ["campaign_id", "revision"])
