"""`forget` really erases."""

import asyncio
import json
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import inspect

from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.memory import Memory
from tenure.core.messages import AssistantMessage
from tenure.core.model import Usage
from tenure.memory.eraser import Eraser, Nearness
from tenure.testing import call, reply
from tests.memory.support import found, jsonl, memory, sent
from tests.support import results, tenure, tenure_json, write_home

CODE = "QX7741203"
FACT = f"The user's passport number is {CODE}."


def everything(home):
    """Each row of each table, and each byte of each file."""
    system = System(announce=print)
    try:
        with system.database.read() as connection:
            tables = inspect(connection).get_table_names()
            rows = [str(connection.exec_driver_sql(f"SELECT * FROM {name}").all()) for name in tables]
    finally:
        asyncio.run(system.aclose())
    return b"".join(
        [*map(str.encode, rows), *(path.read_bytes() for path in home.rglob("*") if path.is_file())]
    ).lower()


def test_nothing_is_left_of_a_forgotten_fact_and_the_journal_still_verifies(say, home, database_url):
    task = f"Book the trip. My passport is {CODE}, remember that. I like window seats."
    first = say(task, call("remember", text=FACT, scope="profile"), f"Saved {CODE}. The trip is next.")
    write_home("history", f"\n# 2026-01-01\n+{task}\n\n# 2026-01-02\n+hello\n").chmod(0o600)
    say("Which passport number?", call("recall", query="passport"), call("search_sessions", query="passport"), CODE)
    [saved] = memory("ls", "/user/profile")["memories"]
    memory("add", f"The user's passport number is {CODE}B.", "--replaces", saved["path"])
    assert CODE.lower().encode() in everything(home)

    report = memory("forget", saved["id"])

    assert (report["memories"], report["versions"], report["warnings"]) == (1, 2, [])
    assert CODE.lower().encode() not in everything(home)
    assert found("passport") == []
    assert found("window seats", "--in", "/sessions")[0] == "Book the trip. [forgotten] I like window seats."
    assert (home / "history").read_text().count("+Book the trip. [forgotten] I like window seats.\n\n") == 1
    assert (home / "history").stat().st_mode & 0o077 == 0
    verified = tenure_json("audit", "verify")
    assert (verified["ok"], verified["amended"]) == (True, report["events"])
    later = say("Go on.", options=("--session", first["session"]))
    assert ("window seats" in sent(later["requests"][0]), CODE in json.dumps(later["requests"])) == (True, False)


async def test_it_reaches_the_users_messages_sent_or_waiting_and_nobody_elses(home, workspace, database_url):
    from tenure.app.services import notifying
    from tenure.app.users import accounts
    from tenure.gateways import Incoming, Place, line, managing, pairing, posting
    from tenure.store.gateways import Gateways
    from tenure.store.inbox import Inbox
    from tenure.store.mail import Letter

    async with System(announce=print) as system:
        draft = managing.draft(system, "discord", None, {"api": "http://127.0.0.1"})
        await managing.add(system, draft, {"token": "made-up-Hs73kP"}, check=False)
        accounts.add(system, "ann")
        for user, said in (("owner", FACT), ("ann", FACT.replace(".", ", says Ann."))):
            pairing.pair_sender(system, "discord", user, user)
            box = posting.Mailbox(system, Gateways(system.database).find("discord"), user, Place(user))
            box.say("short", f"Hello. {said}", title=said)
            line.arrive(box.post, [Incoming(id=user, sender=user, place=Place(user), text=said, quote=said)])
        box = posting.Mailbox(system, box.record, "owner", Place("owner"))
        box.say("long", "A line.\n" * 2000 + FACT)
        system.mail.send(Letter("some run", FACT))
        Inbox(system.database, "owner", "clerk").add("task", f"File this. {FACT}", str(workspace), {})
        await notifying.notify(system, "key", FACT, FACT, "")

        await asyncio.to_thread(lambda: memory("forget", memory("add", FACT)["id"]))

        assert posting.outgoing(box.post.pieces(owner="owner")[0]).text == "Hello. [forgotten]"
        assert box.post.data(box.post.pieces(owner="owner")[1]).endswith(b"A line.\n[forgotten]")
        assert "says Ann" in box.post.pieces(owner="ann")[0].body
        assert ["says Ann" in box.post.arrival(each).body for each in box.post.waiting()] == [False, True]
        if database_url:  # where the old rows stay in a table's file until it is vacuumed
            with system.database.read() as connection:
                swept = connection.exec_driver_sql("SELECT relname FROM pg_stat_user_tables WHERE vacuum_count > 0")
                assert {"notifications", "mail", "agent_inbox", "gateway_inbox", "gateway_outbox"} <= {*swept.scalars()}
    assert f"{CODE}.".lower().encode() not in await asyncio.to_thread(everything, home)


def test_a_database_too_large_to_rewrite_is_cleared_too_while_another_process_has_it_open(home, workspace, monkeypatch):
    from tenure.memory import forgetting

    monkeypatch.setattr("tenure.store.database.LARGEST_TO_REWRITE", 0)
    memory("add", "Tea is at four.")
    with closing(sqlite3.connect(home / "tenure.db")) as other:
        other.execute("SELECT count(*) FROM memories").fetchall()
        path = memory("add", FACT)["path"]
        system = System(announce=print)
        gone = forgetting.chosen(system.memory, [path], False)[path]
        forgetting.forget(system.memory, forgetting.plan(system.memory, gone))
        asyncio.run(system.aclose())
        assert (home / "tenure.db-wal").stat().st_size == 0
    assert CODE.lower().encode() not in everything(home)


def test_an_amended_event_cannot_be_edited_and_forgetting_launders_no_edit(say, home):
    say(f"Keep this. {FACT}", call("remember", text=FACT), "Saved.")
    say(f"Pay 10 euros. {FACT}")

    def edit(old, new):
        with closing(sqlite3.connect(home / "tenure.db")) as database, database:
            database.execute("UPDATE events SET payload = replace(payload, ?, ?)", (old, new))

    edit("Pay 10", "Pay 99")
    memory("forget", FACT)
    assert len(tenure_json("audit", "verify", code=1)["problems"]) == 1
    edit("Keep this", "Drop this")
    assert len(tenure_json("audit", "verify", code=1)["problems"]) == 2


def test_what_a_run_did_is_never_rewritten_and_the_user_is_told(say):
    saved = memory("add", text := 'Zoë says "hello" to cats.')
    run = say("Write it down.", call("write_file", path="id.txt", content=text), "Done.", options=("--mode", "auto"))
    [warning] = memory("forget", saved["path"])["warnings"]
    assert run["run"] in warning
    assert "to cats" in tenure("runs", "export", run["run"]).stdout


def test_the_model_can_forget_only_with_approval_whatever_the_mode_and_rules(say, model, home):
    saved = memory("add", FACT)
    write_home("policy.yaml", "- allow: forget\n")
    step = call("call_tool", name="forget", arguments={"memories": [saved["text"]]})
    [question] = say("Forget my passport.", step, options=("--mode", "auto"), code=3)["approvals"]
    assert FACT in question["preview"]
    assert found("passport") == [FACT]
    model.add("It is gone.")
    assert tenure_json("approve", question["id"])["status"] == "done"
    assert results(model.requests[-1])[0].startswith("Erased. Memories: 1")
    assert CODE.lower().encode() not in everything(home)


def test_a_rule_can_hold_memories_against_erasing(workspace):
    saved = memory("add", FACT)
    write_home("policy.yaml", "- deny: forget\n")
    done = tenure("memory", "forget", saved["path"])
    assert (done.returncode, "deny" in done.stderr, found("passport")) == (1, True, [FACT])


def test_a_whole_conversation_can_be_forgotten(say, home):
    session = say("My quarrel with Zebulon worries me.", "Talk to Zebulon calmly. Done.")["session"]
    say("What next?", call("search_sessions", query="quarrel"), "Billing is done except refunds.")
    assert "--recursive" in memory("forget", f"/sessions/assistant/{session}", code=2)["error"]
    memory("forget", f"/sessions/assistant/{session}", "-r")
    assert b"zebulon" not in everything(home)
    assert len(memory("ls", "/sessions/assistant")["folders"]) == 1
    assert found("billing", "--in", "/sessions")[0] == "Billing is done except refunds."


def test_nothing_is_erased_if_one_name_is_wrong(workspace):
    memory("import", jsonl(workspace / "a.jsonl", {"id": 1, "text": "Tea is at four."}))
    assert "nothing was erased" in memory("forget", "1", "2", code=2)["error"]
    assert memory("forget", "1")["memories"] == 1


def test_forgetting_that_fails_on_a_copy_can_be_finished(workspace, home):
    fact = "My locker code is 48213."
    memory("add", fact)
    (home / "history").mkdir()
    assert tenure("memory", "forget", fact).returncode != 0
    (home / "history").rmdir()
    write_home("history", f"+{fact}\n")
    memory("forget", fact)
    assert (home / "history").read_text() == "+[forgotten]\n"


def test_a_duplicate_that_was_merged_away_goes_too(workspace, home):
    old = memory("add", "The user has no passport.")
    memory("add", FACT)
    memory("add", FACT, "--replaces", old["path"])
    memory("forget", old["path"])
    assert CODE.lower().encode() not in everything(home)


@pytest.mark.parametrize(
    ("text", "session", "left"),
    [
        ("Hi. The user's dog is called Biscuit! Bye.", "", "Hi. [forgotten] Bye."),
        ("my DOG is called biscuit\nand so on", "", "[forgotten]\nand so on"),
        ("My sister is vegetarian. Vegetarian!", "", "My sister is vegetarian. [forgotten]"),
        ("Walk the dog. Biscuit.", "knows-another", "Walk the dog. Biscuit."),
        ("Walk the dog. Biscuit. Buy dog biscuits today.", "seen", "Walk the dog. [forgotten] Buy dog biscuits today."),
        ("Walk the dog. Is Biscuit a big dog?", "near", "Walk the dog. [forgotten]"),
        ("- [/user/0a1b2c3d, 2026-01-01] The use…", "", "[forgotten]"),
    ],
)
def test_only_sentences_that_state_it_are_erased(text, session, left):
    dog = Memory(folder="/user", name="0a1b2c3d", text="The user's dog is called Biscuit.")
    diet = Memory(folder="/user", name="b", text="The user is vegetarian.")
    eraser = Eraser({dog: {"seen": Nearness.SEEN, "near": Nearness.NEAR}, diet: {"knows-another": Nearness.NEAR}})
    assert eraser.text(text, session) == left


def test_the_sentence_that_a_fact_came_from_goes_and_a_dry_run_shows_it_first(say):
    save = call("remember", text="The user was diagnosed with diabetes in 2020.")
    say("Fix the failing test in parser.py. I have diabetes.", save, "The test passes.")
    [saved] = memory("ls", "/user")["memories"]
    assert memory("forget", saved["id"], "--dry-run")["sentences"] == ["I have diabetes."]
    assert len(found("diabetes")) == 1
    memory("forget", saved["id"])
    assert found("parser", "--in", "/sessions")[0] == "Fix the failing test in parser.py. [forgotten]"


def test_forks_and_conversations_that_had_it_in_their_profile_are_cleared(say, model, home):
    run = say(f"Mine is {CODE}, keep it.", call("remember", text=FACT, scope="profile"), "Kept.")["run"]
    model.add(f"Got {CODE}.")
    tenure_json("runs", "fork", run, "--step", "1")
    say("What do I type in the visa form?", f"Type {CODE} there.")
    memory("forget", FACT)
    assert CODE.lower().encode() not in everything(home)


def test_an_import_that_was_corrected_into_another_folder_keeps_its_history_and_goes_whole(workspace, home):
    memory("import", jsonl(workspace / "a.jsonl", {"id": 1, "text": FACT}))
    moved = memory("add", "The user has no passport.", "--replaces", "1", "--to", "/user/profile")
    assert [each["version"] for each in memory("history", moved["path"])] == [1, 2]
    memory("forget", moved["path"])
    assert CODE.lower().encode() not in everything(home)


def test_postgresql_keeps_no_sample_of_it(say, new_postgres_database, monkeypatch):
    import psycopg

    monkeypatch.setenv("TENURE_DATABASE_URL", url := new_postgres_database())
    memory("add", "Tea is at four.")
    say(FACT, call("remember", text=FACT), "Kept.")
    with psycopg.connect(url, autocommit=True) as database:
        database.execute("ANALYZE")
        samples = str(
            database.execute("SELECT histogram_bounds::text, most_common_vals::text FROM pg_stats").fetchall()
        )
    assert ("run_started" in samples, CODE in samples) == (True, False)


def test_a_run_that_waits_is_named_and_cannot_store_the_gap(say, model):
    saved = memory("add", FACT)
    steps = reply("", call("write_file", path="a", content=""), call("remember", text=FACT))
    parked = say(f"Write a. {FACT}", steps, code=3)
    assert parked["run"] in memory("forget", saved["path"])["warnings"][0]
    model.add("Done.")
    tenure_json("approve", parked["approvals"][0]["id"])
    assert memory("export") == []


def test_summaries_signed_copies_and_structured_answers_are_cleared():
    erase = Eraser({Memory(folder="/user", name="a", text=FACT): {}}).event
    signed = ev.Replied(AssistantMessage("Ok.", thinking=FACT, native={"parts": [FACT]}), Usage())
    assert erase(signed).message == AssistantMessage("Ok.", thinking="[forgotten]")
    assert CODE not in str(erase(ev.Compacted("summarise", {}, 3, f"So far: {FACT}", FACT)))
    answer = erase(ev.RunEnded("answered", json.dumps({"note": FACT, "n": 1})))
    assert json.loads(answer.output) == {"note": "[forgotten]", "n": 1}
