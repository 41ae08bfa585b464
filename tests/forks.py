"""Real child processes that skip start-up, by forking from one that has already imported Tenure."""

import multiprocessing.forkserver
import os
import sys
import tempfile
import threading
from contextlib import chdir
from functools import cache
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).parents[1]
_starting = threading.Lock()


@cache
def _context():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.preloaded"])
    # The server outlives the test that happens to start it, so it must take nothing from that test.
    nothing = mock.patch.dict(os.environ, {"LANG": "C.UTF-8"}, clear=True)
    with nothing, mock.patch.object(tempfile, "tempdir", "/tmp"), chdir(ROOT):
        multiprocessing.forkserver.ensure_running()
    return context


def fork(function, *arguments):
    """Start a module-level function in a child, with this test's environment and working directory."""
    with _starting:
        process = _context().Process(target=_child, args=(dict(os.environ), function, arguments))
    process.start()
    # Or a fork in another thread would poll it too, and whichever came second would read 255 for its exit code.
    multiprocessing.process._children.discard(process)
    return process


def _child(environ, function, arguments):
    os.environ.clear()
    os.environ.update(environ)
    tempfile.tempdir = None
    function(*arguments)


def command(arguments, streams):
    """What the `tenure` script does, given the paths of its stdin, stdout and stderr."""
    from tenure.cli.main import main

    for number, path in enumerate(streams):
        with path.open("wb" if number else "rb") as stream:
            os.dup2(stream.fileno(), number)
    sys.stdin, sys.argv = open(0, closefd=False), ["tenure", *arguments]  # noqa: SIM115
    main()
