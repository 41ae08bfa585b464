import gc
import logging
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tenure.testing import ScriptedModel
from tests import remembering
from tests.postgres import postgres_server
from tests.support import REAL_ENV

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # as in the command; with every SDK imported, a full collection takes a second
remembering.start()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def empty_environment(tmp_path_factory, monkeypatch):
    """No test, and nothing that it starts, sees the developer's keys, home or running Ollama."""
    user_home = tmp_path_factory.mktemp("user")
    for name in list(os.environ):
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    with tempfile.TemporaryDirectory() as temp:  # short, because socket paths are limited
        fresh = {
            "PATH": REAL_ENV["PATH"],
            "LANG": "C.UTF-8",
            "HOME": user_home,
            "TMPDIR": temp,
            "TENURE_HOME": user_home / ".tenure",
            "TENURE_CACHE": user_home / "cache",
            "TENURE_MODEL": "custom:unconfigured",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_GCE_CHECK": "true",
            "TENURE_GITHUB_URL": (user_home / "no-github").as_uri(),
            "HF_HUB_OFFLINE": "1",
            "ORT_DISABLE_TELEMETRY": "1",
        }
        for name, value in fresh.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setattr(tempfile, "tempdir", temp)
        yield
    shutil.rmtree(user_home, ignore_errors=True)  # Landlock needs a rule for each folder beside a later test's


@pytest.fixture(autouse=True)
def usual_logging():
    """A command that runs in this process sets logging up for good, which later tests must not inherit."""
    root = logging.getLogger()
    level, handlers = root.level, list(root.handlers)
    yield
    logging.captureWarnings(False)
    root.setLevel(level)
    root.handlers[:] = handlers


@pytest.fixture
def home():
    return Path(os.environ["TENURE_HOME"])


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    path = (tmp_path / "workspace").resolve()
    path.mkdir()
    monkeypatch.chdir(path)
    return path


@pytest.fixture
def model(monkeypatch):
    """A scripted model that the environment points at. Give it steps with `add`."""
    with ScriptedModel() as scripted:
        for name, value in scripted.env.items():
            monkeypatch.setenv(name, value)
        yield scripted


@pytest.fixture(scope="session")
def new_postgres_database():
    with postgres_server() as create:
        yield create


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, monkeypatch):
    """Runs a test on each database. None stands for SQLite. PostgreSQL's has its tables, unless `empty_database`."""
    if request.param == "sqlite":
        return None
    url = request.getfixturevalue("new_postgres_database")(ready=not request.node.get_closest_marker("empty_database"))
    monkeypatch.setenv("TENURE_DATABASE_URL", url)
    return url
