"""Three machines: `gate`, on which Tenure runs, the SSH host `web1`, and `outside`, with an attacker and an admin."""

import asyncio
import ctypes
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest

from tenure import Tenure
from tenure.cli.main import main
from tenure.packs.soc import record
from tenure.packs.soc.findings import Finding
from tenure.packs.soc.remedies.ledger import Ledger
from tests.support import write_home

_OUTER = Path("/etc/outer-network")
if not _OUTER.is_symlink() or _OUTER.readlink() == Path("/proc/self/ns/net").readlink():
    raise ImportError("This changes firewalls and accounts. Only tests/soc/test_response.py may start it.")

GATE, ATTACKER, ADMIN, ROUTER = "203.0.113.1", "203.0.113.66", "203.0.113.77", "203.0.113.254"
GATE6, ATTACKER6 = "2001:db8::1", "2001:db8::66"
GATE_INSIDE, WEB1, RESOLVER = "192.0.2.1", "192.0.2.10", "192.0.2.53"
WEB1_PUBLIC, VISITOR = "198.51.100.10", "198.51.100.66"  # a link between outside and web1
ETC = {"gate": Path("/etc"), "web1": Path("/run/web1-etc")}

# The uid, the password and the day of expiry.
ACCOUNTS = {
    "root": (0, "*", ""),
    "toor": (0, "$6$a$b", ""),
    "ann": (1001, "$6$a$b", ""),
    "locked": (1002, "!$6$a$b", ""),
    "temp": (1003, "$6$a$b", "40000"),
    "keyonly": (1004, "*", "0"),
    "open": (1005, "", ""),
    "gone": (1006, "!$6$a$b", "1"),
}


def sh(script, on="gate"):
    entering = [] if on == "gate" else ["nsenter", f"--net=/run/netns/{on}"]
    return subprocess.run([*entering, "sh", "-ec", script], check=True, stdout=subprocess.PIPE, text=True).stdout


def lay_network():
    def up(device, *addresses):
        added = (f"ip address add {each} dev {device}{' nodad' * (':' in each)}; " for each in addresses)
        return f"{''.join(added)}ip link set {device} up; ip link set lo up; "

    sh("""mkdir -p /var/run; ln -s /run/netns /var/run/netns; mkdir /run/netns
        for each in outside web1; do touch /run/netns/$each; unshare --net=/run/netns/$each true; done
        ip link add wan type veth peer name wan netns outside
        ip link add lan type veth peer name lan netns web1
        ip link add public netns outside type veth peer name public netns web1""")
    sh(up("wan", f"{ATTACKER}/24", f"{ADMIN}/24", f"{ATTACKER6}/64") + up("public", f"{VISITOR}/24"), "outside")
    sh(up("lan", f"{WEB1}/24") + up("public", f"{WEB1_PUBLIC}/24"), "web1")
    sh(up("wan", f"{GATE}/24", f"{GATE6}/64") + up("lan", f"{GATE_INSIDE}/24") + f"ip route add default via {ROUTER}")


def reset():
    files = {
        "passwd": "".join(f"{name}:x:{uid}:0::/:/bin/sh\n" for name, (uid, _, _) in ACCOUNTS.items()),
        "shadow": "".join(f"{name}:{word}:19000:0:99999:7::{day}:\n" for name, (_, word, day) in ACCOUNTS.items()),
        "group": "root:x:0:\n",
        "login.defs": "",
        "hosts": f"127.0.0.1 localhost gate rebound.example\n{WEB1} web1.example\n",
        "resolv.conf": f"nameserver {RESOLVER}\noptions timeout:1 attempts:1\n",
    }
    for machine, folder in ETC.items():
        folder.mkdir(exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text)
        sh("nft flush ruleset", machine)
    if Path("/etc/protocols").exists():
        shutil.copy("/etc/protocols", ETC["web1"])


def state(machine="gate"):
    """All that a remedy can change."""
    return sh("nft --stateless list ruleset", machine), (ETC[machine] / "shadow").read_text()


def socket_on(machine, address):
    def make():
        if machine != "gate":
            with Path("/run/netns", machine).open() as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0  # of this thread alone
        return socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)

    with ThreadPoolExecutor(1) as thread:
        made = thread.submit(make).result()
    made.bind((address, 0))
    return made


def connects(source, target):
    """Each is a machine and one of its addresses. False only if the connection was refused."""
    with socket_on(*target) as server, socket_on(*source) as client:
        server.listen()
        client.settimeout(5)
        try:
            client.connect(server.getsockname())
        except ConnectionRefusedError:
            return False
        return True


def packet_counter():
    """Returns a function that gives the TCP and UDP packets that `gate` has tried to send since, to itself too."""
    rule = "type filter hook output priority -300; meta l4proto { tcp, udp } counter;"
    sh(f"nft 'add table inet count; add chain inet count out {{ {rule} }}'")
    return lambda: int(sh("nft list table inet count").partition("packets ")[2].split()[0])


@contextmanager
def ssh_server():
    """On web1, which has its own name and /etc. OpenSSH's needs more users than a namespace has."""
    import asyncssh

    async def serve(process):
        (peer, port), (own, own_port) = (process.get_extra_info(each)[:2] for each in ("peername", "sockname"))
        script = f'mount --bind {ETC["web1"]} /etc; hostname web1.example; exec sh -c "$0"'
        entering = ["nsenter", "--net=/run/netns/web1", "unshare", "--mount", "--uts", "sh", "-ec", script]
        environ = {"PATH": "/usr/bin:/bin", "HOME": "/run", "SSH_CONNECTION": f"{peer} {port} {own} {own_port}"}
        given = await process.stdin.read()
        done = subprocess.run([*entering, process.command], input=given, env=environ, capture_output=True)
        process.stdout.write(b"Welcome to web1.\n" + done.stdout)
        process.stderr.write(done.stderr)
        process.exit(done.returncode)

    host_key, key = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
    allowed, listener = asyncssh.import_authorized_keys(key.export_public_key().decode()), socket_on("web1", WEB1)
    port, loop = listener.getsockname()[1], asyncio.new_event_loop()
    key.write_private_key("/run/key")
    Path("/run/known_hosts").write_text(f"[{WEB1}]:{port} {host_key.export_public_key().decode()}")

    async def listen():
        keys = {"server_host_keys": [host_key], "authorized_client_keys": allowed}
        return await asyncssh.listen(sock=listener, process_factory=serve, encoding=None, gss_host=None, **keys)

    threading.Thread(target=loop.run_forever, daemon=True).start()
    server = asyncio.run_coroutine_threadsafe(listen(), loop).result()
    yield f"root@{WEB1}:{port}", Path("/run/key"), Path("/run/known_hosts")
    loop.call_soon_threadsafe(server.close)


def configure(roles=("analyst", "ciso"), **response):
    write_home("config.yaml", json.dumps({"roles": roles, "plugins": {"soc": {"response": response}}}))


def store(host, source=ATTACKER, by_agent=False, **fields):
    """Returns the finding's id."""
    id = f"f{len(record.latest(host)):03}"
    usual = {"kind": "success_after_failures", "count": 20, "confidence": 0.9, "title": "A login after failures"}
    record.store(host, [Finding(id=id, source=source, **usual | fields)], by_agent)
    return id


def tenure(*arguments, code=0):
    """Returns all that the command prints. It runs in this process, to spare a second start-up of everything."""
    said = io.TextIOWrapper(io.BytesIO(), write_through=True)
    given = mock.patch.multiple(sys, argv=["tenure", *map(str, arguments)], stdin=io.TextIOWrapper(io.BytesIO()))
    with (
        given,
        mock.patch.dict(os.environ),
        redirect_stdout(said),
        redirect_stderr(said),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    text = said.buffer.getvalue().decode()
    print("$ tenure", *arguments, f"\n{text}")  # shown if the test fails
    assert (ended.value.code or 0) == code, text
    return text


class Person:
    """Somebody who approves whatever they may, through the Python API."""

    def __init__(self, **options):
        self.asked, self.meanwhile = [], lambda: None
        self.agent = Tenure(approver=self._approve, **options)
        self.host = self.agent.host("soc")

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.agent.aclose()

    async def _approve(self, request):
        self.asked.append(request)
        self.meanwhile()
        return True

    def finding(self, *given, **named):
        return store(self.host, *given, **named)

    def states(self):
        return [each.as_json()["state"] for each in Ledger(self.host).all()]

    async def does(self, verb, **arguments):
        """Returns the tool's display."""
        result = await self.agent.call(f"soc_{verb}", arguments)
        assert result.status == "done", result
        return result.data

    async def reverts(self, done):
        return await self.does("revert", action=done["action"]["id"])

    async def is_refused(self, verb, **arguments):
        """Before anybody is asked. Returns why."""
        asked, result = len(self.asked), await self.agent.call(f"soc_{verb}", arguments)
        assert (result.status, len(self.asked)) == ("failed", asked), (arguments, result)
        return result.error
