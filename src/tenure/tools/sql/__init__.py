"""Queries to the databases that the user named, and to SQLite files in the workspace."""

from typing import TYPE_CHECKING, Annotated

from tenure.core.context import Context
from tenure.core.effects import Effects
from tenure.core.plugins import Host, Plugin
from tenure.core.tools import ToolResult, tool

if TYPE_CHECKING:
    from tenure.tools.sql.databases import Databases
    from tenure.tools.sql.options import Database

Parameters = Annotated[list[str | int | float | None], "For the placeholders: ? in SQLite, $1 in PostgreSQL"]


def plugin(host: Host) -> Plugin:
    named: dict[str, Database] = {}
    if host.options:
        from tenure.tools.sql.options import Options

        named = {
            name: each for name, each in Options.model_validate(host.options).databases.items() if each.serves(host)
        }

    def databases() -> "Databases":
        from tenure.tools.sql.databases import Databases

        return Databases(host, named)

    def reading(context: Context, database: str, query: str) -> Effects:
        return databases().reading(context, database, query)

    def changing(database: str, statement: str, parameters: Parameters) -> Effects:
        return databases().changing(database, statement, parameters)

    async def sql_query(context: Context, database: str, query: str, parameters: Parameters = []) -> ToolResult:  # noqa: B006
        return await databases().run(context, database, query, parameters, write=False)

    async def sql_change(context: Context, database: str, statement: str, parameters: Parameters = []) -> ToolResult:  # noqa: B006
        return await databases().run(context, database, statement, parameters, write=True)

    listed = {name: f"{name} ({each.kind}{': ' * bool(each.about)}{each.about})" for name, each in named.items()}
    sql_query.__doc__ = (
        "Run one read-only SQL statement. `database` is the path of a SQLite file in the workspace"
        + f", or one of: {'; '.join(listed.values())}" * bool(named)
        + ". An empty query lists its tables and columns."
    )
    tools = [tool(effect=reading, rare=True)(sql_query)]
    if writable := [listed[name] for name, each in named.items() if each.writable]:
        sql_change.__doc__ = f"Run one SQL statement that changes a database, and commit it: {'; '.join(writable)}."
        tools.append(tool(effect=changing, rare=True)(sql_change))
    return Plugin(tools=tools)
