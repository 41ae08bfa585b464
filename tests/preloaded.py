"""What the fork server imports and builds, once. Anything missing here still works, and costs each child its time."""

import asyncio
import gc
import importlib
import os
import pkgutil
import tempfile
from contextlib import chdir
from unittest import mock

import tenure
from tenure.core.events import EVENT_TYPES
from tenure.server.app import api
from tenure.store import codec
from tenure.testing import ScriptedModel, call
from tests import remembering

RARE = ("tenure.__main__", "tenure.providers.bridge.", "tenure.providers.embedded.", "tenure.store.migrations")
LIBRARIES = [
    "anyio._backends._asyncio",
    "dbos._sys_db_sqlite",
    "genai_prices.data",
    "httpcore",
    "jsonschema_rs",
    "landlockpy",
    "platformdirs",
    "psycopg",
    "pytest",  # with the module of any test that forks one of its own functions
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
    "tzlocal",
    "uvicorn.protocols.http.auto",
    "uvicorn.protocols.websockets.auto",
    "websockets.asyncio.client",
]


def rehearse():
    """A run builds the validators, schemas and SQL that every later one needs. It leaves no thread or open file."""

    async def run():
        async with tenure.Tenure(mode="accept-edits") as embedded:
            await embedded.run("Write a note.")

    steps = call("write_file", path="note", content="text"), call("read_file", path="note"), "Done."
    with (
        tempfile.TemporaryDirectory() as home,
        tempfile.TemporaryDirectory() as workspace,
        ScriptedModel(*steps) as model,
        mock.patch.dict(os.environ, model.env, HOME=home, HF_HUB_OFFLINE="1"),
        chdir(workspace),
    ):
        asyncio.run(run())


gc.disable()
ours = [each.name for each in pkgutil.walk_packages(tenure.__path__, "tenure.") if not each.name.startswith(RARE)]
for name in (*ours, *LIBRARIES):
    importlib.import_module(name)
remembering.start()
api()
for kind in EVENT_TYPES:
    codec._adapter(kind)
rehearse()
gc.freeze()  # or each child's collector would touch, and so copy, all of it
gc.enable()
