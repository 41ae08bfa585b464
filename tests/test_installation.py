"""Tenure as a package, away from this checkout. Its dependencies are borrowed from the tests' own environment."""

import json
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import httpx
import pytest
import yaml

from tenure.core.errors import InputError
from tenure.extras import EXTRAS, require
from tenure.testing import call
from tests.support import program, results, tenure

ROOT = Path(__file__).parents[1]
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def files_in(folder):
    return {each.relative_to(folder) for each in folder.rglob("*") if each.is_file() and each.suffix != ".pyc"}


@pytest.fixture
def installed(tmp_path):
    """From a git URL, and so through a wheel, of only what the Dockerfile copies."""
    (source := tmp_path / "source").mkdir()
    for name in " ".join(re.findall(r"(?m)^COPY (.*) \S+$", DOCKERFILE)).split():
        assert f"!{name}" in (ROOT / ".dockerignore").read_text().split()
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, source)
    shutil.copy(ROOT / ".gitignore", source)  # a wheel leaves out what this names
    git = [program("git"), "-C", source, "-c", "user.name=T", "-c", "user.email=t@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*git, *words], check=True)
    venv.create(prefix := tmp_path / "venv", symlinks=True)
    site = next(prefix.glob("lib/*/site-packages"))
    (site / "borrowed.pth").write_text("\n".join(each for each in sys.path if each.endswith("site-packages")))
    offline = "--quiet --no-index --no-deps --no-build-isolation --no-cache-dir --no-compile --ignore-installed"
    pip = [prefix / "bin" / "python", "-m", "pip", "install", *offline.split(), f"git+{source.as_uri()}"]
    subprocess.run(pip, check=True, capture_output=True)
    shutil.rmtree(source)
    assert files_in(site / "tenure") == files_in(ROOT / "src" / "tenure")
    return prefix / "bin" / "tenure"


def test_a_run_and_the_web_ui_work_from_a_package(installed, model, workspace):
    (workspace / "notes.txt").write_text("The key is under the mat.")
    model.add(call("shell", command="cat notes.txt"), "Under the mat.")
    done = subprocess.run([installed, "run", "Where is the key?"], capture_output=True, text=True)
    assert done.stdout == "Under the mat.\n", done.stderr
    assert "The key is under the mat." in results(model.requests[1])[0]

    with subprocess.Popen([installed, "serve", "--port", "0", "--json"], stdout=subprocess.PIPE) as server:
        try:
            with httpx.Client(base_url=json.loads(server.stdout.readline())["url"]) as client:
                needs = re.findall(r'(?:src|href)="(/[^"]+)"', client.get("/").text)
                assert any(each.endswith(".js") for each in needs)
                assert {client.get(each).status_code for each in needs} == {200}
        finally:
            server.kill()


def test_the_containers_name_real_commands_and_extras():
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    for words in (json.loads(re.search(r"(?m)^CMD (.*)", DOCKERFILE)[1]), services["worker"]["command"]):
        assert tenure(*words, "--help").returncode == 0
    assert set(re.search(r"EXTRAS=(\S+)", DOCKERFILE)[1].split(",")) <= set(EXTRAS)


@pytest.mark.parametrize("name", EXTRAS)
def test_a_missing_extra_names_its_install_command(name, monkeypatch):
    monkeypatch.setitem(sys.modules, EXTRAS[name].modules[0], None)
    with pytest.raises(InputError, match=rf"`{name}` extra.* pip install .+>=\d"):
        require(name)
    assert f"`{name}`" in (ROOT / "docs" / "installation.md").read_text()
