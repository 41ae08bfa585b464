"""Telegram against the shared contract; and, on the same server, what Tenure does alike for every gateway."""

import asyncio
import json
import os
import threading
import time
from contextlib import chdir
from dataclasses import replace
from unittest import mock

import httpx
import pytest

from tenure import InputError
from tenure.app import approvals, launch
from tenure.app.live import Surface
from tenure.app.services import notifying
from tenure.app.services.schedules import keeping
from tenure.app.users import accounts
from tenure.gateways import managing, pairing
from tenure.testing import call, fail
from tests.gateways import telegram
from tests.gateways.forked import Forked, refusing
from tests.gateways.standins import HANG_UP, RefusedError
from tests.support import tenure_json, until
from tests.trials.making import hire


def texts(bench, chat):
    return [each.text for each in bench.platform.posted(chat) if not each.text.startswith("Working")]


def elsewhere(bench, task, session=None):
    """A run such as the terminal or the web would begin. The server's worker carries it."""

    async def begin():
        settings = bench.system.settings(bench.workspace, bench.model.name)
        return await (await launch.start(bench.system, Surface(), task, settings, session, queued=True)).done

    result = until(lambda: _unless_busy(begin))
    until(lambda: bench.system.journal.run(result.run).status != "running")
    return result


def _unless_busy(begin):
    try:
        return asyncio.run(begin())
    except InputError as error:
        assert "at work" in str(error)


def session_of(bench, word, user="owner"):
    return next(each.session for each in bench.system.acting_for(user).journal.runs() if word in each.task)


class TestTelegram(Forked):
    kind = "telegram"

    def stand_in(self, address):
        platform = telegram.Telegram()
        platform.options["group_tools"] = "write_file"  # so that there is something to approve
        return platform

    def member(self, name, **more):
        accounts.add(self.bench.system, name, **more)
        return self.bench.pair(name)

    def test_a_piece_whose_markup_is_refused_is_sent_as_plain_text(self):
        bench, sender = self.bench, self.bench.pair()
        refusal = telegram.refusal(400, "Bad Request: can't parse entities: Unsupported start tag")
        with refusing(bench, lambda given: "second" in given and "HTML" in given, refusal):
            bench.ask(sender, f"**first** {'x' * 3000}\n\n**second** {'y' * 3000}")
            bench.hears(sender, "second")
        assert [each[:10] for each in texts(bench, sender)] == ["first xxxx", "**second**"]

    def test_a_rate_limit_pauses_that_chat_alone_and_it_goes_on_at_the_unsent_piece(self):
        bench, sender, other = self.bench, self.bench.pair(), self.bench.pair()
        with refusing(bench, lambda given: "bbbb" in given, telegram.refusal(429, "Too Many", retry_after=1)) as met:
            bench.ask(sender, "\n\n".join(letter * 3000 for letter in "abc"))
            bench.hears(sender, "cccc")
        assert met and [each[0] for each in texts(bench, sender)] == ["a", "b", "c"]
        pause = telegram.refusal(429, "Too Many", retry_after=1)
        with refusing(bench, lambda given: "typing" in given and other in given, pause) as met:
            bench.ask(other, lambda _: until(lambda: met) and "After a pause.")
            bench.hears(other, "After a pause.")
        assert texts(bench, other) == ["After a pause."]
        with refusing(bench, lambda given: "Held." in given, telegram.refusal(429, "Too Many", retry_after=1000)):
            bench.ask(sender, "Held.")
            until(lambda: any(each.chat == sender and each.due > time.time() + 900 for each in self.post.heads()))
        before = len(bench.platform.requests)
        word = bench.ask(sender, "Behind it.")
        until(lambda: bench.requests(word) and len(self.post.pieces(chat=sender, state="pending")) == 2)
        bench.ask(other, "Not held.")
        bench.hears(other, "Not held.")
        assert not [each for each in bench.platform.requests[before:] if each.fields.get("chat_id") == sender]

    def test_an_unknown_outcome_is_resent_twice_with_a_mark_and_then_goes_to_the_inbox(self):
        bench, sender = self.bench, self.bench.pair()
        with refusing(bench, lambda given: "Doubtful." in given, RefusedError(0, HANG_UP), times=99) as met:
            bench.ask(sender, "Doubtful.")
            until(lambda: self.post.pieces(chat=sender, state="failed"))
        assert ["Sent again" in each.fields["text"] for each in met] == [False, True, True]
        [alert] = [each for each in notifying.outbox(bench.system).unread(50) if "Doubtful." in each.text]
        assert alert.title == "Not delivered"
        bench.ask(sender, "The next one.")
        bench.hears(sender, "The next one.")

    def test_progress_names_the_call_and_its_button_stops_only_that_run(self):
        bench, sender, gate = self.bench, self.bench.pair(), threading.Event()
        try:
            bench.ask(sender, call("search_files", pattern="needle"), lambda _: gate.wait(90) and "Too late.")
            stop = bench.hears(sender, "step 1: search_files needle").buttons["Stop"]
            bench.platform.press(sender, "/stop 0123456789ab")
            bench.hears(sender, "Nothing is at work")
            bench.platform.press(sender, stop)
            until(lambda: [each.text for each in bench.platform.posted(sender)][1:] == ["Stopped."])
        finally:
            gate.set()
        assert any(each.path.endswith("/sendChatAction") for each in bench.platform.requests)

    def test_a_group_gets_nothing_private_and_its_members_none_of_each_others_rights(self):
        bench, platform, owner, ann = self.bench, self.bench.platform, self.bench.pair(), self.member("ann")
        stranger, group = platform.new_sender(), "-501"
        (bench.workspace / "AGENTS.md").write_text("The project is Nightjar.")
        (bench.system.home / "persona.md").write_text("Call me Nightjar.")
        bench.system.vault.put("NIGHTJAR_KEY", "made-up-Hs73kPa9Qe")
        bench.ask(owner, call("remember", text="My codeword is nightjar.", scope="profile"), "Noted.")
        bench.hears(owner, "Noted.")
        private = bench.ask(owner, "In private.")
        bench.hears(owner, "In private.")
        assert "codeword is nightjar" in bench.requests(private)[0]

        platform.say(owner, unaddressed := bench.task("Never."), group=group)
        word = bench.task(call("recall", query="codeword"), call("write_file", path="note.txt", content="x"), "Done.")
        platform.say(owner, f"@Tenure_Test_Bot what is my codeword? {word}", group=group)
        approve = bench.hears(group, "note.txt").buttons["Approve"]
        assert all("nightjar" not in each.lower() for each in bench.requests(word))
        assert [each["function"]["name"] for each in json.loads(bench.requests(word)[0])["tools"]] == ["write_file"]

        for sender in (ann, stranger):
            platform.press(sender, approve, group=group)
        platform.press(owner, approve)  # the right sender, in another conversation
        platform.say(ann, "/stop@tenure_test_bot", group=group)
        platform.say(owner, "/sessions@tenure_test_bot", group=group)
        for chat, text in (group, "not put to you"), (owner, "not put to you"), (group, "Write to me privately"):
            bench.hears(chat, text)
        bench.hears(group, "Nothing is at work")
        bench.hears(group, "Ask me in a private chat")
        assert approve.split()[1] in [request.id for _, request in approvals.waiting(bench.system)]
        assert not bench.times(group, "pairing code") and not bench.requests(unaddressed)

        platform.say(ann, f"@tenure_test_bot {(anns := bench.task('For Ann.'))}", group=group)
        bench.hears(group, "For Ann.")
        assert word not in bench.requests(anns)[0] and session_of(bench, anns, "ann").startswith("group-")

        elsewhere(bench, f"A private aside. {bench.task('Aside.')}", session_of(bench, word))
        platform.say(owner, f"@tenure_test_bot {(back := bench.task(fail(400, 'nightjar')))}", group=group)
        bench.hears(group, "That did not work")
        assert "private aside" not in bench.requests(back)[0] and not bench.times(group, "nightjar")

    def test_a_conversation_moves_in_and_out_but_not_to_another_user(self):
        bench, sender, bob = self.bench, self.bench.pair(), self.member("bob")
        begun = elsewhere(bench, f"Plan the trip {bench.task('Go to Oslo.')}")
        bench.platform.say(bob, f"/resume {begun.session}")
        bench.hears(bob, "There is no conversation")
        bench.platform.say(sender, "/sessions")
        bench.hears(sender, f"/resume {begun.session} Plan the trip")
        bench.platform.say(sender, f"/resume {begun.session}")
        word = bench.ask(sender, "By train.")
        bench.hears(sender, "By train.")
        assert "Go to Oslo." in bench.requests(word)[0]
        bench.platform.say(sender, "/status")
        bench.hears(sender, f"tenure --session {begun.session}")
        elsewhere(bench, later := bench.task("Not for the chat."), begun.session)
        assert "By train." in bench.requests(later)[0]
        bench.platform.say(sender, "/new")
        fresh = bench.ask(sender, "Afresh.")
        bench.hears(sender, "Afresh.")
        assert session_of(bench, fresh) != begun.session and not bench.times(sender, "Not for the chat.")

    def test_a_request_for_a_role_is_answered_by_its_holder_and_the_answer_reaches_the_asker(self):
        bench, cara, vic = self.bench, self.member("cara"), self.member("vic", role="viewer", approves=["ciso"])
        (policy := bench.system.acting_for("cara").home / "policy.yaml").write_text("- ask: write_file\n  role: ciso\n")
        bench.ask(cara, call("write_file", path="plan.txt", content="x"), "Written.")
        request = bench.hears(cara, "the role `ciso`")
        assert list(request.buttons) == ["Deny"]
        bench.platform.press(cara, request.buttons["Deny"].replace("deny", "approve"))
        bench.hears(cara, "which you don't have")
        bench.ask(vic, "Never.")
        bench.hears(vic, "A viewer can look")
        bench.hears(vic, "cara needs your approval as ciso")
        shown = bench.hears(vic, "The assistant, for cara, asks")
        bench.platform.say(vic, "/approvals")
        until(lambda: bench.times(vic, "The assistant, for cara, asks") == 2)
        bench.platform.press(vic, shown.buttons["Approve"])
        bench.hears(cara, "Written.")
        until(lambda: shown.text.endswith("Approved.") and not shown.buttons)
        assert (bench.system.acting_for("cara").workspace / "plan.txt").exists()

        policy.write_text("- deny: read_file(path:plan.txt)\n")
        word = bench.ask(cara, call("send_file", path="plan.txt"), "Refused.")
        bench.hears(cara, "Refused.")
        assert "refused in every mode" in bench.requests(word)[1]
        assert not any(each.files for each in bench.platform.posted(cara))

    def test_a_schedule_delivers_and_only_its_tool_silences_it(self):
        bench, dee = self.bench, self.member("dee")
        me = bench.system.acting_for("dee")
        for steps in ([call("nothing_to_report")], ["NO_REPLY is a token. 1. Emus. 2. Okapis."]):
            wishes = keeping.Wishes(when="in 1 hour", task=bench.task(*steps), deliver="chat", model=bench.model.name)
            keeping.add(me, schedule := keeping.draft(me, wishes, me.workspace, time.time()))
            with keeping.store(me).changing(schedule.id) as change:
                change.put(replace(change.schedule, next=time.time()))
            until(lambda: keeping.store(me).history(schedule.id, 1, ["done", "nothing_to_report"]))
        bench.hears(dee, "2. Okapis.")
        assert len(bench.platform.posted(dee)) == 1
        word = bench.ask(dee, "They are shy.")
        bench.hears(dee, "They are shy.")
        assert "2. Okapis." in bench.requests(word)[0]
        with pytest.raises(InputError, match="You have not written"):
            notifying.destination(me, f"chat:{bench.pair()}", me.workspace)

    def test_a_workflow_and_a_hook_deliver(self):
        bench, sender = self.bench, self.bench.pair()
        flow = f"name: build\ntasks:\n  - id: tell\n    notify: {{text: It is green., to: 'chat:{sender}'}}\n"
        (bench.workspace / "build.yaml").write_text(flow)
        hooks = bench.system.home / "hooks.yaml"
        hooks.write_text(
            f"- name: tell\n  on: run_stop\n  status: failed\n  notify: A run failed.\n  to: 'chat:{sender}'\n"
        )
        try:
            with mock.patch.dict(os.environ, bench.environ, clear=True), chdir(bench.workspace):
                tenure_json("workflow", "run", "build.yaml", "--queue", "--allow", f"notify(host:{sender})")
            bench.hears(sender, "It is green.")
            bench.ask(sender, fail(400, "Out of order"))
            bench.hears(sender, "That did not work")
            bench.hears(sender, "A run failed.")
        finally:
            hooks.unlink()

    def test_a_message_that_is_refused_leaves_no_file_behind(self):
        bench, sender = self.bench, self.bench.pair()
        (hooks := bench.system.home / "hooks.yaml").write_text("- {name: shut, on: prompt, run: exit 1}")
        try:
            bench.ask(sender, files={"unwanted.txt": b"text"})
            bench.hears(sender, "The prompt was refused")
        finally:
            hooks.unlink()
        assert [*bench.workspace.rglob("unwanted*"), *bench.system.home.rglob("unwanted*")] == []

    def test_a_specialist_says_what_it_left_in_its_copy(self):
        bench, eve = self.bench, self.member("eve")
        hire(bench.system.acting_for("eve"), "scribe", "student")
        bench.platform.say(eve, "", sticker={})
        bench.hears(eve, "only text and files")
        bench.platform.say(eve, "/NEW Scribe")
        bench.ask(eve, call("write_file", path="note.txt", content="x"), "Noted.")
        assert "apply" in bench.hears(eve, "Noted.").text

    def test_nothing_more_goes_to_a_sender_who_is_unpaired_in_mid_run(self):
        bench, sender, gate = self.bench, self.bench.pair(), threading.Event()
        word = bench.ask(sender, lambda _: gate.wait(90) and "Private words.")
        until(lambda: bench.requests(word))
        pairing.unpair(bench.system, "chat", sender)
        gate.set()
        until(lambda: any(word in each.task for each in bench.system.journal.runs(status=["done"])))
        bench.platform.say(sender, "/status")
        bench.hears(sender, "pairing code")
        assert not bench.times(sender, "Private words.")

    def test_another_poller_shows_as_a_conflict_and_loses_no_message(self):
        bench, sender = self.bench, self.bench.pair()

        def is_shown():
            httpx.post(f"{bench.platform.url}/bot{telegram.TOKEN}/getUpdates", json={}, verify=False)
            return "terminated by other getUpdates" in managing.listed(bench.system)[0].trouble

        until(is_shown)
        bench.ask(sender, "Still here.")
        bench.hears(sender, "Still here.")
        assert managing.listed(bench.system)[0].trouble.startswith("Conflict: another program")
