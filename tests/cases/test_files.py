import json

import pytest

from tenure.app.learning.casefile import as_row, read_cases
from tenure.core.checks import Check
from tenure.core.errors import InputError


def read(folder, text, name="cases.jsonl"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_cases(folder / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"input": "Größe, 2+2", "expected": 4}\n{"input": "none", "expected": [0]}\n'),
        ("a.jsonl", '\ufeff{"Task": "Größe, 2+2", "Answer": "4"}\r\n\r\n{"prompt": "none", "Expected Output": [0]},'),
        ("a.json", '[\n {"question": "Größe, 2+2",\n  "output": "4"},\n {"input": "none", "expected": "[0]"}\n]'),
        ("a.csv", "Past work\n\nInput;Expected;Pinned\nGröße, 2+2;4;\nnone;[0];FALSE\nnone;[0];\n".encode("cp1252")),
        ("a.txt", "task\tanswer\r\nGröße, 2+2\t4\r\nnone\t[0]\r\n".encode("utf-16")),
    ],
)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, name, text):
    cases = read(tmp_path, text, name)
    assert [(each.input, each.expected, each.pinned) for each in cases] == [
        ("Größe, 2+2", "4", False),
        ("none", "[0]", False),
    ]
    assert cases[0].source == str((tmp_path / name).resolve())


def test_files_and_checks_are_read_and_written_back(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/a.log").write_bytes(b"caf\xe9")
    rows = [
        {"input": "1", "files": ["logs"], "check": "true", "correction": "Be brief", "pinned": "yes"},
        {"input": "2", "files": {".\\b.txt": "b"}, "attach": "logs/a.log", "check": {"schema": {"type": "object"}}},
        {"input": "Count logs/a.log, not cases.jsonl or missing.log.", "expected": "1"},
    ]
    first, second, third = cases = read(tmp_path, "\n".join(map(json.dumps, rows)))
    assert (first.files, first.checks) == ({"logs/a.log": b"caf\xe9"}, (Check("command", "true"),))
    assert (first.correction, first.passed, first.pinned) == ("Be brief", False, True)
    assert (second.files["b.txt"], second.attached, second.checks[0].kind) == (b"b", ("logs/a.log",), "schema")
    assert third.files == first.files
    assert read(tmp_path, "\n".join(json.dumps(as_row(each)) for each in cases)) == cases


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ('{"input": "b"', "Not valid JSON"),
        ('{"frage": "b"}', "needs an `input`.*It has `frage`"),
        ('{"input": "a", "expected": "2"}', "Line 1 has the same task"),
        ('{"input": "b", "files": ["../outside.txt"]}', "no `..`"),
        ('{"input": "b", "files": {"/etc/x": "b"}}', "relative path"),
        ('{"input": "b", "files": ["link.txt"]}', "no file link.txt within"),
        ('{"input": "b", "files": {"a": "", "a/b": ""}}', "also the name of a file"),
        ('{"input": "b", "files": {"a": {"base64": "!"}}}', "not valid base64"),
        ('{"input": "b", "check": {"comand": "x"}}', "Did you mean `command`"),
        ('{"input": "b", "pinned": "maybe"}', "true or false"),
    ],
)
def test_a_bad_row_refuses_the_file_and_names_its_line(tmp_path, row, said):
    (tmp_path / "outside.txt").write_text("private")
    (folder := tmp_path / "cases").mkdir()
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    with pytest.raises(InputError, match=f"cases.jsonl, line 2: .*{said}"):
        read(folder, f'{{"input": "a", "expected": "1"}}\n{row}\n')
