import pytest

from tenure.testing import call
from tests.support import results, tenure, tenure_json

pytestmark = pytest.mark.usefixtures("workspace")


def test_each_profile_is_a_home_of_its_own(home, monkeypatch):
    first = tenure("--profile", "Work", "secrets", "set", "WORK_TOKEN", input="a-long-secret-value")
    assert f"Made the profile work, in {home / 'profiles' / 'work'}" in first.stderr
    assert tenure_json("secrets") == tenure_json("secrets", "--profile=play") == []
    assert [each["name"] for each in tenure_json("secrets", "list", "--profile", "work")] == ["WORK_TOKEN"]
    monkeypatch.setenv("TENURE_PROFILE", "work")
    listed = {each["name"]: each["current"] for each in tenure_json("profiles")}
    assert listed == {"default": False, "play": False, "work": True}
    assert tenure_json("secrets", "--profile", "default") == []


def test_a_profiles_agent_sees_no_other_profile(model, home):
    tenure_json("--profile", "play", "secrets")
    for place in (home, home / "profiles" / "play"):
        (place / "persona.md").write_text("Private words.")
        model.add(call("read_file", path=str(place / "persona.md")))
    model.add("Nothing.")
    tenure_json("--profile", "work", "run", "look", "--mode", "auto")
    assert ["hidden from agents" in each for each in results(model.requests[-1])] == [True, True]
    assert "Private words" not in str(model.requests)


@pytest.mark.parametrize("given", [["--profile", "../up"], ["--profile="], ["--profile"]])
def test_a_bad_name_makes_nothing(given, home):
    done = tenure("profiles", *given)
    assert (done.returncode, "name" in done.stderr, home.exists()) == (2, True, False)


def test_after_two_dashes_it_is_part_of_the_task(model, home):
    model.add("A flag.")
    assert tenure("run", "--", "--profile").returncode == 0
    assert (model.requests[0]["messages"][-1]["content"], (home / "profiles").exists()) == ("--profile", False)
