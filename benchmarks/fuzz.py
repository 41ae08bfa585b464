"""Fuzzes one of Tenure's own parsers with atheris, starting from the strings in its tests.

    .venv/bin/uv pip install atheris
    .venv/bin/python benchmarks/fuzz.py stream|shell|front_matter|schedules|templates|logs|yaml [CPU_SECONDS]

Prints each distinct fault with its input, and exits with 1 if there is one. A fault is an error that the parser's
callers do not expect, a broken promise, or an input that takes longer than any limit allows.
"""

import ast
import json
import os
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from datetime import UTC
from pathlib import Path
from zoneinfo import ZoneInfo

import atheris

from tenure.core.errors import InputError

ROOT = Path(__file__).parents[1]
SLOW = 3  # seconds of processor time
NOW = 1_800_000_000
CHUNKS = [
    '{"choices":[{"delta":{"content":"<think>a</th","reasoning":"b"}}]}\n{"choices":[{"delta":{"content":"ink>c"}}]}',
    '{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","x":[1],"function":{"name":"t","arguments":"{}"}}]}}]}',
    '{"choices":[{"message":{"content":[{"thinking":[{"text":"a"}]},{"text":"\\ud83d"}]},"finish_reason":"length"}]}',
    '{"choices":[{"delta":{"refusal":"a","reasoning_details":[{"type":"reasoning.text","index":0,"text":"a"}]}}]}',
    '{"usage":{"prompt_tokens":9e9,"total_tokens":"3","cost":1e99,"prompt_tokens_details":{"cached_tokens":-1}}}',
]


def stream(folder):
    from tenure.core.events import Replied
    from tenure.core.progress import TextDelta
    from tenure.providers.chat.reply import MALFORMED, Reply
    from tenure.store import codec

    def one(text):
        reply = Reply("m")
        try:
            deltas = [each for line in text.split("\n") for each in reply.add(json.loads(line))] + reply.flush()
            done = reply.completion()
        except MALFORMED:
            return
        shown = "".join(each.text for each in deltas if isinstance(each, TextDelta))
        assert shown == done.message.text or "\ufffd" in shown
        assert 0 <= done.usage.input_tokens + done.usage.output_tokens + done.usage.cache_read_tokens < 2**62
        codec.decode(Replied.kind, Replied.version, codec.encode(Replied(done.message, done.usage, done.finish)))

    return one, CHUNKS


def shell(folder):
    from tenure.core.sandbox import Boundary
    from tenure.policy.shell import classify

    boundary = Boundary(folder / "workspace", folder / "scratch", user_home=folder)
    boundary.workspace.mkdir()

    def one(text):
        whole = classify(text, boundary)
        assert whole.effect.rank == max(part.effect.rank for part in whole.parts)
        assert whole.reason.encode()

    return one, _strings("policy/test_shell_*.py") + _lines("tests/policy/*.t*")


def front_matter(folder):
    from tenure.skills.bundle import SkillError
    from tenure.skills.frontmatter import revised, split

    def one(text):
        try:
            fields, body = split(text)
        except SkillError:
            return
        json.dumps(fields)
        assert split(revised(text, None, None)) == (fields, body)

    found = _strings("skills/test_format.py")
    return one, [*found, *(f"---\n{each}\n---\nBody" for each in found)]


def schedules(folder):
    from tenure.triggers.phrases import parse

    zone = ZoneInfo("Europe/Berlin")

    def one(text):
        with suppress(InputError):
            assert parse(text, zone, NOW).next(zone, NOW) > NOW

    return one, _strings("schedules/test_timing.py")


def templates(folder):
    from tenure.workflows import jinja, quoting, templates  # noqa: F401

    scope = {"inputs": {"a": "it's", "n": 3, "list": [1, "b", {"c": None}]}, "item": 2.5, "v": "x y", "tasks": {}}

    def one(text):
        with suppress(InputError):
            templates.references(text)
            json.dumps(templates.render_all(text, scope), allow_nan=False, ensure_ascii=False).encode()
            quoting.check(text)
            quoting.command(text, scope)

    return one, _strings("workflows/test_templates.py")


def logs(folder):
    from tenure.packs.soc.scanning import Scanner, Settings

    def one(text):
        scanner = Scanner(Settings(zone=UTC, threshold=1))
        scanner.feed(text.split("\n"), "a.log")
        for finding in scanner.result().findings:
            json.dumps(finding.as_json(), allow_nan=False, ensure_ascii=False).encode()

    found = _strings("soc/test_log_formats.py") + _strings("soc/test_detections.py")
    found += [f"Mar  3 10:00:00 a {program}[7]: {each}" for each in found for program in ("sshd", "sudo")]
    return one, found + _lines("src/tenure/packs/soc/sample.log")[::5]


def yaml(folder):
    from tenure.app import yamlfile
    from tenure.app.mcp.reading import in_json

    def one(text):
        with suppress(InputError):
            in_json(folder, text)
        with suppress(InputError):
            json.dumps(yamlfile.parse(folder, text).data, ensure_ascii=False).encode()

    return one, _strings("workflows/test_reading.py") + _strings("mcp_client/test_setting_up.py")


def _strings(pattern):
    nodes = [node for path in (ROOT / "tests").glob(pattern) for node in ast.walk(ast.parse(path.read_text()))]
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def _lines(pattern):
    return [line for path in ROOT.glob(pattern) for line in path.read_text().splitlines()]


def main(target, seconds, folder):
    with atheris.instrument_imports(include=["tenure"]):
        one, seeds = globals()[target](folder)
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(set(seeds)):
        (corpus / str(number)).write_bytes(seed.encode(errors="replace"))
    faults, count, end = set(), 0, time.process_time() + seconds

    def attempt(data):
        nonlocal count
        text, count, start, fault = data.decode(errors="replace"), count + 1, time.process_time(), None
        try:
            one(text)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            fault = f"{type(error).__name__} at {place.filename}:{place.lineno}"
        fault = "slow" if time.process_time() - start > SLOW else fault
        if fault and fault not in faults:
            faults.add(fault)
            print(fault, ascii(text), flush=True)
        if start > end:
            print(f"{target}: {len(faults)} faults in {count:,} inputs", flush=True)
            scratch.cleanup()
            os._exit(bool(faults))

    options = ["-seed=1", "-max_len=1000", "-verbosity=0", f"-artifact_prefix={folder}/"]
    atheris.Setup([sys.argv[0], str(corpus), *options], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    scratch = tempfile.TemporaryDirectory()
    main(sys.argv[1], float(sys.argv[2]) if sys.argv[2:] else 60, Path(scratch.name).resolve())
