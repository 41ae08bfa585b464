"""Probes and remedies. Whatever could touch a network, a firewall or an account is in enclosed/, guards included.

Those run here in namespaces of their own, as an unprivileged user's root: no network but what they make, an empty /etc,
and the rest of the machine read-only. So they could harm nothing even if every guard failed.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tenure.packs.soc.options import Options
from tests.support import lacking, program, tenure_json, write_home

ROOT = Path(__file__).parents[2]


def enclosure():
    for each in ("nsenter", "unshare", "ip", "getent"):
        program(each)
    for each in ("nft", "usermod"):
        Path("/usr/sbin", each).exists() or program(each)
    words = "--unshare-user --uid 0 --gid 0 --cap-add ALL --unshare-net --unshare-pid --unshare-ipc --unshare-uts"
    words += " --hostname gate --die-with-parent --ro-bind / / --dev /dev --proc /proc --tmpfs /run --tmpfs /tmp"
    words += f" --tmpfs /var --tmpfs /etc --symlink {Path('/proc/self/ns/net').readlink()} /etc/outer-network"
    kept = ["/etc/alternatives", "/etc/ld.so.cache", "/etc/protocols", ROOT, sys.prefix, sys.base_prefix]
    return [program("bwrap"), *words.split(), *(word for each in kept for word in ("--ro-bind-try", each, each))]


def enclosed(*arguments):
    environ = {"PATH": f"{os.environ['PATH']}:/usr/sbin", "HOME": "/tmp", "LANG": "C.UTF-8"}
    plugins = ("no:cacheprovider", "anyio", "timeout", "tests.soc.enclosed.fixtures")
    inner = [sys.executable, "-m", "pytest", "-qx", "--timeout=90", "--disable-plugin-autoload"]
    command = [*enclosure(), *inner, *(f"-p{each}" for each in plugins), *arguments]
    return subprocess.run(command, env=environ, cwd=ROOT, capture_output=True, text=True)


def test_probes_and_remedies_in_namespaces_of_their_own():
    pytest.importorskip("asyncssh")
    if (tried := subprocess.run([*enclosure(), "true"], capture_output=True, text=True)).returncode:
        lacking(f"no namespaces: {tried.stderr}")
    done = enclosed(*sorted(Path(__file__).with_name("enclosed").glob("*_cases.py")))
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ("{scope: [10.0.0.5/24]}", "write 10.0.0.0/24"),
        ("{scope: ['*.example.com']}", "no address or network"),
        ("{protected: {addresses: [10.0.0.256]}}", "protected.addresses"),
        ("{management: [12]}", "no address or network"),
        ("{min_confidence: 80}", "min_confidence"),
    ],
)
def test_a_setting_that_could_be_misread_is_refused(section, cause):
    write_home("config.yaml", f"plugins: {{soc: {{response: {section}}}}}")
    assert cause in tenure_json("soc", "actions", code=2)["error"]


@pytest.mark.parametrize("response", [None, dict.fromkeys(("scope", "protected", "min_confidence"))])
def test_a_key_with_no_value_has_its_default(response):
    assert Options.model_validate({"response": response}) == Options()
