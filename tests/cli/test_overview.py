import pytest

from tests.support import tenure


def test_only_commands_of_packs_have_no_subject():
    assert tenure("--help").stdout.partition("From packs:")[2].split()[:1] == ["soc"]


@pytest.mark.parametrize("group", [[], ["agents"], ["soc"]])
def test_no_description_is_cut_short(group):
    usage, _, rest = tenure(*group, "--help").stdout.partition("Options:")
    assert usage.startswith("Usage")
    assert "...\n" not in rest


def test_a_task_in_place_of_a_command_is_pointed_to_run():
    done = tenure("fix the user's tests")
    assert done.returncode == 2
    assert """tenure run 'fix the user'"'"'s tests'""" in done.stderr
