"""One block of each type, and the two sides of a conversation that has a canvas."""

import json

from tenure.app import launch, preparing
from tenure.app.canvas import board, forms
from tenure.app.live import Surface
from tenure.testing import call
from tests.support import results

CHART = {
    "type": "chart",
    "title": "Sales",
    "kind": "bar",
    "x": ["Jan", "Feb", "Mar"],
    "series": [{"name": "North", "y": [10, 40, 20]}, {"name": "South", "y": [5, None, 30]}],
}
TABLE = {
    "type": "table",
    "title": "Hosts",
    "columns": ["host", {"name": "load", "editable": True, "max": 100}, {"name": "owner", "editable": True}],
    "rows": [["web-10", 72, "Ada"], ["web-9", 8, "Grace"], ["db-1", 95.5, None], ["db-2", None, "Ada"]],
}
FORM = {
    "type": "form",
    "title": "Sign-up",
    "fields": [
        {"name": "email", "label": "Email", "type": "email", "required": True},
        {"name": "seats", "label": "Seats", "type": "integer", "min": 1, "value": 2},
        {"name": "plan", "label": "Plan", "options": ["Free", "Team"]},
    ],
}
DOCUMENT = {"type": "document", "title": "Notes", "text": "# Plan\n\nShip on Monday.\n\nTell the team."}
STATUS = {"type": "status", "title": "Deploy", "items": [{"label": "Build", "state": "ok", "value": "41 s"}]}


def present(id, block, **more):
    return call("canvas_present", id=id, block=block, **more)


def asking(id="signup", form=FORM):
    return [present(id, form), call("canvas_wait", id=id)]


def news(request):
    """By block, from the note that came with this request."""
    last = request["messages"][-1]
    inside = last["content"].partition("<canvas>")[2].partition("</canvas>")[0] if last["role"] == "user" else ""
    return {each["id"]: each for each in (json.loads(line) for line in inside.split("\n") if line.startswith("{"))}


class Talk:
    def __init__(self, system, model):
        self.system, self.model, self.session = system, model, None

    async def turn(self, *steps, text="Go on.", change=lambda settings: settings):
        self.model.add(*steps)
        settings = change(await preparing.prepare(self.system, self.system.workspace))
        result = await (await launch.start(self.system, Surface(), text, settings, self.session)).done
        self.session = result.session
        return result

    async def does(self, *calls, meanwhile=lambda: None):
        """The last call's result. `meanwhile` happens once the model has been told the news."""
        await self.turn(lambda _: (meanwhile(), list(calls))[1], "Done.")
        return results(self.model.requests[-1])[-1]

    def block(self, id):
        return board.get(self.system, self.session, id)

    def types(self, id, values, seen=None, tab="one"):
        seen = self.block(id).revision if seen is None else seen
        return board.edit(self.system, self.session, id, {key: (each, seen) for key, each in values.items()}, tab)

    def looks(self, id, **view):
        return board.edit(self.system, self.session, id, {}, view=view).block

    def submits(self, id):
        return forms.submit(self.system, self.session, id, self.block(id).revision)

    async def hands_over(self, id, *steps):
        self.model.add(*steps)
        launched = await forms.hand_over(self.system, Surface(), self.session, id)
        return launched and await launched.done
