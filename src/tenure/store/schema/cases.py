"""Each specialist's bank of cases, and their input files by content."""

from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, Table, Text

from tenure.store.schema.base import metadata

cases = Table(
    "cases",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "agent", "id")),
    Column("body", Text, nullable=False),  # JSON: the task and how it went
    Column("files", Text, nullable=False),  # JSON: {path: hash}
    Column("phrases", LargeBinary, nullable=False),  # with `answer`, what near-duplicates are found by
    Column("answer", Text, nullable=False),
    Column("family", Text, nullable=False),  # shared by near-duplicates
    *(Column(name, Boolean, nullable=False) for name in ("sealed", "pinned", "aside")),
    Column("passed", Boolean),
    Column("size", BigInteger, nullable=False),  # bytes of the body
    Column("created", BigInteger, nullable=False),  # Unix microseconds
)

case_files = Table(
    "case_files",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "agent", "hash")),
    Column("data", LargeBinary, nullable=False),
)
