"""Candidate changes to skills, their results on cases, and how versions do live."""

from sqlalchemy import BigInteger, Boolean, Column, Integer, Table, Text

from tenure.store.schema.base import metadata

candidates = Table(
    "candidates",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "agent", "id")),
    Column("state", Text, nullable=False),
    Column("judgement", Text, nullable=False),  # JSON
    Column("files", Text, nullable=False),  # JSON: {side: {skill: {path: [hash, executable]}}}, in skill_files
    Column("created", BigInteger, nullable=False),  # Unix microseconds
)

candidate_results = Table(
    "candidate_results",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "candidate", "key")),  # alike cases share a key
    Column("result", Text, nullable=False),  # JSON
    Column("created", BigInteger, nullable=False),
)

skill_outcomes = Table(
    "skill_outcomes",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "shelf", "name")),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("run", Text, primary_key=True),
    Column("passed", Boolean, nullable=False),
    Column("created", BigInteger, nullable=False),
)
