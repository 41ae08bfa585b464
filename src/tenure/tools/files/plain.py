"""`read_file` for a program, which wants a text file as it is: whole, and with no line numbers."""

import asyncio
from dataclasses import replace

from tenure.core.context import Context
from tenure.core.errors import ToolError
from tenure.core.tools import Arguments, Tool, ToolResult
from tenure.sandbox.boundary import open_file
from tenure.tools.files.reading import kind_of

MOST_CHARS = 1_000_000


def plain(read_file: Tool) -> Tool:
    """Only a request for a whole text file is answered differently."""

    async def handler(context: Context, arguments: Arguments) -> ToolResult:
        whole = not (arguments.get("offset") or arguments.get("limit"))
        if not whole or (text := await asyncio.to_thread(_text, context, arguments["path"])) is None:
            return await read_file.handler(context, arguments)
        return ToolResult(text, {} if text else {"stdout": ""})

    return replace(read_file, handler=handler)


def _text(context: Context, name: str) -> str | None:
    try:
        with open_file(context.effects.paths[0]) as file:
            if isinstance(kind := kind_of(file, name), str):
                return None
            with kind.reader(file) as reader:
                text = reader.read(MOST_CHARS + 1)
    except OSError:  # a folder, or a fault that `read_file` explains
        return None
    if len(text) > MOST_CHARS:
        raise ToolError(f"{name} has more than {MOST_CHARS:,} characters, the limit. Pass on its path instead.")
    return kind.plain(text)
