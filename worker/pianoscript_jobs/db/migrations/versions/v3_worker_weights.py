"""Record which weights files each worker can load, so that a job goes to a worker that has them."""

from alembic import op
from sqlalchemy import JSON, Column

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("workers", Column("weights", JSON, nullable=False, server_default="[]"))
