"""The built-in assistant's sections of the prompt."""

import datetime
import json
import os
import tomllib
from pathlib import Path

from tenure.agents.position import LONGEST_INSTRUCTIONS
from tenure.app.yamlfile import read_text
from tenure.core.context import Context
from tenure.core.errors import InputError
from tenure.core.plugins import Plugin
from tenure.core.runs import ASSISTANT, GROUP_SESSIONS

PERSONA = "persona.md"


def assistant(home: Path) -> Plugin:
    texts = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))

    def sections(context: Context) -> dict[str, str]:
        facts = {
            # A desk's path is new for each task, and would cost every one of them the provider's cached prompt.
            "workspace": "the current folder" if context.settings.desk else context.workspace,
            "system": os.uname().sysname,
            "today": f"{datetime.date.today():%A %F}",
        }
        schema = context.settings.schema
        personal = context.settings.agent == ASSISTANT and not context.session.startswith(GROUP_SESSIONS)
        persona = (read_text(home / PERSONA) or "").strip() if personal else ""
        if len(persona) > LONGEST_INSTRUCTIONS:
            raise InputError(f"{home / PERSONA} is longer than {LONGEST_INSTRUCTIONS:,} characters. Shorten it.")
        return {
            "role": texts["role"] + f"\n\n{texts['persona']}\n{persona}" * bool(persona),
            "mode": texts["modes"][context.settings.mode],
            "environment": texts["environment"].format(**facts),
            "client": context.settings.instructions and texts["client"].format(text=context.settings.instructions),
            "output": texts["output"].format(schema=json.dumps(schema, ensure_ascii=False))
            if schema is not None
            else "",
        }

    return Plugin(sections=sections)
