"""Each shell, with the script that the command prints for it."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support import TENURE, program, tenure

DRIVERS = {
    "bash": 'COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _tenure_completion tenure; echo "${{COMPREPLY[@]}}"',  # noqa: E501
    "zsh": "words=({line}); CURRENT=$#words; _arguments() {{ print -r -- $@ }}; _tenure_completion",
    "fish": "complete --do-complete '{line}'",
}


@pytest.mark.parametrize(
    ("shell", "line", "offered", "withheld"),
    [
        ("bash", "tenure run --mode ac", "accept-edits", "plan"),
        ("bash", "tenure soc tri", "triage", "init"),
        ("zsh", "tenure agents gr", "grant", "retire"),
        ("fish", "tenure run --sch", "--schema", "--agent"),
    ],
)
def test_a_shell_completes(shell, line, offered, withheld, tmp_path, home):
    (script := tmp_path / "script").write_text(tenure("completion", shell.upper()).stdout)
    start = "autoload compinit; compinit -u; " * (shell == "zsh")
    words = f"{start}source {shlex.quote(str(script))}; {DRIVERS[shell].format(line=line)}"
    environ = os.environ | {"PATH": f"{Path(TENURE).parent}:{os.environ['PATH']}"}
    done = subprocess.run([program(shell), "-c", words], env=environ, capture_output=True, text=True)
    assert (offered in done.stdout, withheld in done.stdout, done.stderr) == (True, False, "")
    assert not home.exists()


def test_an_unknown_shell_is_refused():
    done = tenure("completion", "tcsh")
    assert done.returncode == 2
    assert "bash" in done.stderr
