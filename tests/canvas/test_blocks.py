"""What a block may hold, what a typed value means, and how a table is filtered."""

import pytest

from tenure.canvas import by_agent, by_person, text
from tenure.canvas.content import parse
from tenure.canvas.fields import Column, error_of, typed
from tenure.core.errors import InputError
from tests.canvas.blocks import CHART, DOCUMENT, FORM, STATUS, TABLE


def block(given):
    return by_agent.new("it", parse(given), 1)


def field(**parts):
    return FORM | {"fields": [{"name": "a", **parts}]}


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"type": "graph"}, "one of: chart, table, form, document, status"),
        ({"type": ["chart"]}, "one of: chart"),
        (CHART | {"kind": "donut"}, "- kind: Input should be 'line', 'bar', 'scatter', 'area' or 'pie'."),
        (
            CHART | {"series": [{"data": [1]}]},
            "- series[0].data: there is no such key. The keys are: name, x, y, labels",
        ),
        (CHART | {"series": [{"y": [1, "2", 3]}]}, "changed.\n- series[0].y[1]: give a number, or null for a gap."),
        (CHART | {"series": [{"y": [1, float("nan"), 3]}]}, "series[0].y[1]: give a number"),
        (CHART | {"series": [{"y": [1, 10**400, 3]}]}, "series[0].y[1]: give a number"),
        (CHART | {"series": [{"y": [1, 2]}]}, "series[0] has 2 values of y, but 3 of x"),
        (CHART | {"x": [0] * 5001, "series": [{"y": [1] * 5001}]}, "5,001 points, and the limit is 5,000"),
        (CHART | {"kind": "pie"}, "a pie takes one series"),
        (CHART | {"string": 1}, "- string: there is no such key"),
        (TABLE | {"rows": [["a", 1]]}, "rows[0] has 2 cells, but there are 3 columns"),
        (TABLE | {"rows": [{"hots": "a"}]}, "rows[0] has the key 'hots', but the columns are: host, load, owner"),
        (TABLE | {"rows": [["a", {"b": 1}, 2]]}, "- rows[0][1]: give a text, a number"),
        (TABLE | {"rows": [["a", 1, "b"]] * 2001}, "at most 2000 items"),
        (TABLE | {"columns": ["a", "a", "b"]}, "the column 'a' comes twice"),
        (field(type="password"), "fields[0].type: Input should be 'text'"),
        (field(type="select"), "the field a: `options` go with"),
        (field(type="date", min=3), "min and max are YYYY-MM-DD for a date"),
        (field(type="date", min="today"), "- fields[0].min: give a number, or a date"),
        (field(pattern="("), "fields[0].pattern: not a regular expression"),
        (field(pattern="((a{999}){999}){999}"), "its repeats are too long"),
        (field(name="full name"), "make 'full name' its label"),
        (DOCUMENT | {"text": "x" * 100_001}, "at most 100000 characters"),
        (DOCUMENT | {"text": "x" * 1_000_001}, "the limit is 1,000,000"),
        (
            STATUS | {"items": [{"label": "a", "progress": 40}]},
            "items[0].progress: Input should be less than or equal to 1",
        ),
    ],
    ids=lambda each: each[:30] if isinstance(each, str) else "",
)
def test_a_bad_block_is_refused_with_the_place_and_the_remedy(given, said):
    with pytest.raises(InputError) as refusal:
        parse(given)
    assert said in str(refusal.value)


def test_a_field_may_be_written_in_htmls_words():
    (given,) = parse(field(type="checkbox", default=True)).fields
    assert (given.type, given.value) == ("boolean", True)


def test_rows_may_be_objects_and_null_means_not_given():
    table = parse({"type": "table", "title": None, "columns": ["a", "b", "c"], "rows": [{"b": 1.5, "c": True}]})
    assert (table.rows, [each.type for each in table.columns]) == ([[None, 1.5, True]], ["text", "number", "boolean"])


@pytest.mark.parametrize(
    ("parts", "given", "meant"),
    [
        ({"type": "number"}, " \u22121.50 ", -1.5),
        ({"type": "integer"}, "12.0", 12),
        ({"type": "integer"}, "9007199254740993", 9007199254740993),
        ({"type": "boolean"}, "YES", True),
        ({"type": "boolean"}, None, False),
        ({"type": "date"}, "2031/2/3", "2031-02-03"),
        ({"type": "select", "options": ["Free", "Team"]}, "team ", "Team"),
        ({"type": "multiselect", "options": ["a", "b", "c"]}, "C; a", ["a", "c"]),
        ({"type": "multiselect", "options": ["a, b", "c"]}, "a, b", ["a, b"]),
        ({"type": "email"}, " ada@example.org\r\n", "ada@example.org"),
        ({}, "007", "007"),
    ],
)
def test_a_value_is_read_as_people_type_it(parts, given, meant):
    assert repr(typed(Column(name="a", **parts), given)) == repr(meant)


@pytest.mark.parametrize(
    ("parts", "given", "said"),
    [
        ({"required": True}, "  ", "Fill this in."),
        ({"type": "number"}, "1,200", "Enter a number such as 1200.5, with no units or separators."),
        ({"type": "number"}, "1e999", "Enter a number"),
        ({"type": "number"}, "0" * 5000, "Enter a number"),
        ({"type": "number", "max": 5}, "5.1", "Enter at most 5."),
        ({"type": "integer"}, "1.5", "Enter a whole number."),
        ({"type": "boolean", "required": True}, False, "Tick this to go on."),
        ({"type": "date"}, "01/02/2031", "Enter a date as YYYY-MM-DD."),
        ({"type": "date"}, "2031-02-30", "There is no such day."),
        ({"type": "date", "min": "2031-02-03"}, "2031-2-2", "Enter 2031-02-03 or later."),
        ({"type": "email"}, "ada@example", "Enter an address"),
        ({"type": "url"}, "javascript:void(0)", "Enter a full address"),
        ({"min": 3}, "ab", "Use at least 3 characters."),
        ({"pattern": "[A-Z]{2}", "pattern_error": "Two capitals."}, "ABC", "Two capitals."),
        ({"pattern": "(a|aa)+"}, "a" * 200 + "!", "This must match"),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_a_wrong_value_says_what_is_wanted(parts, given, said):
    assert error_of(Column(name="a", **parts), given).startswith(said)


@pytest.mark.parametrize(
    ("view", "rows"),
    [
        ({"search": "ADA web"}, [1]),
        ({"filters": {"load": ">= 72"}}, [1, 3]),
        ({"filters": {"load": "8..80", "owner": "!=grace"}}, [1]),
        ({"filters": {"load": "8"}}, [2]),
        ({"filters": {"load": ">"}}, [1, 2, 3, 4]),
        ({"filters": {"gone": "x"}, "sort": {"column": "gone"}}, [1, 2, 3, 4]),
        ({"sort": {"column": "host"}}, [3, 4, 2, 1]),
        ({"sort": {"column": "load"}}, [2, 1, 3, 4]),
        ({"sort": {"column": "load", "descending": True}}, [3, 1, 2, 4]),
    ],
)
def test_filters_and_sorting(view, rows):
    by_person.look(table := block(TABLE), view)
    assert list(table.shown_rows()) == rows


def test_each_type_falls_back_to_text():
    line = CHART | {"kind": "line", "x": list(range(24)), "series": [{"name": "Load", "y": [0, 4, 7] * 8}]}
    assert "\n".join(text.render(block(each)) for each in (CHART, line, TABLE, FORM, STATUS)).split("\n") == [
        "Sales",
        "Jan  North  10  ██████",
        "Jan  South   5  ███",
        "Feb  North  40  ████████████████████████",
        "Mar  North  20  ████████████",
        "Mar  South  30  ██████████████████",
        "Sales",
        f"Load  0  {'▁▅█' * 8}  23  from 0 to 7",
        "Hosts",
        "host    load  owner",
        "───────────────────",
        "web-10    72  Ada",
        "web-9      8  Grace",
        "db-1    95.5",
        "db-2          Ada",
        "Sign-up",
        "email: Email (email; required)",
        "seats: Seats (whole number; at least 1) = 2",
        "plan: Plan (one of: Free, Team)",
        "Deploy",
        "✓ Build  41 s",
    ]
    long = block(DOCUMENT | {"text": "line\n" * 25})
    assert text.render(long).endswith("line\n… 5 more lines")
    assert text.render(long, whole=True).count("line") == 25
