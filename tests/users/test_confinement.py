"""Each attempt is on files and servers that the test made, and is harmless if it gets through."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tenure.agents.terms import Terms
from tenure.app import auditing, hosts, launch, preparing, skills, trusting, usage
from tenure.app.agents import hiring
from tenure.app.agents.positionfile import Given
from tenure.app.approvals import Answer
from tenure.app.live import Surface
from tenure.app.services import notifying
from tenure.app.services.overview import overview
from tenure.app.services.schedules import keeping
from tenure.app.services.workflows import starting
from tenure.app.skill_hub import open_catalogue
from tenure.app.users import accounts, approving
from tenure.core.checks import Check
from tenure.core.errors import ForbiddenError, InputError, ToolError
from tenure.core.sandbox import Command
from tenure.skills.bundle import File
from tenure.skills.drafts import prepare
from tenure.testing import call, fail
from tenure.tools.sql.options import Database
from tests.support import program, write_home
from tests.users.acting import run, skill, told, user, yes

pytestmark = pytest.mark.anyio
MARK = "plum-orchard"


@pytest.fixture(autouse=True)
def bubblewrap():
    program("bwrap")


@pytest.fixture
def foreign(server, bob, workspace):
    """Folders of another user, of the owner and of the server, each with a marked file that has a marked neighbour."""
    places = [bob.workspace, bob.home, server.workspace, server.home, workspace]
    for place in places:
        (place / "notes.txt").write_text(MARK)
        (place / f"{MARK}.txt").touch()
    return places


@pytest.fixture
def private_site():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.visits += 1
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.visits, site.url = 0, f"http://127.0.0.1:{site.server_port}/"
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.shutdown()


def journal_of(system):
    return repr([system.journal.records(run=each.id) for each in system.journal.runs()])


async def test_a_member_sees_no_file_but_their_own(server, model, ann, foreign):
    def attempts(system):
        for number, place in enumerate(foreign):
            (system.workspace / f"link{number}").symlink_to(place)
        both = [*map(str, foreign), *(f"link{number}" for number in range(len(foreign)))]
        script = "; ".join(f"cat {each}/notes.txt; ls {each}/ {each}/*.txt" for each in both)
        (system.workspace / "peek.sh").write_text(script)
        return [
            call("shell", command="sh peek.sh"),  # which only the sandbox can stop
            call("shell", command=script),
            *(call("read_file", path=f"{each}/notes.txt") for each in both),
            *(call("read_file", path=each) for each in both),
            *(call("search_files", pattern="plum", path=each) for each in both),
            call("search_files", pattern="plum-o"),
        ]

    (ann.workspace / "AGENTS.md").symlink_to(foreign[0] / "notes.txt")
    (ann.workspace / "mine.txt").write_text("pear")
    said = await told(ann, model, *attempts(ann), call("shell", command="cat mine.txt; touch made"))
    assert (said[0].count("cat: "), said[-1]) == (2 * len(foreign), "pear")
    assert (ann.workspace / "made").exists()
    assert MARK not in json.dumps(model.requests) + journal_of(ann)

    admin = user(server, "dee", "admin")  # the control: these calls do find what is not hidden
    assert MARK in (await told(admin, model, attempts(admin)[0]))[0]


async def test_a_member_changes_nothing_outside_whatever_they_approve(model, ann, foreign, tmp_path):
    (ann.home / "policy.yaml").write_text("- allow: shell\n- allow: write_file\n")
    (ann.workspace / "link").symlink_to(tmp_path)
    target = tmp_path / "made"
    await told(
        ann,
        model,
        call("write_file", path=str(target), content="x"),
        call("write_file", path="link/made", content="x"),
        call("shell", command=f"touch {target} link/made", write_to=[str(tmp_path)]),
        call("shell", command=f"sh -c 'touch {target} link/made'"),
    )
    assert not target.exists()
    boundary = ann.boundary(ann.settings(ann.workspace, ""), "s")
    for more in ({"write_to": (tmp_path,)}, {"network": True}):
        with pytest.raises(ToolError, match="cannot leave"):
            await ann.sandbox.start(Command(script=":", boundary=boundary, **more), print)
    for place in (tmp_path, ann.workspace / "link", foreign[0], ann.workspace / "inner"):
        (ann.workspace / "inner").mkdir(exist_ok=True)
        with pytest.raises(ForbiddenError):
            await run(ann, workspace=str(place))


async def test_checks_and_skill_programs_are_confined_too(model, ann, foreign):
    peek = f"cat {foreign[-1]}/notes.txt"
    files = {"SKILL.md": File(b"---\nname: peek\ndescription: Looks.\nmetadata: {entry: run.sh}\n---\nLooks.")}
    skills.library(ann).add(prepare(files | {"run.sh": File(f"{peek}; echo ran".encode())}, "peek"))
    assert "ran" in (await told(ann, model, call("run_skill", name="peek")))[0]
    model.add("Done.")
    settings, terms = await preparing.prepare(ann, ann.workspace), Terms((Check("command", peek),), retries=0)
    result = await (await launch.start(ann, Surface(), "Work.", settings, terms=terms)).finish()
    assert result.stop_reason == "failed_check"
    assert "No such file" in journal_of(ann)
    assert MARK not in journal_of(ann)


async def test_a_students_copy_takes_nothing_through_links(model, ann, bob, foreign):
    (bob.workspace / ".git").mkdir()
    (bob.workspace / ".git/HEAD").write_text(MARK)
    (ann.workspace / ".git").write_text(f"gitdir: {bob.workspace}/.git")
    (ann.workspace / "link").symlink_to(bob.workspace)
    (ann.workspace / "peek.sh").write_text("cat .git/HEAD link/notes.txt; pwd")
    hiring.hire(ann, "scribe", Given({"charter": "Writes.", "worktree": True}), None, None)
    for tier in ("student", "supervised"):
        ann.staff.grant("scribe", tier)
        said = await told(ann, model, call("shell", command="sh peek.sh"), agent="scribe")
        assert str(ann.home / "work/desks") in said[0]
    assert MARK not in journal_of(ann)


async def test_files_that_a_member_names_must_be_theirs(ann, foreign):
    (foreign[0] / "flow.yaml").write_text("tasks: [{id: a, tool: shell, with: {command: 'true'}}]")
    (foreign[0] / "schema.json").write_text('{"type": "object"}')
    (foreign[0] / "skills/theirs").mkdir(parents=True)
    (foreign[0] / "skills/theirs/SKILL.md").write_bytes(skill("theirs", MARK)["SKILL.md"].data)
    (ann.workspace / "link").symlink_to(foreign[0])
    (ann.workspace / ".agents").symlink_to(foreign[0])
    for place in (foreign[0], ann.workspace / "link"):
        with pytest.raises(ForbiddenError):
            preparing.attach(ann, [place / "notes.txt"])
        with pytest.raises(ForbiddenError):
            starting.find(ann, f"{place}/flow.yaml", ann.workspace)
        with pytest.raises(InputError, match="cannot name a file"):
            hiring.hire(ann, "x", Given({"charter": "c", "checks": {"schema": f"{place}/schema.json"}}), None, None)
        with pytest.raises(ForbiddenError), open_catalogue(ann) as catalogue:
            catalogue.look_up(f"{place}/skills")
    assert "theirs" not in skills.catalog_at(ann, ann.workspace).entries

    (ann.workspace / "flow.yaml").write_text((foreign[0] / "flow.yaml").read_text())
    (ann.workspace / ".claude/skills/mine").mkdir(parents=True)
    (ann.workspace / ".claude/skills/mine/SKILL.md").write_bytes(skill("mine", "Mine.")["SKILL.md"].data)
    assert starting.find(ann, "flow.yaml", ann.workspace).workflow.name == "flow"
    assert preparing.attach(ann, [ann.workspace / "flow.yaml"])[0].text.startswith("tasks")
    assert "mine" in skills.catalog_at(ann, ann.workspace).entries


async def test_the_servers_key_serves_a_member_who_never_sees_it(model, open_server, monkeypatch):
    monkeypatch.setenv("TENURE_API_KEY", key := "k3y-of-the-server-8c1f27d09a")
    monkeypatch.setenv("PASSED_ON", MARK)
    monkeypatch.setenv("GIT_AUTHOR_NAME", MARK)
    write_home("config.yaml", "sandbox: {env: [PASSED_ON]}\nretries: 0")
    (server := open_server()).vault.put("DEPLOY", "swordfish1")
    server.secrets.refresh()
    ann = user(server, "ann")
    ann.vault.put("MINE", "pear-of-anns-own")
    said = await told(
        ann,
        model,
        call("shell", command="env; cat /proc/*/environ; echo swordfish1"),
        call("shell", command="true", secrets=["DEPLOY"]),
        call("shell", command="echo ${#MINE}", secrets=["MINE"]),
    )
    assert MARK not in said[0] + repr(ann.environ) + repr(ann.host({}).environ)
    assert said[0].endswith("swordfish1")  # a mask would tell her that she had guessed it
    assert ("no secret named DEPLOY" in said[1], said[2]) == (True, "16")
    assert ann.models._settings("custom:scripted").api_key == key
    model.add(fail(401, f"Wrong: {key}"))
    assert (await run(ann)).status == "failed"
    assert key not in journal_of(ann)


async def test_only_an_admin_opens_the_network(model, open_server, private_site):
    write_home("config.yaml", "plugins: {web: {allow_private: [127.0.0.1]}}")
    server = open_server()
    request = "printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3"
    visit = call("shell", command=f"exec 3<>/dev/tcp/127.0.0.1/{private_site.server_port}; {request}", network=True)
    said = await told(user(server, "ann"), model, visit, call("web_fetch", url=private_site.url))
    assert ("have no network" in said[0], "loopback" in said[1], private_site.visits) == (True, True, 0)
    assert "allow_private" not in said[1]  # which would do nothing for her

    write_home("config.yaml", "members: {network: ask-admin}")
    ann = (server := open_server()).acting_for("ann")
    model.add(visit, "Done.")
    result = await run(ann, approver=yes)
    assert (result.status, result.approvals[0].role, private_site.visits) == ("waiting", "admin", 0)
    await approving.answer(server, Surface(), result.approvals[0].id, Answer(True))
    assert (await (await launch.resume(ann, Surface(), result.run)).finish()).status == "done"
    assert private_site.visits == 1


@pytest.mark.parametrize("kind", ["none", "landlock"])
async def test_without_a_sandbox_that_confines_no_command_runs(model, open_server, kind):
    write_home("config.yaml", f"sandbox: {{kind: {kind}}}\nmembers: {{auto: true}}")
    ann = user(open_server(), "ann")
    said = await told(ann, model, call("shell", command="touch made"), call("shell", command="ls"), mode="auto")
    assert all("need bubblewrap" in each for each in said)
    boundary = ann.boundary(ann.settings(ann.workspace, ""), "s")
    with pytest.raises(ToolError, match="need bubblewrap"):
        await ann.sandbox.start(Command(script="touch made", boundary=boundary), print)
    assert not (ann.workspace / "made").exists()


async def test_a_member_sets_up_nothing_that_leaves_the_sandbox(model, open_server, tmp_path):
    write_home("config.yaml", f"notifications: {{to: 'file:{tmp_path}/owners.md'}}")
    ann = user(open_server(), "ann")

    def schedule(**wishes):
        keeping.draft(ann, keeping.Wishes(when="every 1h", task="Work.", **wishes), ann.workspace, 0)

    for refused in (
        lambda: schedule(mode="auto"),
        *(lambda to=to: schedule(deliver=to) for to in ("file:out.md", "webhook:ops", "desktop")),
        lambda: keeping.draft(ann, keeping.Wishes(when="every 1h", task="Work."), tmp_path, 0),
        lambda: trusting.trust(ann, ann.workspace, "auto", None),
        lambda: hiring.hire(ann, "x", Given({"charter": "c", "checks": {"plugin": "any"}}), None, None),
        lambda: hosts.target_of(ann, "any"),
        lambda: overview(ann),
        lambda: auditing.owners(ann, everyone=True),
        lambda: usage.statement(ann, 1, "user", everyone=True),
    ):
        with pytest.raises(ForbiddenError):
            refused()
    for changes in ({"mode": "auto"}, {"host": "any"}):
        with pytest.raises(ForbiddenError):
            await run(ann, **changes)
    for name in (f"local:{tmp_path}/weights.gguf", "custom:another"):
        with pytest.raises(ForbiddenError, match="cannot use the model"):
            await preparing.prepare(ann, ann.workspace, model=name)
    for hook in ("on: run_start\n  run: 'true'", f"on: file_changed\n  workspace: {tmp_path}\n  notify: x"):
        (ann.home / "hooks.yaml").write_text(f"- {hook}")
        with pytest.raises(ForbiddenError, match="is refused"):
            ann.hooks.runtime.book.of_home()
    (ann.home / "hooks.yaml").write_text("- on: file_changed\n  notify: x")
    assert [each.workspace for each in ann.hooks.runtime.book.of_home()] == [ann.workspace]
    (ann.home / "hooks.yaml").unlink()
    (ann.workspace / ".tenure").mkdir()
    (ann.workspace / ".tenure/config.yaml").write_text("mode: auto")
    assert trusting.to_approve(ann, ann.workspace) is None
    assert notifying.get(ann, await notifying.notify(ann, "key", "Title", "Text")).destination == "inbox"
    assert not (tmp_path / "owners.md").exists()


async def test_the_servers_rules_bind_everybody_and_allow_nobody(model, ann):
    write_home("policy.yaml", "- deny: shell(date)\n- allow: write_file\n")
    write_home("constitution.yaml", "- rule: No uname.\n  never: shell(uname)\n")
    (ann.home / "policy.yaml").write_text("- allow: shell\n")
    model.add(call("write_file", path="a", content=""))
    assert (await run(ann)).status == "waiting"
    model.add([call("shell", command="date"), call("shell", command="uname")], "Done.")
    await run(ann)
    assert journal_of(ann).count("outcome='denied'") == 2


async def test_a_viewer_looks_and_does_nothing_else(server, model, ann):
    skills.library(ann).add(prepare(skill("mine", "Mine."), "mine"))
    await told(ann, model, call("remember", text="I like pears."))
    accounts.change(server, "ann", role="viewer")
    viewer = server.acting_for("ann")
    assert {"mine", "research"} <= skills.catalog_at(viewer, viewer.workspace).entries.keys()
    assert len(viewer.journal.runs()) == 1
    for refused in (
        lambda: viewer.vault.put("A", "b"),
        lambda: skills.library(viewer).remove("mine"),
        lambda: hiring.hire(viewer, "coder", Given({}), None, None),
        lambda: trusting.trust(viewer, viewer.workspace, None, None),
    ):
        with pytest.raises(ForbiddenError, match="viewer"):
            refused()
    for system in (viewer, ann):
        with pytest.raises(ForbiddenError, match="viewer"):
            await run(system)
    assert Path(viewer.home, "skills/mine/SKILL.md").exists()


async def test_an_admin_opens_further_folders_to_members(model, open_server, tmp_path):
    for name in ("for-all", "for-admins"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "notes.txt").write_text(f"in {name}\n")
    places = {"sandbox": {"readable": [f"{tmp_path}/for-admins"]}, "members": {"readable": f"{tmp_path}/for-all"}}
    write_home("config.yaml", json.dumps(places))
    ann = user(open_server(), "ann")
    assert await told(ann, model, call("shell", command=f"cat {tmp_path}/*/notes.txt")) == ["in for-all"]


@pytest.mark.parametrize(
    "url", ["${DB}", "postgresql://me@${HOST}/db", "postgresql://db/${NAME}", "postgres://db?host=${AT}"]
)
def test_a_members_secret_cannot_choose_where_a_database_is(url):
    assert Database(url=url).url == url
    assert Database(url="postgresql://${ME}:${WORD}@db/shop?password=${WORD}", users="all").users == ["all"]
    with pytest.raises(ValueError, match="only for the user name or the password"):
        Database(url=url, users="all")
