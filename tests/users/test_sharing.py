import pytest

from tenure.app import skills
from tenure.app.agents import hiring
from tenure.app.agents.positionfile import Given
from tenure.app.services.workflows import library, starting
from tenure.app.users import accounts, sharing
from tenure.app.users.shareable import READERS
from tenure.core.errors import ConflictError, ForbiddenError, InputError, NotFoundError
from tenure.skills.drafts import prepare
from tests.users.acting import remember, skill, user

pytestmark = pytest.mark.anyio


def write(system, kind, name, text):
    if kind == "skill":
        skills.library(system).add(prepare(skill(name, text), name))
    elif kind == "specialist" and system.staff.find(name):
        hiring.edit(system, name, Given({"charter": text}), None)
    elif kind == "specialist":
        hiring.hire(system, name, Given({"charter": text, "grants": "web_fetch"}), None, None)
    elif kind == "workflow":
        flow = f"name: {name}\nallow: [web_fetch]\ntasks: [{{id: a, agent: assistant, prompt: {text}}}]"
        library.add(system, starting.from_text(system, flow, system.workspace), ["web_fetch"])
    else:
        remember(system, text, name)


@pytest.mark.parametrize("kind", sharing.KINDS)
async def test_a_share_is_offered_taken_updated_and_taken_back(server, ann, bob, kind):
    name, cyd = "/user/tides" if kind == "memory" else "tides", user(server, "cyd")
    write(ann, kind, name, "ebb")
    made = sharing.share(ann, kind, name, "Bob")
    assert sharing.share(ann, kind, name, "bob") == made == sharing.received(bob)[0]
    assert "ebb" in sharing.preview(bob, made.id)
    assert READERS[kind](bob, name) is None
    assert sharing.received(cyd) == sharing.received(server) == []
    for system, refused in ((cyd, sharing.preview), (cyd, sharing.take), (bob, sharing.revoke)):
        with pytest.raises(NotFoundError):
            refused(system, made.id)

    copy = sharing.take(bob, made.id).taken
    write(ann, kind, name, "flood")
    assert (sharing.received(bob)[0].outdated, "flood" in READERS[kind](bob, copy).text) == (True, False)
    assert sharing.take(bob, made.id).taken == copy
    assert "flood" in READERS[kind](bob, copy).text
    assert sharing.given(ann)[0].takers == ("bob",)
    assert sharing.revoke(ann, made.id) == []
    assert (READERS[kind](bob, copy), sharing.received(bob), sharing.given(ann)) == (None, [], [])

    again = sharing.share(ann, kind, name, "everyone")
    write(bob, kind, copy := sharing.take(bob, again.id).taken, "mine")
    write(ann, kind, name, "slack")
    with pytest.raises(ConflictError, match="changed your copy"):
        sharing.take(bob, again.id)
    assert sharing.revoke(ann, again.id) == ["bob"]
    assert "mine" in READERS[kind](bob, copy).text


async def test_trust_does_not_travel(database_url, ann, bob):
    things = {"specialist": "tides", "workflow": "tides", "memory": "/user"}
    for kind, name in things.items():
        write(ann, kind, name, "ebb")
    ann.staff.grant("tides", "autonomous")
    skills.library_of(ann, "tides").add(prepare(skill("craft", "learned"), "craft"))
    remember(ann, "private", "/agents/tides")
    taken = [sharing.take(bob, sharing.share(ann, *each, "bob").id).taken for each in things.items()]
    hired = bob.staff.get("tides")
    assert (hired.standing.tier, hired.position.grants) == ("student", ())
    assert skills.library_of(bob, "tides").get("craft")
    assert library.get(bob, "tides").ungranted == ("web_fetch",)
    with bob.memory.memories.reading() as shelf:
        assert [(e.folder, e.text, e.tainted, e.author) for e in shelf.under("")] == [(taken[2], "ebb", True, "ann")]


async def test_what_cannot_be_shared_or_taken(server, ann, bob):
    for system in (ann, bob):
        write(system, "skill", "tides", system.principal.user)
    for wrong in (("secret", "A", "bob"), ("skill", "no", "bob"), ("skill", "tides", "eve"), ("memory", "/", "bob")):
        with pytest.raises(InputError):
            sharing.share(ann, *wrong)
    made, viewer = sharing.share(ann, "Skills", "tides", "everyone"), user(server, "cyd", "viewer")
    with pytest.raises(ConflictError, match="of your own"):
        sharing.take(bob, made.id)
    assert "ann" in sharing.preview(viewer, made.id)
    with pytest.raises(ForbiddenError):
        sharing.take(viewer, made.id)
    accounts.change(server, "ann", disabled=True)
    assert sharing.received(bob) == []
