"""Optional dependencies, installed on first need."""

import fcntl
import importlib
import importlib.metadata
import importlib.util
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tenure.core.errors import InputError


@dataclass(frozen=True)
class Extra:
    purpose: str
    modules: tuple[str, ...]
    download_mb: int


EXTRAS = {
    "anthropic": Extra("the Anthropic driver", ("pydantic_ai", "anthropic"), 10),
    "bedrock": Extra("the Bedrock driver", ("pydantic_ai", "boto3"), 25),
    "google": Extra("the Gemini and Vertex driver", ("pydantic_ai", "google.genai"), 10),
    "openai": Extra("the OpenAI and Azure driver", ("pydantic_ai", "openai"), 10),
    "local": Extra("the embedded model's runtime", ("xllamacpp", "gguf", "huggingface_hub"), 55),
    "lancedb": Extra("the LanceDB memory index", ("lancedb",), 150),
    "memory": Extra(
        "the runtime for searching memory by meaning",
        ("huggingface_hub", "numpy", "onnx", "onnxruntime", "safetensors", "tokenizers", "tqdm"),
        65,
    ),
    "ocr": Extra("OCR", ("rapidocr", "onnxruntime"), 140),
    "otel": Extra("OpenTelemetry", ("opentelemetry.sdk", "opentelemetry.exporter.otlp.proto.http"), 2),
    "postgres": Extra("the PostgreSQL driver", ("psycopg",), 6),
    "sigma": Extra("Sigma rules", ("sigma.rule",), 3),
    "ssh": Extra("SSH", ("asyncssh",), 1),
}


def installed(name: str) -> bool:
    try:
        return all(importlib.util.find_spec(module) for module in EXTRAS[name].modules)
    except ModuleNotFoundError:  # a dotted name whose parent is missing
        return False


def install_command(name: str) -> list[str]:
    """Names the extra's own requirements, because `tenure[NAME]` would be looked up in a registry."""
    marker = re.compile(rf"""\s*;\s*extra == ['"]{name}['"]$""")
    wanted = [marker.sub("", line) for line in importlib.metadata.requires("tenure") or () if marker.search(line)]
    pins = Path(sys.prefix, "tenure-constraints.txt")
    pinned = ["--constraint", str(pins)] if pins.exists() else []
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip", "install", *pinned, *wanted]
    return ["uv", "pip", "install", "--python", sys.executable, *pinned, *wanted]


def require(name: str, announce: Callable[[str], None] | None = None) -> None:
    """Make sure that an extra is there. Installs it only if there is someone to `announce` that to."""
    if installed(name):
        return
    extra, command = EXTRAS[name], install_command(name)
    advice = f"Install it with: {shlex.join(command)}"
    ours_to_change = sys.prefix != sys.base_prefix and os.access(sys.prefix, os.W_OK)
    if not (announce and ours_to_change):
        raise InputError(f"This needs {extra.purpose} (the `{name}` extra). {advice}")
    announce(f"Installing {extra.purpose} (about {extra.download_mb} MB, once) ...")
    with Path(sys.prefix, "setup.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        except OSError as error:
            raise InputError(f"Could not install {extra.purpose}: {error}. {advice}") from error
    importlib.invalidate_caches()
    if done.returncode or not installed(name):
        raise InputError(f"Could not install {extra.purpose}: {done.stderr.strip()[-500:]}\n{advice}")
