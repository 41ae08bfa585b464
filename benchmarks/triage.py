"""How fast `tenure soc triage` reads, and whether its memory grows. Run: python benchmarks/triage.py [LINES [LOG...]]

Each log is made at two sizes, and read by the installed command in a process of its own. Speed is by CPU time, with
start-up and output included. It exits with 1 if a target is missed.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from ipaddress import IPv4Address
from itertools import count, islice
from pathlib import Path

TENURE = Path(sys.executable).with_name("tenure")
LEAST_SPEED, MOST_GROWTH, TIMES = 100_000, 1.2, 4
START = 1_740_000_000
PAM = "authentication failure; logname= uid=0 euid=0 tty=ssh ruser= rhost="

Event = tuple[int, int, str]  # the time, the process and the message


def source(number: int) -> str:
    return str(IPv4Address(0x0A000000 + number))


def sshd() -> Iterator[Event]:
    """A server under attack from 500 sources, where every line is sshd's."""
    for n in count():
        now, pid, address, user = START + n // 5, 1000 + n % 30_000, source(n % 500), f"user{n % 37}"
        yield now, pid, f"Invalid user {user} from {address} port 4022"
        yield now, pid, "pam_unix(sshd:auth): check pass; user unknown"
        yield now, pid, f"pam_unix(sshd:auth): {PAM}{address}"
        yield now, pid, f"Failed password for invalid user {user} from {address} port 4022 ssh2"
        yield now, pid, f"Received disconnect from {address} port 4022:11: Bye Bye [preauth]"
        if n % 50 == 0:
            yield now, pid + 1, "Accepted publickey for alice from 192.0.2.10 port 5022 ssh2"


def crowd() -> Iterator[Event]:
    """The worst case: each line is a failure from a new source, but for one source that keeps on."""
    for n in count():
        address = source(n) if n % 100 else "203.0.113.45"
        yield START + n // 5, 1000 + n % 30_000, f"Failed password for root from {address} port 4022 ssh2"


def classic(events: Iterator[Event]) -> Iterator[str]:
    return (f"{time.asctime(time.gmtime(now))[4:19]} web1 sshd[{pid}]: {text}" for now, pid, text in events)


def modern(events: Iterator[Event]) -> Iterator[str]:
    for now, pid, text in events:
        yield f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(now))}.123456+00:00 web1 sshd-session[{pid}]: {text}"


def rfc5424(events: Iterator[Event]) -> Iterator[str]:
    for now, pid, text in events:
        yield f"<38>1 {time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(now))}.123Z web1 sshd {pid} - - {text}"


def journal(events: Iterator[Event]) -> Iterator[str]:
    """With the fields that `journalctl -o json --output-fields=MESSAGE,SYSLOG_IDENTIFIER,_PID,_HOSTNAME` gives."""
    fixed = {"__CURSOR": "c" * 120, "__MONOTONIC_TIMESTAMP": "1234567890", "_BOOT_ID": "b" * 32, "_HOSTNAME": "web1"}
    for now, pid, text in events:
        own = {"__REALTIME_TIMESTAMP": f"{now}000000", "SYSLOG_IDENTIFIER": "sshd", "_PID": str(pid), "MESSAGE": text}
        yield json.dumps(fixed | own)


def access() -> Iterator[str]:
    """One request in ten is a scanner's."""
    for n in count():
        stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(START + n // 20))
        client, path, status = (n % 5000, f"/page/{n % 900}?from=home", 200) if n % 10 else (n % 70, f"/x{n}.php", 404)
        yield f'{source(client)} - - [{stamp}] "GET {path} HTTP/1.1" {status} 512 "-" "Mozilla/5.0 (X11; Linux x86_64)"'


LOGS: dict[str, Callable[[], Iterator[str]]] = {
    "auth.log": lambda: classic(sshd()),
    "auth.log.gz": lambda: classic(sshd()),
    "rfc3339.log": lambda: modern(sshd()),
    "rfc5424.log": lambda: rfc5424(sshd()),
    "journal.json": lambda: journal(sshd()),
    "access.log": access,
    "new-sources.log": lambda: classic(crowd()),
}


def measure(path: Path, lines: int) -> tuple[float, float]:
    """Lines a second, and the peak of memory in MB."""
    failures = 0
    with gzip.open(path, "wt", compresslevel=1) if path.suffix == ".gz" else path.open("w") as file:
        for line in islice(LOGS[path.name](), lines):
            file.write(f"{line}\n")
            failures += "Failed password for invalid" in line or "203.0.113.45" in line
    with tempfile.TemporaryFile() as output:
        environment = {"TENURE_HOME": str(path.parent / "home")}
        command = [TENURE, "soc", "triage", path, "--no-store", "--json"]
        process = subprocess.Popen(command, stdout=output, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        output.seek(0)
        # Only the counts are kept: on Linux, a child's peak starts at its parent's.
        result = json.load(output, object_hook=lambda each: (each["kind"], each["count"]) if "kind" in each else each)
    path.unlink()
    guesses = sum(number for kind, number in result["findings"] if kind == "brute_force")
    # The log may end between PAM's line and sshd's.
    assert result["findings"] and result["lines_read"] == lines and guesses - failures in (0, 1), (guesses, failures)
    return lines / (usage.ru_utime + usage.ru_stime), usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 1024)


def main() -> int:
    lines = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    missed = False
    print(f"| Log | Lines a second | MB at {lines // TIMES:,} lines | MB at {lines:,} | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[2:] or LOGS:
            (_, small), (speed, large) = (measure(Path(folder, name), size) for size in (lines // TIMES, lines))
            print(f"| {name} | {round(speed, -3):,.0f} | {small:.0f} | {large:.0f} | {large / small:.2f} |", flush=True)
            missed |= speed < LEAST_SPEED or large / small > MOST_GROWTH
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
