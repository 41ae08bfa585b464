import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from tenure.app.system import System
from tenure.testing import call
from tests.support import results, tenure, tenure_json, write_home

pytestmark = pytest.mark.usefixtures("workspace")

KEY, SERVER_KEY = "hk-7d1e55c0a9b342f8", "ghx_91b7c3d25e6f48a0"
CONFIG = f"""
model: {{default: tide-7b, provider: custom, base_url: "http://127.0.0.1:9/v1", api_key: {KEY}, context_length: 64000}}
timezone: Atlantic/Azores
fallback_providers:
  - {{provider: anthropic, model: anthropic/claude-haiku-4.5}}
  - {{provider: nous, model: hermes-4}}
agent: {{max_turns: 40, verbose: true}}
command_allowlist: [git push]
mcp_servers:
  charts:
    command: charts-server
    args: [charts.py, --all]
    env: {{CHARTS_TOKEN: "${{CHARTS_TOKEN}}", PORT: Horta}}
    sampling: {{enabled: false}}
  broken: {{args: [x]}}
_config_version: 33
"""
JOBS = [
    {"id": "a1", "name": "Tide table", "prompt": "List tides.", "skills": ["mooring"], "deliver": "telegram"}
    | {"schedule": {"kind": "cron", "expr": "0 6 * * 1"}, "enabled": True},
    {"id": "a2", "name": "Tide table", "prompt": "Check the pump.", "schedule": {"kind": "interval", "minutes": 90.0}},
    {
        "id": "a3",
        "name": "haul out",
        "prompt": "Haul.",
        "schedule": {"kind": "once", "run_at": "2099-03-01T10:00:00+00:00"},
    },
    {
        "id": "a4",
        "name": "gone by",
        "prompt": "Old.",
        "schedule": {"kind": "once", "run_at": "2020-03-01T10:00:00+00:00"},
    },
    {"id": "a5", "name": "backup", "script": "b.sh", "no_agent": True, "schedule": {"kind": "interval", "minutes": 5}},
]
FETCH = json.dumps([{"function": {"name": "web_extract", "arguments": '{"urls": []}'}}])
# Each is a role, its content, and what differs from an active row.
MESSAGES = [
    ("user", "Where do we keep the spare anchor?", {"active": 0, "compacted": 1}),
    ("assistant", "The spare anchor lies in locker seven.", {"active": 0, "compacted": 1}),
    ("user", "Thanks.", {"active": 0, "compacted": 1}),
    ("user", "Where do we keep the spare anchor?", {}),
    ("user", "[CONTEXT COMPACTION] They spoke of an anchor.", {}),
    ("user", "Thanks.", {}),
    ("user", "An undone remark.", {"active": 0}),
    ("user", "\0json:" + json.dumps([{"type": "text", "text": f"Use {KEY} to look."}, {"type": "image_url"}]), {}),
    ("assistant", "", {"tool_calls": FETCH}),
    ("tool", '{"page": "tool output"}', {}),
    ("assistant", "The page says to sail.", {}),
    ("user", "Thanks.", {}),
]


def skill(name, body="Tie up."):
    return f"---\nname: {name}\ndescription: About {name}.\nversion: 1.0.0\n---\n\n{body}\n"


def say(database, role, content, more):
    row = {
        "session_id": "s/1",
        "role": role,
        "content": content,
        "timestamp": 1.7e9,
        "active": 1,
        "compacted": 0,
    } | more
    database.execute(f"INSERT INTO messages ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()])


@pytest.fixture
def hermes(tmp_path, monkeypatch):
    files = {
        "config.yaml": CONFIG,
        ".env": f'# keys\nexport CHARTS_TOKEN="{SERVER_KEY}"\nTELEGRAM_BOT_TOKEN=123456:abcdefabcdef # the bot\n',
        "SOUL.md": "You crew a small boat.",
        "memories/MEMORY.md": "The hull is blue.\nSee § 4 of the manual.\n§\nThe spare anchor lies in locker seven.",
        "memories/USER.md": "Sails from São Jorge.",
        "skills/boat/mooring/SKILL.md": skill("mooring"),
        "skills/boat/mooring/references/knots.md": "Bowline.",
        "skills/stock/SKILL.md": skill("stock"),
        "skills/old/SKILL.md": skill("old"),
        "skills/empty/SKILL.md": "",
        "skills/.bundled_manifest": "stock:abc\n",
        "skills/.usage.json": json.dumps({"old": {"state": "archived"}}),
        "cron/jobs.json": json.dumps({"jobs": JOBS}),
        "profiles/Sea_Pilot/profile.yaml": "description: Plans passages",
        "profiles/Sea_Pilot/SOUL.md": "You mind the weather.",
        "profiles/Sea_Pilot/memories/USER.md": "Gets seasick.",
        "profiles/Sea_Pilot/skills/reefing/SKILL.md": skill("reefing"),
        "profiles/Sea_Pilot/cron/jobs.json": json.dumps({"jobs": [JOBS[1] | {"name": "forecast"}]}),
    }
    for name, text in files.items():
        (path := tmp_path / "hermes" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    with closing(sqlite3.connect(tmp_path / "hermes/state.db", isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode = wal; CREATE TABLE sessions (id, started_at); INSERT INTO sessions VALUES ('s/1', 1);"
            "CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, tool_calls, timestamp, "
            "active, compacted)"
        )
        for each in MESSAGES:
            say(database, *each)
    monkeypatch.delenv("TENURE_MODEL")
    return tmp_path / "hermes"


def snapshot(folder):
    """By another process: closing a database's file here would drop this one's locks on it."""
    return os.popen(
        f"cd '{folder}' && find . -type f -exec cksum {{}} + | sort && find . -printf '%p %T@\\n' | sort"
    ).read()


def names(items, kind):
    return [each["name"] for each in items if each["kind"] == kind]


def turns():
    with System(announce=print).memory.memories.reading() as shelf:
        return [(each.speaker, each.text, each.tainted) for each in shelf.under("/sessions/assistant/hermes-s_1")]


def test_everything_arrives_once_and_the_source_stays_as_it_was(hermes, home, database_url):
    before = snapshot(hermes)
    dry = tenure_json("import", "hermes", hermes, "--dry-run")
    assert (tenure_json("cron", "list"), turns(), (home / "config.yaml").exists()) == ([], [], False)
    done = tenure_json("import", "hermes", hermes)
    assert done == dry | {"dry_run": False}
    again = tenure_json("import", "hermes", hermes)
    assert (again["imported"], len(again["present"]), again["skipped"]) == ([], len(done["imported"]), done["skipped"])
    assert snapshot(hermes) == before

    system = System(announce=print)
    config = system.config
    assert (config.model, config.base_url, config.context_window) == ("custom:tide-7b", "http://127.0.0.1:9/v1", 64000)
    assert (config.fallback, config.max_steps) == (["anthropic:claude-haiku-4-5"], 40)
    assert dict(system.secrets) == {"TENURE_API_KEY": KEY, "CHARTS_TOKEN": SERVER_KEY}
    assert config.mcp_servers["charts"].env == {"CHARTS_TOKEN": "${CHARTS_TOKEN}", "PORT": "Horta"}
    assert ["give charts.py its full path" in e["note"] for e in done["imported"] if e["name"] == "charts"] == [True]
    assert not any(each in json.dumps(done) + (home / "config.yaml").read_text() for each in (KEY, SERVER_KEY))
    with system.memory.memories.reading() as shelf:
        kept = [(each.folder, each.text) for top in ("/user", "/agents") for each in shelf.under(top)]
    assert sorted(kept) == [
        ("/agents/sea-pilot", "Gets seasick."),
        ("/user/imported", "The hull is blue.\nSee § 4 of the manual."),
        ("/user/imported", "The spare anchor lies in locker seven."),
        ("/user/profile", "Sails from São Jorge."),
    ]
    assert (home / "skills/mooring/references/knots.md").read_text() == "Bowline."
    pilot = system.staff.get("sea-pilot")
    assert (pilot.position.charter, pilot.position.instructions) == ("Plans passages", "You mind the weather.")
    assert tenure_json("skills", "show", "reefing", "--agent", "sea-pilot")["version"] == 1
    listed = tenure_json("cron", "list")
    assert [(each["name"], each["agent"], each["timezone"], each["enabled"], each["next"]) for each in listed] == [
        (name, "sea-pilot" if name == "forecast" else "assistant", "Atlantic/Azores", False, None)
        for name in ("tide-table", "tide-table-2", "haul-out", "forecast")
    ]
    assert [each["schedule"] for each in listed[:2]] == ["0 6 * * 1", "every 90m"]
    assert listed[0]["task"] == "Use the skill mooring. List tides."

    skipped = {kind: names(done["skipped"], kind) for kind in ("setting", "skill", "mcp_server", "schedule", "secret")}
    assert skipped == {
        "setting": ["fallback", "command_allowlist", "agent.verbose"],
        "skill": ["empty", "old", "stock"],
        "mcp_server": ["broken"],
        "schedule": ["gone-by", "backup"],
        "secret": ["TELEGRAM_BOT_TOKEN"],
    }


def test_history_has_each_turn_once_and_can_be_searched_and_forgotten(hermes, model):
    tenure_json("import", "hermes", hermes)
    assert turns() == [
        ("user", "Where do we keep the spare anchor?", False),
        ("assistant", "The spare anchor lies in locker seven.", False),
        ("user", "Thanks.", False),
        ("user", "Use [redacted:API_KEY] to look.", False),
        ("calls", 'web_extract: {"urls": []}', False),
        ("assistant", "The page says to sail.", True),
        ("user", "Thanks.", True),
    ]
    model.add(call("search_sessions", query="spare anchor"), "Locker seven.")
    write_home("config.yaml", "")
    tenure_json("run", "Where was it?")
    assert "locker seven" in results(model.requests[1])[0]
    assert all(each in model.requests[0]["messages"][0]["content"] for each in ("crew a small boat", "São Jorge"))
    fact = tenure_json("memory", "search", "locker seven", "--in", "/user")["hits"][0]
    tenure_json("memory", "forget", fact["id"])
    assert len(turns()) == 6
    assert "locker" not in str(turns())


def test_what_was_removed_in_between_stays_away_until_it_is_restored(hermes, home):
    tenure_json("import", "hermes", hermes)
    tenure_json("memory", "forget", "-r", "/user/imported", "/sessions/assistant/hermes-s_1")
    tenure_json("cron", "remove", "haul-out")
    system = System(announce=print)
    system.vault.remove("CHARTS_TOKEN")
    for name in ("config.yaml", "persona.md"):
        (home / name).unlink()
    (hermes / "memories/USER.md").write_text("Sails from São Jorge.\n§\nRows well.")

    again = tenure_json("import", "hermes", hermes)
    assert ([each["name"] for each in again["imported"]], turns()) == (["Rows well."], [])
    away = [(each["kind"], each["name"]) for each in again["skipped"] if "--restore" in each["note"]]
    assert {kind for kind, _ in away} == {"setting", "persona", "memory", "mcp_server", "secret", "schedule"}
    restored = tenure_json("import", "hermes", hermes, "--restore")["imported"]
    assert ([(e["kind"], e["name"]) for e in restored if e["kind"] != "history"], len(turns())) == (away, 7)


@pytest.mark.parametrize("copied", [False, True], ids=["live", "copied"])
def test_rows_that_are_still_in_the_log_are_added_to_an_earlier_import(hermes, tmp_path, copied):
    tenure_json("import", "hermes", hermes)
    with closing(sqlite3.connect(hermes / "state.db", isolation_level=None)) as database:
        say(database, "user", "One more thing.", {})
        if copied:
            hermes = shutil.copytree(hermes, tmp_path / "copy", ignore=shutil.ignore_patterns("*-shm"))
        before = snapshot(hermes)
        assert [each["kind"] for each in tenure_json("import", "hermes", hermes)["imported"]] == ["history"]
        assert snapshot(hermes) == before
    assert [text for _, text, _ in turns()[6:]] == ["Thanks.", "One more thing."]


def test_what_the_user_has_set_up_stays(hermes, home):
    config = write_home("config.yaml", "# mine\nbase-url: http://127.0.0.1:8/v1")
    write_home("persona.md", "Be brief.")
    (home / "skills/mooring").mkdir(parents=True)
    (home / "skills/mooring/SKILL.md").write_text(skill("mooring", "My way."))
    tenure_json("agents", "new", "sea-pilot", "--charter", "Flies.")
    done = tenure_json("import", "hermes", hermes)
    assert {"model", "SOUL.md", "mooring", "Sea_Pilot"} <= {each["name"] for each in done["skipped"]}
    assert config.read_text().startswith("# mine\nbase-url: http://127.0.0.1:8/v1\nfallback:")
    assert "TENURE_API_KEY" not in names(done["imported"], "secret")
    assert "sea-pilot" not in {each["agent"] for each in done["imported"]}
    assert "My way." in tenure_json("skills", "show", "mooring")["body"]


def test_files_as_windows_saves_them_read_the_same(hermes):
    clean = tenure_json("import", "hermes", hermes, "--dry-run")
    for path in hermes.rglob("*"):
        if path.is_file() and path.suffix != ".db":
            path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert tenure_json("import", "hermes", hermes, "--dry-run") == clean


def test_a_damaged_file_is_named_and_the_rest_arrives(hermes):
    for name in (damaged := ["config.yaml", "skills/.usage.json", "cron/jobs.json", "state.db"]):
        (hermes / name).write_text("{[: not what it should be" * 50)
    done = tenure_json("import", "hermes", hermes, code=1)
    assert names(done["failed"], "file") == damaged
    assert names(done["imported"], "skill") == ["old", "mooring", "reefing"]


def test_a_folder_that_is_no_home_is_refused(workspace):
    done = tenure("import", "hermes", workspace)
    assert (done.returncode, "not a home of Hermes's" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("section", "env", "model", "secret"),
    [
        ("anthropic/claude-x", "OPENROUTER_API_KEY", "openrouter:anthropic/claude-x", "OPENROUTER_API_KEY"),
        ("{model: gemini-x, provider: gemini}", "GOOGLE_API_KEY", "gemini:gemini-x", "GEMINI_API_KEY"),
        ("{default: a/b, base_url: 'https://openrouter.ai/api/v1'}", "OTHER", "openrouter:a/b", None),
        (
            "{default: v4, provider: deepseek, base_url: 'https://d.invalid'}",
            "DEEPSEEK_API_KEY",
            "custom:v4",
            "TENURE_API_KEY",
        ),
        ("{default: x, provider: custom, base_url: 'https://d.invalid'}", "OPENAI_API_KEY", "custom:x", None),
    ],
)
def test_a_model_gets_its_own_key_and_no_other(tmp_path, monkeypatch, section, env, model, secret):
    from tenure.app.hermes.importing import import_home

    monkeypatch.delenv("TENURE_MODEL")
    (tmp_path / "config.yaml").write_text(f"model: {section}")
    (tmp_path / ".env").write_text(f"{env}={KEY}")
    import_home(System(announce=print), tmp_path, tmp_path, dry_run=False)
    after = System(announce=print)
    assert (after.config.model, dict(after.secrets)) == (model, {secret: KEY} if secret else {})
