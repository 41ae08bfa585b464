import random

import pytest

from tenure.learning.cases import Case
from tenure.learning.evolution import population
from tenure.learning.evolution.edits import edited
from tenure.learning.evolution.population import Sample, Score, Variant
from tenure.skills.bundle import File, SkillError

SAMPLE = Sample(("a", "b", "c"), ("x", "y", "z"))
RULES = "".join(f"Rule {n} is about subject{n} and nothing{n} else{n}.\r\n" for n in range(60))
FILES = {
    "SKILL.md": File(f"# Style\r\n{RULES}".encode()),
    "tests/cases.jsonl": File(b"one\n"),
    "a.bin": File(b"\0" * 9),
}


def measured(number, passes, tokens=1000, seconds=1.0, parents=(0,)):
    scores = {id: Score(id in passes, tokens, seconds, "") for id in SAMPLE.ids}
    return Variant(number=number, aim="fix", parents=parents if number else (), state="measured", scores=scores)


def numbers(variants):
    return [each.number for each in variants]


def test_the_pareto_set_keeps_the_best_on_each_objective_and_no_noise():
    variants = [
        measured(0, "ax"),
        measured(1, "abxy", tokens=1500),
        measured(2, "ax", tokens=500),
        measured(3, "a", seconds=0.2),
        measured(4, "abxy", tokens=1490, seconds=0.95),
        measured(5, "a", tokens=600),
    ]
    assert numbers(population.front(variants, SAMPLE)) == [1, 2, 3]


@pytest.mark.parametrize(
    ("others", "wins"),
    [
        ([measured(1, "abx"), measured(2, "axy", tokens=1010)], 2),  # not the one that gains only on what it was shown
        ([measured(1, "abc")], None),  # it loses a held case
        ([measured(1, "bcxyz")], None),  # it breaks the pinned one
        ([measured(1, "a", tokens=1)], None),
        ([measured(1, "ax", tokens=900)], None),
        ([measured(1, "ax", tokens=700)], 1),
        ([measured(1, "ax", seconds=0.5)], 1),
    ],
)
def test_the_winner_is_better_or_as_good_and_clearly_cheaper(others, wins):
    best = population.winner([measured(0, "ax"), *others], SAMPLE, pinned=["a"])
    assert (best and best.number) == wins


def test_what_is_bred_next():
    def bred(*variants):
        new = population.next_variant(variants, SAMPLE, random.Random(0))
        return new.aim, new.parents, new.focus

    assert bred(measured(0, "a")) == ("fix", (0,), ("b", "c"))
    assert bred(measured(0, "abc")) == ("cost", (0,), ("a", "b", "c"))
    family = measured(0, ""), measured(1, "ab"), measured(2, "c", tokens=500)
    assert bred(*family) == ("cross", (1, 2), ("c",))
    assert bred(*family[:2], measured(2, "a", tokens=500, parents=(1,)))[0] == "fix"


def test_the_sample_has_each_cause_in_both_halves_and_no_near_duplicates():
    failures = [Case(input=f"{cause}{n}", passed=False, cause=cause) for cause in "pq" for n in range(2)]
    others = [Case(input=f"fine {n}", group=str(n % 9)) for n in range(200)]
    by_id = {each.id: each for each in failures + others}
    sample = population.sample_of(failures + others, 20, random.Random(0))
    assert len(sample.ids) == 13
    assert {by_id[id].cause for id in sample.shown} == {by_id[id].cause for id in sample.held} == {"p", "q", ""}


def edit(path, old, new):
    return f'<edit file="{path}">\n<old>{old}</old>\n<new>{new}</new>\n</edit>'


def test_edits_replace_remove_append_and_create():
    reply = [
        edit("SKILL.md", "\n# Style\n", "\n# <*> & Style\n"),
        edit("./SKILL.md", "Rule 0 is about subject0 and nothing0 else0.", ""),
        edit("tests/cases.jsonl", "", "two"),
        edit("new.py", "", "\nif a:\n    b\n"),
    ]
    texts = edited(FILES, "Let me think.\n```xml\n" + "\n".join(reply) + "\n```")
    assert texts.pop("SKILL.md").startswith("# <*> & Style\nRule 1 is")
    assert texts == {"tests/cases.jsonl": "one\ntwo\n", "new.py": "if a:\n    b\n"}


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("<why>Nothing would help.</why>", "no edit"),
        (edit("SKILL.md", "", "a") + '<edit file="SKILL.md"><old>', "cut off"),
        ('<edit file="SKILL.md"><old>a</edit>' + edit("SKILL.md", "# Style", "b"), "malformed"),
        (edit("SKILL.md", "is about", "b"), "stands 60 times"),
        (edit("SKILL.md", RULES, "Be good."), "removed 100%"),
        (edit("SKILL.md", "", "word " * 900), "added 4,500"),
        (edit("tests/cases.jsonl", "one", "two"), "only be added to"),
        (edit("../other/SKILL.md", "", "a"), "not a plain path"),
        (edit("a.bin", "", "a"), "not text"),
    ],
    ids=lambda each: each[:20],
)
def test_a_rewrite_or_a_bad_edit_is_refused(reply, said):
    with pytest.raises(SkillError, match=said):
        edited(FILES, reply)
