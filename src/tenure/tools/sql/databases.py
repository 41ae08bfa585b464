"""What a statement would do, where it is run, and how its rows are shown."""

import asyncio
import json
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tenure.core.context import Context
from tenure.core.effects import Effect, Effects
from tenure.core.errors import ToolError
from tenure.core.plugins import Host
from tenure.core.sandbox import Command, under
from tenure.core.text import counted, one_line
from tenure.core.tools import ToolResult
from tenure.sandbox.boundary import locate, real
from tenure.tools.named import filled
from tenure.tools.sql import lite
from tenure.tools.sql.options import Database

LONGEST_STATEMENT = 100_000  # bytes as JSON, with its parameters
LONGEST_RESULT = 40_000  # characters


@dataclass(frozen=True)
class Databases:
    host: Host
    named: Mapping[str, Database]

    def reading(self, context: Context, database: str, query: str) -> Effects:
        summary = f"{database}: {one_line(query) or 'its tables'}"
        if database in self.named:
            return Effects(effect=Effect.READ, concurrent=True, summary=summary, source="outside")
        path, effect = self._file(context, database)
        source: Any = "workspace" if effect is Effect.READ else "outside"
        return Effects(effect=effect, concurrent=True, paths=(path,), summary=summary, source=source)

    def changing(self, database: str, statement: str, parameters: Sequence[object]) -> Effects:
        if not (database in self.named and self.named[database].writable):
            raise ToolError(f"{database} is read-only. Only the user can change that, in plugins.sql of config.yaml.")
        if not statement.strip():
            raise ToolError("The statement is empty.")
        return Effects(
            effect=Effect.DESTRUCTIVE,
            summary=f"{database}: {one_line(statement)}",
            reason=f"it changes the database {database}, which undo does not reach",
            preview=lambda: statement + f"\n-- with {json.dumps(parameters, ensure_ascii=False)}" * bool(parameters),
            source="outside",
        )

    async def run(
        self, context: Context, database: str, statement: str, parameters: Sequence[object], *, write: bool
    ) -> ToolResult:
        if len(json.dumps([statement := statement.strip(), parameters])) > LONGEST_STATEMENT:
            raise ToolError(f"A statement with its parameters may have {LONGEST_STATEMENT:,} bytes at most.")
        if (known := self.named.get(database)) is None:
            found = await self._in_sandbox(context, context.effects.paths[0], statement, parameters)
        elif known.kind == "SQLite":
            if under(real(known.url), (self.host.server or self.host).home):
                raise ToolError(f"{database} lies in Tenure's own home, which agents do not reach.")
            found = await asyncio.to_thread(lite.run, known.url, statement, parameters, write)
        else:
            from tenure.tools.sql import postgres

            escape = str if known.url.startswith("$") else lambda secret: quote(secret, safe="")
            found = await postgres.run(filled(known.url, self.host.secrets, escape), statement, parameters, write)
        if "error" in found:
            raise ToolError(f"{database}: {found['error'].rstrip('.')}." + " sql_query only reads." * _wrote(found))
        return _result(found, write)

    def _file(self, context: Context, database: str) -> tuple[Path, Effect]:
        path, effect = locate(context.boundary, database, write=False)
        if not (context.boundary.host or path.is_file()):
            others = f", nor one of {', '.join(self.named)}" * bool(self.named)
            raise ToolError(f"{database[:200]!r} is no file{others}. The user names databases in plugins.sql.")
        return path, effect

    async def _in_sandbox(self, context: Context, path: Path, statement: str, parameters: Sequence[object]) -> Any:
        """Anybody may have made the file, or may put a link in its place, so Tenure's own process never opens it."""
        place = str(path.relative_to(context.workspace) if under(path, context.workspace) else path)
        asked = {"path": place, "statement": statement, "parameters": parameters, "write": False, "frozen": True}
        env = {"TENURE_SQL": json.dumps(asked), "TENURE_PROGRAM": Path(lite.__file__).read_text()}
        script = f'py={shlex.quote(str(real(sys.executable)))}; [ -x "$py" ] || py=$(command -pv python3) || exit 127\n'
        script += 'ulimit -v 2000000 2>/dev/null; exec "$py" -I -S -c "$TENURE_PROGRAM"'
        output, command = bytearray(), Command(script=script, boundary=context.boundary, read_only=True, env=env)
        process = await self.host.sandbox.start(command, output.extend)
        try:
            await asyncio.wait_for(process.wait(), lite.SECONDS + 10)
        except TimeoutError:
            return {"error": f"it ran for more than {lite.SECONDS} seconds"}
        finally:
            ended = await process.stop()
        last = output.decode(errors="replace").strip().rpartition("\n")[2]
        if ended.code:
            return {"error": "the sandbox has no python3 to read it with" if ended.code == 127 else one_line(last)}
        return json.loads(last)


def _wrote(found: Mapping[str, Any]) -> bool:
    return any(sign in found["error"] for sign in ("readonly", "read-only", "not authorized"))


def _result(found: Mapping[str, Any], write: bool) -> ToolResult:
    lines, room = [json.dumps(found["columns"], ensure_ascii=False)] * bool(found["columns"]), LONGEST_RESULT
    for row in found["rows"][: lite.MOST_ROWS]:
        if (room := room - len(line := json.dumps(row, ensure_ascii=False))) < 0:
            break
        lines.append(line)
    shown = max(len(lines) - 1, 0)
    count = found["changed"] if write else shown
    note = counted(count, "row") + " changed" * write
    more = ". There are more: aggregate, choose fewer columns, or page with OFFSET" * (shown < len(found["rows"]))
    return ToolResult("\n".join([*lines, f"[{note}{more}.]"]), {"note": note + " and more" * bool(more)})
