from pathlib import Path

import pytest

from tenure.app.own_files import OwnFiles
from tenure.app.services.hooks.file import read_hooks
from tenure.core.errors import InputError
from tenure.triggers.hooks import filled


def read(text, workspace=None):
    return read_hooks(OwnFiles(Path("/home"), text, "", {}), workspace)


def test_a_file_reads_alike_however_it_is_spelled():
    clean = "- name: a\n  on: after_tool\n  call: [edit_file, write_file]\n  timeout: 90s\n  read_only: true\n  run: x"
    loose = (
        "Hooks:\n- Name: a\n  ON: After-Tool\n  call: edit_file, write_file\n  Timeout: 90\n  readOnly: yes\n  run: x"
    )
    assert read(clean) == read(loose)
    assert (read(clean)[0].timeout, list(map(str, read(clean)[0].calls))) == (90, ["edit_file", "write_file"])


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        ("on: befor_tool|run: x", "line 2: there is no event `befor_tool`. Did you mean `before_tool`"),
        ("on: prompt|rnu: x", "line 3: rnu: there is no such key"),
        ("on: prompt|run: x|notify: y", "line 1: a hook needs exactly one"),
        ("on: prompt|run: x|call: shell", "line 4: `call` belongs only with before_tool"),
        ("on: before_tool|run: x|call: shell(git *)", "line 4: a command is matched by its first words"),
        ("on: run_stop|notify: x|status: faild", "line 4: run_stop has no status `faild`"),
        ("on: run_stop|notify: a {{ outptu }}", "line 3: run_stop has no `outptu`. Did you mean `output`"),
        ("on: after_tool|run: ruff {{ files }}", "line 3: nothing is filled in here"),
        ("on: file_changed|run: x", "line 1: on file_changed, say where it works"),
        ("on: timer|notify: x", "line 1: a timer needs either"),
        ("on: timer|notify: x|when: in 2 hours", "line 4: a timer repeats"),
        ("on: timer|notify: x|every: blue moon", "line 4: "),
        ("on: timer|notify: x|every: 5m|timezone: Mars", "line 5: 'Mars' is not"),
        ("on: run_stop|workflow: w.yaml|mode: auto", "line 3: an agent could rewrite this file"),
    ],
)
def test_a_fault_names_its_line(lines, fault):
    with pytest.raises(InputError) as raised:
        read("- name: a\n  " + lines.replace("|", "\n  "))
    assert fault in str(raised.value)


def test_a_workspaces_hook_cannot_reach_another_folder():
    with pytest.raises(InputError, match="holds only there"):
        read("- on: run_stop\n  run: x\n  workspace: /etc", Path("/w"))


def test_globs_are_those_of_gitignore():
    (hook,) = read("- on: after_tool\n  run: x\n  files: ['*.py', docs/, ./setup.cfg, '!gen_*.py']")
    names = ["a.py", "src/b.py", "docs/x/y.md", "setup.cfg", "src/setup.cfg", "src/gen_a.py", "a.pyc"]
    assert [name for name in names if hook.wants(Path("/w", name), Path("/w"))] == names[:4]


def test_blanks_are_filled_once():
    event = {"output": "{{ run }}", "run": "r1", "files": ["a", "b"]}
    assert filled("{{ output }} and {{event.files}}", event) == "{{ run }} and a, b"
    assert filled("{{ files }}", event) == ["a", "b"]
