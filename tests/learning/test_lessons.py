import pytest

from tenure.learning import lessons
from tenure.learning.cases import Case
from tenure.learning.lessons import Reflection, UnusableError
from tenure.skills.bundle import File

FAILURES = [Case(input=f"task {n}", expected="x") for n in range(3)]
IDS = [case.id for case in FAILURES]
HEAD = "---\nname: {}\ndescription: {}\nlicense: MIT\n---\n\n"
SKILLS = {
    "counting": {
        "SKILL.md": File(
            (
                HEAD.format("counting", "Counts failed logins.")
                + "Intro.\n\n1. Use grep,\n   with -c.\n2. Add up.\n\nEnd.\n"
            ).encode()
        )
    },
    "lessons": {"SKILL.md": File((HEAD.format("lessons", "General.") + "- Times are in UTC.\n").encode())},
}


def revise(*edits, failures=FAILURES, refused=(), **more):
    return lessons.revise(SKILLS, Reflection(edits=edits, **more), failures=failures, refused=refused)


def test_an_edit_touches_only_its_own_lesson():
    assert [each.text for each in lessons.lessons_of(SKILLS)] == ["Use grep, with -c.", "Add up.", "Times are in UTC."]
    revision = revise(
        {"op": "change", "lesson": 2, "text": "Add up\nwith awk.", "cases": IDS[:1]},
        {"op": "add", "skill": "counting", "text": "Expand repeats.", "cases": [*IDS[1:], "made-up"]},
    )
    body = "Intro.\n\n1. Use grep,\n   with -c.\n2. Add up with awk.\n\nEnd.\n\nLessons:\n- Expand repeats.\n"
    assert list(revision.changes) == ["counting"]
    assert revision.changes["counting"]["SKILL.md"].text == HEAD.format("counting", "Counts failed logins.") + body
    assert revision.evidence == {"Add up with awk.": (IDS[0],), "Expand repeats.": tuple(IDS[1:])}


def test_a_skill_whose_last_lesson_moves_out_is_retired():
    changes = revise({"op": "move", "lesson": 3, "skill": "counting"}, failures=()).changes
    assert changes["lessons"] is None and changes["counting"]["SKILL.md"].text.endswith("- Times are in UTC.\n")


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        ({"op": "add", "text": "Mind the year."}, "must name"),
        ({"op": "add", "text": "The times are in UTC", "cases": IDS}, "says that already"),
        ({"op": "add", "text": "Sort the lines first!", "cases": IDS}, "was tried"),
        ({"op": "add", "skill": "../x", "text": "Mind the year.", "cases": IDS}, "no skill"),
        ({"op": "remove", "lesson": 9}, "no lesson 9"),
        ({"op": "add", "cases": IDS}, "needs its text"),
    ],
)
def test_an_edit_without_ground_is_refused(edit, why):
    with pytest.raises(UnusableError, match=why):
        revise(edit, refused=["Sort lines first."])


@pytest.mark.parametrize(
    ("name", "description", "cases", "why"),
    [
        ("tables", "Reads tables.", IDS[:2], "needs 3 failures"),
        ("count-logins", "Count the failed logins.", IDS, "covers that"),
    ],
)
def test_no_skill_is_minted_for_one_task_or_beside_its_twin(name, description, cases, why):
    with pytest.raises(UnusableError, match=why):
        revise(new_skill={"name": name, "description": description, "steps": ["Do it."], "cases": cases})


def test_a_reply_is_read_from_its_last_object_and_a_long_lesson_refused():
    reply = 'Perhaps {"edits": [1]} or rather:\n```json\n{"diagnosis": "a {b}", "edits": []}\n```\nDone.'
    assert lessons.read_reflection(reply).diagnosis == "a {b}"
    for bad in ("No JSON.", '{"edits": [{"op": "add", "text": "%s"}]}' % ("x" * 501), '{"edits": ' + "[" * 100_000):
        with pytest.raises(UnusableError):
            lessons.read_reflection(bad)
