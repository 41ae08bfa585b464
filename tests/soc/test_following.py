"""Every line is read once, whatever rotation does and whenever the scan comes."""

import bz2
import gzip
import lzma
import os
import random
import shutil
from contextlib import ExitStack
from dataclasses import asdict

import pytest

from tenure.packs.soc.watch import following, members

ROUNDS = 8


class Reader:
    def __init__(self, *watched):
        self.watched, self.saved, self.lines, self.warnings, self.lost = list(map(str, watched)), [], [], [], []

    def __call__(self):
        cursors, new = [following.Cursor(**each) for each in self.saved], []
        with ExitStack() as closing:
            known = {each.inode for each in cursors if not each.gone}
            pairing = following.pair(members.gather(self.watched, known, closing, self.warnings), cursors)
            for member, cursor in pairing.pairs:
                new += [line for lines, _ in following.unread(member, cursor, self.warnings) for line in lines]
        self.saved = list(map(asdict, pairing.to_keep()))
        self.lines += new
        self.lost += pairing.lost
        return new


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "auth.log"


def rotating(log, chance, written):
    """A writer and a rotator, which stop after each small step so that a scan can fall anywhere."""
    appending = chance.choice([os.O_APPEND, 0])  # without it, truncation leaves a hole
    writer = os.open(log, os.O_WRONLY | os.O_CREAT | appending)

    def write():
        for _ in range(chance.randrange(5)):
            written.append(line := f"Mar  3 09:00:00 web sshd: {len(written)} {'x' * chance.randrange(200)}")
            cut = chance.randrange(len(line))
            for piece in (line[:cut], line[cut:] + "\n"):
                os.write(writer, piece.encode())
                yield

    for _ in range(4):
        yield from write()
        for old in sorted(log.parent.glob("auth.log.*"), reverse=True):
            parts = old.name.split(".")
            old.rename(old.with_name(".".join([*parts[:2], str(int(parts[2]) + 1), *parts[3:]])))
            yield
        first, content = log.with_name("auth.log.1"), log.read_bytes()
        if chance.random() < 0.5:
            log.rename(first)
            yield
            log.touch()
            yield from write()
            os.close(writer)
            writer = os.open(log, os.O_WRONLY | appending)
        else:
            for size in (chance.randint(0, len(content)), None):
                first.write_bytes(content[:size])
                yield
            os.truncate(log, 0)
        yield from write()
        if chance.random() < 0.7:
            ending, module = chance.choice([("gz", gzip), ("bz2", bz2), ("xz", lzma)])
            packed = module.compress(first.read_bytes(), **{"preset": 0} if module is lzma else {"compresslevel": 1})
            for size in (chance.randrange(len(packed)), None):
                first.with_name(f"auth.log.1.{ending}").write_bytes(packed[:size])
                yield
            first.unlink()
    os.close(writer)


@pytest.mark.parametrize("often", [0.03, 0.3, 1])
def test_no_line_is_lost_or_read_twice_wherever_the_scans_fall(tmp_path, often):
    for seed in range(ROUNDS):
        (folder := tmp_path / str(seed)).mkdir()
        chance, log, written = random.Random(seed), folder / "auth.log", []
        read = Reader(chance.choice([log, folder, folder / "*.log*"]))
        for _ in rotating(log, chance, written):
            if chance.random() < often:
                read()
        read()
        assert (sorted(read.lines), read(), read.lost) == (sorted(written), [], []), seed


def test_a_copy_made_before_the_last_lines_were_read_is_not_read_again(log):
    read = Reader(log)
    append(log, "one\n")
    shutil.copy(log, f"{log}.1")
    append(log, "two\n")
    assert read() == ["one", "two"]
    log.write_text("three, which makes it longer than it was\n")
    assert (len(read()), read(), read.lost) == (1, [], [])


def test_files_come_in_the_order_in_which_they_were_written(log):
    for ending in ("-20260302", "", "-20260301.gz"):
        text = f"from {ending}\n".encode()
        log.with_name(log.name + ending).write_bytes(gzip.compress(text) if "gz" in ending else text)
    assert Reader(log)() == ["from -20260301.gz", "from -20260302", "from "]


def test_a_log_is_followed_to_any_name_but_a_stranger_with_its_inode_is_not(log):
    read = Reader(log)
    append(log, "one\n")
    read()
    append(old := log.rename(log.with_name("old")), "two\n")
    assert read() == ["two"]
    old.write_text("another program's\n")
    assert read() == []


def test_a_copy_under_an_odd_name_in_a_watched_folder_is_not_new(log):
    append(log, "one\n")
    append(log.with_name("lastlog"), "binary\n")
    assert (read := Reader(log.parent))() == ["one"]
    shutil.copy(log, f"{log}.bak")
    assert read() == []


def test_a_new_file_that_repeats_the_old_one_is_read(log):
    read = Reader(log)
    append(log, "same\n" * 3)
    read()
    log.rename(f"{log}.1")
    append(log, "same\n" * 4)
    assert (len(read()), read()) == (4, [])


def test_a_line_with_no_end_is_read_once_its_file_is_rotated_and_quiet(log):
    read = Reader(log)
    append(log, "one\ntw")
    assert read() == ["one"]
    old = log.rename(f"{log}.1")
    assert read() == []
    os.utime(old, (0, 0))
    assert (read(), read()) == (["tw"], [])


def test_a_log_that_goes_and_comes_back_goes_on_where_it_was(log, tmp_path_factory):
    read = Reader(log)
    append(log, "one\n")
    read()
    away = shutil.move(log, tmp_path_factory.mktemp("away"))
    assert (read(), read.warnings) == ([], [f"There is no log at {log}."])
    shutil.copy(away, log)
    append(log, "two\n")
    assert read() == ["two"]


def test_truncation_in_the_middle_of_a_scan_loses_nothing(log):
    read, real = Reader(log), following.batches
    append(log, "one\n")
    read()
    append(log, "two\n")

    def rotated_first(*given):
        shutil.copy(log, f"{log}.1")
        log.write_text("a long new line\n")
        monkeypatch.undo()
        return real(*given)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(following, "batches", rotated_first)
        assert read() == []
    assert read() == ["two", "a long new line"]


def test_utf16_with_a_half_written_character(log):
    read, whole = Reader(log), "één\r\ntwee\r\n".encode("utf-16")
    for size in (15, None):
        log.write_bytes(whole[:size])
        read()
    assert read.lines == ["één", "twee"]
