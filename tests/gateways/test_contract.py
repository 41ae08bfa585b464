"""Each built-in gateway against the shared contract, and against what only its platform does."""

from tests.gateways import discord, mail, slack, telegram, webhook
from tests.gateways.forked import Forked


class TestTelegram(Forked):
    kind = "telegram"

    def stand_in(self, address):
        return telegram.Telegram()


class TestSlack(Forked):
    kind = "slack"

    def stand_in(self, address):
        return slack.Slack()


class TestDiscord(Forked):
    kind = "discord"

    def stand_in(self, address):
        return discord.Discord()


class TestEmail(Forked):
    kind = "email"

    def stand_in(self, address):
        return mail.Mail()


class TestWebhook(Forked):
    kind = "webhook"

    def stand_in(self, address):
        return webhook.Caller(address)
