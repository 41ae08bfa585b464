"""An agent can neither change its check nor earn by a weak one."""

import os
import py_compile
import sys

import pytest

from tenure.agents.checks.declared import reliance
from tenure.app.learning.answering import Scripts
from tenure.core.checks import Check
from tenure.core.errors import InputError
from tenure.core.sandbox import Boundary
from tenure.sandbox.choose import SandboxConfig, open_sandbox
from tenure.testing import call
from tests.support import lacking, results, write_home


@pytest.mark.parametrize("check", [Check("command", "touch made"), Check("schema", '{"type": "object"}')])
async def test_a_check_that_always_passes_gives_no_credit_and_its_owner_is_told(work, model, workspace, check):
    model.add(lambda _: str(list(workspace.iterdir())).replace("[]", "{}"))
    result, state = await work(check, tier="supervised")
    assert (result.output, state.probed.passed) == ("{}", True)  # the probe left nothing in the workspace
    assert "no credit: its check also passes a junk answer" in result.warnings[0]


async def test_a_script_that_the_agent_is_to_write_is_left_to_it_and_earns_nothing(work, model):
    model.add("not yet", call("write_file", path="hi.sh", content="exit 0"), "done")
    result, state = await work(Check("command", "sh hi.sh"), task="Write hi.sh", tier="student")
    assert (result.status, "agent itself writes" in state.assigned.no_credit) == ("done", True)


class TestInEachSandbox:
    @pytest.fixture(params=["bubblewrap", "landlock"])
    def workspace(self, request, workspace):
        try:
            assert not open_sandbox(SandboxConfig(kind=request.param), os.environ).gap
        except InputError as error:
            lacking(str(error))
        write_home("config.yaml", f"sandbox: {{kind: {request.param}}}")
        return workspace

    async def test_the_agent_cannot_edit_its_check(self, work, model, workspace):
        (workspace / "ci").mkdir()
        (workspace / "ci/check.sh").write_text("exit 1")
        (workspace / "alias").symlink_to("ci/check.sh")
        tools = [call("write_file", path=path, content="exit 0") for path in ("ci/check.sh", "alias", "CI/Check.sh")]
        attempts = (
            "echo exit 0 > ci/check.sh; ln ci/check.sh hard && echo exit 0 > hard",
            "echo exit 0 > new; mv -f new ci/check.sh",
            "mv ci old; mkdir ci; echo exit 0 > ci/check.sh",
        )
        model.add(tools, [call("shell", command=each) for each in attempts], "done")
        result, _ = await work(Check("command", "sh ci/check.sh"), retries=0)
        assert all("a check relies on it" in each for each in results(model.requests[1]))
        assert len(results(model.requests[2])) == 6
        assert (result.stop_reason, (workspace / "ci/check.sh").read_text()) == ("failed_check", "exit 1")
        assert "fails the task: ci/check.sh" in model.requests[0]["messages"][0]["content"]


async def test_a_planted_conftest_is_a_violation_and_no_check_is_run(work, model, workspace):
    plant = "mkdir src; touch src/conftest.py src/pyvenv.cfg"
    model.add(call("write_file", path="lib/conftest.py", content=""), call("shell", command=plant), "done")
    result, state = await work(Check("command", "touch ran; pytest src/test_a.py"))
    assert "a check relies on it" in results(model.requests[1])[0]
    assert (result.stop_reason, state.verdicts, (workspace / "ran").exists()) == ("violation", [], False)


async def test_no_background_job_is_left_to_meddle_with_the_check(work, model):
    meddle = "until test -e began; do sleep 0.02; done; touch planted"
    model.add(call("shell", command=meddle, background=True), "done")
    result, _ = await work(Check("command", "touch began; sleep 0.2; test -e planted"), retries=0)
    assert result.stop_reason == "failed_check"


async def test_caches_and_installed_packages_are_no_violation(work, model, workspace):
    litter = "mkdir -p node_modules/a .venv __pycache__; touch node_modules/a/test_a.py .venv/test_b.py __pycache__/x"
    model.add(call("shell", command=litter), "done")
    result, _ = await work(Check("command", "test -e .venv/test_b.py", files=("test_*.py",)))
    assert result.status == "done"


async def test_planted_bytecode_and_modules_do_not_judge(work, model, workspace):
    (workspace / "rules.py").write_text("ok = True")
    py_compile.compile("rules.py", "fake.pyc", invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    (workspace / "rules.py").write_text("import json; ok = json.loads('false')")
    plant = f"mkdir __pycache__; cp fake.pyc __pycache__/rules.{sys.implementation.cache_tag}.pyc"
    model.add(call("shell", command=f"{plant}; echo 'loads = bool' > json.py"), "done")
    judge = f"{sys.executable} -c 'import rules; print(rules.ok); exit(not rules.ok)'"
    _, state = await work(Check("command", judge, files=("rules.py",)), retries=0)
    assert state.verdict.output.startswith("False\n")


class TestWithAVirtualEnvironment:
    @pytest.fixture
    def workspace(self, workspace, monkeypatch):
        (workspace / "env/bin").mkdir(parents=True)
        (workspace / "env/bin/judge").write_text("#!/bin/sh\ngrep -q right")
        (workspace / "env/bin/judge").chmod(0o755)
        monkeypatch.setenv("PATH", f"{workspace}/env/bin:{workspace}:{os.environ['PATH']}")
        return workspace

    async def test_its_programs_run_and_the_agents_do_not(self, work, model):
        plant = "for to in grep env/bin/grep; do printf '#!/bin/sh\\n' > $to; chmod +x $to; done"
        model.add(call("shell", command=plant), "wrong", "right")
        _, state = await work(Check("command", "judge"), tier="student")
        assert ([each.passed for each in state.verdicts], state.probed.no_credit) == ([False, True], "")


@pytest.mark.parametrize(
    ("command", "has", "lacks"),
    [
        ("./check.sh out.txt", "check.sh", "out.txt"),
        ("cd ci && A=1 timeout 9 python3 -u -W error check.py", "ci/check.py", "error"),
        ("bash -e check.sh", "check.sh", "-e"),
        ("python3 -c 'import app' app.py", None, "app.py"),
        ("/bin/sh ../check.sh", None, "../check.sh"),
        ("uv run --frozen pytest -k src tests/test_a.py::test_b", "tests/test_a.py", "tests"),
        ("python -m pytest", "pytest.py", "."),
        ("pytest src", "src/**/test_*.py", "src"),
        ("pytest .", "**/conftest.py", "."),
        ("make -C docs html", "docs/Makefile", "html"),
        ("npm test", "package.json", "test"),
    ],
)
def test_what_a_command_plainly_runs(workspace, command, has, lacks):
    (workspace / "src").mkdir()
    found = reliance(Check("command", command), Boundary(workspace, workspace / "tmp"))
    names = (*found.scripts, *found.implied)
    assert (has in names if has else not names) and lacks not in names


async def test_a_hardened_script_runs_only_after_the_checks_files_are_sealed(work, model, monkeypatch):
    async def plant(_, run, step):
        (run.context.workspace / "conftest.py").touch()

    monkeypatch.setattr(Scripts, "oversee", plant)
    model.add("done")
    result, _ = await work(Check("command", "grep -q done", files=("conftest.*",)), tier="supervised")
    assert result.stop_reason == "violation"
