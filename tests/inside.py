"""Cheap commands, for tests that need many: in the test's own process unless it must be killed."""

import asyncio
import io
import json
import os
import subprocess
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from unittest import mock

import typer

from tenure.cli import main
from tests import forks

_build, _get_command = cache(main.build), cache(typer.main.get_command)


def tenure(*arguments, input=""):
    arguments, stdout, stderr = list(map(str, arguments)), io.StringIO(), io.StringIO()
    with (
        closing(asyncio.new_event_loop()) as loop,
        mock.patch("asyncio.new_event_loop", lambda: loop),
        mock.patch("gc.freeze"),
        mock.patch.object(main, "build", _build),
        mock.patch("typer.main.get_command", _get_command),
        mock.patch("sys.stdin", io.StringIO(input)),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
    ):
        code = main._dispatch(arguments)
    return subprocess.CompletedProcess(arguments, code, stdout.getvalue(), stderr.getvalue())


def tenure_json(*arguments, code=0):
    done = tenure(*arguments, "--json")
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)


@contextmanager
def started(*arguments, stderr=os.devnull):
    """A command at work in a forked process, which is killed at the end."""
    process = forks.fork(forks.command, list(map(str, arguments)), [Path(os.devnull), Path(os.devnull), Path(stderr)])
    try:
        yield process
    finally:
        process.kill()
        process.join()
