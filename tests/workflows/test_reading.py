import codecs
import re

import pytest

from tenure.app.services.workflows import reading
from tenure.app.services.workflows.records import decode, encode
from tenure.core.errors import InputError
from tenure.workflows import graph, templates, values
from tenure.workflows.definition import Retry, Workflow
from tests.workflows.making import parsed

CLEAN = """\
name: weekly-report
kind: hybrid
max_concurrent_tasks: 4
tasks:
  - id: count
    tool: shell
    with: {command: wc -l notes.txt}
    retry: {attempts: 3, backoff: 2s}
    idempotent: true
  - id: write
    agent: assistant
    prompt: "Report on {{ tasks.count.output }}"
    depends_on: [count]
"""
LOOSE = """\
Name: Weekly Report
Kind: Hybrid
maxConcurrentTasks: "4"
Tasks:
- ID: count
  Tool: shell
  With: {Command: wc -l notes.txt}
  Retry: {Attempts: 3, Backoff: 2000 ms}
  Idempotent: yes
  depends-on:
- ID: write
  Agent: assistant
  With: {Prompt: "Report on {{ tasks.count.output }}"}
  Depends On: count
"""


def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path):
    clean = parsed(CLEAN)
    assert (clean.tasks[0].retry, clean.tasks[1].uses) == (Retry(3, 2), ("count",))
    (tmp_path / "w.yaml").write_bytes(codecs.BOM_UTF8 + LOOSE.replace("\n", "\r\n").encode())
    assert reading.read(reading.load(tmp_path / "w.yaml")[0]) == clean


def tasks(*lines, head=""):
    return f"{head}tasks:\n" + "".join(f"  - {{{line}}}\n" for line in lines)


A, B = "id: a, notify: x", "id: b, notify: x"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (tasks("id: c, notify: x", A + ", depends_on: b", B + ", depends_on: a"), 3, "cycle.*a -> b -> a"),
        (tasks(A + ", depends_on: a"), 2, "cycle"),
        (tasks(A + ", depends_on: b", B, head="kind: sequential\n"), 3, "cycle"),
        (tasks(A, B + ", depends_on: [aa]"), 3, "unknown task `aa`. Did you mean `a`"),
        (tasks(A, B + ", depends_on: a", head="kind: parallel\n"), 4, "kind: hybrid"),
        (tasks(A, A), 3, "two tasks"),
        (tasks(A, 'id: b, notify: "{{ tasks.a.output }}"'), 3, "does not wait for"),
        (tasks(A, 'id: b, notify: "{{ tasks.c.output }}"'), 3, "unknown task `c`"),
        (tasks(A, 'id: b, depends_on: a, notify: "{{ tasks.a.result }}"'), 3, "tasks.a.output"),
        (tasks(A, 'id: b, depends_on: a, notify: "{{ tasks[inputs] }}"'), 3, "name one task"),
        (tasks('id: a, notify: "{{ inputs.x }}"', head="inputs: [y]\n"), 3, "no input `x`"),
        ("tasks:\n- id: a\n  notify: x\n  when: nothing\n", 4, "undefined"),
        (tasks(A + """, if: "'a{{ 1 }}' == 'a1'" """), 2, "one pair of braces"),
        (tasks(A + ", if: true, when: true"), 2, "Keep one"),
        (tasks("id: a, tool: shell, command: ls"), 2, "under `with`"),
        (tasks('id: a, notify: "{{ item }}"'), 2, "`item` is undefined"),
        (tasks('id: a, notify: "{{ oops"'), 2, "malformed"),
        ("tasks:\n- id: a\n  tool: shell\n  with:\n    command: {{ inputs.x }}\n", 5, "in quotes"),
        ("tasks:\n- id: a\n  agent: assistant\n  prompt: {{ inputs.x }}\n", 4, "in quotes"),
        ("tasks:\n- id: a\n  agent: assistant\n\n  prompt: a {{ b }}\n", 5, "undefined"),
        (tasks(A, B + ", depend_on: a"), 3, "Did you mean `depends_on`"),
        (tasks(A, "id: b, tol: shell"), 3, "Did you mean `tool`"),
        (tasks(A + ", tool: shell"), 2, "exactly one of"),
        (tasks("notify: x"), 2, "id: this key is needed"),
        (tasks("id: a, agent: assistant"), 2, "needs a `prompt`"),
        (tasks("id: a, memory: forget"), 2, "remember"),
        (tasks("id: a, approval: {message: x, roles: y}"), 2, "Did you mean `role`"),
        (tasks(A + ", retry: {attempts: 0}"), 2, "attempts"),
        (tasks(A + ", timeout: soon"), 2, "length of time"),
        (tasks(A + ", on_failure: explode"), 2, "on_failure"),
        (tasks("id: a, agent: assistant, prompt: x, schema: {type: thing}"), 2, "JSON Schema"),
        (tasks(A, head="max_concurrent_tasks: 0\n"), 1, "max_concurrent_tasks"),
        (tasks(A, head="allow: ['shell(git *)']\n"), 1, "leave out the"),
        (tasks(*(f"id: t{n}, notify: x" for n in range(501))), 1, "500 tasks"),
        ("- a\n", 1, "key: value"),
        ("", 1, "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_fault_is_named_with_its_line(text, line, words):
    with pytest.raises(InputError) as raised:
        parsed(text)
    assert re.match(rf"flow.yaml, line {line}: .*{words}", str(raised.value))


def test_names_may_be_in_any_script():
    workflow = parsed(
        tasks("id: 数, notify: x", 'id: b, depends_on: 数, notify: "{{ tasks.数.output }}"', head="name: Café\n")
    )
    assert (workflow.name, workflow.tasks[1].uses) == ("café", ("数",))


def test_inputs_take_the_type_of_their_default():
    head = "inputs: {n: 1, dry: false, names: [x], word: '', needed: , map: {type: object, required: false}}\n"
    declared = parsed(tasks(A, head=head))
    given = {"n": "2.5", "dry": "Yes", "names": "a, b", "needed": "007"}
    wanted = {"n": 2.5, "dry": True, "names": ["a", "b"], "word": "", "needed": "007", "map": {}}
    assert values.settled(declared, given) == wanted
    for bad, words in (({}, "needs the input `needed`"), (given | {"n": "NaN"}, "a number"), (given | {"m": 1}, "`m`")):
        with pytest.raises(InputError, match=words):
            values.settled(declared, bad)


def test_a_file_that_declares_no_inputs_takes_any_and_needs_those_that_it_names():
    workflow = parsed(tasks('id: a, notify: "{{ inputs.who }} {{ inputs.how | default(1) }}"'))
    assert values.settled(workflow, {"who": "Ann", "more": [1]}) == {"who": "Ann", "more": [1]}
    with pytest.raises(InputError, match="needs the input `who`"):
        values.settled(workflow, {"how": "2"})


@pytest.mark.parametrize(
    ("other", "own"),
    [
        ("notify: x, retries: 2, when: 1 > 0, foreach: [a]", "notify: x, retry: 3, if: 1 > 0, for_each: [a]"),
        ("notify: x, retry: {max_attempts: 2, delay: 0}", "notify: x, retry: {attempts: 2, backoff: 0s}"),
        ("notify: x, condition: false, timeout: 30, needs: a", "notify: x, if: false, timeout: 30s, depends_on: a"),
        ("memory: search, with: {query: x}, on_error: ignore", "memory: {recall: x}, on_failure: continue"),
    ],
)
def test_the_words_of_other_tools_mean_the_same(other, own):
    assert parsed(tasks(A, f"id: b, {other}")) == parsed(tasks(A, f"id: b, {own}"))


@pytest.mark.parametrize(
    "condition",
    [
        "{{ inputs.word }} == 'yes'",
        "'{{ inputs.word }}' != 'no' and {{ inputs.n }} > 9",
        "{{ inputs.n == 10 }}",
        "inputs.word == true",
        "inputs.word and inputs.n",
        "not inputs.other and (inputs.other or inputs.word)",
        "{% if inputs.word %}true{% endif %}",
    ],
)
def test_a_condition_on_text_means_what_it_says(condition):
    read = parsed(tasks(f'id: a, notify: x, if: "{condition}"')).tasks[0].condition
    assert templates.holds(read, {"inputs": {"word": "yes", "n": "10", "other": "false"}})
    assert not templates.holds(read, {"inputs": {"word": "no", "n": "2", "other": "true"}})


def test_a_stored_form_opens_with_fields_missing_or_added():
    stored = '{"name":"w","later":1,"tasks":[{"id":"a","type":"tool","target":"shell","later":{}}]}'
    assert decode(Workflow, stored).tasks[0].retry.attempts == 1
    assert decode(Workflow, encode(parsed(CLEAN))) == parsed(CLEAN)


def test_the_graph_in_each_form():
    workflow = parsed(CLEAN)
    assert graph.stages(graph.needs(workflow)) == [["count"], ["write"]]
    assert graph.mermaid(workflow).endswith('t2["write<br>agent assistant"]\n  t1 --> t2')
    assert graph.dot(workflow).endswith('"count" -> "write";\n}')
