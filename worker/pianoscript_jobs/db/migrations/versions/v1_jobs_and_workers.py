"""The first schema."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, Integer, String, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "jobs",
        Column("id", String(32), primary_key=True),
        Column("status", String(16), nullable=False),
        Column("filename", Text, nullable=False),
        Column("size", BigInteger, nullable=False),
        Column("request", JSON, nullable=False),
        Column("idempotency_key", String(255), unique=True),
        Column("fingerprint", String(64), nullable=False),
        Column("created_at", Double, nullable=False),
        Column("queued_at", Double, nullable=False),
        Column("started_at", Double),
        Column("finished_at", Double),
        Column("stage", String(16)),
        Column("progress", Double, nullable=False),
        Column("token", String(32)),
        Column("renewals", BigInteger, nullable=False),
        Column("crashes", Integer, nullable=False),
        Column("error", Text),
        Column("result", JSON),
    )
    op.create_index("ix_jobs_created_at", "jobs", ["created_at"])
    op.create_index("ix_jobs_queue", "jobs", ["status", "queued_at"])
    op.create_table(
        "workers",
        Column("id", String(32), primary_key=True),
        Column("host", Text, nullable=False),
        Column("seen_at", Double, nullable=False),
        Column("models", JSON, nullable=False),
        Column("default_model", String(16), nullable=False),
        Column("device", String(16)),
        Column("pid", Integer),
        Column("token", String(32)),
        Column("steps", BigInteger, nullable=False),
    )
