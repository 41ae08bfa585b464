import json
import os
import re
import socket
import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import tenure as api
from tenure.audit import ocsf
from tenure.testing import call
from tests.inside import started
from tests.secrets.fakes import noise
from tests.support import tenure, tenure_json, until, write_home

SYSLOG = r"<1(?:0[789]|10)>1 \d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}\+00:00 [!-~]+ tenure - [a-z_]+ - (\{.*\})"


def configure(**options):
    write_home("config.yaml", json.dumps({"plugins": {"audit": options}}))


def everything(system):
    lines = [ocsf.line(each) for run in system.trail.runs() for _, each in ocsf.records(system.trail, run)]
    assert lines
    return lines


@contextmanager
def serving(server):
    server.got = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        yield server
        server.shutdown()


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
        self.server.headers = self.headers
        if status == 200:
            self.server.got += body.decode().splitlines()
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def siem():
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Collector)) as server:
        server.status, server.headers, server.url = 200, None, f"http://127.0.0.1:{server.server_port}/in"
        configure(http=server.url)
        yield server


class Datagrams(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.got.append(self.request[0].decode())


class Counted(socketserver.StreamRequestHandler):
    def handle(self):
        rest = self.rfile.read()
        while rest:
            length, rest = rest.split(b" ", 1)
            self.server.got.append(rest[: int(length)].decode())
            rest = rest[int(length) :]


class Lines(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.got += self.rfile.read().decode().splitlines()


async def test_a_file_gets_the_lines_of_the_export_once(database_url, home, model, workspace):
    configure(file="logs/audit.jsonl")
    model.add(call("write_file", path="a", content="x"), "Done.")
    tenure_json("approve", tenure_json("run", "write", code=3)["approvals"][0]["id"])
    assert (home / "logs/audit.jsonl").read_text() == tenure("audit", "export").stdout != ""
    assert (home / "logs/audit.jsonl").stat().st_mode & 0o777 == 0o600


async def test_a_torn_last_line_does_not_spoil_the_next(system, model, workspace):
    configure(file="audit.jsonl")
    path = write_home("audit.jsonl", '{"time":')
    model.add("Done.")
    async with api.Tenure() as embedded:
        await embedded.run("hello")
    assert path.read_text().splitlines() == ['{"time":', *everything(system)]


@pytest.mark.parametrize(
    ("scheme", "kind", "handler"),
    [
        ("udp", socketserver.UDPServer, Datagrams),
        ("tcp", socketserver.TCPServer, Counted),
        ("unix", socketserver.UnixDatagramServer, Datagrams),
        ("unix", socketserver.UnixStreamServer, Lines),
    ],
)
async def test_syslog_gets_what_it_missed_and_then_the_rest(system, model, workspace, caplog, scheme, kind, handler):
    address = f"{os.environ['TMPDIR']}/log"
    if scheme != "unix":
        with kind(("127.0.0.1", 0), handler) as probe:
            address = probe.server_address
    configure(syslog=f"unix://{address}" if scheme == "unix" else f"{scheme}://127.0.0.1:{address[1]}")
    model.add("One.", "Two.")
    async with api.Tenure() as embedded:
        assert (await embedded.run("while it is down")).status == "done"
    assert caplog.text.count("Audit events have not reached") == 1
    with serving(kind(address, handler)) as server:
        async with api.Tenure() as embedded:
            await embedded.run("once it is up")
        until(lambda: len(server.got) >= len(everything(system)))
    assert [re.fullmatch(SYSLOG, message)[1] for message in server.got] == everything(system)


async def test_http_carries_a_secret_by_name(system, siem, model, workspace):
    configure(http={"url": siem.url, "headers": {"Authorization": "Splunk ${HEC_TOKEN}"}})
    model.add("Done.")
    done = tenure("run", "hello")
    assert done.returncode == 0 and "tenure secrets set HEC_TOKEN" in done.stderr and siem.headers is None
    system.vault.put("HEC_TOKEN", noise(20))
    assert tenure_json("audit", "flush")[0]["sent"] == len(everything(system))
    assert (siem.got, siem.headers["Authorization"]) == (everything(system), f"Splunk {noise(20)}")
    assert "Events sent: 0" in tenure("audit", "flush").stdout


async def test_a_sink_that_comes_back_is_caught_up_in_the_same_process(database_url, system, siem, model, workspace):
    siem.status = 503
    model.add("Done.")
    async with api.Tenure() as embedded:
        await embedded.run("hello")
        until(lambda: siem.headers)
        siem.status = 200
        until(lambda: len(siem.got) >= len(everything(system)))
    assert siem.got == everything(system)


async def test_events_go_out_during_the_run_and_after_a_kill(system, siem, model, workspace):
    reached, release = threading.Event(), threading.Event()

    def refuse_from_now_on(_):
        until(lambda: any("Model called" in line for line in siem.got))
        siem.status = 503
        return call("read_file", path="missing")

    model.add(refuse_from_now_on, lambda _: (reached.set(), release.wait(60), "Late.")[-1], "Done.")
    with started("run", "hello"):
        assert reached.wait(60)
    release.set()
    assert 0 < len(siem.got) < len(everything(system))
    assert "HTTP 503" in tenure_json("audit", "flush", code=1)[0]["error"]
    siem.status = 200
    async with api.Tenure() as embedded:
        await embedded.run("another")
        until(lambda: len(set(siem.got)) >= len(everything(system)))
    assert list(dict.fromkeys(siem.got)) == everything(system)


async def test_a_sink_that_hangs_holds_up_neither_the_run_nor_the_others(system, home, model, workspace):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        configure(file="audit.jsonl", http=f"http://127.0.0.1:{deaf.getsockname()[1]}/in?token={noise(20)}")
        model.add("Done.")
        done = tenure("run", "hello")
    assert (done.returncode, done.stdout) == (0, "Done.\n")
    assert "have not reached" in done.stderr and noise(20) not in done.stderr
    assert (home / "audit.jsonl").read_text().splitlines() == everything(system)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"fiel": "x"}, "fiel"),
        ({"syslog": "host:514"}, "udp://HOST:PORT"),
        ({"http": "ftp://x"}, "URL"),
        ({}, "No sink"),
    ],
)
def test_a_bad_configuration_is_explained(options, said):
    configure(**options)
    error = tenure_json("audit", "flush", code=2)["error"]
    assert said in error and "config.yaml" in error
