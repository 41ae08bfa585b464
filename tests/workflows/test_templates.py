import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenure.workflows import jinja, quoting
from tenure.workflows.templates import render
from tenure.workflows.values import TemplateError
from tests.support import program

SCOPE = {
    "inputs": {"n": 3, "braces": "{{ inputs.n }}", "items": "mine", "big": "x" * 900_000, "many": list(range(1000))},
    "tasks": {"a-b": {"output": '{"rows": [{"k": 1}, {"k": 2}], "none": null}'}, "ls": {"output": "a b\nc\n"}},
}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("{{ inputs.n + 1 }}", 4),
        ("{{ inputs.n }} {{ inputs.n > 2 }} {{ [1, 'é'] }}", '3 true [1, "é"]'),
        ("{{ tasks.a-b.output.rows[1].k }}", 2),
        ("<{{ tasks['a-b'].output.none }}>", "<>"),
        ("{{ tasks.a-b.output.rows | map(attribute='k') | join('+') }}", "1+2"),
        ("{{ tasks.a-b.output.rows | selectattr('k', 'gt', 1) | length }}", 1),
        ("{{ tasks.a-b.output.absent | default('d') }}", "d"),
        ("{% for line in tasks.ls.output %}{{ loop.index }}={{ line | upper }};{% endfor %}", "1=A B;2=C;"),
        ("{{ tasks.ls.output | lines | last ~ '!' }}", "c!"),
        ("{{ inputs.items }}", "mine"),
        ("say {{ inputs.braces }}", "say {{ inputs.n }}"),
        ("${#x} {% raw %}{{.Names}}{% endraw %}", "${#x} {{.Names}}"),
    ],
)
def test_what_a_template_gives(source, value):
    assert render(source, SCOPE) == value


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{{ tasks.a-b.output.row }}", "no field or item `row`. It has: rows, none"),
        ("x {{ [tasks.ls.output.row] }}", "holds no JSON"),
        ("{{ nobody }}", "undefined"),
        ("{{ inputs.braces.__class__ }}", "no field"),
        ("{{ inputs.many | map(attribute='__class__') | first }}", "no field"),
        ("{{ inputs.braces.upper() }}", "cannot call"),
        ("{{ inputs | attr('keys') }}", "no filter"),
        ("{{ ['a'] | map('center', 999999999999) | first }}", "center"),
        ("{% set a = 1 %}", "only expressions"),
        ("{% include 'x' %}", "only expressions"),
        ("{{ 1e999 }}", "too large a number"),
        ("{{ 1e308 * 10 }}", "Out of range"),
        ("{{ 'nan' | float }}", "Out of range"),
        ("{{ 9 ** 9 ** 9 }}", "only expressions"),
        ("{{ 'a' * 9999999999 }}", "takes numbers"),
        ("{{ '%9999999999s' % 1 }}", "takes numbers"),
        ("{{ inputs.big ~ inputs.big }}", "longer than"),
        ("{{ inputs.big | replace('x', inputs.big) }}", "longer than"),
        ("{{ inputs.many | join(inputs.big) }}", "longer than"),
        ("{% for n in inputs.many %}{{ inputs.big }}{% endfor %}", "longer than"),
        ("{% for a in inputs.many %}" * 3 + "{% endfor %}" * 3, "too much work"),
        ("{{ " + "(" * 2000 + "1" + ")" * 2000 + " }}", "nested too deeply"),
    ],
    ids=lambda value: value[:40],
)
def test_a_template_is_strict_and_bounded(source, words, monkeypatch):
    monkeypatch.setattr(jinja, "MOST_SECONDS", 0.1)
    with pytest.raises(TemplateError, match=words):
        render(source, SCOPE)


PLACES = {
    "show {{ v }}": "<%s>",
    'show "{{ v }}"': "<%s>",
    "show '{{ v }}'": "<%s>",
    "show \"a'{{ v }}$0\"'\"{{ v }}'{{ v }}": "<a'%sbash\"%s%s>",
    'show "$(printf %s "{{ v }}" .)"': "<%s.>",
    'x={{ v }}; show "$x" # it\'s fine': "<%s>",
    'y=Y; show "$y"{{ v }} \\\n  {{ v }}': "<Y%s><%s>",
    "cat <<'E'\nit's\nE\ncat <<< {{ v }}": "it's\n%s\n",
    'sh -c \'printf "<%s>" "$1"\' sh x{{ v }}': "<x%s>",
}
AWKWARD = st.lists(
    st.sampled_from([*"'\"\\$`\n #;&|<>*?~(){}!-é\t", "$(echo no)", "\nE\n", "{{ v }}", "a"]), max_size=8
)


@settings(max_examples=40)
@given(AWKWARD.map("".join))
def test_a_value_stays_one_word_whatever_quotes_stand_round_it(value):
    script = "\n".join(quoting.command(each.replace("show", "printf '<%s>'"), {"v": value}) for each in PLACES)
    done = subprocess.run([program("bash"), "-c", script, "bash"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("".join(PLACES.values()).replace("%s", value), "")


@pytest.mark.parametrize(
    "source",
    [
        "cat <<E\n{{ v }}\nE",
        "cat <<'E'\n{{ v }}\nE",
        "cat <<{{ v }}\nE",
        "true # {{ v }}",
        "echo `echo {{ v }}`",
        "echo $(( {{ v }} + 1 ))",
        "echo $[ {{ v }} ]",
        "(( {{ v }} ))",
        "[[ {{ v }} -eq 1 ]]",
        'echo "${x:-{{ v }}}"',
        "echo $'{{ v }}'",
        "echo \\{{ v }}",
        "echo ${{ v }}",
        'echo "${{ v }}"',
        "echo '{{ v }}",
        "a[{{ v }}]=1",
        "a=({{ v }})",
        "echo >&{{ v }}",
        "{{ v }}",
        "A=1 env {{ v }}",
        "eval echo {{ v }}",
        "command eval {{ v }}",
        'bash -c "echo {{ v }}"',
        "find . -exec sh -ec -- 'echo {{ v }}' ';'",
        "ssh host echo {{ v }}",
        "printf -v {{ v }} x",
        "export {{ v }}=1",
        "{% if v %}echo{% else %}eval{% endif %}; true # {% if v %}{{ v }}{% endif %}",
    ],
)
def test_a_place_where_quotes_protect_nothing_is_refused_before_the_run(source):
    with pytest.raises(TemplateError):
        quoting.check(source)


def test_a_value_cannot_become_an_option():
    scope = {"v": "-rf", "empty": "", "list": ["a b", "c"]}
    for source in ("ls {{ v }}", 'ls "{{ v }}"', "ls '{{ empty }}'{{ v }}", "printf {{ v }}"):
        with pytest.raises(TemplateError, match="starts with a dash"):
            quoting.command(source, scope)
    assert (
        quoting.command("ls -- {{ v }}; ls --hide={{ v }} ./{{ v }}", scope) == "ls -- '-rf'; ls --hide='-rf' ./'-rf'"
    )
    assert quoting.command("ls{% for f in list %} {{ f }}{% endfor %}", scope) == "ls 'a b' 'c'"
    with pytest.raises(TemplateError, match="NUL"):
        quoting.command("echo {{ v }}", {"v": "a\0"})
