"""A PostgreSQL server of the tests' own."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support import REAL_ENV, lacking


@contextmanager
def postgres_server():
    """Yields a function that creates an empty database and returns its URL. Its `restart` crashes the server."""
    on_path = shutil.which("initdb", path=REAL_ENV["PATH"])
    initdb = on_path or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        lacking("the PostgreSQL server is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(dir="/tmp") as data:
        if user:
            shutil.chown(data, user)

        def control(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", data, *arguments]
            subprocess.run(command, user=user, cwd=data, env={}, check=True, stdout=subprocess.DEVNULL)

        control("initdb", "--username=tenure", "--auth=trust", "--encoding=UTF8", "--no-sync")
        start = ("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {data} -c fsync=off")
        control(*start)
        server, numbers = f"postgresql://tenure@127.0.0.1:{port}", itertools.count()

        def create():
            name = f"test{next(numbers)}"
            with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return f"{server}/{name}"

        def restart(seconds=0):
            control("pg_ctl", "stop", "--mode=immediate")
            time.sleep(seconds)
            control(*start)

        create.restart = restart
        try:
            yield create
        finally:
            control("pg_ctl", "stop", "--mode=immediate")
