import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenure.learning.cases import Case
from tenure.learning.clusters import cause_of, clusters
from tenure.learning.kinds import kinds


def failed(number=0, **how):
    return Case(input=f"task {number}", passed=False, **how)


@pytest.mark.parametrize(
    ("expected", "answer", "cause"),
    [
        ("42", "The total is 42.", "The answer is right, but has other text around it"),
        ("42", "41", "The answer is too low"),
        ("4.2", "4,200", "The answer is off by a power of ten"),
        ("-7", "7", "The answer has the wrong sign"),
        ("1200", "1,200.00", "The answer is the right number, written another way"),
        ("ERROR", "error", "The answer differs only in capitals"),
        ("spam", "ham", "The answer is another value"),
        ("2024-03-01", "01/03/2024", "The answer is written in another form"),
        ("a\nb\nc", "c\na\nb", "The answer has its lines in another order"),
        ("a\nb\nc", "a\nb", "The answer has too few lines"),
        ("Closed by <*> [x]", "Closed by 10.0.0.1 [x]", "The answer has a number where `<*>` is expected"),
        ("Closed by <*>", "Closed by <*>.<*>.<*>.<*>", "The answer has `.<*>` that should not be there"),
        ('{"a": 1}', "a is one", "The answer is not JSON"),
        ('{"a": 1}', '```json\n{"a": 1}\n```', "The answer is right, but has other text around it"),
        ('{"a": 1, "b": 2}', '{"a": "1"}', "`a` is text where a number is expected; `b` is missing"),
        ('{"rows": [{"n": 1}, {"n": 2}]}', '{"rows": [{"n": 3}, {"n": 5}]}', "`rows[].n` is too high"),
        ("[1, 2]", "[1]", "The answer has too few items"),
    ],
)
def test_a_wrong_answer_is_known_by_the_shape_of_its_difference(expected, answer, cause):
    assert cause_of(failed(expected=expected, answer=answer)) == cause


@settings(max_examples=40)
@given(st.text('{}[]":,1e-. a\n', max_size=12), st.text('{}[]":,1e-. a\n', max_size=12), st.text(max_size=30))
def test_every_failure_has_a_cause(expected, answer, output):
    assert cause_of(failed(expected=expected, answer=answer, check_output=output))


def test_failures_cluster_by_cause():
    trace = "Traceback (most recent call last):\n  File \"/tmp/{0}/check.py\", line {0}\nKeyError: 'row{0}'\n"
    cases = [
        *(failed(n, check_output=f"out/{n}.csv: row {n} sums to {n}.5, not '{'x' * n}'") for n in range(4)),
        *(failed(n, check_output=trace.format(n)) for n in range(3)),
        failed(correction="Give all times in UTC."),
        failed(correction="the time must be given in UTC"),
        failed(stop_reason="max_steps", errors=("read_file: a/1.log is a folder", "read_file: b.log is a folder")),
        failed(correction="Count only failed logins", sealed=True),
        failed(check_output="No space left on device", transient="disk"),
        Case(input="fine", passed=True),
    ]
    assert [(len(each.cases), each.cause) for each in clusters(cases)] == [
        (4, "The check says: PATH: row N sums to N, not …"),
        (3, "The check says: KeyError: …"),
        (2, "Corrected: Give all times in UTC."),
        (1, "It ran out of steps, after the error: read_file: PATH is a folder"),
    ]


def test_kinds_go_by_the_instruction_and_not_by_the_data():
    names = ["apple", "pear", "plum", "fig", "kiwi", "lime"]
    forms = [
        "Give the template of this log line: Failed password for {} from 10.0.0.1",
        "Give the severity of this log line: Failed password for {} from 10.0.0.1",
        "How many rows of sales.csv mention {}?",
        "Translate into French.\n\n{} is a fruit",
    ]
    cases = [Case(input=form.format(name), expected=form) for name in names for form in forms]
    found = kinds([*cases, Case(input="Plan my week")])
    assert [{each.expected for each in kind} for kind in found] == [*({form} for form in forms), {None}]
