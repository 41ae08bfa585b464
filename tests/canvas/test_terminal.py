"""Blocks as text, and forms answered by command and in the chat."""

import pytest

from tests.canvas.blocks import TABLE, asking, present
from tests.support import results, tenure, tenure_json

pytestmark = pytest.mark.usefixtures("workspace")


def test_a_form_is_answered_by_command(model):
    rows = [["=1+1\x1b[2J", -5, "@home"]]
    model.add([present("hosts", TABLE | {"rows": rows}), *asking()], "Thanks.")
    parked = tenure("run", "Sign me up.")
    (form,) = tenure_json("canvas", "forms")
    session = form["session"]
    assert parked.returncode == 3
    assert "=1+1\\x1b[2J    -5  @home" in parked.stderr
    assert f"tenure canvas submit {session} signup NAME=VALUE" in parked.stderr
    assert "waiting for form signup" in tenure("ps").stdout
    assert "The form Sign-up" in tenure("approvals").stdout
    assert (
        tenure("canvas", "show", session, "hosts", "--csv").stdout == "\ufeffhost,load,owner\n'=1+1\x1b[2J,-5,'@home\n"
    )

    refused = tenure("canvas", "submit", session, "signup", "Plan=team", "email=ada@")
    assert (refused.returncode, refused.stderr.split("\n")[1]) == (
        2,
        "  email: Enter an address such as name@example.com.",
    )
    assert "Did you mean `email`?" in tenure("canvas", "submit", session, "signup", "emial=a").stderr
    done = tenure_json("canvas", "submit", session, "signup", "email=ada@example.org")
    assert (done["run"], done["output"]) == (form["run"], "Thanks.")
    assert results(model.requests[-1])[-1].endswith('{"email": "ada@example.org", "seats": 2, "plan": "Team"}')
    assert [each["submitted"] for each in tenure_json("canvas", "show", session)] == [False, True]


def test_a_form_is_answered_in_the_chat(model):
    model.add(asking(), "Thanks.")
    lines = ["Sign me up.", "/canvas signup", "ada@", "ada@example.org", "/later", "/canvas signup", "", "", "t"]
    chat = tenure(input="\r\n".join(lines) + "\r\n")
    assert "Waiting for a form: /canvas signup" in chat.stderr
    assert "? Email (email; required) [ada@]\n  Enter an address" in chat.stderr
    assert chat.stdout == "Thanks.\n"
    assert results(model.requests[-1])[-1].endswith('{"email": "ada@example.org", "seats": 2, "plan": "Team"}')
