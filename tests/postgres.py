"""A PostgreSQL server of the tests' own."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psycopg

from tenure.store.database import Database
from tests.support import REAL_ENV, lacking

# Autovacuum would visit the database of every past test once a minute.
SETTINGS = "-c fsync=off -c autovacuum=off"


@contextmanager
def postgres_server():
    """Yields a function that creates a database and returns its URL. Its `restart` crashes the server.

    The database is empty, unless `ready`: then it is a copy of one that Tenure has opened.
    """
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
        start = ("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {data} {SETTINGS}")
        control(*start)
        server, numbers = f"postgresql://tenure@127.0.0.1:{port}", itertools.count()

        def create(ready=False):
            name, template = f"test{next(numbers)}", opened() if ready else "template1"
            with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
                quickly = "STRATEGY file_copy" if connection.info.server_version >= 150000 else ""
                connection.execute(f"CREATE DATABASE {name} TEMPLATE {template} {quickly}")
            return f"{server}/{name}"

        @cache
        def opened():
            Database(url := create()).close()
            return url.rpartition("/")[2]

        def restart(seconds=0):
            control("pg_ctl", "stop", "--mode=immediate")
            time.sleep(seconds)
            control(*start)

        create.restart = restart
        try:
            yield create
        finally:
            control("pg_ctl", "stop", "--mode=immediate")
