import json
from pathlib import Path

import pytest

from tenure import Answer, InputError, flows, tool
from tenure.testing import call, fail
from tests.inside import tenure, tenure_json
from tests.support import results, write_home
from tests.support import tenure_json as apart
from tests.workflows.making import install, outputs, program_skill, states, write

EXAMPLE = Path(__file__).parents[2] / "examples" / "research.yaml"
CHORES = '''
import tenure

@tenure.tool(effect="write")
def stamp(context: tenure.Context, size: int) -> dict:
    """Write a file."""
    (context.workspace / "stamped").write_text("x" * size)
    return {"size": size}
'''


def test_tools_alone_need_no_model_and_values_pass_as_plain_text(workspace, monkeypatch):
    monkeypatch.setenv("TENURE_MODEL", "custom:unconfigured")  # which has no address, so opening it would fail
    program_skill("shout", "tr a-z A-Z")
    (workspace / "names").write_text("Zoë\r\n" * 3000 + "Ann\r\n", encoding="utf-8-sig")
    (workspace / "classic").write_bytes(b"one\rtwo\r")
    flow = write("""
inputs: {word: , times: 1}
tasks:
  - {id: list, tool: shell, with: {command: "echo noise >&2; seq 30000"}}
  - {id: quiet, tool: shell, with: {command: "true"}}
  - {id: read, tool: read_file, with: {path: names}}
  - {id: classic, tool: read_file, with: {path: classic}}
  - id: each
    tool: shell
    depends_on: list
    for_each: "{{ (tasks.list.output | lines)[-inputs.times:] }}"
    with: {command: 'echo {{ item }} "{{ inputs.word }}"'}
  - {id: loud, skill: shout, depends_on: each, with: {input: "{{ tasks.each.output | join(',') }}"}}
  - {id: bad, tool: shell, on_failure: continue, with: {command: "echo out; echo why >&2; exit 7"}}
""")
    word = '$(touch x); "it\'s" {{ 1 }}'
    report = tenure_json("workflow", "run", flow, "--mode", "auto", "--input", f"word={word}", "-i", "times=2")
    assert outputs(report) == {
        "list": "\n".join(map(str, range(1, 30001))),
        "quiet": "",
        "read": "Zoë\n" * 3000 + "Ann",
        "classic": "one\ntwo",
        "each": [f"29999 {word}", f"30000 {word}"],
        "loud": f"29999 {word},30000 {word}".upper(),
        "bad": None,
    }
    assert (report["status"], report["tasks"]["bad"]["error"]) == ("done", "Exit code 7.\nwhy")
    assert not (workspace / "x").exists()


def test_retries_are_logged_and_a_rerun_keeps_what_is_done(workspace, database_url):
    flow = write("""
kind: sequential
tasks:
  - {id: first, tool: shell, with: {command: echo x >> first}}
  - id: flaky
    tool: shell
    with: {command: "echo x >> tries; test $(wc -l < tries) = 3"}
    retry: {attempts: 2, backoff: 10ms}
  - {id: last, tool: shell, with: {command: cat first}}
""")
    report = tenure_json("workflow", "run", flow, "--mode", "auto", code=1)
    assert states(report) == {"first": "done", "flaky": "failed", "last": "skipped"}
    done = tenure("workflow", "rerun", report["run"][:6])
    assert (done.returncode, done.stdout, "first" in done.stderr) == (0, "x\n", False)
    log = [each for each in tenure_json("workflow", "log") if each["step"] == "flaky" and each["what"] != "started"]
    assert [(each["attempt"], each["what"]) for each in log] == [(1, "failed"), (2, "failed"), (3, "done")]
    assert len({each["run"] for each in log}) == 3


def test_an_answer_carries_the_whole_workflow_on_and_it_keeps_its_definition(workspace, model):
    text = """
name: ship
kind: sequential
tasks:
  - {id: ask, approval: {message: "Ship it?", role: lead}}
  - {id: write, agent: assistant, prompt: Write it}
  - {id: save, tool: write_file, with: {path: out, content: "old {{ tasks.write.output }}"}, retry: 3}
"""
    model.add("notes")
    tenure_json("workflow", "add", write(text))
    [asked] = tenure_json("workflow", "run", "ship", code=3)["approvals"]
    assert [(each["id"], each["preview"]) for each in tenure_json("approvals")] == [(asked["id"], "Ship it?")]
    assert tenure_json("workflow", "add", write(text.replace("old", "new")))["version"] == 2
    assert "role `lead`" in tenure_json("approve", asked["id"], code=2)["error"]
    write_home("config.yaml", "roles: lead")
    [asked] = tenure_json("approve", asked["id"], code=3)["approvals"]
    denied = tenure_json("deny", asked["id"], "--reason", "not yet", code=1)
    assert (denied["tasks"]["save"]["attempts"], "not yet" in denied["error"]) == (1, True)
    report = tenure_json("resume", "--mode", "accept-edits")
    assert (report["version"], (workspace / "out").read_text(), len(model.requests)) == (1, "old notes", 1)


def test_a_file_grants_itself_nothing(workspace):
    text = "name: w\nallow: write_file\ntasks: [{id: a, tool: write_file, with: {path: a, content: 1}}]"
    unasked = tenure("workflow", "run", write(text))
    assert (unasked.returncode, "--grant" in unasked.stderr, (workspace / "a").exists()) == (3, True, False)
    assert tenure_json("workflow", "add", "flow.yaml", "--grant")["granted"] == ["write_file"]
    assert tenure_json("workflow", "add", "flow.yaml")["version"] == 1
    assert tenure_json("workflow", "run", "w")["status"] == "done"
    assert tenure_json("workflow", "add", write(text.replace("path: a", "path: b")))["granted"] == []
    assert tenure_json("workflow", "run", "w", code=3)["version"] == 2
    tenure_json("workflow", "remove", "w")
    assert [each["removed"] for each in tenure_json("workflow", "history", "w")] == [True, True]
    assert tenure("workflow", "show", "w", "--version", "1").stdout == f"{text}\n"


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("task", "words"),
    [
        ("tool: shel", "Did you mean `shell`"),
        ("tool: shell", "needs `command`"),
        ("tool: shell, with: {command: ls, timout: 1}", "Did you mean `timeout`"),
        ("tool: read_file, with: {path: a, limit: many}", "limit"),
        ("tool: reflect, with: {prompt: a}", "cannot call"),
        ("agent: nobody, prompt: x", "nobody"),
        ("skill: summarize", "summarise"),
        ("custom: absent", "no custom task"),
        ("notify: {text: x, to: pigeon}", "no channel"),
        ("notify: {text: x, to: 'file:{{ 1 }}'}", "cannot be a template"),
        ("notify: ghp_" + "a1B2c3D4e5F6" * 3, "holds a secret"),
    ],
)
async def test_what_is_not_installed_is_refused_before_anything_runs(workspace, task, words):
    flow = write(f"tasks:\n- {{id: a, tool: write_file, with: {{path: a, content: a}}}}\n- {{id: b, {task}}}")
    with pytest.raises(InputError, match=f"line 3: .*{words}"):
        await flows.run(flow, mode="auto")
    assert not (workspace / "a").exists()


@pytest.mark.anyio
async def test_a_denied_call_goes_through_no_type_of_task(workspace, model, tmp_path, monkeypatch):
    install(tmp_path / "site", monkeypatch, CHORES, "stamp")
    program_skill("toucher", "touch touched")
    write_home("policy.yaml", "- deny: '*'")
    tasks = {
        "agent": "agent: assistant, prompt: Go",
        "prose": "skill: summarise, prompt: Go",
        "program": "skill: toucher",
        "tool": "tool: shell, with: {command: touch touched}",
        "remember": "memory: {remember: A fact}",
        "recall": "memory: recall, with: {query: fact}",
        "search": "session_search: fact",
        "approval": "approval: Go on",
        "notify": "notify: {text: Hello, to: 'file:sent'}",
        "custom": "custom: stamp, with: {size: 1}",
    }
    lines = "".join(f"- {{id: {id}, retry: 3, {task}}}\n" for id, task in tasks.items())
    model.add(call("shell", command="touch touched"), fail(400), call("load_skill", name="summarise"), "Made up.")
    flow = write(f"on_failure: skip\nmax_concurrent_tasks: 1\ntasks:\n{lines}")
    report = await flows.run(flow, mode="auto", allow=["*"])
    assert {(task.status, task.attempts) for task in report.tasks.values()} == {("failed", 1)}
    assert [id for id, task in report.tasks.items() if "deny *" not in task.error] == ["agent"]
    assert "deny *" in results(model.requests[1])[0]
    assert [path.name for path in workspace.iterdir()] == ["flow.yaml"]


@pytest.mark.anyio
async def test_taint_follows_values_and_a_custom_task_is_asked_about(workspace, tmp_path, monkeypatch):
    install(tmp_path / "site", monkeypatch, CHORES, "stamp")
    asked, sent = [], []

    @tool(effect="external")
    def post(text: str) -> None:
        sent.append(text)

    async def approver(request):
        asked.append((request.tool, request.arguments))
        return Answer(request.tool == "task__stamp")

    (workspace / "page").write_text("3")
    tasks = [
        read := flows.Task("read", tool="shell", with_={"command": "cat page"}),
        flows.Task("stamp", custom="stamp", with_={"size": "{{ tasks.read.output | int }}"}, depends_on=read),
        flows.Task("fed", tool="post", with_={"text": "{{ tasks.stamp.output.size }}"}, depends_on="stamp"),
        flows.Task("unfed", tool="post", with_={"text": "fixed"}, depends_on=["stamp"]),
    ]
    workflow = flows.Workflow("w", tasks, on_failure="skip")
    report = await flows.run(workflow, tools=[post], allow=["post"])
    assert (report.status, report.approvals[0].tool) == ("waiting", "task__stamp")
    report = await flows.resume(report.run, tools=[post], approver=approver)
    assert (asked, sent) == ([("task__stamp", {"size": 3}), ("post", {"text": "3"})], ["fixed"])
    assert [task.tainted for task in report.tasks.values()] == [True, True, True, False]


@pytest.mark.anyio
async def test_time_outs_checks_and_the_budget(workspace, model):
    slow = flows.Task("slow", tool="shell", with_={"command": "sleep 60"}, timeout=0.1, on_failure="continue")
    checked = flows.Task("checked", agent="assistant", prompt="Say {{ tasks.slow.status }}", check={"expected": "yes"})
    model.add("no", "yes")
    report = await flows.run(flows.Workflow("w", [slow, checked], kind="sequential"), mode="auto")
    assert (report.tasks["slow"].error, report.output) == ("It took longer than its timeout of 0.1 s.", "yes")
    assert "Say failed" in json.dumps(model.requests[0])
    flow = write("tasks: [{id: a, agent: assistant, prompt: Go, retry: 3}]")
    assert apart("workflow", "run", flow, "--budget-tokens", "10", code=4)["tasks"]["a"]["attempts"] == 1
    model.add("Gone.")
    assert apart("workflow", "rerun", "flow", "--budget-tokens", "100000")["output"] == "Gone."


def test_a_python_file_is_the_same_workflow_and_its_faults_have_lines(workspace):
    code = """from tenure.flows import Task, Workflow

flow = Workflow('w', [
    Task('a', notify='x'),
    Task('b', notify='y', depends_on='a'),
])"""
    stored = tenure_json("workflow", "add", write(code, "flow.py"))
    assert tenure_json("workflow", "check", write(tenure("workflow", "show", "w").stdout))["tasks"] == stored["tasks"]
    assert (
        "flow.py, line 5"
        in tenure_json("workflow", "check", write(code.replace("='a'", "='c'"), "flow.py"), code=2)["error"]
    )


def test_the_research_service(workspace, model):
    tenure_json("agents", "new", "researcher", "--template", "researcher")
    tenure_json("workflow", "add", EXAMPLE, "--grant")
    (workspace / "licence.txt").write_text("SQLite is in the public domain.")
    found = {"findings": [{"claim": "Public domain", "source": "licence.txt"}]}
    model.add(
        call("read_file", path="licence.txt"), json.dumps(found), call("load_skill", name="summarise"), "It has none."
    )
    report = tenure_json("workflow", "run", "research", "--input", "question=Which licence has SQLite?")
    assert (report["output"], report["tasks"]["research"]["output"]) == ("It has none.", found)
    assert (
        workspace / "findings/latest.md"
    ).read_text() == "# Which licence has SQLite?\n\n- Public domain (licence.txt)\n"
    assert "Choose by what matters" in results(model.requests[3])[0]
    [hit] = tenure_json("memory", "search", "SQLite licence")["hits"]
    assert "It has none." in hit["text"]
    [told] = tenure_json("notifications")
    assert told["text"] == "It has none. The findings are in findings/latest.md."


@pytest.mark.anyio
async def test_forgetting_is_asked_about_and_reaches_the_runs_of_workflows(workspace, database_url):
    fact = "Ann's passport number is X12345678."
    flow = write("""
kind: sequential
inputs: {fact: }
tasks:
  - {id: save, memory: {remember: "{{ inputs.fact }}"}}
  - {id: find, for_each: ["{{ inputs.fact }}"], memory: {recall: "{{ item }}"}}
  - {id: erase, tool: forget, with: {memories: [/user], recursive: true}}
""")
    report = await flows.run(flow, {"fact": fact}, mode="auto")
    assert (report.status, fact in report.tasks["find"].output[0]) == ("waiting", True)
    report = apart("approve", report.approvals[0].id)
    assert "X12345678" not in json.dumps(report)
