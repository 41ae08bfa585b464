"""Users' own cases as families, and generated families as case files."""

import json

import pytest

from tenure.app.learning.casefile import read_cases
from tenure.app.learning.experiment.sources import gather, write_cases
from tenure.core.errors import InputError
from tenure.learning.families import GENERATED

STRUCTURED = "LineId,Level,Content,EventId,EventTemplate\n" + "".join(
    f'{line},INFO,"Took {line % 5} ms, in all",E1,"Took <*> ms, in all"\n' for line in range(1, 9)
)


def everything(family):
    return [family.case("1", place) for place in range(family.count)]


def sums(path, count=4, **more):
    path.write_text("".join(json.dumps({"input": f"{n} + 1", "expected": n + 1, **more}) + "\n" for n in range(count)))
    return path


def test_written_cases_read_back_as_they_were_made(tmp_path):
    families = gather([], [], small=True, attach=True)
    assert list(write_cases(families, tmp_path, 4).values()) == [4, 4, 4]
    for family in families:
        made = [family.case("written", place) for place in range(4)]
        read = read_cases(tmp_path / f"{family.name}.jsonl")
        assert [(c.id, c.expected, c.attached) for c in read] == [(c.id, c.expected, c.attached) for c in made]
    assert [family.name for family in gather([], [tmp_path], small=False)] == sorted(GENERATED)
    with pytest.raises(InputError, match="exists, so nothing was written"):
        write_cases(families, tmp_path, 1)


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_loghub_folder_gives_a_family_for_each_system_and_a_case_for_each_different_message(tmp_path, saved):
    for name in ("HDFS", "OpenSSH"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}_2k.log_structured.csv").write_bytes(saved(STRUCTURED))
        (tmp_path / name / f"{name}_2k.log_templates.csv").write_text("EventId,EventTemplate\n")
    families = gather(["Orders"], [tmp_path], small=False)
    assert [family.name for family in families] == ["orders", "hdfs", "openssh"]
    pairs = {(case.input.splitlines()[-1], case.expected) for case in everything(families[1])}
    assert pairs == {(f"Took {n} ms, in all", "Took <*> ms, in all") for n in range(5)}


def test_a_files_corrections_and_pins_do_not_reach_the_arms(tmp_path):
    [family] = gather([], [sums(tmp_path / "My Sums.jsonl", correction="Add.", pinned=True)], small=False)
    assert family.name == "my-sums"
    assert {(case.correction, case.pinned, case.passed) for case in everything(family)} == {("", False, None)}


@pytest.mark.parametrize(
    ("names", "file", "text", "cause"),
    [
        (["log"], None, "", "Did you mean `logs`"),
        ([], "few.jsonl", '{"input": "a", "expected": "b"}', "a family needs 4"),
        ([], "bare.jsonl", '{"input": "a"}', "nothing can judge 'a'"),
        ([], "a_structured.csv", "LineId,Content\n1,Hello\n", "the columns Content and EventTemplate"),
        (["logs"], "logs_structured.csv", STRUCTURED, "Two families would be named `logs`"),
    ],
)
def test_bad_families_are_refused(tmp_path, names, file, text, cause):
    if file:
        (tmp_path / file).write_text(text)
    with pytest.raises(InputError, match=cause):
        gather(names, [tmp_path / file] if file else [], small=False)
