"""Accounts, their tokens, failed sign-ins, and what users share. Times are Unix seconds."""

from sqlalchemy import Column, Double, Index, Integer, Table, Text, UniqueConstraint

from tenure.store.schema.base import metadata

users = Table(
    "users",
    metadata,
    Column("owner", Text, primary_key=True),  # the name
    *(Column(name, Text, nullable=False) for name in ("role", "state")),
    *(Column(name, Text, nullable=False) for name in ("approves", "quota")),  # JSON
    Column("password", Text, nullable=False),  # an Argon2id hash in PHC form, or empty
    Column("created", Double, nullable=False),
)

tokens = Table(
    "user_tokens",
    metadata,
    Column("id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("owner", "kind", "name", "digest")),
    Column("created", Double, nullable=False),
    *(Column(name, Double) for name in ("expires", "used")),
    UniqueConstraint("digest"),
    Index(None, "owner"),
)

attempts = Table(
    "sign_in_attempts",
    metadata,
    Column("key", Text, primary_key=True),  # a digest of the name that was tried, or of where from
    Column("failures", Integer, nullable=False),
    Column("latest", Double, nullable=False),
)

shares = Table(
    "shares",
    metadata,
    Column("id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("owner", "kind", "name", "audience")),
    Column("created", Double, nullable=False),
    UniqueConstraint("owner", "kind", "name", "audience"),
    Index(None, "audience"),
)

copies = Table(
    "share_copies",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "share")),  # the owner is who took it
    *(Column(name, Text, nullable=False) for name in ("name", "original", "copy")),  # its name there, and two digests
    Column("taken", Double, nullable=False),
)
