import subprocess
import sys
from dataclasses import replace

import pytest

import tenure as package
from tenure import InputError, Tenure, events, testing
from tenure.app.system import System
from tenure.core.model import ToolSpec
from tenure.testing import call
from tests.support import results, tenure, tenure_json, write_home

pytestmark = pytest.mark.usefixtures("workspace")

PLUGIN = '''
from tenure import Decision, Plugin, tool


def plugin(host):
    @tool(effect="read")
    def greet(name: str) -> str:
        """Greet someone."""
        return f"{host.options['greeting']} {name}"

    def guard(context, tool, arguments, effects):
        name = arguments.get("name")
        if name == "crash":
            raise RuntimeError("guard broke")
        return Decision("deny", "not him") if name == "Mallory" else Decision("allow", "by all means")

    async def listener(context, event):
        with (host.home / "heard").open("a") as file:
            print(event.kind, file=file)
        if event.kind == "run_ended":
            raise RuntimeError("listener broke")

    return Plugin(
        tools=[greet],
        sections=lambda context: {"manners": "Be polite."},
        guard=guard,
        listener=listener,
        review=lambda context, answer: [f"{answer} is curt"],
    )
'''


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(source):
        site = tmp_path / "site"
        (info := site / "greeter-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: greeter\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[tenure.plugins]\ngreeter = greeter:plugin\n")
        (site / "greeter.py").write_text(source)
        monkeypatch.syspath_prepend(site)

    return install


def test_an_installed_plugin_reaches_every_seam(model, install, home):
    install(PLUGIN)
    write_home("config.yaml", "plugins:\n  greeter: {greeting: Hello}")
    model.add([call("greet", name=name) for name in ("Ann", "Mallory", "crash")], "Bye")
    done = tenure("run", "go")
    greeted, denied, crashed = results(model.requests[1])
    assert (greeted, "not him" in denied, "guard broke" in crashed) == ("Hello Ann", True, True)
    assert "Be polite." in model.requests[0]["messages"][0]["content"]
    assert (home / "heard").read_text().split().count("call_started") == 1
    assert (done.returncode, "Bye is curt" in done.stderr, "listener broke" in done.stderr) == (0, True, True)


def test_a_guard_cannot_loosen_the_policy(model, install):
    install(PLUGIN)
    model.add(call("write_file", path="a", content=""))
    assert tenure_json("run", "go", code=3)["status"] == "waiting"


def test_a_broken_plugin_stops_the_run_until_it_is_disabled(model, install):
    install("import nothing_like_it")
    model.add("fine")
    assert "disable: [greeter]" in tenure_json("run", "go", code=2)["error"]
    write_home("config.yaml", "disable: greeter")
    assert tenure_json("run", "go")["output"] == "fine"


def test_with_every_plugin_off_it_is_a_plain_chat(model):
    every = "audit claims files history instructions mixture memory search shell skills sql tasks telemetry undo web"
    write_home("config.yaml", f"disable: canvas delegation desks gateways hiring mcp schedules {every}")
    model.add("fine")
    assert package.run("go").output == "fine"
    assert not model.requests[0].get("tools")


async def test_a_plain_function_is_not_taken_for_a_tool(model):
    async with Tenure(tools=[print]) as embedded:
        with pytest.raises(TypeError, match=r"@tenure\.tool"):
            await embedded.run("go")


async def test_a_workspace_that_is_no_folder_is_refused(model):
    async with Tenure(workspace="missing") as embedded:
        with pytest.raises(InputError, match="not a folder"):
            await embedded.run("go")


def test_every_public_name_exists():
    for module in (package, events, testing):
        assert all(getattr(module, name) for name in module.__all__)


def test_a_plain_run_imports_nothing_that_it_does_not_use(model):
    model.add("hello")
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tenure", "run", "hi"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    heavy = {"alembic", "cryptography", "genai_prices", "numpy", "pdfplumber", "PIL", "prompt_toolkit", "psycopg"}
    heavy |= {"pydantic_ai", "rich", "trafilatura", "tree_sitter", "yaml"}
    assert (done.stdout, "sqlalchemy" in imported, imported & heavy) == ("hello\n", True, set())


def test_the_help_imports_no_database():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "tenure", "-h"], capture_output=True, text=True)
    assert ("Usage:" in done.stdout, "typer" in done.stderr, "sqlalchemy" in done.stderr) == (True, True, False)


async def test_every_rare_tool_has_a_schema_once_it_is_asked_for():
    async with System(announce=print) as system:
        specs = [each.spec for each in system.toolbox.given if each.rare]
        assert len(specs) > 15
        for spec in specs:
            assert spec.parameters["type"] == "object"
            assert replace(spec, name="other") == ToolSpec("other", spec.description, spec.parameters)
