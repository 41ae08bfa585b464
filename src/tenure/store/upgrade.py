"""Brings a database to the current schema, all or nothing."""

from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect, select

from tenure.core.errors import InputError
from tenure.store import schema
from tenure.store.schema import REVISION

_version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def revision(connection: Connection) -> str | None:
    return connection.scalar(select(_version)) if inspect(connection).has_table(_version.name) else None


def upgrade(connection: Connection) -> None:
    """Call inside a write transaction that no other upgrade can share."""
    found = revision(connection)
    if found is None:  # nothing to migrate, so spare a first run the import of Alembic
        schema.metadata.create_all(connection, checkfirst=False)
        _version.create(connection)
        connection.execute(_version.insert().values(version_num=REVISION))
    elif found > REVISION:
        raise InputError(f"The database has schema {found}, and this Tenure knows {REVISION}. Upgrade Tenure.")
    elif found < REVISION:
        # One release numbered its schema 0022 while it had the tables of 0017.
        if found == "0022" and not inspect(connection).has_table("users"):
            connection.execute(_version.update().values(version_num="0017"))
        migrate(connection)


def migrate(connection: Connection, to: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, to)
