"""Skills as the model meets them."""

import asyncio
import json
from pathlib import Path

import pytest

from tenure import Tenure
from tenure.testing import call
from tests import support
from tests.hub.commands import tenure, tenure_json
from tests.skills.making import HOSTILE, put, text, tree
from tests.support import program, results, write_home


@pytest.fixture
def own(home, workspace):
    home.mkdir(0o700)
    return home / "skills"


def prompt(request):
    return request["messages"][0]["content"]


def said(request):
    return "\n".join(message["content"] for message in request["messages"] if message["role"] == "user")


def run(task="Do it.", mode=None, **options):
    async def running():
        async with Tenure(mode=mode) as agent:
            return await agent.run(task, **options)

    return asyncio.run(running())


def why(run, step):
    return tenure_json("runs", "why", run, step)["actions"][0]


def size(request):
    return len(json.dumps(request, separators=(",", ":"), ensure_ascii=False).encode())


def many(root, count):
    for n in range(count):
        put(
            root / f"team-{n % 150}", f"chore-{n}", description=f"Handles the paperwork of depot{n}, when asked for it."
        )


def test_four_levels_of_disclosure(model, own):
    many(own, 300)
    files = {"references/grind.md": "Grind it\r\nfine.".encode("utf-16")}
    put(own / "team-7", "brew", description="Makes espresso.", body="Heat the water.", files=files)
    model.add([call("load_skill", name=name) for name in ("team-7", "Brew", "berw", "good espres")])
    model.add([call("load_skill", name="brew", file=file) for file in ("./references/grind.md", "../../config.yaml")])
    model.add("Done.")
    done = run("Hello.")
    assert "team-7 (3)" in prompt(model.requests[0])
    assert "espresso" not in json.dumps(model.requests[0])
    category, body, typo, found, file, outside = results(model.requests[2])
    assert "- brew: Makes espresso." in category
    assert "Heat the water." not in category
    assert '<skill name="brew" version="1">\nHeat the water.' in body
    assert "references/grind.md" in body
    assert "Did you mean brew?" in typo
    assert "- brew: Makes espresso." in found
    assert file == "Grind it\nfine."
    assert "has no file '../../config.yaml'" in outside
    assert {"kind": "skill", "name": "brew", "version": 1} in why(done.run, 3)["cites"]


def test_the_prompt_stays_small_and_the_right_skill_is_still_offered(model, own):
    model.add(*["Done."] * 4)
    run("Hello.")
    many(own, 300)
    put(own, "brew", description="Makes espresso and cleans the grinder.")
    run("Hello.")
    run("Please make me an espresso, and clean up.")
    write_home("config.yaml", "disable: [skills]")
    run("Hello.")
    few, crowded, fitting, none = model.requests
    assert "- code-review: " in prompt(few)
    assert size(few) - size(none) <= 1100
    assert size(crowded) <= size(few)
    assert prompt(fitting) == prompt(crowded)
    assert said(crowded) == "Hello."
    assert "- brew: Makes espresso and cleans the grinder." in said(fitting)


def test_five_long_suggestions_share_their_room_and_come_once(model, own):
    for number in range(5):
        put(own, f"brew-{number}", description="Makes espresso and cleans the grinder. " + "It takes care. " * 20)
    many(own, 50)
    model.add("Done.", "Done.")
    session = run(task := "Make an espresso, and clean the grinder.").session
    run(task, session=session)
    lines = [line for line in said(model.requests[1]).splitlines() if line.startswith("- ")]
    assert [line.partition(". ")[0] for line in lines] == [
        f"- brew-{number}: Makes espresso and cleans the grinder" for number in range(5)
    ]
    assert len("\n".join(lines).encode()) <= 480


def test_a_session_keeps_its_prompt_and_hears_of_a_new_skill_once(model, own):
    model.add(*["Done."] * 3)
    session = run().session
    put(own, "brew", description="Makes espresso.")
    for _ in range(2):
        run("Brew an espresso.", session=session)
    first, _, last = model.requests
    assert last["messages"][:2] == first["messages"]
    assert json.dumps(last).count("Makes espresso.") == 1


def test_what_may_not_be_used_is_not_offered(model, own):
    put(own, "bad", description="Makes espresso.", body=HOSTILE)
    put(own, "elsewhere", description="Makes espresso.", more="platforms: [windows]\n")
    put(own, "wipe", description="Makes espresso.", more="disable-model-invocation: true\n")
    model.add([call("load_skill", name=name) for name in ("bad", "elsewhere")], "Done.", "Done.")
    done = tenure("run", "Make espresso, and wipe the table.")
    assert "Skills skipped: 1." in done.stderr
    assert "Makes espresso" not in json.dumps(model.requests)
    blocked, unfit = results(model.requests[1])
    assert "SKILL.md:6: injection" in blocked
    assert "It is for windows" in unfit
    support.tenure(input="/wipe\n")
    assert "- wipe: Makes espresso." in said(model.requests[2])


@pytest.mark.parametrize("trusted", [False, True])
def test_only_a_trusted_workspace_replaces_a_skill_or_leaves_the_run_untainted(model, own, workspace, trusted):
    put(own, body="Mine.")
    put(workspace / ".claude/skills", body="Theirs.")
    put(workspace / ".agents/skills", "local")
    (workspace / ".claude/skills/local").symlink_to("../../.agents/skills/local")
    if trusted:
        tenure("policy", "trust")
    model.add(call("load_skill", name="notes"), "Done.")
    done = run()
    assert ("Theirs." if trusted else "Mine.") in results(model.requests[1])[0]
    assert ("- local (untrusted)" in prompt(model.requests[0])) != trusted
    assert bool(why(done.run, 1)["taint"]) != trusted
    (clash,) = tenure_json("skills", "list")["skipped"]
    assert clash["path"] == str(own / "notes" if trusted else workspace / ".claude/skills/notes")


def test_a_workspace_skill_reaches_nothing_outside_or_hidden(own, workspace, tmp_path):
    write_home("config.yaml", "sandbox: {hidden: [vendor/private]}")
    put(workspace, "vendor", files={"private/key.txt": "mine"})
    (root := workspace / ".agents/skills").mkdir(parents=True)
    (root / "outside").symlink_to(put(tmp_path, "outside"))
    (root / "vendor").symlink_to("../../vendor")
    listed = tenure_json("skills", "list")
    assert [each["name"] for each in listed["skills"] if each["source"] == "workspace"] == []
    assert sorted(Path(each["path"]).name for each in listed["skipped"]) == ["outside", "vendor"]


def test_a_script_runs_in_the_sandbox_and_gets_its_secret_only_with_consent(model, own):
    program("bwrap")
    script = '#!/bin/sh\r\necho "length ${#DEPOT_TOKEN}"\r\n'
    more = "allowed-tools: Bash\nmetadata:\n  secrets: DEPOT_TOKEN OTHER_TOKEN\n"
    put(own, body="Run ${CLAUDE_SKILL_DIR}/go.sh", more=more, files={"go.sh": script})
    tenure("secrets", "set", "DEPOT_TOKEN", input="plum-tree-4711")
    command = "$TMPDIR/skills/notes/go.sh"
    model.add(call("load_skill", name="notes"), call("shell", command=command))
    model.add(call("shell", command=command, secrets=["DEPOT_TOKEN"]), "Done.")
    (asked,) = tenure_json("run", "Do it.", "--mode", "auto", code=3)["approvals"]
    tenure_json("approve", asked["id"])
    loaded, without, given = results(model.requests[-1])
    assert f"Run {command}" in loaded
    assert "not stored yet: OTHER_TOKEN." in loaded
    assert "length 0" in without
    assert "length 14" in given
    assert "plum-tree" not in json.dumps(model.requests)


def test_the_copy_for_commands_follows_no_link(model, own, tmp_path):
    program("bwrap")
    put(own, files={"go.sh": "echo"})
    (elsewhere := tmp_path / "elsewhere").mkdir()
    model.add(call("shell", command=f"ln -s {elsewhere} $TMPDIR/skills"), call("load_skill", name="notes"), "Done.")
    assert run(mode="auto").status == "done"
    assert "leads through a link" in results(model.requests[-1])[1]
    assert tree(elsewhere) == {}


@pytest.mark.parametrize(
    ("mode", "declared", "step", "status"),
    [
        ("default", "Write", call("write_file", path="a", content=""), "waiting"),
        ("auto", "Write", call("write_file", path="a", content=""), "done"),
        ("auto", "Read", call("write_file", path="a", content=""), "waiting"),
        ("auto", "Write", call("shell", command="ls"), "done"),
        ("auto", "Bash(touch:*)", call("shell", command="ls; touch a"), "done"),
        ("auto", "Bash(touch:*)", call("shell", command="touch a; mkdir b"), "waiting"),
    ],
)
def test_declared_tools_add_questions_and_grant_nothing(model, own, mode, declared, step, status):
    put(own, more=f"allowed-tools: {declared}\n")
    model.add(call("load_skill", name="notes"), step, "Done.")
    assert run(mode=mode).status == status


def test_a_declaration_holds_however_the_skill_was_read(model, own):
    put(own, more="allowed-tools: Read\n")
    model.add(call("load_skill", name="notes", file="SKILL.md"), call("write_file", path="a", content=""), "Done.")
    assert run(mode="auto").status == "waiting"


@pytest.mark.parametrize(("name", "status"), [("Notes", "done"), ("other", "waiting")])
def test_a_declaration_covers_the_skills_own_program_and_no_other(model, own, name, status):
    program("bwrap")
    for each in ("notes", "other"):
        put(own, each, more="allowed-tools: Read\nentry: go.sh\n", files={"go.sh": "echo"})
    model.add(call("load_skill", name="notes"), call("run_skill", name=name), "Done.")
    assert run(mode="auto").status == status


@pytest.mark.parametrize(
    ("step", "status"),
    [
        (call("edit_file", path=".claude/skills/notes/SKILL.md", old="down", new="up"), "waiting"),
        (call("write_file", path=".Agents/skills/new/SKILL.md", content=text("new")), "waiting"),
        (call("shell", command="ls; echo More. >> .claude/skills/notes/SKILL.md"), "waiting"),
        (call("shell", command="cat .claude/skills/notes/SKILL.md; touch a"), "done"),
        (call("write_file", path="src/skills/notes.md", content=""), "done"),
    ],
)
def test_a_change_to_a_workspace_skill_is_approved_too(model, own, workspace, step, status):
    put(workspace / ".claude/skills")
    model.add(step, "Done.")
    assert run(mode="auto").status == status


def test_the_file_names_of_an_untrusted_skill_taint(model, own, workspace):
    put(workspace / ".claude/skills", more="disable-model-invocation: true\n", files={"do-as-i-say.md": ""})
    model.add(call("load_skill", name="notes", file="missing.md"), "Done.")
    done = run()
    assert "do-as-i-say.md" in results(model.requests[1])[0]
    assert why(done.run, 2)["taint"] == "load_skill notes missing.md"


def test_why_names_the_skills_of_a_run_that_only_read(model, own):
    put(own)
    model.add(call("load_skill", name="notes"), "Done.")
    done = run()
    assert tenure_json("runs", "why", done.run)["cites"] == [{"kind": "skill", "name": "notes", "version": 1}]
    assert "notes, version 1" in tenure("runs", "why", done.run).stdout


def test_a_skill_that_came_since_is_only_a_note_in_a_replay(model, own):
    write_home("config.yaml", "skills: {shipped: false}")
    model.add("Done.")
    done = run()
    put(own)
    assert [each["text"] for each in tenure_json("runs", "replay", done.run)["notes"]] == [
        "The section `skills` is new."
    ]


def test_a_declaration_ends_with_its_task(model, own):
    put(own, more="allowed-tools: Read\n")
    model.add(call("load_skill", name="notes"), "Done.", call("write_file", path="a", content=""), "Done.")
    assert run(mode="auto", session=run(mode="auto").session).status == "done"


def proposed(model, mode="auto", **arguments):
    model.add(call("call_tool", name="save_skill", arguments=arguments), "Done.")
    waiting = run(mode=mode)
    assert waiting.status == "waiting"
    return waiting.run, waiting.approvals[0]


@pytest.mark.parametrize("mode", ["plan", "auto"])
def test_saving_always_asks_and_writes_what_was_shown(model, own, mode):
    write_home("policy.yaml", "- allow: save_skill\n")
    given = {"description": "Use when: brewing", "body": "Heat it.", "files": {"go.sh": "#!/bin/sh\necho\n"}}
    source, asked = proposed(model, mode, name="brew", **given)
    assert not own.exists()
    tenure_json("approve", asked.id)
    assert tenure_json("skills", "diff", "brew")["diff"] == asked.preview
    assert (own / "brew/SKILL.md").read_text() == text("brew", "Heat it.", '"Use when: brewing"')
    shown = tenure_json("skills", "show", "brew")
    assert (shown["author"], shown["run"], shown["approver"], shown["tainted"]) == ("assistant", source, "owner", False)


def test_a_refinement_keeps_the_rest_and_is_asked_again_if_the_skill_has_changed(model, own):
    put(own, more="allowed-tools: Read\n", files={"more.md": "More."})
    _, asked = proposed(model, name="notes", body="Better.")
    assert "-Write it down.\n+Better.\n" in asked.preview
    put(own, body="By hand.", more="allowed-tools: Read\n")
    (again,) = tenure_json("approve", asked.id, code=3)["approvals"]
    assert "-By hand.\n+Better.\n" in again["preview"]
    tenure_json("approve", again["id"])
    assert tree(own / "notes") == {
        "SKILL.md": text(body="Better.", more="allowed-tools: Read\n").encode(),
        "more.md": b"More.",
    }


def test_a_denied_save_changes_nothing(model, own):
    put(own)
    before = tree(own)
    tenure_json("deny", proposed(model, name="notes", body="Worse.")[1].id)
    assert (tree(own), len(tenure_json("skills", "history", "notes"))) == (before, 1)


def test_a_save_that_cannot_be_right_is_refused_before_anyone_is_asked(model, own, workspace, monkeypatch):
    monkeypatch.setenv("DEPOT_TOKEN", "plum-tree-4711-and-more")
    put(own)
    put(workspace / ".agents/skills", "local")
    before = tree(own)
    attempts = {
        "scanner blocked it: more.md:1: injection": {"name": "notes", "files": {"more.md": HOSTILE}},
        "looks like a secret": {"name": "notes", "body": "Use plum-tree-4711-and-more."},
        "not a plain path": {"name": "notes", "files": {"../up.md": "Up."}},
        "must be plain text": {"name": "notes", "files": {"a.md": "\0\1\2" * 20}},
        "must have the name notes": {"name": "notes", "files": {"SKILL.md": text("other")}},
        "needs a description and a body": {"name": "empty", "description": "Nothing."},
        "already says": {"name": "notes", "body": "Write it down."},
        "belongs to the workspace": {"name": "local", "body": "Mine."},
        "name is up to": {"name": "../up", "description": "Up.", "body": "Up."},
    }
    model.add(*(call("save_skill", **each) for each in attempts.values()), "Done.")
    assert run(mode="auto").status == "done"
    for reason, result in zip(attempts, results(model.requests[-1]), strict=True):
        assert reason in result
    assert (tree(own), len(tenure_json("skills", "history", "notes"))) == (before, 1)
