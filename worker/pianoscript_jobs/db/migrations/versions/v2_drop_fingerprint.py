"""Drop the hash of each upload. A repeated upload is compared with the stored file and request instead."""

from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    with op.batch_alter_table("jobs") as table:
        table.drop_column("fingerprint")
