import random
from dataclasses import replace

import pytest

from tenure.core.checks import Check
from tenure.core.errors import InputError
from tenure.learning import bank as banking
from tenure.learning.bank import Bank
from tenure.learning.cases import Case
from tenure.store.cases import CaseRows
from tenure.store.database import Database


def prose(seed, words):
    chance = random.Random(seed)
    return " ".join("".join(chance.choices("abcdefghijklmnop", k=5)) for _ in range(words))


def open_bank(database, agent="analyst", owner="owner", key=b"k"):
    return Bank(CaseRows(database, owner, agent), key, lambda text: text.replace("hunter2", "[redacted:PW]"))


@pytest.fixture
def database(tmp_path):
    opened = Database(tmp_path / "tenure.db")
    yield opened
    opened.close()


@pytest.fixture
def bank(database):
    return open_bank(database)


def distinct(count):
    return [Case(input=prose(number, 12), expected=str(number)) for number in range(count)]


def test_a_case_is_stored_whole_without_secrets_and_only_for_its_agent(database_url, tmp_path):
    database = Database(database_url or tmp_path / "tenure.db")
    bank = open_bank(database)
    files = {"logs/a.log": b"caf\xe9 hunter2\r\n", "b.bin": b"\0\1hunter2"}
    checks = (Check("command", "pytest", ("tests",), 5), Check("schema", "{}"))
    case = Case(input="Use hunter2\0", files=files, checks=checks, run="r", passed=False, errors=("shell: hunter2",))
    [added] = bank.add([case], sealed=False)
    [stored] = bank.development()
    assert stored == added
    assert (stored.input, stored.errors) == ("Use [redacted:PW]\ufffd", ("shell: [redacted:PW]",))
    assert (stored.checks, stored.agent) == (checks, "analyst")
    assert dict(stored.files) == files | {"logs/a.log": b"caf\xe9 [redacted:PW]\r\n"}
    assert open_bank(database, "coder").for_owner() == open_bank(database, owner="other").for_owner() == []
    bank.pin([stored.id])
    assert [each.id for each in bank.pinned()] == [stored.id]
    bank.delete([stored.id])
    with bank.rows.reading() as drawer:
        assert (drawer.entries(), drawer.file_sizes()) == ({}, {})
    database.close()


def test_the_key_alone_decides_the_sets(database):
    def sealed(agent, key):
        return {each.id for each in open_bank(database, agent, key=key).add(distinct(100)) if each.sealed}

    first = sealed("a", b"1")
    assert 35 <= len(first) <= 65
    assert first == sealed("b", b"1") != sealed("c", b"2")


INSTRUCTION = prose("instruction", 300)
HONEST = {
    "a file": lambda n: Case(input=INSTRUCTION, files={"a.log": prose(n, 8).encode()}, expected=str(n)),
    "a binary file": lambda n: Case(input=INSTRUCTION, files={"a.pdf": b"\0" * 99 + bytes([n])}, expected=str(n)),
    "a number": lambda n: Case(input=f"{INSTRUCTION} Now order {n}.", expected=str(n)),
    "a labelled line": lambda n: Case(input=f"{INSTRUCTION}\n{prose(n, 4)}", expected=("spam", "ham")[n % 2]),
    "no expected answer": lambda n: Case(input=f"{prose(n, 2)} {INSTRUCTION}", checks=(Check("command", "x"),)),
    "a question": lambda n: Case(input=prose(n, 5), files={"a.log": INSTRUCTION.encode()}, expected=str(n)),
}


@pytest.mark.parametrize("kind", HONEST)
def test_tasks_that_share_an_instruction_still_split(bank, kind):
    for number in range(30):
        bank.add([HONEST[kind](number)])
    assert len({each.group for each in bank.for_owner()}) >= 28
    assert 7 <= len(bank.sealed()) <= 23


@pytest.mark.parametrize("place", ["input", "file"])
def test_near_duplicates_stay_together(bank, place):
    def case(text, number):
        if place == "file":
            return Case(input=INSTRUCTION, files={"a.log": text.encode()}, expected=str(number))
        return Case(input=f"{INSTRUCTION}\n{text}", expected=str(number))

    texts = [prose(number, 400) for number in range(10)]
    bank.add(case(text, number) for number, text in enumerate(texts))
    for edit in (str.upper, lambda text: text.replace(" ", ",\r\n"), lambda text: text[6:], "{} please".format):
        bank.add(case(edit(text), number) for number, text in enumerate(texts))
    cases = bank.for_owner()
    assert len(cases) == 50
    assert (
        len({(each.expected, each.group, each.sealed) for each in cases}) == len({each.group for each in cases}) == 10
    )


def test_nothing_like_a_development_case_is_ever_sealed(bank):
    words = prose(1, 130).split()
    left, bridge, right = (Case(input=" ".join(words[at : at + 100]), expected="1") for at in (0, 15, 30))
    bank.add([left], sealed=False)
    bank.add([right], sealed=True)
    assert [each.id for each in bank.sealed()] == [right.id]
    bank.add([bridge, left], sealed=True)
    assert bank.sealed() == []


def test_retiring_and_pinning_move_whole_groups(bank):
    cases = [replace(each, id="", input=each.input + tail) for each in distinct(3) for tail in ("", "!")]
    bank.add(cases, sealed=True)
    assert bank.development() == []
    bank.retire([cases[0].id])
    bank.pin([cases[2].id])
    assert [each.id for each in bank.development()] == [each.id for each in cases[:4]]
    assert [each.id for each in bank.sealed()] == [each.id for each in cases[4:]]


def test_a_case_that_cannot_judge_teaches_and_a_transient_one_does_neither(bank):
    taught = [
        Case(input="no judge", passed=False, correction="Be brief"),
        Case(input="vacuous", checks=(Check("command", "true"),), unsound=True),
        Case(input="and the other one", expected="4", incomplete=True),
    ]
    bank.add([*taught, Case(input="outage", expected="1", run="r", transient="503")], sealed=True)
    assert [each.id for each in bank.development()] == [each.id for each in taught]
    assert bank.sealed() == []
    bank.add([Case(input="outage", run="r2", passed=True)])
    assert [(each.input, each.expected, each.transient) for each in bank.sealed()] == [("outage", "1", "")]


def test_a_repeat_updates_its_case_but_a_fault_does_not(bank):
    bank.add([Case(input="2 + 2", expected="4", run="a", passed=False, answer="5", correction="Count again")], False)
    bank.add([Case(input="2 + 2\r\n", run="b", passed=True, answer="4")])
    bank.add([Case(input="2 + 2", run="c", transient="The provider is down.")])
    [case] = bank.development()
    assert (case.run, case.passed, case.cause, case.expected, case.correction) == ("b", True, "", "4", "Count again")


def test_a_full_bank_drops_faults_then_old_successes_and_never_pinned_cases(bank, monkeypatch):
    monkeypatch.setattr(banking, "MOST_CASES", 4)
    kinds = [{"pinned": True, "passed": True}, {"passed": False}, {"passed": True}, {"transient": "503"}]
    cases = distinct(11)
    bank.add([replace(case, run="r", **kind) for case, kind in zip(cases, kinds, strict=False)], sealed=False)
    for new, left in [(4, "0124"), (5, "0145"), (6, "0156")]:
        bank.add([cases[new]], sealed=new == 5)
        assert "".join(each.expected for each in bank.for_owner()) == left
    with pytest.raises(InputError, match="nothing was added"):
        bank.add(cases[7:])
    assert "".join(each.expected for each in bank.for_owner()) == "0156"
