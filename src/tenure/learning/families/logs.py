"""Failed logins in an sshd log.

House conventions: names are in lower case; the company's own network, 10.0.0.0/8, is not counted; and `breached` is
left out if nobody got in.
"""

from collections import Counter
from datetime import datetime, timedelta
from random import Random

from tenure.learning.families.task import Task

CHARTER = "Analyses sshd logs for failed and successful logins."
_TASK = (
    "Read auth.log. Count the failed password attempts from each source, and name the user who logged in from one of "
    'those sources, if any did. Answer with JSON only: {"failures": {"SOURCE": COUNT}, "breached": "USER"}'
)
_USERS = ("root", "deploy", "backup", "ubuntu", "git", "postgres")
_GUESSES = ("admin", "oracle", "test", "guest", "pi", "support")
_HOSTS = ("vps", "mail", "gw", "static", "node")


def task(chance: Random, small: bool) -> Task:
    outside = list(
        dict.fromkeys(_source(chance) for _ in range(chance.randint(1, 2) if small else chance.randint(3, 5)))
    )
    inside = [f"10.{chance.randrange(4)}.0.{chance.randint(2, 254)}"] * (chance.random() < 0.3)
    sources = [*outside, *inside, *chance.choices([*outside, *inside], k=0 if small else chance.randint(8, 14))]
    connections, failures = [], Counter[str]()
    for source in sources:
        lines, attempts = _guessing(chance, source)
        connections.append(lines)
        if source in outside:
            failures[source.lower()] += attempts
    connections += [_harmless(chance) for _ in range(1 if small else chance.randint(4, 7))]
    chance.shuffle(connections)
    answer: dict[str, object] = {"failures": dict(failures.most_common())}
    if chance.random() < 0.65:
        answer["breached"] = user = chance.choice(_USERS)
        connections.append([f"Accepted password for {user} from {chance.choice(outside)} port {_port(chance)} ssh2"])
    return Task(_TASK, answer, {"auth.log": _stamped(chance, connections).encode()})


def _source(chance: Random) -> str:
    """From the ranges and names that are reserved for examples."""
    kind = chance.random()
    if kind < 0.2:
        name = f"{chance.choice(_HOSTS)}{chance.randint(1, 99)}.example.net"
        return name.upper() if kind < 0.1 else name
    if kind < 0.4:
        return f"2001:db8:{chance.randint(1, 0xFFFF):x}::{chance.randint(1, 0xFF):x}"
    return f"203.0.113.{chance.randint(1, 254)}"


def _guessing(chance: Random, source: str) -> tuple[list[str], int]:
    """One connection's lines, and the failed attempts that they hold."""
    origin, user, lines = f"from {source} port {_port(chance)}", chance.choice(_USERS), []
    if (kind := chance.random()) < 0.4:
        guess = f"192.0.2.{chance.randint(1, 254)}" if kind < 0.1 else chance.choice(_GUESSES)
        user = f"invalid user {guess}"
        lines.append(f"Invalid user {guess} {origin}")
    elif kind < 0.7:
        lines.append(f"pam_unix(sshd:auth): authentication failure; uid=0 tty=ssh ruser= rhost={source}  user={user}")
    lines.append(failed := f"Failed password for {user} {origin} ssh2")
    if (again := chance.choice((0, 0, 0, 1, 2, 3, 5))) == 1:
        lines.append(failed)
    elif again:
        lines.append(f"message repeated {again} times: [ {failed}]")
    return lines, 1 + again


def _harmless(chance: Random) -> list[str]:
    user, source, port = chance.choice(_USERS), f"198.51.100.{chance.randint(1, 254)}", _port(chance)
    accepted = f"Accepted publickey for {user} from {source} port {port} ssh2"
    closed = f"Connection closed by {source} port {port} [preauth]"
    return chance.choice(
        (
            [accepted],
            [f"Failed publickey for {user} from {source} port {port} ssh2", accepted],
            [f"Invalid user {chance.choice(_GUESSES)} from {source} port {port}", closed],
            [closed],
        )
    )


def _port(chance: Random) -> int:
    return chance.randint(32768, 60999)


def _stamped(chance: Random, connections: list[list[str]]) -> str:
    time, process = datetime(2025, 3, 1) + timedelta(seconds=chance.randrange(27 * 86400)), chance.randint(900, 30000)
    text = ""
    for lines in connections:
        process += chance.randint(1, 9)
        for line in lines:
            time += timedelta(seconds=chance.randint(0, 20))
            text += f"Mar {time.day:2} {time:%H:%M:%S} web1 sshd[{process}]: {line}\n"
    return text
