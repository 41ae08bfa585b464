"""The built-in gateways against the shared contract. Each class also uses its server for what only it does.

Telegram's are in test_telegram.py.
"""

import json
import time

import httpx

from tenure.gateways import managing
from tenure.testing import call
from tests.gateways import discord, mail, slack, webhook
from tests.gateways.forked import Forked, refusing
from tests.support import until

TABLE = "| Fruit | Count |\n|---|---|\n| apple | 3 |\n| `fig` | 12 |"


class TestSlack(Forked):
    kind = "slack"

    def stand_in(self, address):
        return slack.Slack()

    def test_a_mention_that_comes_as_two_events_and_again_later_is_answered_once_in_its_thread(self):
        bench, sender, platform = self.bench, self.bench.pair(), self.bench.platform
        platform.say(sender, unaddressed := bench.task("Never."), channel="C1")
        root = platform.say(sender, f"@bot {(word := bench.task('Once.'))}", channel="C1")
        bench.hears("C1", "Once.")
        platform.redeliver()
        platform.say(sender, f"@bot {(later := bench.task('Again.'))}", channel="C1", thread_ts=root)
        bench.hears("C1", "Again.")
        until(lambda: [(e.text, e.thread) for e in platform.posted("C1")] == [("Once.", root), ("Again.", root)])
        assert bench.requests(word) == [bench.requests(word)[0], *bench.requests(later)]
        assert not bench.requests(unaddressed)

    def test_blocks_that_are_refused_with_ok_false_go_as_plain_sections(self):
        bench, sender = self.bench, self.bench.pair()
        text = f"<!channel> {TABLE}\n\n{'word ' * 700}End."
        with refusing(bench, lambda given: "End." in given and "markdown" in given, slack.refusal("invalid_blocks")):
            bench.ask(sender, text)
            posted = bench.hears(sender, "End.")
        assert posted.text == text.replace("<!", "<\u200b!")
        assert [each["type"] for each in json.loads(posted.given["blocks"])] == ["section", "section"]
        assert posted.given["unfurl_links"] == "false"

    def test_the_token_is_not_sent_to_an_external_file_and_a_refresh_reconnects(self):
        bench, sender, platform = self.bench, self.bench.pair(), self.bench.platform
        (old := platform.lines[-1]).send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))
        until(lambda: platform.lines and old not in platform.lines)
        file = {"name": "a.txt", "url_private_download": f"{bench.model.url}/models"}
        platform.say(sender, word := bench.task("Never."), shared=[file])
        bench.hears(sender, "it is not stored in Slack. Nothing was run")
        assert not bench.requests(word)


class TestDiscord(Forked):
    kind = "discord"

    def stand_in(self, address):
        return discord.Discord()

    def test_in_a_server_it_answers_a_mention_pings_nobody_and_aligns_a_table(self):
        bench, sender, platform = self.bench, self.bench.pair(), self.bench.platform
        platform.say(sender, unaddressed := bench.task("Never."), channel="61")
        platform.say(
            sender, f"@bot {(robot := bench.task('Never.'))}", channel="61", author={"id": sender, "bot": True}
        )
        above = {"author": {"id": "3"}, "content": "The moon is cheese."}
        word = bench.task(f"@everyone\n\n{TABLE}")
        platform.say(sender, f"@bot {word}", channel="61", type=19, referenced_message=above)
        posted = until(lambda: [each for each in platform.chats["61"] if "Fruit" in each.text])[0]
        assert posted.text == "@everyone\n\n```\nFruit  Count\n-----  -----\napple  3\nfig    12\n```"
        assert (posted.given["allowed_mentions"], posted.given["flags"]) == ({"parse": []}, 4)
        assert "The moon is cheese." in bench.requests(word)[0]
        assert not bench.requests(unaddressed) + bench.requests(robot)

    def test_what_came_between_two_sockets_is_read_from_the_channel(self):
        bench, sender, platform = self.bench, self.bench.pair(), self.bench.platform
        bench.ask(sender, "Before.")
        bench.hears(sender, "Before.")
        platform.lines.pop().send(json.dumps({"op": 7}))
        bench.ask(sender, "Between.")
        bench.hears(sender, "Between.")


class TestEmail(Forked):
    kind = "email"

    def stand_in(self, address):
        return mail.Mail()

    def test_a_from_line_alone_is_no_identity_and_a_bad_mail_blocks_no_other(self):
        bench, sender, platform = self.bench, self.bench.pair(), self.bench.platform
        platform.store(b"From: <@>\r\nTo: (\r\nContent-Type: multipart/mixed\r\n\r\n\xff")
        platform.store(mail.letter(sender, forged := bench.task("Never."), verdict=[]).as_bytes())
        real = mail.letter(sender, bench.task("Proved."), Message_ID="<real@x>", Reply_To="thief@else.example")
        platform.store(real.as_bytes())
        answer = bench.hears(sender, "Proved.").given
        assert (answer["Subject"], answer["In-Reply-To"], answer["To"]) == ("Re: Errands", "<real@x>", sender)
        assert answer["Auto-Submitted"] == "auto-replied"
        assert not bench.requests(forged) and len(platform.posted(sender)) == 1
        until(lambda: f"mail from {sender}: it was verified by nobody" in managing.listed(bench.system)[0].trouble)

    def test_a_greylisted_answer_is_sent_later_and_once(self):
        bench, sender, platform = self.bench, self.bench.pair(), self.bench.platform
        platform.verdict = "451 Try again later"
        try:
            bench.ask(sender, "At last.")
            until(lambda: any("451" in each.error for each in self.post.heads()))
        finally:
            platform.verdict = "250 OK"
        assert bench.hears(sender, "At last.").text.strip() == "At last."


class TestWebhook(Forked):
    kind = "webhook"

    def stand_in(self, address):
        return webhook.Caller(address)

    def test_only_a_fresh_and_rightly_signed_message_is_taken(self):
        bench = self.bench
        body = json.dumps({"text": (word := bench.task("Never."))}).encode()
        refused = [
            (403, {}, body),
            (403, webhook.signed("a", body, key=b"another key of some length"), body),
            (403, webhook.signed("a", body), body + b" "),
            (403, webhook.signed("a", body) | {"webhook-id": "b"}, body),
            (403, webhook.signed("a", body, time.time() - 400), body),
            (403, webhook.signed("tenure_0a", body), body),
            (403, {"x-hub-signature-256": webhook.github_signature(body)}, body),
            *((400, webhook.signed("a", bad), bad) for bad in (b"{", b"[]", b"{}", b'{"txt": "x"}', b"\xff")),
        ]
        with httpx.Client(base_url=f"http://127.0.0.1:{bench.port}/api/webhooks/", verify=False) as client:
            for status, headers, content in refused:
                assert client.post("chat", content=content, headers=headers).status_code == status, (headers, content)
            assert client.post("other", content=body, headers=webhook.signed("a", body)).status_code == 404
        assert not bench.requests(word) and not self.post.waiting()

    def test_with_a_prompt_any_signed_body_is_data_and_never_a_command(self):
        bench = self.bench
        word = bench.task(call("write_file", path="from-hook.txt", content="x"))
        self.add("webhook", "github", {"prompt": f"Triage {word}"}, bench.platform.secrets)
        body = json.dumps({"text": "/stop", "issue": "It crashes"}).encode()
        address, headers = f"http://127.0.0.1:{bench.port}/api/webhooks/github", {}
        headers["X-Hub-Signature-256"] = webhook.github_signature(body)
        answers = [httpx.post(address, content=body, headers=headers, verify=False) for _ in range(2)]
        assert answers[0].status_code == 202 and answers[0].json() == answers[1].json()
        [run] = until(lambda: [each for each in bench.system.journal.runs(status=["waiting"]) if word in each.task])
        assert run.task == f"Triage {word}" and "It crashes" in bench.requests(word)[0]
