"""The tables. A change here needs a migration in migrations/versions. Times are seconds since the epoch."""

from sqlalchemy import JSON, BigInteger, Column, Double, Index, Integer, MetaData, String, Table, Text

metadata = MetaData()

jobs = Table(
    "jobs",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("status", String(16), nullable=False),
    Column("filename", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("request", JSON, nullable=False),
    Column("idempotency_key", String(255), unique=True),
    Column("created_at", Double, nullable=False, index=True),
    Column("queued_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("stage", String(16)),
    Column("progress", Double, nullable=False),
    Column("token", String(32)),
    Column("renewals", BigInteger, nullable=False),
    Column("crashes", Integer, nullable=False),
    Column("error", Text),
    Column("result", JSON(none_as_null=True)),
    Index("ix_jobs_queue", "status", "queued_at"),
)

workers = Table(
    "workers",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("host", Text, nullable=False),
    Column("seen_at", Double, nullable=False),
    Column("models", JSON, nullable=False),
    Column("weights", JSON, nullable=False, server_default="[]"),
    Column("default_model", String(16), nullable=False),
    Column("device", String(16)),
    Column("pid", Integer),
    Column("token", String(32)),
    Column("steps", BigInteger, nullable=False),
)
