"""Files as people save them read like clean ones."""

from pathlib import Path

from tenure.app.services.workflows import starting
from tenure.app.structured import load_shape
from tenure.app.system import System
from tests.support import write_home


def test_a_schema_may_hold_comments_and_last_commas(workspace):
    Path("a.json").write_text('// Mine\n{"enum": ["http://a", "/* b */,]",], /* c */\n}')
    assert load_shape(Path("a.json")).schema == {"enum": ["http://a", "/* b */,]"]}


def test_names_may_have_their_accents_stored_apart(workspace):
    write_home("hooks.yaml", "- {name: cafe\u0301, on: run_stop, notify: Done}")
    Path("cafe\u0301.yaml").write_text("tasks: [{id: a, notify: Done}]")
    system = System(announce=print)
    assert [hook.name for hook in system.hooks.runtime.book.of_home()] == ["caf\xe9"]
    assert starting.find(system, "cafe\u0301.yaml", workspace).workflow.name == "caf\xe9"
