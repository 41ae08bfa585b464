"""The work that `benchmarks.kills` breaks: how a user carries it on, and what must hold of it meanwhile.

The checks read plain rows and files, and call nothing of Tenure's.
"""

import hashlib
import hmac
import json
import re
import shutil
import sqlite3
import tempfile
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import psycopg
from sqlalchemy import MetaData, create_engine, make_url

from tenure.store import schema, upgrade
from tenure.testing import call

WORDS, CASES = 3, 6
NOTES = "A line that no edit touches.\n" * 600
SKILL = "---\nname: style\ndescription: How to answer.\n---\n\n{}\n"
OLD, NEW = SKILL.format("Answer briefly."), SKILL.format("Answer in capitals.")
FLOW = """
name: ledger
max_concurrent_tasks: 2
tasks:
  - {id: each, tool: shell, for_each: [a, b, c], with: {command: "echo {{ item }} >> effects"}}
  - {id: agent, agent: assistant, prompt: Append one., depends_on: each}
  - {id: ask, approval: "Go on?", depends_on: agent}
  - {id: last, tool: shell, depends_on: ask, with: {command: echo last >> effects}}
"""


def answer(request):
    """The model. It goes by the history alone, and never repeats a call."""
    messages = request["messages"]
    task = next(each["content"] for each in messages if each["role"] == "user").split("\n")[-1]
    if not task.startswith("Append"):
        return task.upper() if "in capitals" in messages[0]["content"] else task
    step = sum(each["role"] == "assistant" for each in messages)
    append = call("shell", command=f"echo word{step} >> effects")
    if task == "Append one.":
        return "Done." if step else append
    edit = call("edit_file", path="notes", old="END", new=f"edit{step}\nEND")
    return [call("read_file", path="notes", limit=2), edit, append] if step < WORDS else "Done."


def read_tables(place):
    """Every row. A SQLite file is read from a copy, so that it is Tenure that meets what a crash left."""
    if isinstance(place, str):
        with psycopg.connect(place) as connection:
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            tables = _rows(connection, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
            columns = "SELECT table_name, column_name, data_type, is_nullable FROM information_schema.columns"
            tables["shape"] = connection.execute(f"{columns} WHERE table_schema = 'public'").fetchall()
            tables["shape"] += connection.execute("SELECT * FROM pg_indexes WHERE schemaname = 'public'").fetchall()
            return tables
    with tempfile.TemporaryDirectory() as folder:
        for path in place.parent.glob(f"{place.name}*"):
            shutil.copy(path, folder)
        with closing(sqlite3.connect(Path(folder, place.name))) as connection:
            tables = _rows(connection, "SELECT name FROM sqlite_master WHERE type = 'table'")
            tables["shape"] = connection.execute("SELECT name, sql FROM sqlite_master").fetchall()
            faults = (connection.execute(f"PRAGMA {each}_check").fetchall() for each in ("integrity", "foreign_key"))
            tables["damage"] = [row for rows in faults for row in rows if row != ("ok",)]
            return tables


def _rows(connection, listing):
    tables = defaultdict(list)
    for (name,) in connection.execute(listing).fetchall():
        cursor = connection.execute(f'SELECT * FROM "{name}"')
        names = [each[0] for each in cursor.description]
        tables[name] = [dict(zip(names, row, strict=True)) for row in cursor]
    return tables


def events(tables, kind):
    rows = sorted((each for each in tables["events"] if each["kind"] == kind), key=lambda each: each["at"])
    return [json.loads(each["payload"]) | {"run": each["run"]} for each in rows]


def chain_faults(tables, key_file):
    def mac(*parts):
        return hmac.digest(bytes.fromhex(key_file.read_text()), json.dumps(parts).encode(), "sha256").hex()

    for run in tables["runs"]:
        link = mac("origin", run["owner"], run["number"], run["id"], run["session"])
        for row in sorted((each for each in tables["events"] if each["run"] == run["id"]), key=lambda e: e["seq"]):
            digest = hashlib.sha256((row["salt"] + row["payload"]).encode()).hexdigest()
            link = mac("link", link, row["seq"], row["at"], row["kind"], row["version"], digest)
        if run["seal"] != mac("run", link, run["status"]):
            yield f"the chain of run {run['id']} is broken"
    for owner in tables["owners"]:
        if owner["seal"] != mac("owner", owner["owner"], sum(e["owner"] == owner["owner"] for e in tables["runs"])):
            yield "a run is missing"


class Work:
    """One piece, in a home and a workspace of its own. `tenure` runs a command there that nothing disturbs."""

    reach = 0  # the furthest point of a process at which it is broken
    most = 12  # times, after which it is left to finish
    lasting = ("events", "candidate_results", "skill_versions", "workflow_log")

    def __init__(self, home, workspace, url, tenure, chance):
        self.home, self.workspace, self.tenure, self.chance = home, workspace, tenure, chance
        self.place = url or home / "tenure.db"

    def prepare(self):
        pass

    def aim(self, tables):
        """The statement after which points are counted, and how far."""
        return "BEGIN IMMEDIATE|INSERT", self.reach

    def next(self, tables):
        """What its user would type now. Nothing once it is finished."""
        raise NotImplementedError

    def faults(self, tables, before, requests):
        """What is wrong after any process. `requests` are all that the model has had."""
        yield from (f"the database is damaged: {each}" for each in tables["damage"])
        yield from chain_faults(tables, self.home / "journal.key")
        for name in self.lasting:
            now, had = ({repr(row | {"state": ""}) for row in each[name]} for each in (tables, before))
            if had - now:
                yield f"a row of {name} was lost"
        results = {each["text"] for each in events(tables, "call_finished")}
        told = {each["content"] for one in requests for each in one["messages"] if each["role"] == "tool"}
        yield from (f"a result that the model was given was lost: {each[:80]}" for each in told - results)
        if any(count > 1 for count in Counter(_key(each) for each in events(tables, "call_finished")).values()):
            yield "a call has two results"
        yield from self._effect_faults(tables)

    def last_faults(self, tables):
        """What is wrong once it is finished."""
        yield from (f"run {each['id']} is left running" for each in tables["runs"] if each["status"] == "running")

    def effects(self):
        paths = (self.workspace / name for name in ("effects", "notes"))
        return [word for path in paths if path.exists() for word in path.read_text().replace(NOTES, "").split()]

    def is_in_doubt(self, tables):
        """Whether a call has had its effect, and has no result."""
        words = _words(tables)
        started, finished = (set(map(_key, events(tables, kind))) for kind in ("call_started", "call_finished"))
        return any(words.get(each) in self.effects() for each in started - finished)

    def _effect_faults(self, tables):
        words = _words(tables)
        found = Counter(word for word in self.effects() if word != "END")
        intended = {words.get(_key(each)) for each in events(tables, "call_started")}
        reported = {words.get(_key(each)) for each in events(tables, "call_finished") if each["outcome"] == "ok"}
        yield from (f"{word} happened {count} times" for word, count in found.items() if count > 1)
        yield from (f"{word} happened with no intent on record" for word in found if word not in intended)
        yield from (f"{word} was reported, and did not happen" for word in reported - {None} if word not in found)


def _words(tables):
    """Each call that changes anything leaves a word of its own."""
    words = {}
    for reply in events(tables, "replied"):
        for each in reply["message"]["calls"]:
            given = json.loads(each["arguments"])
            if text := given.get("new") or given.get("command", "").removeprefix("echo "):
                words[reply["run"], each["id"]] = text.split()[0].strip("'")
    return words


def _key(event):
    return event["run"], event["call_id"]


class Run(Work):
    """Half of the faults fall just after a call's intent, where an effect could be repeated."""

    reach = 120

    def aim(self, tables):
        return ("call_started", 25) if self.chance.random() < 0.5 else super().aim(tables)

    def prepare(self):
        (self.workspace / "notes").write_text(f"{NOTES}END\n")

    def next(self, tables):
        if not tables["runs"]:
            return ["run", "Append.", "--mode", "auto"]
        return None if tables["runs"][0]["status"] == "done" else ["resume"]

    def faults(self, tables, before, requests):
        yield from super().faults(tables, before, requests)
        if not ((notes := (self.workspace / "notes").read_text()).startswith(NOTES) and notes.endswith("END\n")):
            yield "a file is half written"

    def last_faults(self, tables):
        yield from super().last_faults(tables)
        if (len(events(tables, "call_finished")), events(tables, "run_ended")[-1]["output"]) != (3 * WORDS, "Done."):
            yield "the run did not do all of its work"


class Workflow(Work):
    reach, most = 220, 16

    def prepare(self):
        (self.workspace / "flow.yaml").write_text(FLOW)

    def next(self, tables):
        if not tables["workflow_runs"]:
            return ["workflow", "run", "flow.yaml", "--mode", "auto"]
        [head] = tables["workflow_runs"]
        if head["status"] != "waiting":
            return None if head["status"] == "done" else ["resume"]
        for row in tables["workflow_steps"]:
            if (step := json.loads(row["body"])).get("unknown") and step["status"] == "waiting":
                name, word = ("last",) * 2 if row["task"] == "last" else (f"each[{row['item']}]", "abc"[row["item"]])
                return ["workflow", "settle", head["id"], name, "done" if word in self.effects() else "again"]
        asked = [each["id"] for each in events(tables, "approval_requested")]
        return ["approve", asked[-1]] if len(asked) > len(events(tables, "approval_answered")) else ["resume"]

    def faults(self, tables, before, requests):
        yield from super().faults(tables, before, requests)
        if "last" in self.effects() and not events(tables, "approval_answered"):
            yield "a task ran before its approval"
        settled = len(re.findall("to run again|counted it done", str(tables["workflow_log"])))
        if settled != sum(each["action"] == "workflow settled" for each in events(tables, "administered")):
            yield "what a person settled is not in the audit trail once"

    def last_faults(self, tables):
        yield from super().last_faults(tables)
        if sorted(set(self.effects()) - {"word0"}) != ["a", "b", "c", "last"]:
            yield f"the workflow is done, with the effects {self.effects()}"
        if len(events(tables, "approval_answered")) != 1:
            yield "a question had to be answered again"


class Trial(Work):
    """A skill against its next version, which wins every case. Half of the faults fall around the verdict."""

    reach, most = 900, 20

    def prepare(self):
        for name, text in (("old", OLD), ("new", NEW)):
            (self.workspace / name).mkdir()
            (self.workspace / name / "SKILL.md").write_text(text)
        (self.workspace / "cases").mkdir()
        cases = ({"input": (word := f"word{letter * 3}"), "expected": word.upper()} for letter in "abcdefgh"[:CASES])
        (self.workspace / "cases/all.jsonl").write_text("\n".join(map(json.dumps, cases)))
        self.tenure("skills", "import", "old")

    def aim(self, tables):
        done = len(tables["candidate_results"])
        if done == CASES:
            return "BEGIN IMMEDIATE|INSERT|UPDATE", 60
        return ("INSERT INTO candidate_results", 25) if done == CASES - 1 else super().aim(tables)

    def next(self, tables):
        decided = any(each["state"] not in ("open", "probation") for each in tables["candidates"])
        return None if decided else ["skills", "trial", "style", "--candidate", "new", "--cases", "cases/all.jsonl"]

    def last_faults(self, tables):
        yield from super().last_faults(tables)
        tried = [json.loads(each["judgement"]) for each in tables["candidates"]]
        if (found := [(each["state"], each["cases"], each["wins"]) for each in tried]) != [("proven", CASES, CASES)]:
            yield f"the verdict is {found}"
        versions = [(e["version"], e["state"]) for e in tables["skill_versions"] if e["name"] == "style"]
        serving = [(each["version"], bool(each["removed"])) for each in tables["skills"] if each["name"] == "style"]
        if (sorted(versions), serving) != ([(1, "active"), (2, "proven")], [(2, False)]):
            yield f"the verdict was not applied once: {versions}, of which {serving} serves"
        if (self.home / "skills/style/SKILL.md").read_text() != NEW:
            yield "the skill's folder does not hold the winner"
        if [each["action"] for each in events(tables, "administered")].count("skill change proven") != 1:
            yield "the verdict is not in the audit trail once"


class Creation(Work):
    """The first command in a new home. `twin` is the same work, undisturbed."""

    reach, most, twin = 170, 4, None

    def aim(self, tables):
        return "", self.reach

    def next(self, tables):
        current = tables["alembic_version"] == [{"version_num": schema.REVISION}]
        return None if current and (self.home / "journal.key").exists() else ["audit", "verify"]

    def last_faults(self, tables):
        for name in {*tables, *self.twin}:
            if sorted(map(_plain, tables[name])) != sorted(map(_plain, self.twin[name])):
                yield f"{name} differs from that of a home that was left alone"


def _plain(row):
    """The order in which a table's constraints are declared varies."""
    return sorted(repr(row).replace(", \\n", "\\n").split("\\n"))


class Migration(Creation):
    """The first command in a home of an older schema, which holds as much of `source` as its tables can."""

    most = 6

    def fill(self, revision, source, keys):
        self.home.mkdir(0o700, exist_ok=True)
        for name, data in keys.items():
            (self.home / name).write_bytes(data)
        shared = isinstance(self.place, str)
        url = make_url(self.place).set(drivername="postgresql+psycopg") if shared else f"sqlite:///{self.place}"
        with (engine := create_engine(url)).begin() as connection:
            upgrade.migrate(connection, revision)
            (old := MetaData()).reflect(connection, only=lambda name, _: name in schema.metadata.tables)
            for table in old.sorted_tables:
                if rows := [{name: row[name] for name in table.c.keys()} for row in source[table.name]]:  # noqa: SIM118
                    connection.execute(table.insert(), rows)
        engine.dispose()
        self.reach = 25 + 6 * (int(schema.REVISION) - int(revision))
        self.original = read_tables(self.place)

    def aim(self, tables):
        return "BEGIN IMMEDIATE|pg_advisory", self.reach

    def faults(self, tables, before, requests):
        yield from chain_faults(tables, self.home / "journal.key")
        yield from (f"the database is damaged: {each}" for each in tables["damage"])
        if tables["alembic_version"] == self.original["alembic_version"]:
            for name, rows in self.original.items():
                if sorted(map(repr, rows)) != sorted(map(repr, tables[name])):
                    yield f"{name} is half migrated"

    def last_faults(self, tables):
        yield from super().last_faults(tables)
        if not 0 < len(tables["events"]) == len(self.original["events"]):
            yield "events were lost"
