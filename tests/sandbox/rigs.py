"""Real engines and servers for the sandboxes, and ways to watch what a command did."""

import asyncio
import getpass
import os
import random
import socket
import subprocess
import tarfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tenure.core.sandbox import Boundary, Command, Sandbox
from tests.support import REAL_ENV, lacking, program

IMAGE = "localhost/tenure-test:1"
BARE = {"PATH": REAL_ENV["PATH"]}


@dataclass
class Ran:
    code: int
    output: str
    notes: str


@dataclass
class Box:
    sandbox: Sandbox
    boundary: Boundary

    @property
    def workspace(self):
        return self.boundary.workspace

    async def start(self, script, **access):
        printed = bytearray()
        command = Command(script=script, boundary=self.boundary, **access)
        return await self.sandbox.start(command, printed.extend), printed

    async def run(self, script, **access):
        process, printed = await self.start(script, **access)
        ended = await process.wait()
        return Ran(ended.code, printed.decode(errors="replace"), " ".join(ended.notes))


def git(folder, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "protocol.file.allow=always"]
    argv = [program("git"), "-C", folder, *identity, *arguments]
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def repository(folder):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "--template=")
    (folder / ".git/hooks").mkdir()
    (folder / ".git/hooks/post-commit").write_text("#!/bin/sh\n")
    return folder


def nap():
    """A sleep that no other process on the machine has, and that ends by itself if nothing ends it."""
    return f"sleep 60.{random.SystemRandom().randrange(10**8)}"


def running(command):
    wanted, count = command.replace(" ", "\0").encode() + b"\0", 0
    for each in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            count += each.read_bytes() == wanted
        except OSError:
            continue
    return count


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


@contextmanager
def server(family=socket.AF_INET, kind=socket.SOCK_STREAM, address=("127.0.0.1", 0)):
    with socket.socket(family, kind) as listening:
        listening.bind(address)
        if kind == socket.SOCK_STREAM:
            listening.listen()
        listening.setblocking(False)
        yield listening


def was_reached(listening):
    try:
        listening.accept()[0].close() if listening.type == socket.SOCK_STREAM else listening.recv(1)
    except BlockingIOError:
        return False
    return True


@contextmanager
def daemon(argv, ready, env=BARE):
    process = subprocess.Popen(argv, cwd="/", env=env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 30
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                lacking(f"{argv[0]} did not start")
            time.sleep(0.02)
        yield
    finally:
        process.terminate()
        process.wait()


def podman_with_busybox(folder):
    """The environment of a private Podman that has one image."""
    podman, busybox = program("podman"), program("busybox")
    (folder / "containers.conf").write_text(
        '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n'
        f'[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "file"\ntmp_dir = "{folder}/tmp"\n'
    )
    (folder / "storage.conf").write_text(
        f'[storage]\ndriver = "vfs"\nrunroot = "{folder}/run"\ngraphroot = "{folder}/images"\n'
        f'rootless_storage_path = "{folder}/images"\n'
    )
    env = {"CONTAINERS_CONF": f"{folder}/containers.conf", "CONTAINERS_STORAGE_CONF": f"{folder}/storage.conf"}
    with tarfile.open(folder / "root.tar", "w", dereference=True) as tar:
        tar.add(busybox, "bin/busybox")
        for name in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
            link = tarfile.TarInfo(f"bin/{name}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            tar.addfile(link)
    limited = ["run", "--rm", "--network=none", "--memory=64m", IMAGE, "/bin/true"]
    for arguments in (["import", folder / "root.tar", IMAGE], limited):
        done = subprocess.run([podman, *arguments], env=BARE | env, capture_output=True, text=True)
        if done.returncode or "limits are not supported" in done.stderr:
            lacking(f"Podman does not work here: {done.stderr[-300:]}")
    return env


@contextmanager
def sshd(folder, path=None):
    """A real sshd on loopback, whose sessions have `folder`/home for a home. Yields the config's `ssh` section."""
    executable = "/usr/sbin/sshd" if Path("/usr/sbin/sshd").exists() else program("sshd")
    for name in ("host", "client"):
        subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    with server() as spare:
        port = spare.getsockname()[1]
    (folder / "home").mkdir()
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/client.pub\n"
        f"PidFile {folder}/pid\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nPermitUserRC no\n"
        f"SetEnv HOME={folder}/home PATH={path or '/usr/bin:/bin'}\n"
    )
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with daemon([executable, "-D", "-f", folder / "config", "-E", folder / "log"], (folder / "pid").exists):
        keys = {"key": f"{folder}/client", "known_hosts": f"{folder}/known_hosts"}
        yield {"host": "127.0.0.1", "port": port, "user": getpass.getuser(), **keys}
