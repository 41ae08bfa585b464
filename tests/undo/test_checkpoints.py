"""Checkpoints and restoring, on real folders, with the test making each call's changes."""

import os
import random
import shutil
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from tenure.core.effects import Effect
from tenure.core.events import CallFinished, CallStarted
from tenure.core.plugins import Host
from tenure.sandbox.boundary import boundary_for
from tenure.undo import Limits, plugin, pruning, scan
from tenure.undo.listener import NotCoveredError
from tenure.undo.plan import changes_of
from tenure.undo.restore import Restoration
from tenure.undo.steps import Recorder, steps_of
from tenure.undo.store import Store, digest_of, names_in
from tests.support import context_for
from tests.undo.trees import picture, plant, stored


@pytest.fixture
def recorder(workspace, home):
    return Recorder(Store.of(home, workspace), boundary_for(workspace, "s", home, os.environ), Limits())


@contextmanager
def during_call(recorder, run="r", named=()):
    checkpoint = recorder.begin(run, [recorder.boundary.workspace / name for name in named], whole=not named)
    yield checkpoint
    recorder.finish(checkpoint)


def undo(recorder, run="r", **options):
    store = recorder.store
    steps = sorted((step for name in names_in(store.runs) for step in steps_of(store, name)), key=lambda s: s.started)
    copies = store.folder.with_name(f"copies-{time.time_ns()}")
    return Restoration(recorder, steps[0].started, copies, **options).apply(changes_of(run, steps))


NAMES = ["a", "a.b", "a b", "-rf", "é", "line\nbreak", os.fsdecode(b"\xff"), "*", "back\\slash", "x" * 255]


def disturb(root, chance, outside):
    found = sorted(picture(root))
    folders = [root, *(root / name for name in found if (root / name).is_dir() and not (root / name).is_symlink())]
    path = (
        root / chance.choice(found)
        if found and chance.random() < 0.5
        else chance.choice(folders) / chance.choice(NAMES)
    )
    action = chance.choice(["file", "file", "folder", "folder", "link", "mode", "delete", "move"])
    if action == "mode" and path.exists() and not path.is_symlink():
        path.chmod(chance.choice([0o700, 0o755, 0o1777] if path.is_dir() else [0o600, 0o644, 0o755]))
    elif action == "move" and os.path.lexists(path):
        target = chance.choice(folders) / chance.choice(NAMES)
        if not (os.path.lexists(target) or target.is_relative_to(path)):
            path.rename(target)
    else:
        shutil.rmtree(path) if path in folders else path.unlink(missing_ok=True)
        if action == "file":
            path.write_bytes(chance.choice([b"", b"a\r\n", chance.randbytes(3), chance.randbytes(3)]))
        elif action == "folder":
            path.mkdir()
        elif action == "link":
            path.symlink_to(chance.choice([outside, outside / "a", "nowhere", "."]))


@pytest.mark.parametrize("seed", range(40))
def test_random_changes_to_random_trees_are_restored_exactly(recorder, workspace, tmp_path, seed):
    chance, outside, pictures = random.Random(seed), tmp_path / "outside", {}
    plant(outside, {"a": "outside"})
    untouched = picture(outside)
    for _ in range(40):
        disturb(workspace, chance, outside)
    for run in ("first", "second"):
        pictures[run] = picture(workspace)
        for _ in range(chance.randint(1, 3)):
            with during_call(recorder, run):
                for _ in range(chance.randint(3, 12)):
                    disturb(workspace, chance, outside)
    for run in ("second", "first"):
        planned, report = undo(recorder, run, dry_run=True), undo(recorder, run)
        assert picture(workspace) == pictures[run]
        assert not (report.conflicts or report.failed or report.skipped) and planned == replace(report, copies=None)
    assert picture(outside) == untouched


def test_an_edit_that_keeps_the_size_and_every_timestamp_is_seen(recorder, workspace, monkeypatch):
    plant(workspace, {"a": "one"})
    frozen, statuses = (workspace / "a").stat(), scan._statuses
    monkeypatch.setattr(scan, "_statuses", lambda folder: dict.fromkeys(statuses(folder), frozen))  # a coarse clock
    with during_call(recorder):
        plant(workspace, {"a": "two"})
    assert undo(recorder).restored == ["a"]


def test_settled_files_are_read_again_only_when_they_change(recorder, workspace, monkeypatch):
    monkeypatch.setattr(scan, "SETTLED_NS", 0)
    plant(workspace, {"a": "one", "b": "same", "sub/c": "same"})
    time.sleep(0.05)
    with during_call(recorder):
        read, read_entry = [], scan.read_entry
        monkeypatch.setattr(scan, "read_entry", lambda *given: read.append(given[1]) or read_entry(*given))
        was = (workspace / "a").stat()
        plant(workspace, {"a": "two"})
        os.utime(workspace / "a", ns=(was.st_atime_ns, was.st_mtime_ns))
    assert read == ["a"] and undo(recorder).restored == ["a"]


def test_ignored_and_hidden_places_are_never_stored(workspace, home):
    inner_home = workspace / "state"
    plant(workspace, {".gitignore": "build/\n*.log", "build/x": "no", "a.log": "no", ".git/x": "no", "state/k": "no"})
    plant(workspace, {"sub/.gitignore": "!yes.log", "sub/yes.log": "yes"})
    recorder = Recorder(Store.of(home, workspace), boundary_for(workspace, "s", inner_home, os.environ), Limits())
    recorder.finish(recorder.begin("r", [inner_home / "k"], whole=True))
    assert b"yes" in stored(home) and b"no" not in stored(home)


@pytest.mark.parametrize("rules", ["", ".env\nbuild\nsrc\n"])
def test_a_call_that_changes_the_ignore_rules_loses_nothing(recorder, workspace, rules):
    plant(workspace, {".gitignore": ".env\nbuild\n", ".env": "key", "build/x": "built", "src/a": "old"})
    before = picture(workspace)
    with during_call(recorder):
        plant(workspace, {".gitignore": rules, "src/a": "new"})
    assert undo(recorder).restored == [".gitignore", "src/a"] and picture(workspace) == before


def test_a_file_moved_out_of_an_ignored_place_is_not_lost(recorder, workspace):
    plant(workspace, {".gitignore": ".env", ".env": "key"})
    with during_call(recorder):
        (workspace / ".env").rename(workspace / "settings")
    report = undo(recorder)
    assert list(report.skipped) == [".env"] and (report.copies / "settings").read_text() == "key"


def test_an_edit_between_two_calls_is_a_conflict_and_force_keeps_it(recorder, workspace):
    plant(workspace, {"a": "old"})
    for text in ("first", "second"):
        with during_call(recorder, named=["a"]):
            plant(workspace, {"a": text})
        if text == "first":
            plant(workspace, {"a": "mine"})
    assert "between" in undo(recorder).conflicts["a"] and (workspace / "a").read_text() == "second"
    copies = undo(recorder, force=True).copies
    assert [path.read_text() for path in (workspace / "a", copies / "a", copies / "a.~1~")] == ["old", "second", "mine"]


def test_a_new_folder_stays_while_it_holds_the_users_file(recorder, workspace, home):
    with during_call(recorder, named=["new"]):
        plant(workspace, {"new/deep/a": "run", "elsewhere": "unnamed"})
    assert b"unnamed" not in stored(home)
    (workspace / "elsewhere").unlink()
    plant(workspace, {"new/mine": "mine"})
    assert list(undo(recorder, force=True).skipped) == ["new"] and sorted(picture(workspace)) == ["new", "new/mine"]


@pytest.mark.parametrize("link", ["sub", "sub/a"])
def test_restoring_never_writes_through_a_link(recorder, workspace, tmp_path, link):
    plant(workspace, {"sub/a": "old"})
    plant(tmp_path, {"outside/sub/a": "new"})
    with during_call(recorder):
        plant(workspace, {"sub/a": "new"})
    (workspace / link).rename(tmp_path / "aside")
    (workspace / link).symlink_to(tmp_path / "outside" / link)
    report = undo(recorder, force=True)
    assert (tmp_path / "outside/sub/a").read_text() == "new"
    assert (list(report.failed), report.restored) == ((["sub/a"], []) if link == "sub" else ([], ["sub/a"]))


def test_two_runs_at_once_do_not_take_back_each_others_work(recorder, workspace):
    with during_call(recorder):
        plant(workspace, {"ours": ""})
        with during_call(recorder, "editor", named=["named"]):
            plant(workspace, {"named": ""})
        with during_call(recorder, "builder"):
            plant(workspace, {"either": ""})
    report = undo(recorder)
    assert report.removed == ["ours"] and list(report.conflicts) == ["either"]
    assert undo(recorder, "editor").removed == ["named"]


def test_a_damaged_copy_is_reported_and_the_file_left(recorder, workspace):
    plant(workspace, {"a": "old", "b": "fine"})
    with during_call(recorder):
        plant(workspace, {"a": "new", "b": "new"})
    Path(recorder.store.path_of(digest_of(b"old"))).write_text("odd")
    report = undo(recorder)
    assert "damaged" in report.failed["a"] and report.restored == ["b"] and (workspace / "a").read_text() == "new"


def test_what_a_killed_checkpoint_leaves_behind_is_not_trusted(recorder, workspace):
    plant(workspace, {"a": "whole"})
    plant(recorder.store.folder, {recorder.store.path_of(digest_of(b"whole")): "wh", "index": "{", "open/x.1": "{"})
    with during_call(recorder):
        (workspace / "a").unlink()
    assert undo(recorder).restored == ["a"] and (workspace / "a").read_text() == "whole"


def test_read_only_folders_are_restored_into_and_stay_so(recorder, workspace):
    plant(workspace, {"sub/a": "old"})
    (workspace / "sub").chmod(0o555)
    before = picture(workspace)
    with during_call(recorder):
        plant(workspace, {"sub/a": "new"})
    assert undo(recorder).restored == ["sub/a"] and picture(workspace) == before


def test_a_call_that_outgrows_the_limit_is_still_undone(recorder, workspace):
    plant(workspace, {"a": "old"})
    recorder = replace(recorder, limits=Limits(max_files=3))
    with during_call(recorder):
        plant(workspace, dict.fromkeys(["a", "b", "c", "d", "many/x"], "new"))
    report = undo(recorder)
    assert (report.restored, report.removed, list(report.skipped)) == (["a"], ["b", "c", "d"], ["many"])


def test_the_users_home_is_not_scanned(home):
    boundary = boundary_for(Path.home(), "s", home, os.environ)
    with during_call(Recorder(Store.of(home, boundary.workspace), boundary, Limits())) as checkpoint:
        assert "whole home" in checkpoint.gap


async def test_a_change_to_a_large_file_is_mentioned_once_and_reported_by_undo(recorder, workspace, home):
    undoing = plugin(Host(home=home, sandbox=None, options={"max_file_mb": 0.001}))
    context, said = context_for(recorder.boundary), []
    plant(workspace, {"big": "x" * 2000})
    for size in (3000, 4000):
        await undoing.listener(context, CallStarted("c", "shell", Effect.EXECUTE, "", "", False))
        plant(workspace, {"big": "x" * size})
        try:
            await undoing.listener(context, CallFinished("c", "shell", "ok", ""))
        except NotCoveredError as error:
            said.append(str(error))
    assert len(said) == 1 and "big cannot be undone" in said[0]
    assert list(undo(recorder, force=True).unsaved) == ["big"] and (workspace / "big").stat().st_size == 4000


@pytest.mark.parametrize(("limit", "value"), [("KEEP_RUNS", 2), ("KEEP_BYTES", 25)])
def test_pruning_drops_the_oldest_runs_and_keeps_the_rest_undoable(
    recorder, workspace, home, monkeypatch, limit, value
):
    monkeypatch.setattr(pruning, limit, value)
    monkeypatch.setattr(pruning, "SPARE_BYTES", 0)
    plant(workspace, {"a": "version 0.", "b": "unchanged"})
    for number in range(1, 5):
        with during_call(recorder, f"r{number}"):
            plant(workspace, {"a": f"version {number}."})
        os.utime(recorder.store.runs / f"r{number}", (0, time.time() - 100 + number))
    with during_call(recorder, "open", named=["c"]):
        pruning.prune_if_due(home, workspace)

    assert names_in(recorder.store.runs) == ["r3", "r4"]
    assert b"version 1." not in stored(home) and b"unchanged" in stored(home)
    assert undo(recorder, "r4").restored == undo(recorder, "r3").restored == ["a"]
    assert (workspace / "a").read_text() == "version 2."


def test_the_store_of_a_workspace_long_unused_is_deleted(recorder, workspace, home, tmp_path):
    plant(workspace, {"a": "old"})
    recorder.finish(recorder.begin("r", [], whole=True))
    os.utime(recorder.store.open, (0, 0))
    pruning.prune_if_due(home, tmp_path / "another")
    assert not recorder.store.folder.exists() and b"old" not in stored(home)


@pytest.mark.parametrize(
    ("tool", "hooked", "undone"),
    [
        ("ask_models", False, []),
        ("http_request", False, []),
        ("web_fetch", True, ["notes"]),
        ("shell", False, ["notes"]),
    ],
)
async def test_a_change_is_the_runs_only_if_the_call_or_its_hook_could_have_made_it(
    recorder, workspace, home, tool, hooked, undone
):
    undoing, context = plugin(Host(home=home, sandbox=None)), context_for(recorder.boundary)
    await undoing.listener(context, CallStarted("c", tool, Effect.EXTERNAL, "", "", False, followed=hooked))
    plant(workspace, {"notes": "written meanwhile"})
    await undoing.listener(context, CallFinished("c", tool, "ok", ""))
    assert [path for step in steps_of(recorder.store, context.run) for path in step.changes] == undone
