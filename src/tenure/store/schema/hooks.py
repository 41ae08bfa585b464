"""Each time that a hook fired, the hooks that are paused, and the changes to files that have been seen."""

from sqlalchemy import Boolean, Column, Double, Index, PrimaryKeyConstraint, Table, Text

from tenure.store.schema.base import metadata

firings = Table(
    "hook_firings",
    metadata,
    *(Column(name, Text, nullable=False) for name in ("owner", "id", "source", "hook", "event", "action")),
    *(Column(name, Text, nullable=False) for name in ("workspace", "data", "chain", "state", "detail", "run")),
    *(Column(name, Boolean, nullable=False) for name in ("untrusted", "plan", "writes")),
    Column("created", Double, nullable=False),  # Unix time
    *(Column(name, Double) for name in ("started", "ended")),
    PrimaryKeyConstraint("owner", "id"),
    Index(None, "owner", "source", "hook", "created"),
    Index(None, "owner", "state"),
)

pauses = Table(
    "hook_pauses",
    metadata,
    *(Column(name, Text, nullable=False) for name in ("owner", "source", "hook", "reason")),
    Column("since", Double, nullable=False),  # with no reason, when it was resumed
    PrimaryKeyConstraint("owner", "source", "hook"),
)

marks = Table(
    "hook_marks",
    metadata,
    *(Column(name, Text, nullable=False) for name in ("owner", "source", "hook", "path", "stamp")),
    Column("seen", Double, nullable=False),
    PrimaryKeyConstraint("owner", "source", "hook", "path"),
)
