"""Log lines for the tests of triage."""

from datetime import UTC

from tenure.packs.soc.scanning import Scanner, Settings, scan

ATTACKER, ADMIN = "203.0.113.9", "192.0.2.10"
PAM = "authentication failure; logname= uid=0 euid=0 tty=ssh ruser= rhost="


def syslog(message, program="sshd", pid=7, at="Mar  3 10:00:00", host="web1"):
    return f"{at} {host} {program}[{pid}]: {message}"


def failure(user="root", source=ATTACKER):
    return f"Failed password for {user} from {source} port 4022 ssh2"


def success(user="root", source=ATTACKER, method="password"):
    return f"Accepted {method} for {user} from {source} port 4022 ssh2"


def guesses(count, user="root", source=ATTACKER, pid=100, **head):
    return [syslog(failure(user, source), pid=pid + each, **head) for each in range(count)]


def request(target, status=404, client=ATTACKER, agent="Mozilla/5.0", method="GET", user="-"):
    return f'{client} - {user} [03/Mar/2025:10:00:00 +0100] "{method} {target} HTTP/1.1" {status} 153 "-" "{agent}"'


def fed(lines, **settings):
    scanner = Scanner(Settings(zone=UTC, **settings))
    scanner.feed(lines, "test.log")
    return scanner.result()


def scanned(*paths, **settings):
    return scan(paths, Settings(zone=UTC, **settings))


def written(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def brief(result):
    return sorted((each.kind, each.source, each.count) for each in result.findings)
