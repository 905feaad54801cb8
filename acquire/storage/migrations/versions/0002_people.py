"""Who gave each answer, and who has been handed each row."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("answers", sa.Column("person", sa.Text))
    op.create_table(
        "assignments",
        sa.Column("proposal_id", sa.Integer, sa.ForeignKey("proposals.id", name="fk_assignments_proposal_id")),
        sa.Column("person", sa.Text),
        sa.Column("is_open", sa.Boolean, nullable=False),
        sa.Column("until", sa.DateTime),
        sa.PrimaryKeyConstraint("proposal_id", "person", name="pk_assignments"),
    )
