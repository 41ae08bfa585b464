"""Commands in the test's own process, for tests that need many and are not about the process itself."""

import asyncio
import io
import json
import subprocess
from contextlib import closing, redirect_stderr, redirect_stdout
from unittest import mock

from tenure.cli.main import _dispatch


def tenure(*arguments, input=""):
    arguments, stdout, stderr = list(map(str, arguments)), io.StringIO(), io.StringIO()
    with (
        closing(asyncio.new_event_loop()) as loop,
        mock.patch("asyncio.new_event_loop", lambda: loop),
        mock.patch("gc.freeze"),
        mock.patch("sys.stdin", io.StringIO(input)),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
    ):
        code = _dispatch(arguments)
    return subprocess.CompletedProcess(arguments, code, stdout.getvalue(), stderr.getvalue())


def tenure_json(*arguments, code=0):
    done = tenure(*arguments, "--json")
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)
