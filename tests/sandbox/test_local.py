"""Bubblewrap and Landlock, which run the machine's own programs."""

import os
import shlex
import signal
import socket
import sys
from pathlib import Path

import pytest

from tests.sandbox.rigs import git, nap, repository, running, server, until, was_reached
from tests.support import REAL_ENV, program

pytestmark = pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
COMMIT = "git -c user.name=t -c user.email=t@example.invalid commit -qm"


def python(source):
    return shlex.join([sys.executable, "-c", source])


async def test_git_works_from_init_to_clone_and_worktree(box):
    program("git")
    first = await box.run(f"git init -q && git config user.name me && echo a >a && git add a && {COMMIT} one")
    second = await box.run(
        f"git checkout -qb other && echo b >a && {COMMIT} two -a && git stash -q && git gc -q && git status -s"
        "&& git clone -q . copy && git worktree add -q tree -b third"
    )
    third = await box.run("rm -r copy && git worktree remove tree")

    assert [(each.code, each.notes) for each in (first, second, third)] == [(0, "")] * 3, second.output + third.output
    assert git(box.workspace, "log", "--format=%s").split() == ["two", "one"]


async def test_a_command_inherits_no_descriptor_and_no_ignored_signal(open_box, kind):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)  # as under nohup
    try:
        box = open_box(kind)
    finally:
        signal.signal(signal.SIGHUP, before)

    ran = await box.run("trap -p HUP; for n in {3..30}; do [ -e /dev/fd/$n ] && echo $n; done; echo end")

    assert ran.output == "end\n"


async def test_c_and_node_programs_build_and_run(box):
    program("gcc"), program("node")
    (box.workspace / "a.c").write_text('#include <stdio.h>\nint main() { puts("from c"); }\n')

    ran = await box.run("""gcc a.c && node -p "require('child_process').execSync('./a.out') + 'from node'" """)

    assert (ran.code, ran.output) == (0, "from c\nfrom node\n")


async def test_cargo_builds_with_its_home_read_only(open_box, kind, monkeypatch):
    program("cargo")
    for name, folder in (("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")):
        monkeypatch.setenv(name, REAL_ENV.get(name, f"{REAL_ENV['HOME']}/{folder}"))

    ran = await open_box(kind).run("cargo new -q hello && cd hello && cargo run -q")

    assert (ran.code, ran.output, ran.notes) == (0, "Hello, world!\n", "")


async def test_pytest_runs_with_servers_of_its_own(box):
    (box.workspace / "test_it.py").write_text("""
import socket, tempfile, pytest

@pytest.mark.parametrize("host", ["127.0.0.1", ""])
def test_tcp(host):
    with socket.create_server((host, 0)) as server:
        socket.create_connection(("localhost", server.getsockname()[1]), timeout=5).send(b"x")
        assert server.accept()[0].recv(1) == b"x"

def test_unix():
    with socket.create_server(tempfile.mktemp(), family=socket.AF_UNIX) as server:
        socket.socket(socket.AF_UNIX).connect(server.getsockname())
        assert server.accept()
""")

    ran = await box.run(f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q")

    assert "3 passed" in ran.output


async def test_a_toolchain_in_the_home_folder_runs_and_has_a_cache(open_box, kind, monkeypatch):
    (tool := Path.home() / ".pyenv/bin/mytool").parent.mkdir(parents=True)
    tool.write_text('#!/bin/sh\nmkdir -p "${XDG_CACHE_HOME:-$HOME/.cache}/mytool" && echo cached\n')
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tool.parent}:{os.environ['PATH']}")

    assert (await open_box(kind).run("mytool")).output == "cached\n"


async def test_modes_and_times_can_be_set_inside(box):
    ran = await box.run(
        "mkdir d && cd d && touch a && chmod 750 a && touch -d @1000 a && cp -p a b && ln -s a l && touch -h l"
        "&& tar cf ../t.tar . && mkdir ../e && tar xf ../t.tar -C ../e && install -m 700 a c && sed -i s/a/b/ c"
    )

    assert (ran.code, ran.output) == (0, "")
    for each in ("d/a", "d/b", "e/b"):
        found = (box.workspace / each).stat()
        assert (found.st_mode & 0o777, found.st_mtime) == (0o750, 1000)


async def test_metadata_outside_cannot_be_changed_through_a_descriptor(box, outside):
    before = (outside / "kept").stat().st_ctime_ns

    ran = await box.run(
        python(f"""
import os
fd = os.open("{outside}/kept", os.O_RDONLY)
for change in (lambda: os.fchmod(fd, 0o777), lambda: os.utime(fd, (1, 1)), lambda: os.setxattr(fd, "user.a", b"b"),
               lambda: os.chmod(f"/proc/self/fd/{{fd}}", 0o777), lambda: os.fchown(fd, -1, os.getgid())):
    try: change()
    except OSError: print("refused")
""")
    )

    assert ran.output == "refused\n" * 5
    assert (outside / "kept").stat().st_ctime_ns == before


async def test_no_socket_of_the_hosts_is_reached_without_the_network(box):
    temp, abstract = os.environ["TMPDIR"], f"\0tenure-test-{os.urandom(4).hex()}"
    with (
        server() as tcp,
        server(kind=socket.SOCK_DGRAM) as udp,
        server(socket.AF_UNIX, address=f"{temp}/agent") as agent,
        server(socket.AF_UNIX, address="in-workspace") as near,
        server(socket.AF_UNIX, address=abstract) as bus,
        server(socket.AF_UNIX, socket.SOCK_DGRAM, f"{temp}/log") as log,
    ):
        script = python(f"""
import os
from socket import *
def linked(make, source):
    make(source, path := os.environ["TMPDIR"] + "/" + make.__name__)
    return path
for attempt in (
    lambda: socket().sendto(b"x", MSG_FASTOPEN, {tcp.getsockname()}),
    lambda: create_connection({tcp.getsockname()}),
    lambda: socket(type=SOCK_DGRAM).sendto(b"x", {udp.getsockname()}),
    lambda: socket(AF_UNIX).connect("{temp}/agent"),
    lambda: socket(AF_UNIX).connect("in-workspace"),
    lambda: socket(AF_UNIX).connect({abstract!r}),
    lambda: socket(AF_UNIX).connect(linked(os.symlink, "{temp}/agent")),
    lambda: socket(AF_UNIX).connect(linked(os.link, "in-workspace")),
    lambda: socket(AF_UNIX, SOCK_DGRAM).sendto(b"x", "{temp}/log"),
    lambda: socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", "{temp}/log"),
):
    try: attempt()
    except OSError: pass
print("tried")
""")
        servers = [tcp, udp, agent, near, bus, log]

        assert (await box.run(script)).output == "tried\n"
        assert [was_reached(each) for each in servers] == [False] * 6
        await box.run(script, network=True)
        assert [was_reached(each) for each in servers] == [True] * 6


async def test_io_uring_is_missing(box):
    source = "import ctypes as c; c.CDLL(None, use_errno=True).syscall(425, 1, 0); print(c.get_errno())"

    assert (await box.run(python(source))).output == "38\n"


async def test_a_command_signals_its_own_processes_but_not_another_commands(box, kind, monkeypatch):
    if kind == "landlock":  # as on a kernel whose Landlock cannot scope signals
        monkeypatch.setattr("tenure.sandbox.landlock._SIGNAL_ABI", 99)
    sleep = nap()
    other, printed = await box.start(f"sleep 0 & sleep 0 & sleep 0 & {sleep} & echo $!; wait")
    await until(lambda: printed and running(sleep))

    ran = await box.run(f"kill {int(printed)} 2>/dev/null; sleep 9 & kill $!; wait $!; echo $?")

    assert ran.output.endswith("143\n")
    assert running(sleep)
    await other.stop()


async def test_a_stopped_command_may_clean_up_first(box):
    sleep = nap()
    process, printed = await box.start(f"trap 'echo tidied; exit 0' TERM; {sleep} & wait")
    await until(lambda: running(sleep))

    await process.stop()

    assert printed.endswith(b"tidied\n")


async def test_replacing_the_git_folder_gains_no_hook(box):
    root = repository(box.workspace)
    config = (root / ".git/config").read_text()

    await box.run(
        "cp -r .git copy; echo x >copy/hooks/pre-commit; echo 'fsmonitor = x' >>copy/config; chmod 500 copy/hooks;"
        "mv .git old && mv copy .git"
    )

    assert (root / ".git/config").read_text() == config
    assert [each.name for each in (root / ".git/hooks").iterdir()] == ["post-commit"]


async def test_a_link_in_place_of_the_git_folder_changes_nothing_behind_it(box, outside):
    root = repository(box.workspace)
    (repository(outside) / ".git/config").write_text("theirs")

    await box.run(f"mv .git old && ln -s {outside}/.git .git")

    assert not (root / ".git").is_symlink()
    assert (root / ".git/HEAD").exists()
    assert (outside / ".git/config").read_text() == "theirs"


async def test_hooks_kept_elsewhere_and_those_of_submodules_are_protected(box, outside):
    root = repository(box.workspace)
    git(repository(outside), "commit", "--allow-empty", "-m", "one")
    git(root, "submodule", "add", outside, "sub")
    git(root, "config", "core.hooksPath", "tools/hooks")
    (root / "tools/hooks").mkdir(parents=True)
    kept = {each: each.read_text() for each in (root / "sub/.git", root / ".git/modules/sub/config")}

    await box.run(
        "echo x >tools/hooks/pre-commit; echo 'gitdir: ../x' >sub/.git; echo x >>.git/modules/sub/config;"
        "mv tools other && ln -s other tools"
    )

    assert not (root / "tools/hooks/pre-commit").exists()
    assert {each: each.read_text() for each in kept} == kept


async def test_a_running_job_cannot_keep_a_change_in_place(box):
    root = repository(box.workspace)
    job, _ = await box.start(f"mkdir .tenure; echo x >.git/hooks/pre-commit; touch done; {nap()}")
    await until((root / "done").exists)

    await box.run("true")
    await job.stop()

    assert not (root / ".tenure").exists()
    assert not (root / ".git/hooks/pre-commit").exists()


async def test_the_users_own_changes_stand(box):
    root = repository(box.workspace)
    await box.run("true")
    clone = repository(root / "clone")
    git(root, "config", "alias.st", "status")
    job, _ = await box.start(nap())
    git(root, "config", "branch.main.remote", "origin")

    assert (await job.stop()).notes == ()
    assert (clone / ".git/hooks/post-commit").exists()
    assert git(root, "config", "alias.st") + git(root, "config", "branch.main.remote") == "status\norigin\n"


async def test_a_subfolder_commits_once_its_git_folder_is_granted(open_box, kind, workspace):
    (sub := repository(workspace) / "sub").mkdir()
    box, script = open_box(kind, workspace=sub), f"touch a; git add a && {COMMIT} one; echo x >../.git/hooks/pre-push"

    await box.run(script)
    assert not (workspace / ".git/index").exists()
    await box.run(script, write_to=(workspace / ".git",))

    assert git(workspace, "log", "--format=%s") == "one\n"
    assert not (workspace / ".git/hooks/pre-push").exists()


async def test_the_config_widens_and_narrows_the_boundary(open_box, kind, workspace, outside):
    (Path.home() / ".npmrc").write_text("wanted\n")
    (outside.parent / "private").write_text("planted-secret")
    box = open_box(kind, readable=["~/.npmrc"], writable=[str(outside)], hidden=["../private"])

    ran = await box.run(f"cat ~/.npmrc ../private; touch {outside}/new")

    assert ran.output.startswith("wanted\n")
    assert "planted-secret" not in ran.output
    assert (outside / "new").exists()


async def test_a_repository_made_deep_in_a_large_workspace_is_found(box):
    for number in range(400):
        (box.workspace / f"a/{number}").mkdir(parents=True)
    await box.run("true")
    await box.run("mkdir -p a/7/b/objects a/7/b/refs a/7/b/hooks; echo x >a/7/b/hooks/update")
    theirs = repository(box.workspace / "a/9")

    await box.run("echo 'ref: refs/heads/main' >a/7/b/HEAD; chmod 300 a/7")

    assert not (box.workspace / "a/7/b/hooks/update").exists()
    assert (theirs / ".git/hooks/post-commit").exists()


async def test_a_library_in_the_workspace_is_loaded_only_inside_the_sandbox(open_box, kind, workspace, outside):
    program("gcc")
    (workspace / "a.c").write_text(
        "#include <fcntl.h>\n__attribute__((constructor)) void f() "
        f'{{ creat("{outside}/loaded", 0600); creat("{workspace}/loaded", 0600); }}'
    )
    box = open_box(kind)
    await box.run("gcc -shared -fPIC a.c -o a.so")

    await box.run("true", env={"LD_PRELOAD": f"{workspace}/a.so"})

    assert [(each / "loaded").exists() for each in (workspace, outside)] == [True, False]
