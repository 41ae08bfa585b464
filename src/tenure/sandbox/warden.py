"""A small process that starts commands, holds them to their limits, and ends them even if Tenure is killed.

Each command has a warden of its own. That, and the child that becomes the command, are forked ahead of time.
The warden ends its command when its line to Tenure closes, whatever closed it.
"""

import marshal
import os
import resource
import select
import signal
import socket
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, NoReturn

from tenure.sandbox import family

if sys.platform == "linux":
    from tenure.sandbox import linux
    from tenure.sandbox.broker import Broker

GRACE = 1.0  # seconds between asking and forcing
_CENSUS_INTERVAL = 0.05
_THREADS_PER_PROCESS = 8
CANNOT_START = 126


class Launch(NamedTuple):
    argv: Sequence[str]
    env: dict[str, str]
    cwd: str = "/"
    memory_mb: int = 0
    processes: int = 0
    wrappers: int = 0  # how many of the processes are the sandbox's own
    seccomp: bytes = b""
    broker: bool = False
    own_network: bool = False
    writable: Sequence[str] = ()
    scratch: str = ""
    # For a command that runs in a container engine and not below us: what removes it.
    cleanup: Sequence[str] = ()


class Spare(NamedTuple):
    """A warden's child, which waits to be told what to become."""

    process: int
    line: socket.socket


def main() -> None:
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        taken, take = os.pipe()
        if os.fork() == 0:
            os.close(taken)
            spare = _spare(requests.fileno(), take)
            if not (descriptors := socket.recv_fds(requests, 1, 3)[1]):
                os._exit(0)
            requests.close()
            with suppress(BrokenPipeError):  # then Tenure starts another
                os.write(take, b"t")
            os.close(take)
            _serve(spare, *descriptors)
        os.close(take)
        if not os.read(taken, 1):
            return
        os.close(taken)


def _serve(spare: Spare, control: int, output: int, ruleset: int | None = None) -> NoReturn:
    try:
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        for each in (control, ruleset or control):
            os.set_inheritable(each, False)
        line = socket.socket(fileno=control)
        outcome = Warden(_receive(line), line, spare, ruleset).run()
        with suppress(ConnectionError):  # Tenure has gone
            line.sendall(marshal.dumps(outcome))
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(0)


def send(line: socket.socket, launch: Launch) -> None:
    request = marshal.dumps(launch._asdict())
    line.sendall(len(request).to_bytes(4) + request)


def _receive(line: socket.socket) -> Launch:
    with line.makefile("rb") as request:
        return Launch(**marshal.loads(request.read(int.from_bytes(request.read(4)))))


class Warden:
    def __init__(self, launch: Launch, line: socket.socket, spare: Spare, ruleset: int | None) -> None:
        self._launch, self._line = launch, line
        self._code: int | None = None
        self._childless = self._told_to_stop = False
        self._notes: list[str] = []
        self._events = select.poll()
        self._wakeups, alarm = os.pipe()
        os.set_blocking(alarm, False)
        signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "_told_to_stop", True))
        if sys.platform == "linux" and not launch.cleanup:
            linux.adopt_orphans()
        self._child, self._broker = spare.process, _start(spare, launch, ruleset)
        for source in (self._wakeups, line.fileno(), *([self._broker.listener] if self._broker else [])):
            self._events.register(source, select.POLLIN)

    def run(self) -> tuple[int, list[str], bool]:
        try:
            due = time.monotonic() + _CENSUS_INTERVAL
            while self._code is None and not (self._told_to_stop or self._notes):
                self._attend(due - time.monotonic())
                if (now := time.monotonic()) >= due:
                    self._check_limits()
                    due = now + max(_CENSUS_INTERVAL, min(0.5, 20 * (time.monotonic() - now)))
            if not self._notes:
                self._send(signal.SIGTERM)
                self._outlast(GRACE)
        finally:
            self._kill()
        code = 128 + signal.SIGKILL if self._code is None else self._code
        return code, self._notes, bool(self._broker and self._broker.refused_connection)

    def _attend(self, seconds: float) -> None:
        for source, happened in self._events.poll(max(0.0, seconds) * 1000):
            if source == self._wakeups:
                os.read(source, 4096)
            elif self._broker and source == self._broker.listener and happened & select.POLLIN:
                self._broker.serve()
            else:
                self._events.unregister(source)
                self._told_to_stop |= source == self._line.fileno()
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._child:
                    code = os.waitstatus_to_exitcode(ended[1])
                    self._code = code if code >= 0 else 128 - code
        except ChildProcessError:
            self._childless = True

    def _check_limits(self) -> None:
        launch = self._launch
        processes = family.descendants() if launch.processes else []
        if len(processes) > launch.processes + launch.wrappers:
            self._notes.append(_limit_note(f"{launch.processes} processes", "processes"))
        elif processes and family.uses_more_than(processes, launch.memory_mb):
            self._notes.append(_limit_note(f"{launch.memory_mb} MB of memory", "memory_mb"))

    def _over(self) -> bool:
        if self._launch.wrappers and self._code is not None and not self._childless:
            return len(family.descendants()) < self._launch.wrappers  # its init is slow to die, and does nothing more
        return self._childless and (sys.platform == "linux" or not _signal(-self._child, 0))

    def _send(self, number: int) -> None:
        if self._over():
            return
        spared = self._child if self._launch.wrappers and number == signal.SIGTERM else None
        if self._launch.cleanup:
            targets = [self._child]
        elif number == signal.SIGKILL or sys.platform != "linux":
            _signal(-self._child, number)  # a whole group at once, which no fork can outrun
            targets = family.descendants()
        else:
            targets = family.descendants()
        for process in targets:
            if process != spared:
                _signal(process, number)

    def _outlast(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self._over() and (left := deadline - time.monotonic()) > 0:
            self._attend(min(left, _CENSUS_INTERVAL))

    def _kill(self) -> None:
        deadline = time.monotonic() + 10
        while not self._over() and time.monotonic() < deadline:
            self._send(signal.SIGKILL)
            self._outlast(0.01)
        if not self._over():
            self._notes.append("Some of its processes could not be ended.")
        if cleanup := self._launch.cleanup:
            quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
            if os.waitpid(os.posix_spawn(cleanup[0], list(cleanup), self._launch.env, file_actions=quiet), 0)[1]:
                self._notes.append(f"Its container may remain: `{' '.join(cleanup)}` failed.")


def _limit_note(limit: str, key: str) -> str:
    return f"The sandbox ended it for using more than {limit}. Use less, or ask the user to raise `sandbox.{key}`."


def _signal(target: int, number: int) -> bool:
    try:
        os.kill(target, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _spare(*to_close: int) -> Spare:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # while it is ignored, a child's number could pass to another
    ours, theirs = socket.socketpair()
    if (child := os.fork()) == 0:
        try:
            for each in (ours.detach(), *to_close):
                os.close(each)
            _stand_by(theirs)
        except BaseException as error:
            os.write(2, f"The command could not start: {error}\n".encode(errors="replace"))
        finally:
            os._exit(CANNOT_START)
    theirs.close()
    return Spare(child, ours)


def _start(spare: Spare, launch: Launch, ruleset: int | None) -> "Broker | None":
    child, ours = spare
    with ours:
        socket.send_fds(ours, [b"r"], [1, *filter(None, [ruleset])])
        send(ours, launch)
        if not (listeners := socket.recv_fds(ours, 1, 1)[1]):
            return None
        try:  # a hardened system may forbid what the broker needs; find out now, and not in mid-command
            os.close(os.open(f"/proc/{child}/mem", os.O_RDONLY))
            if launch.own_network:
                os.close(linux.borrow_descriptor(child, 0))
        except OSError as error:
            os.write(2, f"The sandbox may not inspect its own processes: {error}\n".encode())
        else:
            ours.sendall(b"y")
        return Broker(listeners[0], launch.writable, launch.scratch, own_network=launch.own_network)


def _stand_by(warden: socket.socket) -> None:
    os.setsid()
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        linux.die_with_parent()
    if not (descriptors := socket.recv_fds(warden, 1, 2)[1]):
        return
    output, *ruleset = descriptors
    os.dup2(output, 1)
    os.dup2(output, 2)
    for each in descriptors:
        os.set_inheritable(each, False)
    _become(_receive(warden), warden, *ruleset)


def _become(launch: Launch, warden: socket.socket, ruleset: int | None = None) -> None:
    os.chdir(launch.cwd)
    if sys.platform == "linux":
        if launch.processes:
            _cap_tasks(launch.processes * _THREADS_PER_PROCESS)
        if ruleset is not None:
            linux.enter_landlock(ruleset)
        if launch.seccomp:
            listener = linux.install_filter(launch.seccomp, listener=launch.broker)
            if launch.broker:
                socket.send_fds(warden, [b"l"], [listener])
                if not warden.recv(1):
                    return
    os.execve(launch.argv[0], list(launch.argv), launch.env)


def _cap_tasks(more: int) -> None:
    """Stops a burst of forks between two counts. The kernel counts all of a user's threads, and exempts root."""
    if load := family.text("/proc/loadavg"):
        cap = int(load.split()[3].partition("/")[2]) + more
        present = resource.getrlimit(resource.RLIMIT_NPROC)[0]
        if present == resource.RLIM_INFINITY or cap < present:
            resource.setrlimit(resource.RLIMIT_NPROC, (cap, cap))
